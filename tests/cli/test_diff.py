"""dragon-diff on this machine: names, content, and the forms of its output."""

import contextlib
import json
import os
import shutil
import socket
import sqlite3
import subprocess
from pathlib import Path

import pytest
from diffs import as_root, copy, diff, set_times, summary
from slow_storage import hangs, requests
from tools import DIFF, UNPRIVILEGED, has_open, need, out, run, sparse, wait_until, write

MIB = 1 << 20
NO_META = ["--meta", "none"]


@pytest.fixture
def trees(tree):
    os.rename(tree, "old")
    os.symlink("a/b", "old/link")
    os.mkfifo("old/fifo")
    set_times("old")
    copy()


def flip(path, *offsets):
    """Changes bytes, and keeps the size and the time."""
    before = os.stat(path)
    with open(path, "r+b") as file:
        for offset in offsets:
            byte = os.pread(file.fileno(), 1, offset)
            os.pwrite(file.fileno(), bytes([byte[0] ^ 1]), offset)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def size_of(root):
    return sum(
        path.stat().st_size
        for path in Path(root).rglob("*")
        if path.is_file() and not path.is_symlink()
    )


@as_root
@pytest.mark.parametrize("options", [[], ["--cached"], ["--quick"], ["--ranges"], ["-j1"]])
def test_a_complete_copy_passes_in_silence(trees, options):
    assert out(DIFF, *options, "old", "new/") == b""


def test_each_class_has_its_line_in_the_order_of_the_paths(trees):
    shutil.rmtree("new/a")
    os.remove("new/a-b")
    write("new/added/deep/file", 5)
    flip("new/m/2100001", 2100000)
    write("new/B", 3)
    os.remove("new/link")
    os.symlink("a/c", "new/link")
    os.remove("new/fifo")
    write("new/fifo/inside", 1)
    shutil.rmtree("new/z")
    os.symlink("../old/z", "new/z")
    os.rmdir("new/empty")
    expected = [
        ("CONTENT", "B", "size 1023 -> 3"),
        ("MISSING", "a"),
        ("MISSING", "a-b"),
        ("EXTRA", "added"),
        ("MISSING", "empty"),
        ("TYPE", "fifo", "FIFO -> directory"),
        ("LINK", "link", "a/b -> a/c"),
        ("CONTENT", "m/2100001"),
        ("TYPE", "z", "directory -> link"),
    ]
    assert diff(*NO_META) == expected
    assert diff(*NO_META, "--ignore-extra") == [line for line in expected if line[0] != "EXTRA"]
    assert diff(*NO_META, "--quick") == [line for line in expected if line[1] != "m/2100001"]


def test_a_copy_made_of_symbolic_links_to_the_source_fails(trees):
    shutil.rmtree("new")
    run("cp", "-as", Path("old").resolve(), "new")
    assert ("TYPE", "a/b", "file -> link") in diff(*NO_META)


@as_root
def test_special_files_are_compared_and_never_opened():
    for root, minor in [("old", 3), ("new", 5)]:
        os.mkdir(root)
        os.mknod(f"{root}/char", 0o20600, os.makedev(1, minor))
        os.mknod(f"{root}/block", 0o60600, os.makedev(7, 200))
        os.mkfifo(f"{root}/fifo")
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(f"{root}/socket")
    lines = diff(
        *NO_META,
        prefix=[need("strace"), "-fo", "calls", "-e", "trace=open,openat,openat2"],
        env={"ASAN_OPTIONS": "detect_leaks=0"},
    )
    assert lines == [("LINK", "char", "1:3 -> 1:5")]
    assert [name for name in os.listdir("old") if f'{name}"' in Path("calls").read_text()] == []


def test_holes_equal_zeros():
    sparse("old", 40 * MIB, [17 * MIB])
    write("new", Path("old").read_bytes())
    assert diff(*NO_META) == []


@pytest.mark.parametrize(
    "sides", [("old", "old"), ("old", "alias/"), ("old/a/..", "./old"), ("old/B", "name")]
)
def test_one_root_under_two_names_is_refused(trees, sides):
    os.symlink("old", "alias")
    os.link("old/B", "name")
    result = run(DIFF, *sides, status=2)
    assert (result.stdout, b"they are the same" in result.stderr) == (b"", True)


