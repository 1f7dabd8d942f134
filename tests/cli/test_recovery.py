"""Servers and GPUs that fail in mid-run cost time, and never the answer."""

import os
import signal
import struct
import subprocess
import threading
from pathlib import Path

import pytest
from servers import Proxy, closed_port, flip_at, key_file, lie_from, rewrite_responses, slow_down
from tools import (
    HASH,
    data,
    out,
    peer,
    run,
    stats,
    unsanitized,
    wait_until,
    write,
)

STATS = ["--stats", "stats.json"]
PIECE = data(6 << 20)


def total(field):
    return sum(worker[field] for worker in stats()["workers"])


class Run:
    """A run that is fed through a pipe, so that things can happen at known points in it."""

    def __init__(self, *options):
        self.fed = b""
        with open("stdout", "wb") as stdout, open("stderr", "wb") as stderr:
            command = [HASH, *options, *STATS, "--chunks", "1M", "--memory", "16M", "-"]
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr
            )

    def feed(self, pieces=1):
        self.process.stdin.write(PIECE * pieces)
        self.process.stdin.flush()
        self.fed += PIECE * pieces

    def wait_for_output(self):
        wait_until(lambda: Path("stdout").stat().st_size)

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait(100) == 0, self.messages()
        assert Path("stdout").read_bytes() == out(HASH, "--chunks", "1M", "-", input=self.fed)

    def messages(self):
        return Path("stderr").read_text()


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM])
def test_the_other_server_takes_over(serve, fate, transport):
    victim, other = serve(transport), serve(transport)
    job = Run(transport, *victim.only, *other.only, "--strategy", "round-robin")
    job.feed(2)
    job.wait_for_output()
    victim.send(signal.SIGSTOP)
    job.feed(2)  # More than the client can take in without giving any of it out.
    victim.send(fate)
    if fate == signal.SIGTERM:
        victim.send(signal.SIGCONT)
    job.feed(4)
    job.finish()
    assert stats()["retries"] > 0 or fate == signal.SIGTERM
    if fate == signal.SIGKILL:
        victim.kill()


def test_a_frozen_server_does_not_keep_the_others_from_reading(serve, timeouts):
    def freeze(chunk, offset):
        if offset > 2 << 20:
            has_frozen.set()
            has_ended.wait()
        return chunk

    def has_met_the_fault():
        assert out(HASH, *frozen.only, *healthy.only, *options) == out("b3sum", "f")
        return has_frozen.is_set()

    timeouts(server_silence="1h", response="1h")
    write("f", 32 << 20)
    healthy, has_frozen, has_ended = serve(), threading.Event(), threading.Event()
    options = ["--direct", "--memory=4M", "--block-size=64K", "--strategy=round-robin", "f"]
    with Proxy(serve().port, up=freeze) as frozen:
        try:
            wait_until(has_met_the_fault)
        finally:
            has_ended.set()


@unsanitized
def test_a_fast_server_that_keeps_dropping_its_connection_uses_up_no_tries(serve):
    def drop_late(chunk, offset):
        if offset > 4_000_000:
            raise ConnectionResetError
        return chunk

    for name in "abc":
        write(f"t/{name}", 40 << 20)
    with (
        Proxy(serve().port, up=drop_late) as flapping,
        Proxy(serve().port, up=slow_down(50e6)) as healthy,
    ):
        assert run(HASH, *flapping.only, *healthy.only, "t").stdout == peer("t")
    assert flapping.connections > 1


@pytest.mark.parametrize("fate", ["killed", "frozen"])
def test_the_only_server_is_used_again_when_it_returns(serve, timeouts, fate, transport):
    if fate == "frozen":
        timeouts(ping="100ms", server_silence="1s")
    with closed_port() as address:
        server = serve(transport, "--port", address.split(":")[1])
        job = Run(transport, *server.only)
        job.feed()
        job.wait_for_output()
        server.send(signal.SIGSTOP)
        if fate == "killed":
            server.kill()
        wait_until(
            lambda: ("silent for 1 s" if fate == "frozen" else "connection lost") in job.messages()
        )
        if fate == "killed":
            serve(transport, "--port", server.port)
        else:
            server.send(signal.SIGCONT)
        job.feed(2)
        job.finish()
    assert "it is back" in job.messages()
    assert len(stats()["workers"]) == 1


def test_when_no_worker_is_left_the_run_fails_and_leaves_no_output(serve, timeouts):
    timeouts(reconnect="10ms")
    with closed_port() as address:
        server = serve("--port", address.split(":")[1])
        job = Run(*server.only, "-o", "SUMS")
        server.wait_for("connected")
        job.feed(3)
        server.kill()
        job.process.communicate(PIECE, timeout=100)
    assert job.process.returncode == 2
    assert job.messages().endswith("workers: none is left, so the output is incomplete\n")
    assert not Path("SUMS").exists()


def test_a_server_that_is_down_at_the_start_gets_one_warning(tree, timeouts):
    timeouts(absent_workers="60s")
    with closed_port() as address:
        warning = f"dragon-hash: {address}: refused (nothing listens there); it is not used\n"
        assert run(HASH, "--remote", address, tree).stderr.decode() == warning
        required = run(HASH, "--use", "remote", "--remote", address, tree, status=2)
    assert (
        required.stderr.decode() == warning + "dragon-hash: --use remote: no server can be used\n"
    )
    assert b"no server is configured" in run(HASH, "--use", "remote", tree, status=2).stderr


