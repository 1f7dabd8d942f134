"""dragon-dedup on real XFS and Btrfs, against df and the files' own bytes."""

import os
import random
from pathlib import Path

import pytest
from audits import audit
from dedups import K, M, appearance, calls, copies, dedup, extents, reflink
from tools import DEDUP, data, out, run, shell, write

CHUNKS = "--chunks=64K"


@pytest.fixture
def xfs(disk):
    return disk("xfs", "d")


@pytest.fixture
def btrfs(disk):
    return disk("btrfs", "d")


@pytest.fixture(params=["xfs", "btrfs"])
def either(request, disk):
    return disk(request.param, "d")


def checked(disk, *options, paths=("d",)):
    """Runs it with --dry-run, for real, and again, and checks what must always hold."""
    free, before = disk.free_bytes(), appearance()
    count, predicted = calls("--dry-run", *options, paths=paths)
    assert (count, disk.free_bytes()) == (0, free)
    report = dedup(*options, paths=paths)
    freed = disk.free_bytes() - free
    assert appearance() == before
    for figure in [predicted["reclaimed_bytes"], report["reclaimed_bytes"]]:
        if report["lower_bound"]:
            assert figure <= freed + 64 * K  # Its metadata is in nodes of 16K, kept twice.
        else:
            assert figure == pytest.approx(freed, rel=0.02, abs=8 * K)
    assert predicted["already_shared_bytes"] == report["already_shared_bytes"]
    count, again = calls(*options, paths=paths)
    assert (count, again["reclaimed_bytes"]) == (0, 0)
    return report


def test_identical_files_are_shared_and_no_others_are_read(either):
    copies(20 * M + 1, "a", "sub/a")
    copies(5000, "b1", "b2", "b3")
    copies(0, "empty1", "empty2")
    write("d/same size", 5000)
    write("d/other size", 3 * M)
    os.link("d/a", "d/link")
    os.chmod("d/sub/a", 0o6755)
    os.setxattr("d/sub/a", "user.note", b"kept")
    report = checked(either)
    assert report["reclaimed_bytes"] == 20 * M + 4 * K + 2 * 8 * K
    assert (report["files"], report["shared_files"], report["read_files"]) == (9, 3, 6)
    again = dedup()
    assert again["already_shared_bytes"] == report["reclaimed_bytes"]
    assert again["read_files"] == 2


def test_an_audit_afterwards_finds_nothing(either):
    copies(M, "tree/a", "tree/b")
    os.symlink("d/tree", "tree")
    audit()
    assert dedup()["reclaimed_bytes"] == M
    assert audit("--fail-on=new,modified,moved,missing,corrupt") == []


def test_more_copies_than_one_call_could_take(either):
    copies(8 * K, *map(str, range(300)))
    assert checked(either)["reclaimed_bytes"] == 299 * 8 * K


def test_chunks_are_shared_within_and_between_files_in_long_runs(xfs):
    image = write("d/a", 4 * M + 100)
    write("d/b", data(M, 1) + image[: 2 * M] + data(M, 2) + image[3 * M :])
    write("d/twice", data(M, 3) * 2)
    write("d/unaligned", b"x" + image)
    assert dedup()["reclaimed_bytes"] == 0
    count, report = calls(CHUNKS)
    assert (count, report["reclaimed_bytes"]) == (3, 4 * M + 4 * K)


@pytest.mark.parametrize("options", [[], [CHUNKS], ["--chunks=4K", "--index-memory=64K"]])
@pytest.mark.parametrize("seed", range(2))
def test_random_trees(either, options, seed):
    chance = random.Random(seed)
    pieces = [data(128 * K, index) for index in range(6)] + [bytes(128 * K)]
    contents = [chance.choices(pieces, k=chance.randint(1, 8)) for _ in range(6)]
    for index in range(30):
        path = f"d/{index}"
        if index > 0 and chance.random() < 0.3:
            reflink(f"d/{chance.randrange(index)}", path)
            continue
        with open(path, "wb") as file:
            for piece in chance.choice(contents):
                is_hole = not any(piece) and chance.random() < 0.5
                file.seek(len(piece), os.SEEK_CUR) if is_hole else file.write(piece)
            file.write(b"end")
    assert checked(either, *options)["shared_files"] > 5


@pytest.mark.parametrize("options", [[], [CHUNKS]])
def test_holes_and_preallocations_are_left_alone(either, options):
    for name in ["a hole", "b preallocated", "c written", "d written"]:
        with open(f"d/{name}", "wb") as file:
            if "preallocated" in name:
                os.posix_fallocate(file.fileno(), 0, 2 * M)
            file.write(bytes(2 * M)) if "written" in name else file.seek(2 * M)
            file.write(data(M))
    run("sync", "--file-system", "d")
    first_extents = [extents(name).splitlines()[0] for name in ["d/a*", "d/b*"]]
    reclaimed = checked(either, *options)["reclaimed_bytes"]
    assert [extents(name).splitlines()[0] for name in ["d/a*", "d/b*"]] == first_extents
    assert reclaimed >= 3.9 * M


