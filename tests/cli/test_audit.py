"""dragon-audit never says that all is well when it is not."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest
from audits import COMMAND, audit, change_record, changes, rot
from tools import AUDIT, UNPRIVILEGED, out, peer, run, sweep, unsanitized, wait_until, write


def summary():
    return json.loads(out(*COMMAND, "--summary", "--format", "jsonl"))


@pytest.fixture
def recorded(tree):
    assert audit() == []


def test_it_is_silent_in_an_empty_environment_and_prints_the_plain_manifest(tree):
    for _ in range(2):
        assert out("env", "-i", AUDIT, tree, "--db", "tree/db", "--config", "/dev/null") == b""
    manifest = out(AUDIT, tree, "--db", "tree/db", "--manifest")
    os.remove("tree/db")
    assert manifest == peer(tree)


def test_ordinary_changes_are_classed_and_accepted(recorded):
    write("tree/new", 10)
    write("tree/a0", 11)
    os.rename("tree/m/300000", "tree/moved")
    assert changes() == [
        ["MODIFIED", "tree/a0"],
        ["MOVED", "tree/moved", "from tree/m/300000"],
        ["NEW", "tree/new"],
    ]
    assert changes() == []
    assert out(*COMMAND, "--manifest") == peer("tree")


def test_corruption_is_reported_with_its_ranges_until_it_is_restored(tree):
    write("tree/large", 40 << 20)
    audit("--block-size", "1M")
    good = out(*COMMAND, "--manifest")
    rot("tree/large", 17 << 20)
    finding = [["CORRUPT", "tree/large", f"bytes {16 << 20}-{(32 << 20) - 1}"]]
    assert audit("--quick") == []
    assert audit("--block-size", "64M", status=1) == audit("--quick", status=1) == finding
    os.utime("tree/large")
    assert audit(status=1) == finding
    assert out(*COMMAND, "--manifest") == good
    rot("tree/large", 17 << 20)
    assert audit("--quick") == audit() == []


def test_a_finding_is_closed_by_accepting_it(recorded):
    rot("tree/a0")
    shutil.rmtree("tree/z")
    assert [line[:2] for line in audit(status=1)][:2] == [
        ["CORRUPT", "tree/a0"],
        ["MISSING", "tree/z/0"],
    ]
    assert summary()["findings"]["MISSING"] == 4
    assert (
        b"no finding" in run(*COMMAND, "--accept", "tree/B", "--accept", "tree/z", status=2).stderr
    )
    assert len(audit("--accept", "a0", status=1)) == 4
    assert audit("--accept", os.path.abspath("tree/z")) == audit() == []
    assert out(*COMMAND, "--manifest") == peer("tree")


def test_a_missing_file_must_come_back_with_its_own_content(recorded):
    os.rename("tree/a0", "away")
    assert audit(status=1) == audit(status=1) == [["MISSING", "tree/a0"]]
    write("tree/a0", 5)
    assert audit(status=1) == [
        ["MISSING", "tree/a0", "a file with other content has taken its place"]
    ]
    shutil.copy("away", "tree/a0")
    assert audit() == []


def test_a_finding_is_not_hidden_by_another_or_by_accepting_its_neighbour(recorded):
    os.remove("tree/z/0")
    audit(status=1)
    write("tree/z/0", 5)
    os.chmod("tree/z/0", 0)
    assert audit(status=1, prefix=UNPRIVILEGED)[0][0] == "UNREADABLE"
    os.chmod("tree/z/0", 0o600)
    assert audit(status=1)[0][0] == "MISSING"
    os.remove("tree/z/1")
    assert audit("--accept", "tree/z", status=1) == [["MISSING", "tree/z/1"]]


def test_accepting_a_changed_file_accepts_no_later_harm(recorded):
    strict = ["--fail-on", "modified,missing,corrupt"]
    shutil.copy2("tree/a0", "backup")
    write("tree/a0", 5)
    write("tree/B", 5)
    assert audit(*strict, status=1) == [["MODIFIED", "tree/B"], ["MODIFIED", "tree/a0"]]
    os.remove("tree/B")
    shutil.copy2("backup", "tree/a0")
    rot("tree/a0")
    found = audit(*strict, "--accept", "tree", status=1)
    assert [line[:2] for line in found] == [["MISSING", "tree/B"], ["CORRUPT", "tree/a0"]]
    assert audit(*strict, "--accept", "tree") == []


def test_renaming_a_corrupt_file_does_not_silence_it(recorded):
    rot("tree/a0")
    audit("--fail-on", "corrupt", status=1)
    os.rename("tree/a0", "tree/elsewhere")
    assert audit("--fail-on", "corrupt", status=1) == [["MISSING", "tree/a0"]]


def test_a_first_run_that_finds_no_files_says_so(tree):
    assert b"no files to audit" in run(*COMMAND, "--exclude", "*").stderr
    assert audit("--exclude", "tree") == []
    assert out(*COMMAND, "--manifest") == peer(tree)


@pytest.mark.parametrize("options", ["--manifest --overdue 1d", "--summary --quick"])
def test_options_that_would_be_ignored_are_refused(recorded, options):
    assert options.split()[1].encode() in run(*COMMAND, *options.split(), status=2).stderr


def test_what_cannot_be_read_is_not_missing(recorded):
    os.chmod("tree/a", 0)
    os.chmod("tree/B", 0)
    found = audit(status=1, prefix=UNPRIVILEGED)
    assert [line[1] for line in found] == ["tree/a", "tree/B", "tree/a/b", "tree/a/c/d"]
    assert {(line[0], line[2]) for line in found} == {("UNREADABLE", "Permission denied")}
    os.chmod("tree/a", 0o700)
    os.chmod("tree/B", 0o600)
    assert audit("--quick") == []


def test_fail_on_chooses_the_classes(tree):
    strict = ["--fail-on", "new,modified,moved"]
    assert audit(*strict) == []
    write("tree/tab\there\n", 10)
    write("tree/a0", 11)
    os.remove("tree/B")
    for _ in range(2):
        assert audit(*strict, status=1) == [
            ["MODIFIED", "tree/a0"],
            ["NEW", "tree/tab\\x09here\\n"],
        ]
    lines = run(*COMMAND, *strict, "--format", "jsonl", status=1).stdout.splitlines()
    assert json.loads(lines[1]) == {"class": "NEW", "path": "tree/tab\there\n", "detail": None}
    assert audit(*strict, "--accept", "tree") == audit() == []


def test_a_root_that_is_absent_or_empty_changes_nothing(recorded):
    before = summary()
    os.rename("tree", "away")
    assert b"No such file or directory: nothing was changed" in run(*COMMAND, status=2).stderr
    os.makedirs("tree/lost+found")
    assert b"is its disk mounted" in run(*COMMAND, status=2).stderr
    assert summary() == before


@unsanitized
def test_short_runs_carry_on_in_the_middle_of_a_file_and_take_the_oldest_first():
    for name in "ab":
        write(f"tree/{name}", 12 << 20)
    seen = []

    def has_read_each_twice():
        result = run(*COMMAND, "-v", "--for", "0.5s", "--rate", "12M", status=None)
        # On a busy machine the time may be up before the files are even listed.
        assert result.returncode == 0 or b"too short even to list" in result.stderr
        seen.extend(line.split("\t") for line in result.stdout.decode().splitlines())
        return len(seen) >= 4

    wait_until(has_read_each_twice)
    assert seen[:4] == [["NEW", "tree/a"], ["NEW", "tree/b"], ["OK", "tree/a"], ["OK", "tree/b"]]
    assert out(*COMMAND, "--manifest") == peer("tree")


@sweep
def test_a_bit_that_flips_in_the_database_is_noticed_or_harmless(recorded):
    sound, manifest = Path("db").read_bytes(), out(*COMMAND, "--manifest")
    places = [at for at, byte in enumerate(sound) if byte and at >= 4096]
    noticed = 0
    for at in random.Random(1).sample(places, 60):
        write("db", sound[:at] + bytes([sound[at] ^ 1 << at % 8]) + sound[at + 1 :])
        result = run(*COMMAND, "--manifest", status=None)
        if (result.returncode, result.stdout) != (0, manifest):
            assert (result.returncode, b"damaged" in result.stderr) == (2, True), at
            noticed += 1
    assert noticed > 30


def test_data_that_has_gone_unverified_too_long_is_overdue(recorded):
    assert audit("--quick", "--overdue", "30d") == []
    change_record("a0", verified=86400000)
    overdue = ["OVERDUE", "tree/a0", "not verified since 1970-01-02T00:00:00Z; overdue files: 1"]
    assert audit("--quick", "--overdue", "30d", status=1) == [overdue]
    assert audit("-v", "--overdue", "30d")[0] == ["OK", "tree/a0"]


def test_a_second_run_and_a_newer_schema_are_refused(recorded):
    with subprocess.Popen([*COMMAND, "--rate", "64K"]) as first:
        wait_until(Path("db-wal").exists)
        assert b"another run is using it" in run(*COMMAND, status=2).stderr
        first.kill()
    assert b"its digests are blake3" in run(*COMMAND, "-a", "md5", status=2).stderr
    database = sqlite3.connect("db")
    database.execute("PRAGMA user_version = 2")
    database.close()
    assert b"its schema is of version 2" in run(*COMMAND, status=2).stderr


def test_kills_at_random_moments_lose_no_digest(recorded):
    chance = random.Random(1)
    known = set(out(*COMMAND, "--manifest").splitlines())
    for attempt in range(12):
        for index in range(100):
            write(f"tree/{attempt}/{index}", 5000)
        with subprocess.Popen([*COMMAND, "--rate", "4M"]) as process:
            time.sleep(chance.uniform(0, 0.8) * chance.random())
            process.kill()
        now = set(run(*COMMAND, "--manifest", status=None).stdout.splitlines())
        assert known <= now
        known = now
    assert audit() == []
    assert out(*COMMAND, "--manifest") == peer("tree")
    assert sqlite3.connect("db").execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_database_that_cannot_be_had_is_refused_with_the_true_reason(tree):
    os.mkdir("closed", 0o555)
    refused = run(*UNPRIVILEGED, AUDIT, tree, "--db=closed/db", status=2)
    assert b"Permission denied" in refused.stderr
    assert b"typo: No such file" in run(AUDIT, tree, "--db=typo", "--accept=a0", status=2).stderr
    assert not Path("typo").exists()