@pytest.mark.parametrize("keyed", [False, True])
def test_flipped_bits_either_way_change_nothing(serve, keyed):
    write("f", 16 << 20)
    key = ["--key-file", key_file()] * keyed
    flips = {"up": flip_at(1_500_000, 9_000_000), "down": flip_at(100_000)}
    with Proxy(serve(*key).port, **flips) as proxy:
        result = run(HASH, *proxy.only, *key, *STATS, "--chunks", "1K", "f")
    assert result.stdout == out(HASH, "--chunks", "1K", "f")
    # TLS cannot go on after a damaged record, and two may meet in one connection.
    assert (total("errors"), proxy.connections) in ([(2, 3), (3, 4)] if keyed else [(3, 1)])


def test_a_damaged_header_drops_the_connection(tree, serve):
    with Proxy(serve().port, up=flip_at(51 + 9)) as proxy:
        result = run(HASH, *proxy.only, tree)
    assert result.stdout == peer(tree)
    assert b"protocol error" in result.stderr
    assert proxy.connections == 2


class TestWrongAnswers:
    OPTIONS = ("--block-size", "64K", "--chunks", "4K", "f")

    @pytest.fixture(autouse=True)
    def file(self):
        write("f", 10 << 20)

    @pytest.mark.parametrize(("first", "percent"), [(0, "0"), (5, "100")])
    def test_a_wrong_server_whose_results_were_never_used_is_dropped(self, serve, first, percent):
        def is_caught():
            with Proxy(behind_proxy.port, down=lie_from(first)) as liar:
                result = run(HASH, *honest.only, *liar.only, *options)
            assert result.stdout == out(HASH, *self.OPTIONS)
            return (
                f"{liar.address}/cpu: it returned a wrong digest for f;" in result.stderr.decode()
            )

        honest, behind_proxy = serve(), serve()
        options = ["--cross-check", percent, "--strategy", "round-robin", *self.OPTIONS]
        # If the proxy is slow, the honest server answers every block first.
        wait_until(is_caught)

    def test_a_wrong_server_whose_results_were_used_fails_the_run(self, serve):
        with Proxy(serve().port, down=lie_from(80)) as liar:
            result = run(
                HASH, *liar.only, "--cross-check", "50%", "-o", "SUMS", *self.OPTIONS, status=2
            )
        assert result.stderr.decode().startswith(
            f"dragon-hash: {liar.address}/cpu: it returned a wrong"
        )
        assert not Path("SUMS").exists()

    @pytest.mark.parametrize("use", ["remote", "cpu,remote"])
    def test_a_block_that_is_always_refused(self, serve, use):
        refusal = struct.pack("<HI", 36, 2) + b"no\x01"
        with Proxy(
            serve().port,
            down=rewrite_responses(lambda _, fields, __: (7, refusal + fields[:8], b"")),
        ) as proxy:
            result = run(HASH, "--use", use, "--remote", proxy.address, *self.OPTIONS, status=None)
        if use == "remote":
            assert result.returncode == 2
            assert b"no; a block of f has had all its tries" in result.stderr
        else:
            assert (result.returncode, result.stdout) == (0, out(HASH, *self.OPTIONS))


class TestGpus:
    def test_a_server_that_was_told_to_use_one_exits_without_it(self, serve_with_bad_gpu):
        server = serve_with_bad_gpu("lost", "--use", "cpu,gpu")
        job = Run("--remote", server.address, "--use", "cpu,remote", "--strategy", "round-robin")
        job.feed(2)
        assert server.process.wait(60) == 2
        job.finish()
        assert "--use gpu: no GPU works any more" in server.log()

    def test_a_server_withdraws_one_that_fails_and_serves_on(self, serve_with_bad_gpu):
        write("f", 12 << 20)
        server = serve_with_bad_gpu("lost")
        job = Run(*server.only, "--strategy", "round-robin")
        job.feed(2)
        wait_until(lambda: "/gpu0 (stand-in): " in job.messages())
        job.finish()
        assert (
            b"gpu0 (stand-in) is withdrawn" in run("dragon-probe", server.address, status=1).stdout
        )
        assert out(HASH, *server.only, "f") == out("b3sum", "f")


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_run_and_leaves_no_output(serve, signal_number):
    server = serve()
    os.mkdir("out")
    job = Run(*server.only, "-o", "out/SUMS")
    job.feed(4)
    job.process.send_signal(signal_number)
    assert job.process.wait(60) == -signal_number
    job.process.stdin.close()
    assert os.listdir("out") == []
    server.wait_for("left, after")


@pytest.mark.parametrize(
    "strategy",
    [
        "earliest-finish",
        "score",
        "weighted-round-robin",
        "round-robin",
        "least-loaded",
        "prefer-local",
    ],
)
def test_every_strategy_gives_the_same_output(tree, serve, strategy):
    options = ["--use", "cpu,remote", "--remote", serve().address, "--block-size", "64K"]
    assert out(HASH, *options, "--strategy", strategy, tree) == peer(tree)