@pytest.mark.parametrize("options", [[], [CHUNKS]])
@pytest.mark.parametrize("kept", ["a", "b", "c"])
def test_the_source_is_the_copy_that_a_snapshot_keeps(either, kept, options):
    copies(M, "t/a", "t/b", "t/c")
    reflink(f"d/t/{kept}", "d/snapshot")
    assert checked(either, *options, paths=["d/t"])["reclaimed_bytes"] == 2 * M


def test_a_copy_that_a_snapshot_keeps_goes_before_a_pair_of_reflinks(xfs):
    copies(M, "t/a", "t/z")
    reflink("d/t/a", "d/t/b")
    reflink("d/t/z", "d/snapshot")
    report = checked(xfs, paths=["d/t"])
    assert (report["reclaimed_bytes"], report["already_shared_bytes"]) == (M, M)


def test_copies_that_snapshots_keep_free_nothing(either):
    copies(M, "t/a", "t/b")
    reflink("d/t", "d/snapshot")
    report = checked(either, paths=["d/t"])
    assert (report["reclaimed_bytes"], report["already_shared_bytes"]) == (0, M)


def test_files_that_use_their_own_blocks_twice(xfs):
    for name in "ab":
        write(f"d/{name}", data(M) * 2)
        dedup("--chunks=1M", paths=[f"d/{name}"])
    assert checked(xfs)["reclaimed_bytes"] == M


def test_subvolumes_are_one_file_system(btrfs):
    shell("btrfs subvolume create d/one; btrfs subvolume create d/two")
    copies(4 * M, "one/a", "two/a")
    shell("btrfs subvolume snapshot -r d/two d/snapshot")
    assert checked(btrfs, paths=["d/one", "d/two"])["reclaimed_bytes"] == 4 * M
    report = dedup()
    assert (report["already_shared_bytes"], report["read_files"]) == (8 * M, 0)


@pytest.mark.parametrize("options", [[], ["--chunks=128K"]])
@pytest.mark.parametrize("compressed", ["a", "b", "ab"])
def test_the_source_is_the_compressed_copy(btrfs, compressed, options):
    text = data(M).hex().encode()
    for name in "ab":
        Path("d", name).touch()
        if name in compressed:
            run("btrfs", "property", "set", f"d/{name}", "compression", "zstd")
        write(f"d/{name}", text)
    reclaimed = checked(btrfs, *options)["reclaimed_bytes"]
    assert reclaimed == pytest.approx(16 * 4 * K if compressed == "ab" else 2 * M, rel=0.01)
    assert extents("d/a").count("0x2008") >= 15  # Shared and compressed.


def test_part_of_a_btrfs_extent_frees_nothing(btrfs):
    content = write("d/a", 8 * M)
    write("d/b", content[: 3 * M] + data(M) + content[4 * M :])
    report = checked(btrfs, CHUNKS)
    assert (report["reclaimed_bytes"], report["shared_files"]) == (0, 1)


def test_short_ranges_that_would_only_cost_metadata_are_left_alone(btrfs):
    write("d/scattered", b"".join(data(4 * K, index) + data(4 * K) for index in range(500)))
    Path("d/zeros").touch()
    run("btrfs", "property", "set", "d/zeros", "compression", "zstd")
    write("d/zeros", bytes(4 * M))
    assert calls("--chunks=4K")[0] == 0


def test_min_size_keeps_a_long_copy_that_has_repeated_chunks_in_it(xfs):
    image = b"".join(data(192 * K, index) + bytes(64 * K) for index in range(16))
    write("d/b", write("d/a", image))
    assert checked(xfs, CHUNKS, "--min-size=1M")["reclaimed_bytes"] == 4 * M


def test_clones_that_have_each_been_rewritten_elsewhere(xfs):
    content = write("d/original", M)
    for index in range(100):
        reflink("d/original", f"d/{index}")
        with open(f"d/{index}", "r+b") as file:
            os.pwrite(file.fileno(), content[index * 8 * K :][: 4 * K], index * 8 * K)
    assert checked(xfs)["reclaimed_bytes"] == 100 * 4 * K


def test_files_inside_the_btrfs_metadata_are_left_alone(btrfs):
    copies(100, "a", "b")
    assert calls()[0] == 0


