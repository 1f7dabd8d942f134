"""The rows for servers: on loopback, and behind shaped links between network namespaces."""

import contextlib
import functools
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from comparison.race import Race, SkippedError, output_of

SPACE = f"dragon-compare-{os.getpid()}"
CLIENT = f"ip netns exec {SPACE}"
JSON = f"{shlex.quote(sys.executable)} -c 'import json, sys; j = json.load(sys.stdin); print(%s)'"
IPERF_RATE = JSON % 'j["end"]["sum_received"]["bits_per_second"] / 8'
KEY = "--key-file key"


def host(index: int) -> str:
    """Link 0 is the client's own loopback. The others exist only among these namespaces."""
    return f"10.77.{index}.2" if index else "127.0.0.1"


@contextlib.contextmanager
def daemon(space: str, command: str, port: int) -> Iterator[None]:
    inside = ["ip", "netns", "exec", space]
    with subprocess.Popen(
        [*inside, *shlex.split(command)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            while not output_of(f"{shlex.join(inside)} ss -Hltn sport = {port}"):
                if process.poll() is not None:
                    sys.exit(f"compare: {command}: failed")
                time.sleep(0.02)
            yield
        finally:
            process.kill()


@contextlib.contextmanager
def namespace(name: str) -> Iterator[None]:
    if subprocess.run(["ip", "netns", "add", name], check=False, capture_output=True).returncode:
        raise SkippedError("network namespaces need root")
    try:
        output_of(f"ip -n {name} link set lo up")
        yield
    finally:
        output_of(f"ip netns delete {name}")


@contextlib.contextmanager
def cluster(*rates: str, options: str = "") -> Iterator[None]:
    """A server and iperf3 on loopback, and more of both behind links of these rates."""
    with contextlib.ExitStack() as stack:
        output_of("umask 077; head -c 32 /dev/urandom | base64 > key")
        for index, rate in enumerate(["", *rates]):
            space = f"{SPACE}-{index}" if index else SPACE
            stack.enter_context(namespace(space))
            shape = f"root tbf rate {rate} burst 256k latency 20ms"
            if index:
                output_of(f"""set -e
                    ip -n {SPACE} link add to{index} type veth peer name back netns {space}
                    ip -n {SPACE} address add 10.77.{index}.1/24 dev to{index}
                    ip -n {space} address add {host(index)}/24 dev back
                    ip -n {SPACE} link set to{index} up; ip -n {space} link set back up
                    tc -n {SPACE} qdisc add dev to{index} {shape}
                    tc -n {space} qdisc add dev back {shape}""")
            stack.enter_context(daemon(space, f"dragon-serve --bind {host(index)} {options}", 9876))
            stack.enter_context(daemon(space, f"iperf3 --server --bind {host(index)}", 5201))
        yield


@contextlib.contextmanager
def behind_a_gateway() -> Iterator[None]:
    """A gateway behind the first link. Its server is behind the second, as it is for the client."""
    with cluster("1gbit", "1gbit"):
        near, far = f"{SPACE}-1", f"{SPACE}-2"
        shape = "root tbf rate 1gbit burst 256k latency 20ms"
        output_of(f"""set -e
            ip -n {near} link add inner type veth peer name inner netns {far}
            ip -n {near} address add 10.78.0.1/24 dev inner
            ip -n {far} address add 10.78.0.2/24 dev inner
            ip -n {near} link set inner up; ip -n {far} link set inner up
            ip -n {near} route add {host(2)} via 10.78.0.2
            tc -n {near} qdisc add dev inner {shape}""")
        with daemon(near, f"dragon-serve --bind {host(1)}:9 --use remote --remote {host(2)}", 9):
            yield


def through(data: str, *links: int, options: str = "--use remote") -> str:
    servers = " ".join(f"--remote {host(index)}" for index in links)
    return f"dragon-split {data} | {CLIENT} dragon-hash {servers} {options}"


def against_iperf(work: str, data: str, link: int, goal: float, options: str = "") -> Race:
    ours = through(data, link, options=f"--use remote {options}")
    iperf = f"{CLIENT} iperf3 --json --time 3 --client {host(link)}"
    return Race(
        work,
        data,
        ours,
        "iperf3",
        iperf,
        goal,
        (ours, f"dragon-hash {options} {data}"),
        IPERF_RATE,
        needs=["iperf3"],
        setting=GIGABIT,
    )


def interrupted(signal: str) -> str:
    """Two links, the second of which loses its server after a second."""
    client = through("random", 1, options=f"--use remote --remote {host(2)}:9")
    return f"""{CLIENT}-2 dragon-serve --bind {host(2)} --port 9 2> log & server=$!
        until grep -q Listening log; do sleep 0.01; done; (sleep 1; kill -{signal} $server) &
        {client}; kill -KILL $server || true"""


def on_one_host(transport: str) -> str:
    return through("big", 0, options=f"--use remote --transport {transport} -a xxh128 --chunks 16K")


def busy_seconds() -> float:
    """Of all the processors together, since the machine started."""
    user, nice, system, _, _, interrupt, soft = map(
        int, Path("/proc/stat").read_text().split()[1:8]
    )
    return (user + nice + system + interrupt + soft) / os.sysconf("SC_CLK_TCK")


class ProcessorRace(Race):
    """Its seconds are CPU seconds, of everything that runs on the machine."""

    def time(self, command: str) -> tuple[float, float]:
        before = busy_seconds()
        _, memory = super().time(command)
        return busy_seconds() - before, memory


WITH_UCX = functools.partial(cluster, options="--transport ucx")
GIGABIT = functools.partial(cluster, "1gbit")
TWO = functools.partial(cluster, "1gbit", "1gbit")
SHARED = through("big", 1, options=f"--use remote {KEY} --shared .")
# What the first link would have to carry if the loss caused no delay. A ratio of 0.64 is 2 s more.
ONLY_FIRST = f"--use remote --remote {host(1)}"
LEFT_BYTES = 512 * 1048576 - 119_000_000
WHAT_IS_LEFT = f"head -c {LEFT_BYTES} random | {CLIENT} dragon-hash {ONLY_FIRST} -"
RACES = [
    against_iperf(
        "a server on loopback, xxh128 of 16K chunks", "big", 0, 0.7, "-a xxh128 --chunks 16K"
    ),
    Race(
        "--transport ucx on one host, xxh128 of 16K chunks",
        "big",
        on_one_host("ucx"),
        "--transport tcp",
        on_one_host("tcp"),
        1.5,
        setting=WITH_UCX,
    ),
    ProcessorRace(
        "--transport ucx, the same, by the CPU time of both ends",
        "big",
        on_one_host("ucx"),
        "--transport tcp",
        on_one_host("tcp"),
        1.43,
        setting=WITH_UCX,
    ),
    against_iperf("1 Gb/s, random data", "random", 1, 0.95),
    against_iperf("1 Gb/s, data that LZ4 halves", "halvable", 1, 1.8),
    Race(
        "1 Gb/s, random data, --compress auto",
        "random",
        through("random", 1),
        "--compress off",
        through("random", 1, options="--use remote --compress off"),
        0.97,
        setting=GIGABIT,
    ),
    Race(
        "1 Gb/s, shared storage (the ratio is of bytes to bytes sent)",
        "big",
        SHARED,
        "no server",
        "dragon-hash big",
        1000,
        ratio=f"{SHARED} -o /dev/null --stats - | "
        + JSON % 'j["bytes"] / j["workers"][0]["bytes_sent"]',
        setting=functools.partial(cluster, "1gbit", options=f"{KEY} --export ."),
    ),
    Race(
        "1 Gb/s, through a gateway",
        "random",
        through("random", options=f"--use remote --remote {host(1)}:9"),
        "direct",
        through("random", 2),
        0.9,
        setting=behind_a_gateway,
    ),
    Race(
        "four servers, 1 Gb/s each",
        "medium",
        through("medium", 1, 2, 3, 4),
        "one",
        through("medium", 1),
        3.85,
        setting=functools.partial(cluster, *["1gbit"] * 4),
    ),
    Race(
        "the CPU and a 100 Mb/s server",
        "big",
        through("big", 1, options=""),
        "the CPU",
        through("big", options=""),
        0.97,
        setting=functools.partial(cluster, "100mbit"),
    ),
    Race(
        "the CPU and a dead server",
        "big",
        through("big", options="--remote 10.77.1.3"),
        "the CPU",
        through("big", options=""),
        0.97,
        setting=GIGABIT,
    ),
    Race(
        "the CPU and a server on loopback",
        "big",
        through("big", 0, options=""),
        "the CPU",
        through("big", options=""),
        0.97,
        setting=cluster,
    ),
    *(
        Race(
            f"one of two servers {fate} after 1 s",
            "random",
            interrupted(signal),
            "the capacity left",
            WHAT_IS_LEFT,
            0.64,
            (interrupted(signal), "b3sum random"),
            setting=TWO,
        )
        for fate, signal in [("killed", "KILL"), ("frozen", "STOP")]
    ),
]
