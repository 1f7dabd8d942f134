"""Files that are written or moved during a run, and file systems that answer wrongly."""

import os
import subprocess
import threading
import time
import zlib
from pathlib import Path

import pytest
from tools import (
    AUDIT,
    HASH,
    SPLIT,
    has_open,
    out,
    paths_in,
    peer,
    run,
    shell,
    unsanitized,
    wait_until,
    write,
)


@unsanitized
@pytest.mark.parametrize(
    "script", ["dragon-hash f", "dragon-hash --inline f", "dragon-hash -a crc32c - < f"]
)
def test_a_write_that_is_under_way_is_waited_for(script):
    content = b"new!" * (32 << 20)
    write("f", content)
    expected = shell(script).stdout
    # The write has to allocate pages, so a reader that did not wait would overtake it.
    with open("f", "w+b") as file:
        os.posix_fallocate(file.fileno(), 0, len(content))
        writer = threading.Thread(target=os.pwrite, args=(file.fileno(), content, 0))
        writer.start()
        wait_until(lambda: os.pread(file.fileno(), 4, 0) == b"new!")
        assert shell(script).stdout == expected
        writer.join()


def test_a_file_is_read_only_once_a_further_write_would_change_its_time(mount):
    write("source/f", b"old")
    mounted = mount("source", "whole-seconds")
    write("source/f", b"new")
    before = os.stat("mounted/f").st_ctime
    assert out(AUDIT, mounted, "--db=db") == b""
    write("source/f", b"end")
    assert os.stat("mounted/f").st_ctime > before
    assert out(AUDIT, mounted, "--db=db", "--quick", "-v") == b"MODIFIED\tmounted/f\n"


def test_attributes_that_a_client_has_cached_are_not_believed(mount):
    write("source/f", 0)
    mounted = mount("source", "cached")
    assert os.stat("mounted/f").st_size == 0
    expected = out("b3sum", "--no-names", input=write("source/f", 200)).strip()
    assert out(HASH, mounted) == expected + b"  mounted/f\n"


def test_data_that_is_reported_as_a_hole_is_not_called_damaged(mount):
    write("source/f", 1 << 20)
    manifest = out(HASH, "-C", "source", "f")
    out(AUDIT, "source", "--db=db")
    mounted = mount("source", "false-holes")
    assert b"only when it was read again" in run(HASH, "-c", "-C", mounted, input=manifest).stderr
    assert b"the right ones when it was read" in run(AUDIT, mounted, "--db=db", status=1).stdout


def stream_with_change(change, *options, status=0):
    """Runs dragon-split, and makes the change while it has passed t/a and not yet come to t/z."""
    with subprocess.Popen(
        [SPLIT, "--inline", *options], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        # It cannot get past this file until its output is read.
        wait_until(lambda: has_open(process, "t/m/large"))
        change()
        stream = process.stdout.read()
    assert process.returncode == status
    return stream


@pytest.fixture
def three_directories():
    for name, size in [("a/1", 1), ("m/large", 8 << 20), ("z/2", 2), ("z/sub/3", 3)]:
        write(f"t/{name}", size)


@pytest.mark.usefixtures("three_directories")
class TestMovesDuringTheWalk:
    @pytest.mark.parametrize("operands", ["t", "t/a t/m t/z"])
    @pytest.mark.parametrize(
        "move",
        [
            "mv t/z/2 t/a",
            "mv t/z/sub t/a",
            "mkdir -p t/a/new/deep; mv t/z/2 t/a/new/deep",
            "cp -p t/z/2 t/a; rm t/z/2",
        ],
    )
    def test_a_file_that_moves_into_a_passed_directory_is_found(self, move, operands):
        stream = stream_with_change(lambda: shell(move), *operands.split())
        assert sorted(out(HASH, input=stream).splitlines()) == sorted(peer("t").splitlines())

    def test_new_and_rewritten_files_are_no_failure_and_keep_the_order(self):
        expected = paths_in(peer("t"))
        # File times are up to a tick behind, so without the pause they could predate the walk.
        change = "sleep 0.05; echo >t/a/new; echo >t/a/x; mv t/a/x t/a/1"
        assert paths_in(out(HASH, input=stream_with_change(lambda: shell(change), "t"))) == expected

    def test_a_shard_fails_since_its_paths_must_be_in_order(self):
        index = zlib.crc32(b"t/m/large") % 2
        name = next(f"t/a/{n}" for n in range(2, 99) if zlib.crc32(b"t/a/%d" % n) % 2 == index)
        stream = stream_with_change(
            lambda: os.rename("t/z/2", name), f"--shard={index}/2", "t", status=1
        )
        assert f"{name}: moved here".encode() in run(HASH, input=stream, status=1).stderr
        # Nothing is lost by a rename among the files that have been passed.
        os.rename(name, "t/a/old")
        time.sleep(0.05)  # Or that rename could seem to be within the run.
        stream_with_change(lambda: os.rename("t/a/old", name), f"--shard={index}/2", "t")


def test_a_tree_whose_names_outgrow_memory_needs_no_temporary_directory():
    for index in range(9000):
        Path(f"t/{index % 3}").mkdir(parents=True, exist_ok=True)
        Path(f"t/{index % 3}/{index:0250}").touch()
    assert out(SPLIT, "--list", "t", env={"TMPDIR": "absent"}).count(b"\n") == 9000

    write("t/m/large", 8 << 20)
    write("t/z/f", 5)
    with subprocess.Popen([SPLIT, "--inline", "t"], stdout=subprocess.PIPE) as process:
        stream = process.stdout.read(4 << 20)
        os.rename("t/z/f", "t/0/f")
        stream += process.stdout.read()
    assert paths_in(out(HASH, input=stream))[9000:] == ["t/m/large", "t/0/f"]


@pytest.mark.parametrize(
    "swap",
    ["ln -sf ../../secret/f t/z/f", "rm -r t/z; ln -s ../secret t/z", "rm t/z/f; mkfifo t/z/f"],
)
def test_an_audit_reads_nothing_that_replaces_a_file_after_the_listing(swap):
    write("secret/f", 10)
    write("t/z/f", 10)
    # While its output is not read, the audit cannot get past these.
    os.mkdir("t/m")
    for index in range(7000):
        Path(f"t/m/{index:0250}").touch()
    command = [AUDIT, "t", "--db=db", "-v", "--memory=4M"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline().startswith(b"NEW")
            shell(swap)
            assert process.communicate(timeout=100)[0].endswith(b"\nMISSING\tt/z/f\n")
        finally:
            process.kill()
