"""Bulk data through UCX, over shared memory and over its own TCP. See also test_recovery.py."""

import contextlib
import json
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import drgn
import pytest
from servers import Proxy, key_file
from tools import (
    BENCH,
    HASH,
    PROBE,
    SERVE,
    UCX_PLUGIN,
    out,
    peer,
    run,
    shell,
    stats,
    wait_until,
    write,
)

pytestmark = pytest.mark.skipif(not UCX_PLUGIN.exists(), reason="it was built without UCX")

UCX = "--transport=ucx"
UCX_ADDRESS, UCX_START = 12, 13


def worker_after(*options, prefix=(), program=HASH, **keywords):
    """Hashes `tree` on one server, and checks the digests."""
    assert out(*prefix, program, "--stats=stats.json", *options, "tree", **keywords) == peer("tree")
    [worker] = stats()["workers"]
    return worker


def start_endless_run(server):
    command = [HASH, UCX, *server.only, "--chunks=1M", "-"]
    with open("/dev/zero", "rb") as zeros, open("listing", "wb") as listing:
        client = subprocess.Popen(command, stdin=zeros, stdout=listing)
    wait_until(lambda: Path("listing").stat().st_size > 1000)
    return client


@pytest.mark.parametrize("options", [[], ["--compress=lz4"], ["--connections=3"]])
def test_every_transport_gives_the_same_digests(tree, serve, transport, options):
    write("tree/zeros", bytes(5 << 20))
    server = serve(transport)
    assert f"--transport={worker_after(*server.only, *options)['transport']}" == transport
    command = ["dragon-split --inline tree | dragon-hash", *server.only, *options]
    assert shell(" ".join(command)).stdout == peer("tree")


@pytest.mark.parametrize(("chosen", "expected"), [("sm", "/memory"), ("tcp", "tcp/lo")])
def test_the_data_leaves_the_connection(tree, serve, chosen, expected):
    passed = []
    with Proxy(serve(UCX).port, up=lambda chunk, _: passed.append(chunk) or chunk) as proxy:
        worker = worker_after(*proxy.only, env={"UCX_TLS": chosen})
    assert worker["ucx_transports"] and all(expected in name for name in worker["ucx_transports"])
    assert len(b"".join(passed)) < 20_000 < 2_000_000 < worker["bytes_sent"]


@pytest.mark.parametrize(
    ("server_end", "client_end", "keyed", "used"),
    [
        (None, "auto", False, "tcp"),
        (None, "ucx", False, None),
        ("auto", "auto", False, "ucx"),
        ("ucx", "tcp", False, "tcp"),
        ("ucx", "auto", True, "tcp"),
        ("auto", "ucx", True, None),
        ("ucx", "ucx", True, "ucx"),
    ],
)
def test_what_the_two_ends_agree_on(tree, serve, server_end, client_end, keyed, used):
    key = ["--key-file", key_file()] * keyed
    server = serve(*key, *[f"--transport={server_end}"] * bool(server_end))
    options = [*server.only, *key, f"--transport={client_end}"]
    if used:
        assert worker_after(*options)["transport"] == used
    else:
        assert b"the server does not offer UCX" in run(HASH, *options, tree, status=2).stderr
    assert ("not encrypted" in server.log()) == (keyed and server_end == "ucx")


def test_the_configuration_files_have_the_key(tree, serve):
    write("server.yaml", b"server: {transport: ucx}\n")
    server = serve("--config=server.yaml", "--unix", "socket")
    for top, own, used in [("tcp", "ucx", "ucx"), ("ucx", "tcp", "unix")]:
        entry = {"hostname": server.address, "transport": own}
        write("client.yaml", json.dumps({"transport": top, "remote_gpus": [entry]}).encode())
        assert worker_after("--config=client.yaml", "--use=remote")["transport"] == used


def test_a_failed_setup_means_tcp_or_an_error(tree, serve):
    server = serve(UCX, env={"UCX_TLS": "tcp"})
    worker = worker_after(*server.only, env={"UCX_TLS": "sm"})
    assert worker["transport"] == "tcp" and "unreachable" in worker["ucx_failure"]
    refused = run(HASH, UCX, *server.only, tree, env={"UCX_TLS": "sm"}, status=2)
    assert b"unreachable" in refused.stderr and refused.stdout == b""


def test_so_does_a_missing_plugin(tree, serve):
    Path("bin").mkdir()
    client, lone_server = (Path(shutil.copy(program, "bin")).resolve() for program in [HASH, SERVE])
    server = serve(UCX)
    assert "ucx.so" in worker_after(*server.only, program=client)["ucx_failure"]
    assert b"ucx.so" in run(client, UCX, *server.only, tree, status=2).stderr
    assert b"ucx.so" in run(lone_server, UCX, "--port=0", status=2).stderr
    assert worker_after(*serve("--transport=auto", program=lone_server).only)["transport"] == "tcp"


@pytest.mark.parametrize("limit", [32, 64, 256])
def test_it_leaves_a_client_its_descriptors(tree, serve, limit):
    prefix = ["prlimit", f"--nofile={limit}"]
    worker = worker_after(*serve(UCX).only, "--connections=4", prefix=prefix)
    assert worker["transport"] == "ucx" if limit == 256 else "ulimit" in worker["ucx_failure"]


def test_a_server_that_is_short_of_descriptors_does_without_it(tree, serve):
    server = serve(UCX, "-j1", "--max-clients=200", prefix=["prlimit", "--nofile=128"])
    with contextlib.ExitStack() as stack:
        while server.descriptors() < 118:
            client = stack.enter_context(drgn.Client(drgn.connect(server.address)))
            client.send(drgn.message(drgn.HELLO, drgn.hello()))
            client.read_frame()
        assert "too few descriptors" in worker_after(*server.only)["ucx_failure"]


