"""What dragon-analyze says of the space on the disk, against dragon-dedup and the file system."""

import json
import os
from pathlib import Path

import pytest
from dedups import K, M, copies, dedup, reflink
from tools import ANALYZE, HASH, data, out, shell, write


def analyze(*arguments, prefix=(), **options):
    return json.loads(out(*prefix, ANALYZE, "--format=json", *arguments, **options))


def space(*arguments):
    result = analyze(*arguments)["results"][0]
    return result["already_shared_bytes"], result["reclaimable_bytes"]


@pytest.mark.parametrize("kind", ["xfs", "btrfs"])
def test_what_is_shared_is_apart_from_what_the_printed_command_reclaims(disk, kind):
    disk(kind, "d")
    top = "d/it's \x1b$HOME"
    copies(M, "t/plain1", "t/plain2", "t/plain3", "t/left out")
    copies(2 * M, "t/reflinked", "t/reflinked and copied")
    reflink("d/t/reflinked", "d/t/reflinked too")
    copies(4 * M, "t/kept1", "t/kept2")
    reflink("d/t/kept1", "d/snapshot1")
    reflink("d/t/kept2", "d/snapshot2")
    shell("fallocate -l 8M d/t/preallocated")
    os.rename("d/t", top)
    arguments = ["--exclude=left *", "--min-size=4K", top]
    assert space(*arguments) == (6 * M, 4 * M)
    report = out(ANALYZE, "--duplicates", *arguments)
    assert b"\x1b" not in report
    result = json.loads(shell(report.splitlines()[-1] + b" --format=json").stdout)
    assert (result["already_shared_bytes"], result["reclaimed_bytes"]) == (6 * M, 4 * M)
    assert space(*arguments) == (10 * M, 0)
    assert b"dragon-dedup" not in out(ANALYZE, *arguments)


def test_copies_on_different_file_systems_cannot_be_reclaimed(disk):
    for name in "123":
        disk("xfs", f"d/{name}")
    copies(M, "1/a", "2/a", "2/b")
    copies(2 * M, "2/c", "3/c", "3/d")
    paths = ["d/1", "d/2", "d/3"]
    assert space(*paths) == (0, dedup(paths=paths)["reclaimed_bytes"]) == (0, 3 * M)


def test_files_inside_the_btrfs_metadata_cannot_be_reclaimed(disk):
    disk("btrfs", "d")
    copies(1000, "a", "b", "c")
    assert space("d") == (0, 0)


def overwrite(path, content):
    with open(path, "r+b") as file:
        file.write(content)


@pytest.mark.parametrize("kind", ["ext4", "xfs", "btrfs"])
def test_zeros_that_were_just_written_are_not_taken_for_preallocated_space(disk, kind):
    disk(kind, "d")
    shell("fallocate -l 1M d/zeros")
    overwrite("d/zeros", bytes(M))
    assert space("d") == (0, M - 16 * K)


@pytest.mark.parametrize("kind", ["xfs", "btrfs"])
def test_a_reflink_that_was_just_overwritten_is_no_longer_shared(disk, kind):
    disk(kind, "d")
    content = copies(M, "a")
    reflink("d/a", "d/b")
    overwrite("d/b", content)
    assert space("d") == (0, M)


def test_many_shared_chunks_are_estimated_from_a_sample(disk):
    disk("xfs", "d")
    copies(16 * M, "a", "b")
    reflink("d/a", "d/c")
    (result,) = analyze("--chunks=4K", "--index-memory=128K", "d")["results"]
    assert not result["reclaimable_exact"]
    assert result["already_shared_bytes"] == pytest.approx(16 * M, rel=0.2)


def test_there_is_no_command_where_none_would_work(disk):
    disk("xfs", "d")
    disk("ext4", "e")
    content = copies(M, "a", "b")
    write("e/a", write("e/b", content))
    assert space("--chunks=cdc:16K", "d") == (None, None)
    assert space("e") == (0, M)
    for arguments in [["--chunks=cdc:16K", "d"], ["--chunks=1K", "d"], ["e"], ["d", "-"]]:
        assert b"dragon-dedup" not in out(ANALYZE, *arguments)
    report = analyze(input=out(HASH, "--chunks=16K", "d"))
    assert report["dedup_command"] is report["results"][0]["reclaimable_bytes"] is None


def test_holes_and_shared_blocks_are_no_waste(disk):
    disk("xfs", "d")
    shell("truncate -s 100M d/hole1 d/hole2")
    copies(64 * K, "real1", "real2")
    copies(M, "reflinked1")
    reflink("d/reflinked1", "d/reflinked2")
    copies(8 * K, "two pairs 1", "two pairs 2")
    reflink("d/two pairs 1", "d/two pairs 3")
    reflink("d/two pairs 2", "d/two pairs 4")
    sets = analyze("--duplicates", "d")["duplicates"]
    assert [(each["files"][0]["path"], each["spare_bytes"]) for each in sets] == [
        ("d/real1", 64 * K),
        ("d/two pairs 1", 8 * K),
        ("d/hole1", 0),
        ("d/reflinked1", 0),
    ]


def test_a_file_behind_a_bind_mount_counts_once(disk):
    disk("ext4", "d")
    write("d/a/file", M)
    shell("mkdir d/b; touch d/c")
    script = 'mount --bind d/a d/b && mount --bind d/a/file d/c && exec "$@"'
    report = analyze("d", prefix=["unshare", "--mount", "sh", "-c", script, "-"])
    assert (report["files"], report["bytes"], report["hard_links"]) == (1, M, 2)


def test_a_hard_link_behind_fuse_counts_once(mount):
    write("d/a", M)
    os.link("d/a", "d/b")
    report = analyze("--duplicates", mount("d"))
    assert (report["files"], report["bytes"], report["duplicates"]) == (1, M, [])


def test_a_file_that_is_listed_twice_counts_once():
    write("d/a", M)
    report = analyze(input=out(HASH, "--chunks=16K", "d", "./d/a"))
    assert (report["files"], report["bytes"]) == (1, M)


def test_min_size_leaves_out_smaller_files():
    copies(64 * K, "a", "b")
    copies(64 * K - 1, "c", "d")
    listing = out(HASH, "--chunks=16K", "d")
    for report in [analyze("--min-size=64K", "d"), analyze("--min-size=64K", input=listing)]:
        assert (report["files"], report["small_files"], report["bytes"]) == (2, 2, 128 * K)


def test_the_saving_of_zstd_is_that_of_its_own_program():
    text = write("a", data(32 * K).hex().encode())
    packed = out("zstd", "-3", "--no-check", "-c", Path("a"))
    compression = analyze("--chunks=64K", "a")["results"][0]["compression"]
    assert compression["zstd_saving"] == pytest.approx(1 - len(packed) / len(text), abs=0.001)
