"""dragon-dedup when files change or cannot be shared, the kernel misbehaves, or it is killed."""

import errno
import json
import os
import shutil
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest
from dedups import K, M, appearance, calls, copies, dedup
from failures import failing, failing_at
from tools import DEDUP, run, unsanitized, write

NOBODY = 65534


@pytest.fixture
def xfs(disk):
    return disk("xfs", "d")


@pytest.mark.parametrize("options", [[], ["--chunks=4K"]])
@pytest.mark.parametrize("odd", ["a", "c"])
@pytest.mark.parametrize(("attribute", "cause"), [("i", "it is immutable"), ("C", "NOCOW")])
def test_a_file_that_cannot_be_shared_is_reported_once(disk, attribute, cause, odd, options):
    disk("btrfs", "d")
    Path("d", odd).touch()
    if attribute == "C":
        run("chattr", "+C", f"d/{odd}")
    copies(M, "a", "b", "c")
    run("chattr", f"+{attribute}", f"d/{odd}")
    for mode in [["--dry-run"], []]:
        report = dedup(*mode, *options, status=1)
        assert (report["failures"], report["reclaimed_bytes"]) == (1, M)
        (error,) = report["errors"]
        assert error.startswith(f"dragon-dedup: d/{odd}: not shared: ") and cause in error
    assert calls(*options, status=1)[0] == 0


def test_a_user_shares_what_is_theirs_or_writable(xfs):
    copies(M, "1 foreign", "2 ours", "3 writable", "4 secret")
    write("d/0 secret, of another size", 10)
    os.chown("d/2 ours", NOBODY, NOBODY)
    for name, mode in [("2 ours", 0o400), ("3 writable", 0o666), ("4 secret", 0o600)]:
        os.chmod(f"d/{name}", mode)
    os.chmod("d/0 secret, of another size", 0o600)
    shutil.copy(DEDUP, "d/program")
    user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    result = run(*user, "./program", "--format=json", ".", cwd="d", status=1)
    assert json.loads(result.stdout)["reclaimed_bytes"] == M
    assert sorted(result.stderr.decode().splitlines()) == [
        "dragon-dedup: ./1 foreign: not shared: you neither own it nor may write it",
        "dragon-dedup: ./4 secret: Permission denied",
    ]


def test_operands_that_are_no_files_are_failures(xfs):
    copies(M, "a", "b")
    os.mkfifo("fifo")
    report = dedup(paths=["absent", "fifo", "-", "d"], status=1)
    assert (report["failures"], report["reclaimed_bytes"]) == (3, M)


@unsanitized
@pytest.mark.parametrize("victim", ["a", "b", "d"])
@pytest.mark.parametrize("change", ["rewrite", "truncate", "remove"])
def test_a_file_that_changes_is_skipped_and_the_others_are_shared(xfs, victim, change):
    copies(M, "a", "b", "c", "d")
    command = [DEDUP, "--format=json", "--readers=1", "d"]
    env = os.environ | failing_at("dedupe", 1, "FAIL_BY_STOP")
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as process:
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        if change == "remove":
            os.remove(f"d/{victim}")
        else:
            write(f"d/{victim}", b"new!" * (M // 4 if change == "rewrite" else 0))
        before = appearance()
        process.send_signal(signal.SIGCONT)
        report = json.loads(process.stdout.read())
    assert (process.returncode, report["changed_files"]) == (0, 1)
    assert dedup("--dry-run")["already_shared_bytes"] == 2 * M
    assert appearance() == before


def test_rot_since_the_digest_was_stored_is_reported_and_not_spread(xfs):
    content = copies(M, "a")
    run("sync", "--file-system", "d")
    for name in "bcd":
        write(f"d/{name}", content)
    dedup("--state=state", "--dry-run")
    xfs.rot(content[:100])
    before = appearance()
    report = dedup("--state=state", status=1)
    (error,) = report["errors"]
    assert error.startswith("dragon-dedup: d/a: ") and "one may be damaged" in error
    assert (report["reclaimed_bytes"], appearance()) == (2 * M, before)
    assert dedup("--state=state")["read_files"] == 2


def test_a_dry_run_knows_that_a_read_only_mount_cannot_share(xfs):
    copies(M, "a", "b")
    run("mount", "-o", "remount,ro", "d")
    report = dedup("--dry-run", status=1)
    assert report["reclaimed_bytes"] == 0 and "read-only mount" in report["errors"][0]


def test_a_damaged_record_in_the_state_costs_only_a_reading(xfs):
    copies(M, "a", "b")
    dedup("--state=state", "--dry-run")
    with sqlite3.connect("state") as database:
        database.execute("UPDATE digests SET digests = zeroblob(16) WHERE rowid = 1")
    database.close()
    report = dedup("--state=state")
    assert (report["read_files"], report["reclaimed_bytes"]) == (1, M)


@unsanitized
@pytest.mark.parametrize(
    ("error", "status", "cause"),
    [
        (0, 1, "shared nothing"),
        (errno.EINTR, 1, "Interrupted"),
        (errno.EAGAIN, 1, "temporarily unavailable"),
        (errno.EOPNOTSUPP, 2, "cannot share data"),
    ],
)
def test_it_ends_whatever_the_kernel_returns(xfs, error, status, cause):
    copies(40 * M, "a", "b")
    env = failing_at("dedupe", 1, "FAIL_ONWARD") | {"FAIL_ERROR": str(error)}
    report = dedup(env=env, status=status)
    (message,) = report["errors"]
    assert cause in message
    assert report["reclaimed_bytes"] == 0


@unsanitized
def test_a_kill_or_a_failure_at_any_call_is_harmless(xfs):
    ways = ["FAIL_BY_KILL", "FAIL_ONCE", "FAIL_ONWARD"]
    for env in failing("dedupe", "read", "write", "sync", "thread", ways=ways):
        for path in Path().glob("state*"):
            path.unlink()
        copies(8 * K, "a", "b", "c")
        before = appearance()
        options = ["--state=state", "--use=cpu", "-j1"]
        status = run(DEDUP, *options, "d", env=env, status=None).returncode
        assert status in (0, 1, 2, -signal.SIGKILL)
        assert dedup(*options)["reclaimed_bytes"] == 0 or status != 0
        assert dedup(*options)["already_shared_bytes"] == 16 * K
        assert appearance() == before