def test_its_log_stays_out_of_the_manifest(tree, serve):
    result = run(HASH, *serve(UCX).only, tree, env={"UCX_LOG_LEVEL": "debug"})
    assert result.stdout == peer(tree) and b"UCX" in result.stderr


def test_ucx_is_loaded_only_if_the_server_offers_it(tree, serve):
    for options, is_loaded in [([], False), ([UCX], True)]:
        errors = run(HASH, *serve(*options).only, tree, env={"LD_DEBUG": "files"}).stderr
        assert (b"libucp" in errors) == is_loaded


def test_it_listens_only_on_the_interfaces_of_bind(tree, serve, machine):
    near, far = machine(), machine()
    address, _ = near.connect(far, 1), near.connect(far, 2)
    for end in [near, far]:
        end.shell(
            "mount -t sysfs none /sys"
        )  # UCX finds the interfaces there, if they are running.
        wait_until(
            lambda end=end: end.run("cat", "/sys/class/net/net1/operstate").stdout == b"up\n"
        )
    server = serve(UCX, "--bind", address, prefix=far.prefix, env={"UCX_TLS": "tcp"})
    assert worker_after(*server.only, prefix=near.prefix)["ucx_transports"][0].startswith("tcp/")
    client = near.start(*[HASH, UCX, *server.only, "-"], stdin=subprocess.PIPE)

    def listening():
        return re.findall(r"(\S+):\d+", far.run("ss", "-Hltn").stdout.decode())

    wait_until(lambda: len(listening()) > 1)
    assert set(listening()) == {address}
    client.kill()


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
@pytest.mark.parametrize("chosen", ["sm", "tcp"])
def test_a_client_that_dies_or_freezes_leaves_nothing_behind(
    tree, serve, monkeypatch, fate, chosen
):
    monkeypatch.setenv("UCX_TLS", chosen)
    write("server.yaml", b"server: {timeout_ms: 1500}\n")
    server = serve(UCX, "--config=server.yaml", "--memory=32M")
    worker_after(*server.only, "--connections=1")
    server.wait_for("left")
    descriptors = server.descriptors()
    with start_endless_run(server) as client:
        try:
            client.send_signal(fate)
            assert worker_after(*server.only)["transport"] == "ucx"
            wait_until(lambda: server.descriptors() <= descriptors)
        finally:
            client.kill()


def test_neither_end_spins_while_idle_and_sighup_still_reloads(serve, transport):
    def wakeups(process):
        tasks = Path(f"/proc/{process.pid}/task").glob("*/status")
        counts = re.findall(r"ctxt_switches:\s*(\d+)", "".join(task.read_text() for task in tasks))
        return sum(map(int, counts))

    def is_asleep(process):
        tasks = Path(f"/proc/{process.pid}/task").glob("*/status")
        return all("State:\tS" in task.read_text() for task in tasks)

    server = serve(transport)
    with open("listing", "wb") as listing:
        command = [HASH, transport, *server.only, "--chunks=1M", "-"]
        client = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=listing)
    with client:
        client.stdin.write(bytes(40 << 20))
        client.stdin.flush()
        wait_until(lambda: Path("listing").stat().st_size > 1000)
        for process in [server.process, client]:

            def is_quiet(process=process):
                before = wakeups(process)
                time.sleep(0.3)
                return wakeups(process) - before < 100 and is_asleep(process)

            wait_until(is_quiet)
        server.send(signal.SIGHUP)
        server.wait_for("Reloaded")
        client.stdin.close()
    assert client.returncode == 0


def ucx_address(address):
    return drgn.message(UCX_ADDRESS, drgn.sized(address) + bytes(16) + drgn.sized(b""))


@pytest.mark.parametrize(
    "frames",
    [
        [drgn.message(UCX_START, b"")],
        *([ucx_address(address)] * 2 for address in [b"", b"\0", b"\xff" * 99, b"nonsense" * 9]),
    ],
    ids=range(5),
)
def test_a_client_that_sets_it_up_wrongly_harms_only_itself(tree, serve, frames):
    server = serve(UCX, env={"UCX_TLS": "sm"})
    with drgn.connect(server.address) as connection:
        connection.sendall(drgn.message(drgn.HELLO, drgn.hello()) + b"".join(frames))
        server.wait_for("dropped: UCX")
    assert worker_after(*server.only)["transport"] == "ucx"


def test_a_gateway_uses_it_on_both_sides(tree, serve):
    inner = serve(UCX)
    gateway = serve(UCX, *inner.only)
    assert worker_after(*gateway.only)["transport"] == "ucx"
    assert "SYSV" in Path(f"/proc/{inner.process.pid}/maps").read_text()


def test_the_probe_shows_the_offer_and_the_benchmark_measures_each(serve):
    plain, both = serve(), serve(UCX)
    found = json.loads(out(PROBE, "--format=json", plain.address, both.address))["servers"]
    assert [server["transports"] for server in found] == [["tcp"], ["tcp", "ucx"]]
    assert b"data by tcp or ucx" in out(PROBE, both.address)

    command = [BENCH, "--format=json", "--remote", both.address]
    points = json.loads(out(*command, "--sweep"))["sweep"]
    assert [point["transport"] for point in points] == ["ucx"] * 11 + ["tcp"] * 11
    stages = json.loads(out(*command, "-a", "crc32c"))["stages"]
    measured = {stage["what"] for stage in stages if "bytes_per_second" in stage}
    assert {f"{both.address}, plain", f"{both.address}, UCX"} <= measured
