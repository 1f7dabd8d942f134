"""dragon-audit never says that all is well when it is not."""

import contextlib
import json
import os
import random
import shutil
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest
from audits import COMMAND, audit, change_record, changes, rot, summary
from tools import AUDIT, UNPRIVILEGED, out, peer, run, sparse, sweep, unsanitized, wait_until, write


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
    assert b"tree/a0: it was CORRUPT" in run(*COMMAND, *strict, "--accept", "tree").stderr


def test_renaming_a_corrupt_file_does_not_silence_it(recorded):
    rot("tree/a0")
    audit("--fail-on", "corrupt", status=1)
    os.rename("tree/a0", "tree/elsewhere")
    assert audit("--fail-on", "corrupt", status=1) == [["CORRUPT", "tree/elsewhere", "bytes 0-64"]]
    os.remove("tree/elsewhere")
    assert audit("--fail-on", "corrupt", status=1) == [["MISSING", "tree/elsewhere"]]


def test_a_first_run_that_finds_no_files_says_so(tree):
    assert b"no files to audit" in run(*COMMAND, "--exclude", "*").stderr
    assert audit("--exclude", "tree") == []
    assert out(*COMMAND, "--manifest") == peer(tree)


@pytest.mark.parametrize(
    "options",
    [
        "--manifest --overdue 1d",
        "--summary --quick",
        "--summary --import sums",
        "--quick --dry-run",
        "--quick --force a0",
        "--quick --output file",
        "--quick --format prometheus",
        "--undo=a0 --for 1h",
    ],
)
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
def test_short_runs_carry_on_in_the_middle_of_a_file_and_take_the_oldest_first(timeouts):
    timeouts(io_grace="60s")
    for name in "ab":
        write(f"tree/{name}", 12 << 20)
    seen = []

    def has_read_each_twice():
        seen.extend(audit("-v", "--for", "0.5s", "--rate", "12M"))
        return ["OK", "tree/a"] in seen and ["OK", "tree/b"] in seen

    wait_until(has_read_each_twice)
    assert [line for line in seen if line[0] != "OK"] == [["NEW", "tree/a"], ["NEW", "tree/b"]]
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


@pytest.mark.parametrize("column", ["detail", "damage", "import"])
def test_an_empty_field_that_has_become_a_zero_is_damage(recorded, column):
    with contextlib.closing(sqlite3.connect("db")) as database, database:
        database.execute(f"UPDATE files SET {column} = 0")
    assert b"damaged" in run(*COMMAND, status=2).stderr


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
    database.execute("PRAGMA user_version = 3")
    database.close()
    assert b"its schema is of version 3" in run(*COMMAND, status=2).stderr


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


def test_no_create_refuses_to_start_afresh(recorded):
    assert audit("--no-create") == []
    os.remove("db")
    assert b"db: No such file" in run(*COMMAND, "--no-create", status=2).stderr
    assert not Path("db").exists()
    Path("db").touch()
    assert b"not a database" in run(*COMMAND, "--no-create", status=2).stderr


def test_accept_missing_closes_no_other_finding(recorded):
    for name in ["z/0", "z/1"]:
        rot(f"tree/{name}")
    audit(status=1)
    for name in ["z/1", "z/2", "z/10", "B"]:
        os.remove(f"tree/{name}")
    audit(status=1)
    write("tree/z/10", 5)
    audit(status=1)
    result = run(*COMMAND, "--accept-missing=tree/z", status=1)
    assert [line.split()[:2] for line in result.stdout.splitlines()] == [
        [b"MISSING", b"tree/B"],
        [b"CORRUPT", b"tree/z/0"],
        [b"MISSING", b"tree/z/1"],
    ]
    assert b"tree/z/1: it was CORRUPT before it went missing" in result.stderr
    assert b"no MISSING finding" in run(*COMMAND, "--accept-missing=z/0", status=2).stderr
    assert run(*COMMAND, "--accept=tree").stderr.decode().splitlines() == [
        f"dragon-audit: tree/z/{name}: it was CORRUPT, and has been accepted" for name in "01"
    ]
    assert out(*COMMAND, "--manifest") == peer("tree")


def test_group_folds_the_topmost_directory_that_is_wholly_missing(recorded):
    rot("tree/z/1")
    audit(status=1)
    for name in ["a", "z"]:
        shutil.rmtree(f"tree/{name}")
    os.remove("tree/a0")
    os.remove("tree/m/65537")
    assert audit("--group", status=1) == [
        ["MISSING", "tree/a", "all of the directory: 2 files"],
        ["MISSING", "tree/a0"],
        ["MISSING", "tree/m/65537"],
        ["MISSING", "tree/z/1"],
        ["MISSING", "tree/z", "all of the directory: 4 files"],
    ]
    first = run(*COMMAND, "--group", "--format=jsonl", status=1).stdout.splitlines()[0]
    assert json.loads(first)["files"] == 2


@unsanitized
def test_json_has_every_damaged_range_though_the_text_has_not():
    os.mkdir("tree")
    sparse("tree/f", 70 << 24)
    audit()
    for index in range(0, 70, 2):
        rot("tree/f", index << 24)
    finding = json.loads(run(*COMMAND, "--format=jsonl", status=1).stdout)
    assert "and more within" in finding["detail"]
    assert finding["ranges"] == [{"offset": n << 24, "length": 1 << 24} for n in range(0, 70, 2)]
