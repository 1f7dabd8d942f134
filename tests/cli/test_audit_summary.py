"""dragon-audit --summary, and the databases of release 1."""

import contextlib
import json
import os
import re
import shutil
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest
from audits import COMMAND, audit, change_record, rot, summary
from failures import failing
from slow_storage import hangs, started
from tools import AUDIT, SOURCE, UNPRIVILEGED, need, out, run, sweep, wait_until, write

NAGIOS = [*COMMAND, "--summary", "--format=nagios"]


def metrics(text):
    run(need("promtool"), "check", "metrics", input=text)
    samples = (line.rsplit(" ", 1) for line in text.decode().splitlines() if line[0] != "#")
    return {re.sub(r'dragon_audit_|root="tree",?|[{}]', "", k): float(v) for k, v in samples}


def test_the_figures():
    for name, size in [("a", 3000), ("b", 1000), ("c", 4000)]:
        write(f"tree/{name}", size)
    before = time.time()
    audit()
    change_record("a", verified=86400000)
    os.remove("tree/c")
    audit("--quick", status=1)
    shutil.rmtree("tree")
    line = run(*COMMAND, "--summary", "--format=jsonl", "--overdue=1d", status=1).stdout
    figures = json.loads(line.splitlines()[0])
    assert (figures["files"], figures["bytes"], figures["share_verified"]) == (3, 8000, 0.25)
    assert figures["oldest_verification"] == "1970-01-02T00:00:00Z"
    assert figures["last_run"]["state"] == "finished"
    assert figures["full_pass_seconds"] == pytest.approx(4000 / figures["bytes_per_second"])
    found = metrics(
        run(*COMMAND, "--summary", "--format=prometheus", "--overdue=1d", status=1).stdout
    )
    assert (found["up"], found["verified_ratio"], found['findingsclass="MISSING"']) == (1, 0.25, 1)
    assert before - 1 <= found["last_run_timestamp_seconds"] <= found["timestamp_seconds"]
    assert b"Full pass" in out(*COMMAND, "--summary")


def test_the_plugins_exit_status(tree):
    assert run(*NAGIOS, status=3).stdout.startswith(b"DRAGON AUDIT UNKNOWN: db: No such file")
    assert run(*NAGIOS, "--typo", status=3).stdout.startswith(b"DRAGON AUDIT UNKNOWN: ")
    audit()
    assert re.fullmatch(
        rb"DRAGON AUDIT OK: [^|]+ \|( [\w-]+=[\d.]+[Bs%]?)+\n", out(*NAGIOS, "--overdue=1d")
    )
    change_record("a0", verified=86400000)
    assert b"WARNING: tree: OVERDUE" in run(*NAGIOS, "--overdue=1d", status=1).stdout
    os.remove("tree/B")
    audit(status=1)
    assert b"WARNING: tree: 1 MISSING" in run(*NAGIOS, status=1).stdout
    os.chmod("tree/empty", 0)
    audit(status=1, prefix=UNPRIVILEGED)
    assert b"1 UNREADABLE" in run(*NAGIOS, status=2).stdout
    os.rmdir("tree/empty")
    rot("tree/a0")
    audit(status=1)
    assert b"CRITICAL" in run(*NAGIOS, status=2).stdout
    os.remove("tree/a0")
    audit(status=1)
    assert b"damaged before" in run(*NAGIOS, status=2).stdout


def test_a_hostile_name_stays_text():
    name = 'a|b"\n\\'
    write(f"{name}/f", 1)
    out(AUDIT, name, "--db=db")
    line = out(AUDIT, name, "--db=db", "--summary", "--format=nagios")
    assert (line.count(b"|"), line.count(b"\n")) == (1, 1)
    assert metrics(out(AUDIT, name, "--db=db", "--summary", "--format=prometheus"))