def test_files_that_are_one_inode_on_both_sides_get_a_warning():
    write("old/a", 5)
    write("old/b", 5)
    run("cp", "-al", "old", "new")
    assert b"2 files are the same inode on both sides" in run(DIFF, "old", "new").stderr


def test_repeated_inode_numbers_hide_nothing(mount):
    for name in ["source/old/a", "source/old/b"]:
        write(name, 100)
    copy("source/old", "source/new")
    flip("source/new/b", 0)
    mount("source", "same-identity")
    for _ in range(2):
        assert diff("--state=db", sides=["mounted/old", "mounted/new"]) == [("CONTENT", "b")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["old", "absent"], "absent: No such file"),
        (["old/fifo", "new/fifo"], "not a directory, a file or a block device"),
        (["old"], "give OLD and NEW"),
        (["old", ""], "the path is empty"),
        (["old", "host::module"], "[USER@]HOST:PATH"),
        (["old", "ssh://host/data"], "[USER@]HOST:PATH"),
        (["--", "old", "-oProxyCommand=x:/data"], "[USER@]HOST:PATH"),
        (["--meta=size", "old", "new"], "hardlinks"),
        (["--meta=none,mode", "old", "new"], "the only item"),
        (["--quick", "--ranges", "old", "new"], "--ranges"),
        (["--chunks=4K", "old", "new"], "--ranges"),
        (["--state=old/B", "old", "new"], "not a database"),
    ],
)
def test_bad_input_is_refused_with_the_cause(trees, arguments, message):
    assert message in run(DIFF, *arguments, status=2).stderr.decode()
    assert diff() == []


def test_names_match_byte_for_byte_and_twins_get_a_hint():
    for name in [
        "old/Readme",
        "new/readme",
        "old/d/caf\u00e9",
        "new/d/cafe\u0301",
        "old/x",
        "new/d/X",
    ]:
        write(name, b"")
    assert diff(*NO_META) == [
        ("MISSING", "Readme", "NEW has readme, the same name in another case"),
        ("EXTRA", "d/X"),
        ("EXTRA", "d/cafe\u0301", "OLD has d/caf\u00e9, the same name in another Unicode form"),
        ("MISSING", "d/caf\u00e9", "NEW has d/cafe\u0301, the same name in another Unicode form"),
        ("EXTRA", "readme", "OLD has Readme, the same name in another case"),
        ("MISSING", "x"),
    ]
    assert "NEW has readme" in diff(*NO_META, "--ignore-extra")[0][2]


def test_odd_names_stay_text():
    write(b"old/a\tb\nc\\\x1b\xff", b"")
    os.mkdir("new")
    assert diff(*NO_META) == [("MISSING", "a\\x09b\\nc\\\\\\x1b\\xff")]
    line = json.loads(run(DIFF, *NO_META, "--format=jsonl", "old", "new", status=1).stdout)
    assert (line["class"], line["path_base64"], line["detail"]) == ("MISSING", "YQliCmNcG/8=", None)


def test_a_path_longer_than_path_max_is_compared():
    here = os.getcwd()
    for root in ["old", "new"]:
        for name in [root, *["d" * 200] * 25]:
            os.mkdir(name)
            os.chdir(name)
        write("file", root.encode())
        os.chdir(here)
    assert diff("--meta=xattrs") == [("CONTENT", ("d" * 200 + "/") * 25 + "file")]


@pytest.mark.parametrize("pattern", ["c", "a/c", "old/a/c", "new/a/c/", "*/c"])
def test_an_exclusion_applies_to_both_sides(trees, pattern):
    write("old/a/c/only-here", 1)
    write("new/a/c/only-there", 1)
    assert diff("--exclude", pattern) == []


def test_other_file_systems_are_compared_unless_x_is_given(slow):
    write("source/file", 10)
    slow("source", "old/point")
    os.makedirs("new/point")
    assert diff(*NO_META) == [("MISSING", "point/file")]
    assert diff(*NO_META, "-x") == []


