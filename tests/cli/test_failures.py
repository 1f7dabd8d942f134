"""Fails the Nth read, write, rename, sync or thread start, for every N in a small run.

Each run must end in the right output, or else with an error and a status that says so.
"""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from failures import CAUSES, failing
from servers import key_file
from tools import (
    ANALYZE,
    AUDIT,
    HASH,
    PROBE,
    SERVE,
    SPLIT,
    out,
    peer,
    run,
    sweep,
    wait_until,
    write,
)

pytestmark = sweep


def attempt(env, *command, **options):
    """The output, or None after a proper complaint."""
    result = run(*command, env=env, status=None, timeout=60, **options)
    assert result.returncode in (0, 1, 2, 3), (env, result.stderr)
    if result.returncode == 0 and b"left out of the sample" not in result.stderr:
        return result.stdout
    assert re.search(CAUSES, result.stderr + result.stdout), (env, result.stderr)
    return None


@pytest.fixture(autouse=True)
def files(timeouts):
    timeouts(reconnect="2ms", linger="0", drain="200ms")
    for name, size in {"a": 0, "b": 5000, "c/d": 300000}.items():
        write(f"tree/{name}", size)


def test_an_output_file_is_replaced_whole_or_not_at_all():
    expected = peer("tree")
    for env in failing("read", "write", "rename", "sync", "thread"):
        write("out/sums", b"old")
        options = ["--block-size=64K", "--progress", "--stats=out/stats", "-o", "out/sums"]
        succeeded = attempt(env, HASH, *options, "tree") is not None
        assert Path("out/sums").read_bytes() in [expected] + [b"old"] * (not succeeded), env
        assert set(os.listdir("out")) <= {"sums", "sums.partial", "stats"}, env


@pytest.mark.parametrize("options", [[], ["--inline", "--compress", "lz4"]])
def test_a_stream_is_whole_or_fails_at_both_ends(options):
    expected = peer("tree")
    for env in failing("read", "write"):
        split = run(SPLIT, *options, "tree", env=env, status=None)
        assert split.returncode == 0 or re.search(CAUSES, split.stderr), env
        hashed = run(HASH, input=split.stdout, status=None)
        assert (hashed.returncode == 0) == (split.returncode == 0), env
        assert hashed.stdout == expected or hashed.returncode != 0, env
    stream = out(SPLIT, *options, "tree")
    for env in failing("read", "write", "thread"):
        assert attempt(env, HASH, input=stream) in (expected, None), env


@pytest.mark.parametrize(
    ("command", "kinds"),
    [
        ([HASH, "--chunks=cdc:1K", "--files-from=list"], "read write thread"),
        ([HASH, "-c", "--complete=tree", "sums"], "read write thread"),
        ([HASH, "--merge", "sums"], "read write"),
        ([HASH, "--resume=progress", "tree"], "read write sync"),
        ([ANALYZE, "--duplicates", "--against=index", "tree"], "read write thread"),
    ],
    ids=["chunks", "check", "merge", "resume", "analyze"],
)
def test_the_output_is_right_or_there_is_an_error(command, kinds):
    write("list", b"tree/c\ntree/b\n")
    write("sums", peer("tree"))
    out(ANALYZE, "--save=index", "tree")
    expected = out(*command)
    for env in failing(*kinds.split()):
        assert attempt(env, *command) in (expected, None), env
        if "--resume=progress" in command:
            assert out(*command) == expected, env


def test_an_audit_neither_loses_a_digest_nor_reports_false_corruption():
    command = [AUDIT, "tree", "--db=db"]
    out(*command)
    before = Path("db").read_bytes()
    write("tree/new", 100)
    expected = peer("tree")
    for env in failing("read", "write", "sync", "thread"):
        write("db", before)
        assert attempt(env, *command) in (b"", None), env
        assert out(*command) + out(*command, "--manifest") == expected, env


@pytest.mark.parametrize("keyed", [False, True])
def test_a_client_of_a_server(serve, keyed):
    key = ["--key-file", key_file()] * keyed
    server, expected = serve(*key), peer("tree")
    by_name = f"--remote=localhost:{server.port}"
    for env in failing("read", "write", "thread"):
        assert attempt(env, HASH, "--use=remote", by_name, *key, "tree") in (expected, None), env
        attempt(env, PROBE, "--deep", *key, server.address)


def terminate_if_listening(server):
    """One that has removed its socket is ending by itself, and no longer handles the signal."""
    server.send_signal(signal.SIGSTOP)
    if server.returncode is None:
        os.waitid(os.P_PID, server.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        if os.path.exists("socket"):
            server.terminate()
        server.send_signal(signal.SIGCONT)


def test_a_server_ends_with_an_error_or_serves_on():
    expected = peer("tree")
    for env in failing("read", "write", "thread"):
        with subprocess.Popen(
            [SERVE, "--unix=socket", "-j4", "--export=tree"],
            env=os.environ | env,
            stderr=subprocess.PIPE,
        ) as server:
            try:
                wait_until(lambda: os.path.exists("socket") or server.poll() is not None)
                result = run(
                    HASH,
                    "--use=remote",
                    "--remote=unix:socket",
                    "--shared=tree/c",
                    "tree",
                    status=None,
                )
                assert (result.returncode, result.stdout == expected) in [(0, True), (2, False)], (
                    env
                )
            finally:
                terminate_if_listening(server)
            log = server.communicate(timeout=60)[1]
            has_complained = server.returncode == 2 and re.search(CAUSES, log)
            assert server.returncode == 0 or has_complained, env