@pytest.mark.parametrize("form", ["text", "jsonl", "nagios", "prometheus"])
def test_the_file_is_replaced_whatever_the_status(tree, form):
    command = [*COMMAND, "--summary", f"--format={form}", "-o", "status"]
    seen = set()
    for step in [audit, lambda: (rot("tree/a0"), audit(status=1)), lambda: os.remove("db")]:
        step()
        run(*command, status=None, umask=0o077)
        text = Path("status").read_text()
        assert re.search(r"\d{4}-\d\d-\d\dT|audit_timestamp_seconds", text)
        assert Path("status").stat().st_mode & 0o777 == 0o644
        seen.add(re.sub(r"\d{4}-[-\dT:.]+Z|timestamp_seconds.*", "", text))
    assert len(seen) == 3


def test_the_summary_never_replaces_the_database(tree):
    audit()
    run(*COMMAND, "--summary", "-o", "./db", status=2)
    assert audit("--no-create") == []


def test_it_follows_a_run_without_disturbing_it(slow):
    for index in range(400):
        write(f"t/{index}", 20000)
    slow("t", "tree", hangs("hang_reads"), "hang_path=/99")
    Path("hang").touch()
    with started(*COMMAND, "--rate=4M") as process:
        wait_until(lambda: run(*COMMAND, "--summary", status=None).returncode == 0)
        seen = [summary()]
        Path("hang").unlink()
        while process.poll() is None:
            seen.append(summary())
    assert process.returncode == 0
    recorded = [figures["files_recorded"] for figures in seen]
    assert recorded == sorted(recorded)
    assert "running" in {figures["last_run"]["state"] for figures in seen}


def test_a_copy_that_cannot_be_written_is_read_with_its_log():
    write("tree/a", 10)
    write("tree/large", 8 << 20)
    with subprocess.Popen([*COMMAND, "--rate=1M"]) as process:
        wait_until(lambda: b"tree/a" in run(*COMMAND, "--manifest", status=None).stdout)
        process.kill()
    os.mkdir("copy")
    for name in ["db", "db-wal"]:
        os.chmod(shutil.copy(name, "copy"), 0o444)
    os.chmod("copy", 0o555)
    line = out(*UNPRIVILEGED, AUDIT, "tree", "--db=copy/db", "--summary", "--format=jsonl")
    figures = json.loads(line)
    assert (figures["files_recorded"], figures["last_run"]["state"]) == (1, "interrupted")
    assert sorted(os.listdir("copy")) == ["db", "db-wal"]


class TestRelease1:
    NUMBERS = "".join(f"{number}\n" for number in range(1000)).encode()

    @pytest.fixture(autouse=True)
    def sample_with_a_finding(self):
        shutil.copy(SOURCE / "tests/samples/1/audit.db", "db")
        files = {"empty": b"", "new\nline": b"text", "sub/numbers": self.NUMBERS}
        for name, content in {**files, "sub/twice": self.NUMBERS * 2}.items():
            write(f"tree/{name}", content)
            os.utime(f"tree/{name}", (10**9, 10**9))
        shutil.copytree("tree", "backup")
        rot("tree/sub/numbers")
        change_record("sub/numbers", finding=6, dispute=6, detail=b"bytes 0-3889")
        change_record("sub/twice", verified=86400000)
        self.old = Path("db").read_bytes()

    def version(self):
        with contextlib.closing(sqlite3.connect("db")) as database:
            return database.execute("PRAGMA user_version").fetchone()[0]

    def test_commands_that_only_read_do_not_migrate(self):
        assert summary()["findings"]["CORRUPT"] == 1
        out(*COMMAND, "--manifest")
        assert "is unknown" in audit("--repair-from=backup", "--dry-run", status=1)[0][2]
        assert Path("db").read_bytes() == self.old

    @sweep
    def test_a_kill_at_any_write_keeps_the_findings_and_the_times(self):
        manifest = out(*COMMAND, "--manifest")
        versions = set()
        for env in failing("write", "sync", ways=["FAIL_BY_KILL"]):
            Path("db-wal").unlink(missing_ok=True)
            write("db", self.old)
            run(*COMMAND, "--quick", env=env, status=None)
            assert out(*COMMAND, "--manifest") == manifest, env
            versions.add(self.version())
            finding = json.loads(run(*COMMAND, "--quick", "--format=jsonl", status=1).stdout)
            assert finding["ranges"] == [{"offset": 0, "length": 3890}], env
            assert summary()["oldest_verification"] == "1970-01-02T00:00:00Z", env
        assert versions == {1, 2}