@pytest.mark.parametrize("side", ["old", "new"])
def test_an_unreadable_directory_is_never_taken_for_an_empty_one(trees, side):
    for name in ["a", "empty", "B"]:
        os.chmod(f"{side}/{name}", 0)
    write("new/a-c", 1)
    cause = f"{side.upper()}: Permission denied"
    assert diff(*NO_META, prefix=UNPRIVILEGED) == [
        ("UNREADABLE", "B", cause),
        ("EXTRA", "a-c"),
        ("UNREADABLE", "a", cause),
        ("UNREADABLE", "empty", cause),
    ]
    os.chmod(side, 0o100)
    assert diff(*NO_META, prefix=UNPRIVILEGED) == [("UNREADABLE", ".", cause)]
    run("chmod", "-R", "u+rwx", side)


def test_an_ignored_extra_directory_need_not_be_readable(trees):
    os.mkdir("new/lost+found", 0)
    assert diff(*NO_META, "--ignore-extra", prefix=UNPRIVILEGED) == []
    os.rmdir("new/lost+found")


def test_bad_sectors_are_named_and_the_rest_is_still_compared(slow):
    write("old/image", 8 * MIB)
    copy("old", "source")
    slow("source", "new", f"bad={MIB + 5}+10")
    unreadable = ("UNREADABLE", "image", f"NEW: Input/output error in bytes {MIB}-{MIB + 32767}")
    assert diff(*NO_META) == [unreadable]
    flip("old/image", 5 * MIB)
    assert diff(*NO_META, "--ranges") == [
        ("CONTENT", "image"),
        ("RANGE", "image", str(5 * MIB), str(MIB)),
        unreadable,
    ]


@pytest.mark.parametrize(
    ("flips", "new_size", "ranges"),
    [
        ([0], 10000, [(0, 1024)]),
        ([1023, 1024, 5000, 9999], 10000, [(0, 2048), (4096, 1024), (9216, 784)]),
        ([], 9000, [(8192, 1808)]),
        ([], 8192, [(8192, 1808)]),
        ([5], 20000, [(0, 1024), (9216, 10784)]),
        ([], 0, [(0, 10000)]),
    ],
)
def test_ranges_cover_what_differs(flips, new_size, ranges):
    write("new", write("old", 10000))
    flip("new", *flips)
    os.truncate("new", new_size)
    options = [*NO_META, "--ranges", "--chunks=1K"]
    assert diff(*options)[1:] == [("RANGE", ".", str(at), str(size)) for at, size in ranges]
    lines = run(DIFF, *options, "--format=jsonl", "old", "new", status=1).stdout.splitlines()
    assert [(line["offset"], line["length"]) for line in map(json.loads, lines[1:])] == ranges


def test_many_ranges_keep_their_order():
    content = bytearray(write("old", 48 * MIB))
    content[::1024] = bytes(byte ^ 1 for byte in content[::1024])
    write("new", bytes(content))
    lines = diff(*NO_META, "--ranges", "--chunks=512")
    assert [int(line[2]) for line in lines[1:]] == list(range(0, 48 * MIB, 1024))


@as_root
def test_a_block_device_is_compared_with_an_image():
    write("new", write("image", 3 * MIB))
    attached = run(need("losetup"), "--find", "--show", "image", status=None)
    if attached.returncode != 0:
        pytest.skip("loop devices cannot be made here")
    device = attached.stdout.decode().strip()
    try:
        for _ in range(2):
            assert "0 bytes taken" in summary("--state=db", sides=[device, "new"])
        flip("new", 2 * MIB)
        assert diff("--ranges", sides=[device, "new"])[1] == ("RANGE", ".", str(2 * MIB), str(MIB))
        assert "the same block device" in summary(sides=[device, device], status=2)
    finally:
        run(need("losetup"), "--detach", device)


def test_it_reads_the_disks_even_if_the_files_are_cached(slow):
    write("old/file", 4 * MIB)
    copy("old", "source")
    slow("source", "new")

    def bytes_read_by(*options):
        with open("new/file", "rb") as file:
            file.read()
            before = len(requests("new.log"))
            assert diff(*NO_META, *options) == []
        return sum(request.size for request in requests("new.log")[before:])

    assert bytes_read_by() >= 4 * MIB
    assert bytes_read_by("--quick") == 0


