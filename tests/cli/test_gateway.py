"""dragon-serve --remote, and --stdio."""

import json
import os
import socket
import subprocess
from pathlib import Path

import drgn
import pytest
from servers import Proxy, closed_port, key_file, slow_down
from tools import (
    HASH,
    PROBE,
    SERVE,
    SERVE_ON_STAND_IN,
    data,
    out,
    peer,
    run,
    stats,
    wait_until,
    write,
)


def devices(server, *options):
    report = json.loads(run(PROBE, "--format=json", *options, server.address, status=None).stdout)
    return {one["name"]: one for one in report["servers"][0]["devices"] if one["healthy"]}


@pytest.mark.parametrize("recipe", ["-a blake3,sha256,crc32c", "-a xxh128 --chunks cdc:4K"])
def test_two_gateways_in_a_row_give_the_local_output(serve, tree, recipe):
    write("tree/long", 20 << 20)
    keyed = ["--key-file", key_file()]
    node = serve()
    inner = serve(*keyed, *node.only, "--remote-key-file", "none")
    outer = serve(*keyed, *inner.only)
    assert list(devices(outer, *keyed)) == [f"{inner.address}/{node.address}/cpu"]
    assert out(HASH, *keyed, *outer.only, *recipe.split(), tree) == out(HASH, *recipe.split(), tree)
    wait_until(lambda: devices(node)["cpu"]["bytes_done"] >= 20 << 20)


def test_a_gateway_offers_its_own_devices_too_and_gpus_as_gpus(serve):
    node = serve(program=SERVE_ON_STAND_IN, env={"STAND_IN_DEVICES": "1"})
    write("gateway.yaml", f"remote_gpus: [{{name: n, hostname: '{node.address}'}}]".encode())
    gateway = serve("--config", "gateway.yaml")
    assert {"cpu", "n/cpu", "n/gpu0 (stand-in)"} <= set(devices(gateway))
    assert b"digests right" in out(PROBE, "--deep", "--require-gpus=1", gateway.address)


def test_it_forwards_while_it_receives_and_survives_a_server(serve):
    nodes = [serve(), serve()]
    with Proxy(nodes[0].port, up=slow_down(20e6)) as slow_link:
        gateway = serve(*slow_link.only, "--remote", nodes[1].address)
        content = write("data", 80 << 20)
        command = [HASH, *gateway.only, "--strategy=round-robin", "--stats=stats.json", "-"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
            client.stdin.write(content[: 50 << 20])
            wait_until(lambda: all(devices(node)["cpu"]["bytes_done"] for node in nodes))
            nodes[0].kill()
            assert client.communicate(content[50 << 20 :])[0][:64] == out("b3sum", "data")[:64]
    assert client.returncode == 0
    wait_until(lambda: list(devices(gateway)) == [f"{nodes[1].address}/cpu"])
    assert sum(worker["bytes"] for worker in stats()["workers"]) == len(content)


def test_a_server_that_comes_back_is_offered_again(serve, timeouts, tree):
    timeouts(reconnect="20ms", offline_retry="100ms")
    node = serve("--unix", "node")
    gateway = serve(*node.only)
    node.kill()
    wait_until(lambda: not devices(gateway))
    assert b"no server can be used" in run(HASH, *gateway.only, tree, status=2).stderr
    serve("--unix", "node")
    wait_until(lambda: devices(gateway))
    assert out(HASH, *gateway.only, tree) == peer(tree)


def test_a_gateway_starts_without_its_servers_and_says_so(serve):
    with closed_port() as absent:
        gateway = serve("--remote", absent)
    assert f"{absent}: refused".encode() in run(PROBE, gateway.address, status=1).stdout


def test_a_loop_is_refused(serve, timeouts, tree):
    timeouts(reconnect="20ms", offline_retry="100ms")
    itself = serve("--unix", "self", "--remote", "unix:self")
    itself.wait_for("loop")
    assert list(devices(itself)) == ["cpu"]

    # The first has to know the second before the second can lead back to it.
    stand_in = serve("--unix", "b")
    first = serve("--unix", "a", "--remote", "unix:b")
    stand_in.kill()
    second = serve("--unix", "b", "--remote", "unix:a")
    for gateway, other in [(first, "unix:b"), (second, "unix:a")]:
        gateway.wait_for("which would be a loop")
        wait_until(lambda g=gateway, o=other: set(devices(g)) == {"cpu", f"{o}/cpu"})
        assert run(HASH, *gateway.only, tree).stdout == peer(tree)


def test_stdio_serves_one_client_and_ends_with_it():
    ours, theirs = socket.socketpair()
    with subprocess.Popen([SERVE, "--stdio"], stdin=theirs, stdout=theirs) as server:
        theirs.close()
        with drgn.Client(ours) as client:
            [[result]] = client.greet().hash([drgn.measure("blake3")], [drgn.span(99)], data(99))
        assert server.wait(60) == 0
    assert result.digests[0].encode() == out("b3sum", input=data(99))[:64]
    assert run(SERVE, "--stdio", input=b"").stdout == b""
    assert b"through pipes" in run(SERVE, "--stdio", status=2).stderr


def test_what_goes_to_ssh_stays_text(tree):
    write(
        "my ssh", b'#!/bin/sh\nprintf "%s\\n" "$@" > arguments; shift 4; cat | sh -c "$*" | cat\n'
    )
    os.chmod("my ssh", 0o755)
    odd = "it's $(touch harm); `touch harm`"
    os.rename(tree, odd)
    options = ["--use=remote", "--key-file", key_file(), "--shared", odd, "--stats=stats.json", odd]
    ssh = {"DRAGON_SSH": "'./my ssh' -4"}
    assert out(HASH, "--remote=ssh://me@[::1]:22", *options, env=ssh) == out(HASH, odd)
    assert Path("arguments").read_text().startswith("-4\n-p\n22\nme@::1\ndragon-serve\n--stdio\n")
    assert stats()["workers"][-1]["bytes_sent"] < 20000 and not Path("harm").exists()
    os.remove("arguments")
    for address in [
        "-oProxyCommand=x",
        "-l@host",
        "me@-host",
        "",
        "a;b",
        "$(x)",
        "a b@host",
        "h:0",
    ]:
        run(HASH, f"--remote=ssh://{address}", odd, env=ssh, status=2)
    assert not Path("arguments").exists()


@pytest.mark.parametrize(
    ("ssh", "cause"),
    [
        ("./absent", b"absent: not found"),
        ("sh -c 'echo Welcome to this machine; exec cat'", b"not a DRAGON server"),
        ("sh -c 'trap \"\" TERM; echo $$ > pid; exec sleep 600'", b"no answer through ssh"),
    ],
)
def test_an_ssh_that_fails_is_explained_and_ended(tree, ssh, cause):
    write("client.yaml", b"connection_timeout_ms: %d" % (1000 if "sleep" in ssh else 60000))
    options = ["--config=client.yaml", "--use=remote", "--remote=ssh://host"]
    assert cause in run(HASH, *options, tree, env={"DRAGON_SSH": ssh}, status=2).stderr
    assert not Path("pid").exists() or not Path("/proc", Path("pid").read_text().strip()).exists()


def test_a_client_is_told_why_a_gateway_has_no_device(serve, tree):
    gateway = serve("--use=remote", "--remote", serve("--key-file", key_file()).address)
    assert b"wrong key" in run(HASH, *gateway.only, tree, status=2).stderr
