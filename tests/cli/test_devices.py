"""Inputs on several storage devices, none of which may have to wait for another."""

import concurrent.futures
import contextlib
import os
import time
from pathlib import Path

import pytest
from slow_storage import hangs, requests, started
from tools import (
    ANALYZE,
    AUDIT,
    HASH,
    out,
    paths_in,
    peer,
    run,
    shell,
    wait_until,
    write,
)

# With --memory=4M, a job holds fewer files than this.
MANY = 4000


def fill(directory, count):
    for index in range(count):
        path = Path(f"{directory}/{index % 7}/{index}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(path))
    return directory


def paths_asked_for(log, kind="read"):
    return {request.path for request in requests(log, kind)}


@contextlib.contextmanager
def while_storage_hangs(script):
    """Runs a script, whose result comes once the block has ended, and the hang with it."""
    Path("hang").touch()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        result = pool.submit(shell, script)
        try:
            yield result
        finally:
            Path("hang").unlink()


def peer_of_shelf():
    """What b3sum gives for the shelf, taken from the directories behind it."""
    return peer("t").replace(b"  t/", b"  shelf/")


COMMANDS = {
    "directory": "dragon-hash --memory=4M shelf",
    "operands": "dragon-hash --memory=4M shelf/a shelf/b",
    "stream": "dragon-split shelf | dragon-hash --memory=4M",
    "list": "dragon-hash --memory=4M --files-from list",
    "check": "dragon-hash --memory=4M -c sums.b3",
    "chunks": "dragon-hash --memory=4M --chunks 512 shelf",
    "audit": "dragon-audit --memory=4M shelf --db db; dragon-audit shelf --db db --manifest",
    "analyze": "dragon-analyze --memory=4M shelf",
}


@pytest.mark.parametrize("tool", COMMANDS)
def test_a_second_device_is_read_whole_while_the_first_hangs_with_many_files(slow, tool):
    slow(fill("t/a", MANY), "shelf/a", hangs("hang_reads"))
    slow(fill("t/b", MANY), "shelf/b")
    expected = write("sums.b3", peer_of_shelf())
    Path("list").write_text("\n".join(paths_in(expected)))
    with while_storage_hangs(COMMANDS[tool]) as result:
        wait_until(lambda: len(paths_asked_for("b.log")) == MANY or result.done())
        assert not result.done()
    output = result.result().stdout
    if tool == "check":
        assert output.decode().splitlines() == [f"{path}: OK" for path in paths_in(expected)]
    elif tool == "chunks":
        assert output == out(HASH, "--chunks=512", "t").replace(b"t/", b"shelf/")
    elif tool == "audit":
        assert [line[:64] for line in output.splitlines()[-2 * MANY :]] == [
            line[:64] for line in expected.splitlines()
        ]
    elif tool == "analyze":
        assert output == out(ANALYZE, "t").replace(b"t/", b"shelf/")
    else:
        assert output == expected


@pytest.mark.parametrize(
    "operands", ["shelf", "shelf/a shelf/b", "$PWD/shelf/a ./shelf/b/", "link"]
)
def test_a_second_device_is_listed_while_the_listing_of_the_first_hangs(slow, operands):
    slow(fill("t/a", 3000), "shelf/a", hangs(), "hang_path=/0/0")
    slow(fill("t/b", 50), "shelf/b")
    Path("link").symlink_to("shelf")
    with while_storage_hangs(f"dragon-split --list {operands}") as result:
        wait_until(lambda: len(paths_asked_for("b.log", "stat")) >= 50)
    assert result.result().stdout.count(b"\n") == 3050


@pytest.mark.parametrize("temporary", [".", "absent"])
def test_files_of_alternating_devices_keep_their_order(slow, temporary):
    slow(fill("t/a", MANY), "shelf/a")
    slow(fill("t/b", MANY), "shelf/b")
    lines = sorted((peer_of_shelf() + peer(fill("local", 100))).splitlines(keepends=True))
    lines.insert(5000, b"0" * 64 + b"  shelf/b/absent\n")
    paths = paths_in(write("sums", b"".join(lines)))
    Path("list").write_text("\n".join(paths))
    options = {"env": {"TMPDIR": temporary}, "status": 1}
    assert run(HASH, "--memory=4M", "--files-from=list", **options).stdout == b"".join(
        lines[:5000] + lines[5001:]
    )
    checked = run(HASH, "--memory=4M", "-c", "sums", **options).stdout.decode().splitlines()
    assert [line.split(": ")[0] for line in checked] == paths
    assert [index for index, line in enumerate(checked) if not line.endswith(": OK")] == [5000]


def test_without_a_temporary_directory_later_devices_wait_and_nothing_is_lost(slow):
    slow(fill("t/a", 10), "shelf/a", hangs("hang_reads"))
    slow(fill("t/b", 3 * MANY), "shelf/b")
    with while_storage_hangs("TMPDIR=absent dragon-hash --memory=4M shelf") as result:
        wait_until(lambda: len(paths_asked_for("b.log")) > 500)
    assert result.result().stdout == peer_of_shelf()


def test_nested_mounts_and_the_files_between_them_are_in_the_order_of_their_paths(slow):
    Path("t/a/3/inner").mkdir(parents=True)
    slow(fill("t/a", 30), "shelf/a")
    slow(fill("t/b", 30), "shelf/a/3/inner")
    slow("t/b", "shelf/z/deep/er")
    for name in ["a-", "a.", "a0", "z/deep/e", "z/deep/f"]:
        write(f"shelf/{name}", 10)
    assert out(HASH, "shelf") == peer("shelf")
    assert out(HASH, "shelf/z", "shelf", "shelf") == peer("shelf/z") + peer("shelf") * 2


@pytest.mark.parametrize("option", ["--exclude=b", "--exclude=shelf/sub", "--one-file-system"])
def test_a_mount_that_is_left_out_is_not_listed(slow, option):
    write("shelf/file", 10)
    slow(fill("t", 10), "shelf/sub/b")
    assert paths_in(out(HASH, option, "shelf")) == ["shelf/file"]
    assert paths_asked_for("b.log", "stat") <= {"/"}


def test_a_file_that_moves_within_a_later_device_is_found(slow):
    slow(fill("t/a", 10), "shelf/a", hangs(), "hang_path=/0/0")
    slow(fill("t/b", 10), "shelf/b")
    write("old", 10)
    os.utime("old", (1, 1))
    with while_storage_hangs("dragon-hash shelf") as result:
        wait_until(lambda: "/0/7" in paths_asked_for("b.log", "stat"))
        os.rename("old", "t/b/0/moved")
        time.sleep(1.1)  # The kernel keeps a FUSE directory's times for a second.
    assert sorted(result.result().stdout.splitlines()) == sorted(peer_of_shelf().splitlines())


def test_an_audit_that_runs_out_of_time_keeps_what_it_read_from_a_later_device(slow):
    slow(fill("t/a", MANY), "shelf/a", hangs("hang_reads"))
    slow(fill("t/b", 20), "shelf/b")
    # The first try is too short on a machine that is busy.
    for seconds in [2, 8, 32]:
        Path("hang").touch()
        with started(AUDIT, "--memory=4M", f"--for={seconds}s", "shelf", "--db=db") as process:
            process.stdout.read()
        recorded = run(AUDIT, "shelf", "--db=db", "--manifest", status=None).stdout.splitlines()
        if len(recorded) == 20:
            break
    assert [line[:64] for line in recorded] == [line[:64] for line in peer("t/b").splitlines()]


def test_a_killed_audit_keeps_what_it_read_from_a_later_device(slow, timeouts):
    timeouts(commit="50ms")
    slow(fill("t/a", 5), "shelf/a", hangs("hang_reads"))
    slow(fill("t/b", 20), "shelf/b")
    Path("hang").touch()

    def has_recorded_all_of_b():
        time.sleep(0.05)
        # The process has the database locked, so this looks at a copy.
        shell("rm -rf copy; mkdir copy; cp db db-wal copy", status=None)
        return (
            run(AUDIT, "shelf", "--db=copy/db", "--manifest", status=None).stdout.count(b"\n") == 20
        )

    with started(AUDIT, "shelf", "--db=db") as process:
        wait_until(has_recorded_all_of_b)
        process.kill()
    lines = out(AUDIT, "shelf", "--db=db", "--quick", "-v").decode().splitlines()
    assert lines == [f"NEW\t{path}" for path in paths_in(peer("shelf/a"))]


def test_an_audit_prints_the_lines_of_a_later_device_in_their_turn(slow):
    slow(fill("t/a", 20), "shelf/a", hangs("hang_reads"))
    slow(fill("t/b", 20), "shelf/b")
    with while_storage_hangs("dragon-audit -v shelf --db db") as result:
        wait_until(lambda: len(paths_asked_for("b.log")) == 20)
    lines = result.result().stdout.decode().splitlines()
    assert lines == [f"NEW\t{path}" for path in paths_in(peer_of_shelf())]


def test_more_manifests_than_descriptors_can_be_checked(slow):
    slow(fill("t", 600), "server")
    for index, line in enumerate(peer("server").splitlines(keepends=True)):
        write(f"sums/{index}.b3", line)
    assert shell("ulimit -n 200; dragon-hash -c sums/*").stdout.count(b": OK\n") == 600
