"""Running the built programs, and making files for them."""

import contextlib
import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("DRAGON_BUILD", SOURCE / "build")).resolve()
SPLIT = str(BUILD / "bin/dragon-split")
HASH = str(BUILD / "bin/dragon-hash")
SERVE = str(BUILD / "bin/dragon-serve")
PROBE = str(BUILD / "bin/dragon-probe")
BENCH = str(BUILD / "bin/dragon-bench")
AUDIT = str(BUILD / "bin/dragon-audit")
DIFF = str(BUILD / "bin/dragon-diff")
ANALYZE = str(BUILD / "bin/dragon-analyze")
DEDUP = str(BUILD / "bin/dragon-dedup")
UCX_PLUGIN = BUILD / "lib/dragon/ucx.so"
HASH_ON_STAND_IN = str(BUILD / "tests/dragon-hash-stand-in")
SERVE_ON_STAND_IN = str(BUILD / "tests/dragon-serve-stand-in")
PROBE_ON_STAND_IN = str(BUILD / "tests/dragon-probe-stand-in")
TOOLS = {
    Path(program).name: program
    for program in [SPLIT, HASH, SERVE, PROBE, BENCH, AUDIT, DIFF, ANALYZE, DEDUP]
}

# Root reads anything, unless it gives up these capabilities.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)

unsanitized = pytest.mark.skipif(
    bool(os.environ.get("DRAGON_SANITIZE")), reason="too slow or too large under a sanitizer"
)

slow = pytest.mark.skipif(
    not os.environ.get("DRAGON_SLOW_TESTS"), reason="it takes minutes; set DRAGON_SLOW_TESTS=1"
)

sweep = pytest.mark.skipif(
    os.environ.get("DRAGON_SANITIZE") == "thread", reason="many runs, with nothing new for threads"
)


def need(program):
    """Its path, or the test is skipped."""
    path = shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin:/sbin")
    return path or pytest.skip(f"{program} is not installed")


def run(*command, status=0, env=None, timeout=120, **options):
    """Runs a command, with the tools on its PATH, and insists on its exit status."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    path = f"{BUILD / 'bin'}:{os.environ['PATH']}"
    result = subprocess.run(
        command,
        stderr=subprocess.PIPE,
        env={**os.environ, "PATH": path, **(env or {})},
        timeout=timeout,
        check=False,
        **options,
    )
    assert status is None or result.returncode == status, result.stderr
    return result


def out(*command, **options):
    """The output of a command that must have nothing to complain of."""
    result = run(*command, **options)
    assert result.stderr == b""
    return result.stdout


def shell(script, **options):
    return run("bash", "-o", "pipefail", "-c", script, **options)


def peer(directory, program="b3sum", find=""):
    script = f"find {find} {directory} -type f -print0 | LC_ALL=C sort -z | xargs -0r {program}"
    return shell(script).stdout


def data(size, seed=0):
    return random.Random(f"{seed} {size}").randbytes(size)


def write(path, content):
    """`content` is bytes, or how many random ones."""
    path = Path(os.fsdecode(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    content = data(content, os.fsencode(path)) if isinstance(content, int) else content
    path.write_bytes(content)
    return content


def sparse(path, size, patches=()):
    with open(path, "wb") as file:
        file.truncate(size)
        for offset in patches:
            file.seek(offset)
            file.write(data(5000, offset))


def stats(path="stats.json"):
    return json.loads(Path(path).read_text())


def paths_in(manifest):
    return [line.split(b"  ", 1)[1].decode() for line in manifest.splitlines()]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


@contextlib.contextmanager
def paused(process):
    """Whatever is done meanwhile, the process sees as one step."""
    process.send_signal(signal.SIGSTOP)
    state = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    assert state.si_code == os.CLD_STOPPED
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def kill_once_stored(command, database, condition):
    """Runs a slow command until it has committed a row of `results` that meets the condition."""

    def is_stored():
        time.sleep(0.05)
        # The process has the database locked, so this looks at a copy.
        with tempfile.TemporaryDirectory() as copy:
            with paused(process):
                run("cp", database, f"{database}-wal", copy, status=None)
            with contextlib.closing(sqlite3.connect(Path(copy, Path(database).name))) as stored:
                has_table = stored.execute("SELECT 1 FROM sqlite_master").fetchone()
                query = f"SELECT 1 FROM results WHERE {condition}"
                return has_table and stored.execute(query).fetchone()

    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(is_stored)
        finally:
            process.kill()


def has_open(process, path):
    """Whether a process has `path` open. It must still be running."""
    assert process.poll() is None
    try:
        links = [os.readlink(link) for link in Path(f"/proc/{process.pid}/fd").iterdir()]
    except FileNotFoundError:
        return False
    return str(Path(path).resolve()) in links
