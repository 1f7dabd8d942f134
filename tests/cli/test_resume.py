"""dragon-hash --resume, --rate and --direct."""

import os
import sqlite3
from pathlib import Path

import pytest
from servers import Proxy, lie_from
from tools import HASH, kill_once_stored, out, run, shell, stats, write

RESUME = ["--resume", "tree/progress", "--block-size", "256K"]


def bytes_hashed():
    return sum(worker["bytes"] for worker in stats()["workers"])


def kill_midway(*arguments):
    # Under blake2b a file is stored only once it is whole, as the part numbered -2.
    condition = "part = -2" if "blake2b" in arguments else f"offset >= {6 << 20}"
    kill_once_stored([HASH, *RESUME, "--rate", "8M", *arguments], "tree/progress", condition)


@pytest.mark.parametrize(
    "recipe",
    ["-a blake3,sha256,s3etag", "-a sha1,sha512,xet", "-a xxh128 --chunks cdc:4K", "-a blake2b"],
)
def test_after_a_kill_the_same_command_gives_the_whole_output_with_less_work(tree, recipe):
    write("tree/a/large", 3 << 20)
    write("tree/huge", 40 << 20)
    expected = out(HASH, *recipe.split(), tree)
    kill_midway(*recipe.split(), tree)
    assert out(HASH, *RESUME, *recipe.split(), "--stats", "stats.json", tree) == expected
    # More than the files before the huge one has been kept, unless a library hashes it.
    assert bytes_hashed() <= stats()["bytes"] - (3 << 20 if "blake2b" in recipe else 5 << 20)
    assert not list(Path(tree).glob("progress*"))


def test_a_file_that_changed_meanwhile_is_read_again(tree):
    write("tree/huge", 40 << 20)
    stream = out("dragon-split", "--block-size", "256K", tree)
    kill_midway(tree)
    times = os.stat("tree/huge")
    with open("tree/huge", "r+b") as file:
        file.write(b"changed")
    os.utime("tree/huge", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert out(HASH, *RESUME[:2], input=stream) == out(HASH, tree)


def test_the_results_of_a_worker_that_is_caught_are_void(tree, serve):
    write("tree/huge", 40 << 20)
    options = [*RESUME, "--chunks", "4K", tree]
    expected = out(HASH, *options)
    with Proxy(serve().port, down=lie_from(60)) as liar:
        assert (
            b"wrong digest"
            in run(HASH, *liar.only, "--cross-check", "20", *options, status=2).stderr
        )
    assert out(HASH, *options) == expected


def test_another_file_is_never_taken_for_progress(tree):
    write("notes", b"not a database, but long enough to be mistaken for one" * 100)
    assert b"not a database" in run(HASH, "--resume", "notes", tree, status=2).stderr
    with sqlite3.connect("other") as other:
        other.execute("CREATE TABLE mine (x)")
    assert b"not a file made by --resume" in run(HASH, "--resume", "other", tree, status=2).stderr
    assert os.path.exists("other")


def test_a_rate_is_a_limit():
    write("f", 3 << 20)
    assert out(HASH, "--rate", "10M", "--stats", "stats.json", "f") == out("b3sum", "f")
    assert stats()["seconds"] >= 0.29  # Only a lower bound, which no load can break.


@pytest.mark.parametrize(
    "recipe",
    [
        "-a blake3",
        "-a md5",
        "-a xxh3 --chunks cdc:1K --block-size 64K",
        "--chunks 70001 --block-size 256K",
    ],
)
def test_direct_reading_gives_the_same_digests(tree, recipe):
    with open("tree/sparse", "wb") as file:
        for offset in [5000, 3 << 20]:
            file.seek(offset)
            file.write(b"data" * 3001)
    assert out(HASH, "--direct", *recipe.split(), tree) == out(HASH, *recipe.split(), tree)


def test_direct_reading_leaves_the_cache_alone():
    write("f", 4 << 20)
    shell("sync f; dd if=f iflag=nocache count=0")
    if int(shell("fincore -bno RES f", status=None).stdout or 1):
        pytest.skip("the cache cannot be emptied here")
    out(HASH, "--direct", "f")
    assert int(shell("fincore -bno RES f").stdout) == 0