def test_min_size_leaves_out_small_gains(xfs):
    large = copies(M, "large1", "large2")
    copies(M - 1, "small1", "small2")
    for name in ["sparse1", "sparse2"]:
        write(f"d/{name}", data(64 * K))
        os.truncate(f"d/{name}", 8 * M)
    write("d/short run", large[: 128 * K] + data(2 * M))
    assert checked(xfs, "--min-size=1M")["reclaimed_bytes"] == M
    assert checked(xfs, "--min-size=1M", CHUNKS)["reclaimed_bytes"] == 0
    assert checked(xfs, "--min-size=128K", CHUNKS)["reclaimed_bytes"] == M + 128 * K


@pytest.mark.parametrize("options", [[], [CHUNKS]])
def test_with_a_state_only_what_changed_is_read(either, options):
    options = [*options, "--state=d/state"]
    content = copies(M, "t/a", "t/b")
    write("d/t/c", M)
    assert dedup(*options, "--dry-run")["read_files"] == 3
    either.free_bytes()  # It is mounted again.
    os.rename("d/t", "d/renamed")
    report = dedup(*options)
    assert (report["files"], report["read_files"], report["reclaimed_bytes"]) == (3, 0, M)
    times = os.stat("d/renamed/c")
    write("d/renamed/c", content)
    os.utime("d/renamed/c", ns=(times.st_atime_ns, times.st_mtime_ns))
    report = dedup(*options)
    assert (report["read_files"], report["reclaimed_bytes"]) == (1, M)


def test_each_file_system_is_handled_by_itself(disk):
    for kind in ["xfs", "btrfs", "ext4"]:
        disk(kind, f"d/{kind}")
    disk("xfs", "d/old xfs", "-m", "reflink=0")
    copies(
        M, *(f"{kind}/{name}" for kind in os.listdir("d") if "image" not in kind for name in "ab")
    )
    options = ["--exclude=*.image"]
    predicted = dedup(*options, "--dry-run")
    assert (predicted["reclaimed_bytes"], len(predicted["assumed_file_systems"])) == (4 * M, 2)
    report = dedup(*options, status=2)
    assert (report["reclaimed_bytes"], report["read_files"]) == (2 * M, 4)
    assert report["errors"] == [
        f"dragon-dedup: {Path('d', name).resolve()} ({kind}): "
        "this file system cannot share data between files; it is skipped"
        for name, kind in [("ext4", "ext4"), ("old xfs", "xfs")]
    ]


def test_a_dry_run_needs_no_extent_maps(mount):
    copies(M, "a", "b")
    assert dedup("--dry-run", paths=[mount("d")])["reclaimed_bytes"] == M


def test_a_file_counts_once_however_it_is_reached(xfs):
    copies(M, "a", "sub/b")
    os.symlink("sub", "d/link")
    os.mkdir("d/bound")
    command = ["unshare", "--mount", "sh", "-c", 'mount --bind d/sub d/bound && exec "$@"', "-"]
    report = dedup("-L", paths=["d", "d/sub", "./d/a"], prefix=command)
    assert (report["files"], report["reclaimed_bytes"], report["already_shared_bytes"]) == (2, M, 0)


def test_the_usual_options_choose_files_and_workers(xfs, serve):
    copies(M, "a", "b", "c", "d")
    write("list", b"a\0b\0c\0")
    options = ["-C", "d", "--files-from=list", "-0", "--direct", "--readers=1", "--rate=1G"]
    options += ["--use=remote", "--remote", serve().address, "--stats=stats.json", CHUNKS]
    assert dedup(*options, paths=[])["reclaimed_bytes"] == 2 * M
    assert b"remote" in Path("stats.json").read_bytes()
    assert b"sharing" in run(DEDUP, "--progress", "d").stderr


def test_the_text_lists_the_files_and_a_dry_run_warns_of_rot(xfs):
    copies(1000000, "a", "b\x1b\n")
    text = out(DEDUP, "-v", "--dry-run", "d").decode()
    assert text.startswith("1003520\td/b\\x1b\\n\td/a\nWould reclaim 1.00 MB, in 1 of 2 files.\n")
    assert "stops being a second copy" in text.replace("\n", " ")
    assert out(DEDUP, "d").startswith(b"Reclaimed 1.00 MB, in 1 of 2 files.\n")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "give a PATH"),
        ("--chunks=cdc:16K d", "only aligned blocks"),
        ("--chunks=6K d", "multiple of 4K"),
        ("--min-size=much d", "--min-size"),
        ("--state=d/a d", "d/a: "),
        ("--state=s --stats=s d", "would be overwritten"),
    ],
)
def test_options_that_cannot_work_are_refused(arguments, cause):
    content = copies(5000, "a")
    assert cause in run(DEDUP, *arguments.split(), status=2).stderr.decode()
    assert Path("d/a").read_bytes() == content
