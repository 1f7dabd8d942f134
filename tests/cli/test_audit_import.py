"""dragon-audit --import finds damage from before the first audit."""

import os
import time
from pathlib import Path

import pytest
from audits import COMMAND, audit, changes, rot, summary
from tools import AUDIT, HASH, out, peer, run, shell, write

CORRUPT = ["CORRUPT", "tree/a0", "it does not have its imported digest"]


def edit(path):
    write(path, 77)
    os.utime(path, (time.time() + 5,) * 2)


@pytest.mark.parametrize(
    ("script", "algorithm"),
    [
        ("find tree -type f -exec b3sum {} +", "blake3"),
        ("find tree -type f -exec sha256sum {} +", "sha256"),
        ("cd tree; find . -type f -exec md5sum --tag {} +", "md5"),
        ("find $PWD/tree -type f -exec sha512sum {} +", "sha512"),
        ("find tree -type f -exec xxhsum -qH2 {} +", "xxh128"),
        ("find tree -type f -exec sha1sum {} + | sed 's/$/\\r/' | iconv -t utf-16", "sha1"),
        ("rhash -r --sfv tree", "crc32"),
        ("dragon-hash -a sha1,sha256 --format jsonl tree", "sha256"),
        ("dragon-hash --chunks cdc:16K -a sha256 tree", "blake3"),
        ("dragon-hash -a dropbox --tag tree", "blake3"),
    ],
)
def test_each_kind_of_manifest(tree, script, algorithm):
    write("list", shell(script).stdout)
    rot("tree/a0")
    edit("tree/B")
    os.remove("tree/z/0")
    os.rename("tree/z/1", "tree/z/one")
    write("tree/new", 5)
    found = changes("--import=list", status=1)
    assert summary()["algorithm"] == algorithm
    assert {tuple(line[:2]) for line in found} >= {("MODIFIED", "tree/B"), ("NEW", "tree/new")}
    # A digest that the ledger does not compute cannot show where a file has gone.
    lost = [["MISSING", "tree/z/1"]] * ("--chunks" in script or "dropbox" in script)
    assert audit("--quick", status=1) == [CORRUPT, ["MISSING", "tree/z/0"], *lost]
    rot("tree/a0")
    assert audit("--accept-missing=tree") == audit("--import=list") == []
    assert out(*COMMAND, "--manifest") == out(HASH, "-a", algorithm, "tree")


def test_the_imported_digest_is_the_good_one_until_the_file_is_accepted(tree):
    good = write("sums", peer(tree, "sha256sum"))
    rot("tree/a0")
    assert audit("--import=sums", status=1) == [CORRUPT]
    os.utime("tree/a0", (time.time() + 5,) * 2)
    assert audit(status=1) == [CORRUPT]
    assert out(*COMMAND, "--manifest") == good
    assert audit("--accept=a0") == audit("--import=sums") == []


def test_names_may_start_from_the_manifests_directory(tree):
    shell("cd tree/z; md5sum * >../sums; mv ../sums .")
    rot("tree/z/0")
    assert audit("--import=tree/z/sums", status=1)[0][:2] == ["CORRUPT", "tree/z/0"]


def test_a_manifest_of_mixed_algorithms_on_a_pipe(tree):
    mixed = peer("tree/z", "sha256sum") + peer("tree/m") + out("md5sum", "tree/a0")
    edit("tree/z/0")
    os.utime("tree/z/0", (10**9, 10**9))
    result = run(*COMMAND, "--import=-", "-a", "md5", input=mixed, status=1)
    assert [line.split()[1] for line in result.stdout.splitlines()] == [b"tree/z/0"]


def test_an_existing_database_takes_it_as_a_second_opinion(tree):
    write("sums", peer(tree, "md5sum"))
    rot("tree/a0")
    edit("tree/B")
    assert audit() == []
    assert audit("--quick", "--import=sums", status=1) == [CORRUPT]
    rot("tree/a0")
    assert audit() == []
    assert out(*COMMAND, "--manifest") == peer(tree)


def test_a_manifest_of_rotten_files_does_not_replace_a_recorded_digest(tree):
    audit()
    rot("tree/a0")
    write("sums", peer(tree))
    assert audit("--import=sums", status=1) == [["CORRUPT", "tree/a0", "bytes 0-64"]]


def test_a_file_that_is_newer_than_the_manifest_can_be_made_to_fail(tree):
    write("sums", shell("find tree -type f -exec sha256sum -z {} +").stdout)
    edit("tree/B")
    for _ in range(2):
        assert audit("--import=sums", "-z", "--fail-on=modified", status=1) == [
            ["MODIFIED", "tree/B"]
        ]


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        (":", "no digest of a file under tree"),
        ("echo x >other; b3sum $PWD/other", "no digest of a file under tree"),
        ("b3sum tree/B; b3sum tree/a0 | cut -c3-", "damaged"),
        ("b3sum tree/B; b3sum tree/a0 | sed s/a0$/B/", "two digests for B"),
    ],
)
def test_a_bad_manifest_is_refused_and_changes_nothing(tree, script, complaint):
    write("sums", shell(script).stdout)
    assert complaint in run(*COMMAND, "--import=sums", status=2).stderr.decode()
    write("sums", peer(tree, "md5sum"))
    assert audit("--import=sums") == []
    assert summary()["algorithm"] == "md5"


def test_a_manifest_that_is_absent_makes_no_database(tree):
    assert b"typo: No such file" in run(*COMMAND, "--import=typo", status=2).stderr
    assert not Path("db").exists()


def test_files_outside_the_tree_are_counted(tree):
    write("sums", peer(tree))
    assert b"not under tree/z: 11 files" in run(AUDIT, "tree/z", "--db=db", "--import=sums").stderr
