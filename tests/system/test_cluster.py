"""Ways to servers that need a network: ssh, discovery, a gateway to a hidden one, a partition."""

import json
import os
import shlex
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import drgn
import pytest
from diffs import copy, diff, local_ssh
from servers import key_file
from tools import BUILD, DIFF, HASH, PROBE, SERVE, SOURCE, need, peer, run, stats, wait_until, write


@pytest.fixture
def keyed():
    return ["--key-file", key_file()]


def remote_bytes():
    return {w["name"]: w["bytes"] for w in stats()["workers"] if w["kind"] == "remote"}


def start_sshd(there, address):
    """On port 2222. It admits the key `user`, and the file `known` has its own."""
    for name in ["host", "user", "stranger"]:
        run(need("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", name)
    settings = {
        "HostKey": Path("host").resolve(),
        "AuthorizedKeysFile": Path("user.pub").resolve(),
        "SetEnv": f"PATH={BUILD / 'bin'}:/usr/bin:/bin",
        "StrictModes": "no",
        "PasswordAuthentication": "no",
        "PidFile": "none",
        "Port": 2222,
    }
    write("sshd_config", "".join(f"{key} {value}\n" for key, value in settings.items()).encode())
    there.shell("mount -t tmpfs -o mode=755 none /run; mkdir /run/sshd")
    config = Path("sshd_config").resolve()
    daemon = there.start(need("sshd"), "-De", "-f", config, stderr=subprocess.PIPE)
    assert b"listening" in daemon.stderr.readline()
    write("known", f"[{address}]:2222 ".encode() + Path("host.pub").read_bytes())


def test_ssh_reaches_a_machine_with_no_server_running(machine, tree):
    here, there = machine(), machine()
    address = here.connect(there, 1)
    start_sshd(there, address)

    def through_ssh(*options, key="user", program="", **keywords):
        ssh = f"ssh -F none -oBatchMode=yes -oUserKnownHostsFile=known -oIdentitiesOnly=yes -i{key}"
        remote = f"--remote=ssh://root@{address}:2222{program}"
        return here.run(
            HASH, "--use=remote", remote, *options, tree, env={"DRAGON_SSH": ssh}, **keywords
        )

    assert through_ssh("--stats", "stats.json").stdout == peer(tree)
    assert stats()["workers"][-1]["bytes_sent"] > stats()["bytes"]
    assert through_ssh("--stats", "stats.json", "--shared", tree, program=SERVE).stdout == peer(
        tree
    )
    assert stats()["workers"][-1]["bytes_sent"] < stats()["bytes"] / 100
    assert b"Permission denied" in through_ssh(key="stranger", status=2).stderr
    assert b"/absent: No such file" in through_ssh(program="/absent", status=2).stderr


def test_the_default_ssh_works_with_a_configuration_for_logins(machine, tree):
    here = machine()
    start_sshd(here, "127.0.0.1")
    settings = ["HostName 127.0.0.1", "Port 2222", "IdentityFile user", "UserKnownHostsFile known"]
    settings += ["BatchMode yes", "RequestTTY force", "RemoteCommand tmux attach"]
    write("ssh_config", "\n".join(settings).encode())
    write("bin/ssh", f'#!/bin/sh\nexec {need("ssh")} -F ssh_config "$@"'.encode())
    Path("bin/ssh").chmod(0o755)
    env = {"PATH": f"{Path('bin').resolve()}:/usr/bin:/bin"}
    assert here.run(HASH, "--use=remote", "--remote=ssh://nas", tree, env=env).stdout == peer(tree)

    copy(tree, "new")
    sides = [tree, f"root@nas:{Path('new').resolve()}"]
    assert diff(sides=sides, prefix=here.prefix, env=env) == []
    write("new/B", 1023)
    assert diff("--meta=none", sides=sides, prefix=here.prefix, env=env) == [("CONTENT", "B")]
    result = here.run(DIFF, "--remote-program=absent", *sides, env=env, status=2)
    assert b"absent was not found there" in result.stderr


def test_owners_may_be_compared_by_name(machine):
    there = machine()
    write("old", b"")
    copy()
    os.chown("new", 4321, 0)
    write("passwd", b"root:x:4321:0::/:/bin/sh\n")
    there.shell("mount --bind passwd /etc/passwd")
    env = {"DRAGON_SSH": local_ssh(f'exec {shlex.join(there.prefix)} sh -c "$*"')}
    assert diff(sides=["old", "host:new"], env=env) == [("META", ".", "owner 0:0 -> 4321:0")]
    assert diff("--owner-names", sides=["old", "host:new"], env=env) == []


def test_discovery_finds_only_those_that_announce_and_trusts_only_the_key(
    machine, serve, timeouts, tree, keyed
):
    timeouts(discovery="1s")
    here, there = machine(), machine()
    address = here.connect(there, 1)
    everywhere = ["--bind", "0.0.0.0"]
    good = serve("--announce", *everywhere, *keyed, prefix=there.prefix)
    local = serve("--announce", *keyed, prefix=here.prefix)
    impostors = [
        serve("--announce", *everywhere, prefix=there.prefix),
        serve(
            "--announce", "--bind", address, "--key-file", key_file("other", 1), prefix=there.prefix
        ),
    ]
    serve(*everywhere, *keyed, prefix=there.prefix)
    serve("--announce", *keyed, prefix=there.prefix)
    serve("--announce", *everywhere, "--allow", "10.9.0.0/16", prefix=there.prefix)
    trusted = {f"{address}:{good.port}", local.address}

    report = here.run(PROBE, "--discover", *keyed, "--format=json", status=2).stdout
    assert {one["name"]: one["error"] for one in json.loads(report)["servers"]} == {
        **dict.fromkeys(trusted),
        **{f"{address}:{server.port}": "wrong key" for server in impostors},
    }
    write("found.yaml", here.run(PROBE, "--discover", *keyed, "--format=yaml", status=2).stdout)
    for options in [["--config=found.yaml"], ["--discover", *keyed]]:
        result = here.run(HASH, "--use=remote", *options, "--stats=stats.json", tree)
        assert result.stdout == peer(tree)
        assert remote_bytes() and set(remote_bytes()) <= {name + "/cpu" for name in trusted}
    assert not any("connected" in server.log() for server in impostors)
    assert b"needs --key-file" in here.run(HASH, "--discover", tree, status=2).stderr


def test_a_server_that_appears_in_mid_run_is_used(machine, serve, timeouts, keyed):
    timeouts(discovery="1s")
    here = machine()
    first = serve("--announce", *keyed, prefix=here.prefix)
    options = ["--use=remote", "--discover", *keyed, "--strategy=round-robin", "--stats=stats.json"]
    client = here.start(HASH, *options, "-", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    first.wait_for("connected")
    late = serve("--announce", *keyed, prefix=here.prefix)
    late.wait_for("connected")
    first.send(signal.SIGSTOP)
    digest = client.communicate(write("data", 40 << 20))[0]
    assert digest[:64] == run("b3sum", "data").stdout[:64]
    assert remote_bytes()[late.address + "/cpu"] > 0


ASK = """
import socket, drgn
asker = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
asker.settimeout(60)
def query(nonce, size):
    return drgn.message(10, drgn.pack("Q", nonce).ljust(size - 28, b"\\0"))
faulty = [b"", query(1, 255), query(2, 256)[:-1] + b"?", query(3, 256) + b"!"]
for datagram in [*faulty, query(4, 256)]:
    asker.sendto(datagram, ("127.0.0.1", 9876))
reply = asker.recv(9999)
print(len(reply) < 256, *drgn.Reader(reply[20:]).take("QQH")[::2])
"""


def test_only_a_whole_query_is_answered_and_with_a_shorter_reply(machine, serve, timeouts):
    timeouts(discovery="100ms")
    here = machine()
    assert b"no server answered" in here.run(PROBE, "--discover", status=2).stdout
    server = serve("--announce", prefix=here.prefix)
    result = here.run(sys.executable, "-Bc", ASK, env={"PYTHONPATH": str(SOURCE / "tests/support")})
    assert result.stdout == b"True 4 %d\n" % server.port


def test_a_gateway_leads_into_a_network_that_the_client_cannot_reach(machine, serve, tree, keyed):
    here, middle, hidden = machine(), machine(), machine()
    front, back = here.connect(middle, 1), middle.connect(hidden, 2)
    node = serve("--bind", back, *keyed, prefix=hidden.prefix)
    gateway = serve("--bind", front, *keyed, *node.only, prefix=middle.prefix)
    assert b"unreachable" in here.run(PROBE, *keyed, node.address, status=2).stdout
    assert here.run(HASH, *keyed, *gateway.only, tree).stdout == peer(tree)


def test_a_partition_heals_in_mid_run(machine, serve, timeouts):
    timeouts(ping="100ms", server_silence="1s")
    here, there = machine(), machine()
    server = serve("--bind", here.connect(there, 1), prefix=there.prefix)
    content = write("data", 48 << 20)
    with open("log", "wb") as log:
        client = here.start(
            HASH, *server.only, "-", stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log
        )
    client.stdin.write(content[: 40 << 20])
    server.wait_for("connected")
    # Without its address the server neither answers nor refuses.
    there.run(need("ip"), "address", "flush", "dev", "net1")
    # The client may have no room for the rest until the partition has healed.
    with ThreadPoolExecutor() as background:
        output = background.submit(client.communicate, content[40 << 20 :])
        wait_until(lambda: b"timed out" in Path("log").read_bytes())
        there.run(need("ip"), "address", "add", "10.0.1.2/24", "dev", "net1")
        assert output.result()[0][:64] == run("b3sum", "data").stdout[:64]
    assert client.wait() == 0
    assert b"it is back" in Path("log").read_bytes()


def test_the_defaults_keep_within_a_control_group_and_an_affinity_mask(machine, serve):
    def budget(*prefix):
        report = json.loads(run(*prefix, PROBE, "--local", "--format=json").stdout)
        return report["servers"][0]["devices"][0]["memory_bytes"]

    def window(*options, prefix=()):
        """It grows with the number of threads."""
        server = serve("--unix", "socket", *options, prefix=prefix)
        with drgn.Client(drgn.connect(server.address)) as client:
            found = client.greet().capabilities.devices[0].window
        server.stop()
        return found

    here = machine()
    here.shell("""mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup; mkdir cpu memory
        echo 50000 100000 > cpu.max; echo 104857600 | tee memory.max memory/memory.limit_in_bytes
        echo 50000 > cpu/cpu.cfs_quota_us; echo 100000 > cpu/cpu.cfs_period_us""")
    assert budget(*here.prefix) == 25 << 20 < budget()
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    assert window(prefix=here.prefix) == window(prefix=pinned) == window("-j1") < window("-j2")