def test_state_spares_only_what_has_matched_and_not_changed(trees):
    total = size_of("old")
    assert f"content: {total} bytes" in summary("--state=db")
    assert f"content: 0 bytes read, {total} bytes" in summary("--state=db")
    flip("new/m/300000", 7)
    for _ in range(2):
        assert "content: 300000 bytes" in summary("--state=db", status=1)
    flip("old/m/300000", 7)
    os.chmod("new/B", 0o600)
    assert [line[:2] for line in diff("--state=db")] == [("META", "B")]
    assert "content: 0 bytes read" in summary("--state=db", status=1)


def test_a_match_from_the_cache_does_not_stand_for_the_disk(trees):
    summary("--state=db", "--cached")
    assert "content: 0 bytes read" in summary("--state=db", "--cached")
    assert "0 bytes taken from --state" in summary("--state=db")


def test_its_own_files_are_left_out(trees):
    with open("new/report", "wb") as report:
        run(DIFF, *NO_META, "--state=old/db", "old", "new", stdout=report)


def test_it_prints_as_it_goes_and_a_killed_run_keeps_its_matches(slow, timeouts):
    timeouts(commit="0")
    for name in ["old/a", "old/b", "old/z/late"]:
        write(name, 1000)
    copy()
    flip("new/b", 0)
    os.rename("new/z", "source")
    slow("source", "new/z", hangs("hang_reads"))
    Path("hang").touch()
    command = [DIFF, *NO_META, "--state=db", "old", "new"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"CONTENT\tb\n"
            wait_until(lambda: has_committed_match("db"))
        finally:
            process.kill()
            os.remove("hang")
    assert "1000 bytes (1.00 kB) taken from --state" in summary(*NO_META, "--state=db", status=1)


def has_committed_match(path):
    """The process has the database locked, so this looks at a copy."""
    shutil.rmtree("look", ignore_errors=True)
    os.mkdir("look")
    run("cp", path, f"{path}-wal", "look", status=None)
    with contextlib.closing(sqlite3.connect(f"look/{path}")) as database:
        try:
            return database.execute("SELECT 1 FROM matches").fetchone()
        except sqlite3.DatabaseError:
            return False


def test_a_file_that_changes_after_it_was_listed_does_not_pass(slow):
    write("old/file", 1000)
    copy("old", "source")
    slow("source", "new", hangs("hang_reads"))
    Path("hang").touch()
    with subprocess.Popen([DIFF, *NO_META, "old", "new"], stdout=subprocess.PIPE) as process:
        try:
            wait_until(lambda: has_open(process, "new/file"))
            os.utime("source/file", (1, 1))
        finally:
            os.remove("hang")
        assert process.stdout.read() == b"UNREADABLE\tfile\tNEW: changed after it was listed\n"
    assert process.returncode == 2


def test_storage_that_hangs_is_unreadable_under_a_timeout(slow):
    write("old/file", 1000)
    copy("old", "source")
    slow("source", "new", hangs("hang_reads"))
    Path("hang").touch()
    with subprocess.Popen(
        [DIFF, *NO_META, "--cached", "--io-timeout=1s", "old", "new"], stdout=subprocess.PIPE
    ) as process:
        try:
            assert (
                process.stdout.readline() == b"UNREADABLE\tfile\tNEW: the storage does not answer\n"
            )
        finally:
            os.remove("hang")
    assert process.returncode == 2


def test_the_summary_accounts_for_every_byte(trees):
    os.remove("new/m/300000")
    flip("new/B", 0)
    text = summary(*NO_META, status=1)
    assert "1 MISSING, 1 CONTENT" in text
    assert f"content: {size_of('old') - 300000} bytes" in text
    assert "300000 bytes (300 kB) not compared" in text
    assert "(100%)" in summary(*NO_META, "--progress", status=1)


def test_more_entries_than_a_side_may_list_ahead():
    for root in ["old", "new"]:
        os.mkdir(root)
        for number in range(12000):
            Path(root, f"{number:0200}").write_bytes(root.encode() if number == 11999 else b"")
    assert diff(*NO_META, "--cached") == [("CONTENT", f"{11999:0200}")]
    shutil.rmtree("new")
    os.mkdir("new")
    assert len(diff(*NO_META)) == 12000
