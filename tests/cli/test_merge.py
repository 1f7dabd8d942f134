"""dragon-hash --merge."""

import os
from pathlib import Path

import pytest
from tools import HASH, UNPRIVILEGED, out, run, write


def shards(count, *arguments, prefix=(), status=0):
    for index in range(count):
        write(
            f"shard{index}",
            run(*prefix, HASH, f"--shard={index}/{count}", *arguments, status=status).stdout,
        )
    return [f"shard{index}" for index in reversed(range(count))]


@pytest.mark.parametrize(
    "style",
    ["", "-a md5,xxh3", "--format jsonl", "-z", "--chunks 64K", "--chunks cdc:4K --format jsonl"],
)
@pytest.mark.parametrize("count", [3, 30])
def test_shards_merge_into_the_output_of_a_single_run(tree, style, count):
    for name in [b"new\nline", b"new line", b"back\\slash", b"back]", b"\xff", b"#hash", b"end\r"]:
        write(b"tree/" + name, 5)
    reading = ["-z"] * (style == "-z")
    out(HASH, "--merge", *reading, "-o", "merged", *shards(count, *style.split(), tree))
    assert Path("merged").read_bytes() == out(HASH, *style.split(), tree)


def test_operands_keep_their_order_where_it_can_be_told():
    for index in range(90):
        write(f"{'abc'[index % 3]}/{index}", 1)
    assert out(HASH, "--merge", *shards(3, "b", "a", "c")) == out(HASH, "b", "a", "c")
    write("z", 1)
    assert b"cannot be told" in run(HASH, "--merge", *shards(2, "z", "a"), status=2).stderr


def test_a_forgotten_shard_is_noticed():
    for index in range(200):
        write(f"tree/{index}", 1)
    result = run(HASH, "--merge", "-o", "merged", *shards(4, "tree")[1:], status=2)
    assert b"the run had 4 shards, and these are only 3" in result.stderr
    assert not Path("merged").exists()


@pytest.mark.parametrize(("count", "dead"), [(2, 1), (3, 1), (4, 1), (30, 15)])
def test_an_empty_shard_among_full_ones_is_a_job_that_died(count, dead):
    for index in range(300):
        write(f"tree/{index}", 1)
    names = shards(count, "tree")
    assert out(HASH, "--merge", *names) == out(HASH, "tree")
    for name in names[:dead]:
        write(name, b"")
    assert f"{names[0]}: it is empty".encode() in run(HASH, "--merge", *names, status=2).stderr


def test_so_is_one_that_ends_long_before_the_others():
    for index in range(2000):
        write(f"tree/{index}", b"")
    names = shards(2, "tree")
    write("shard1", b"".join(Path("shard1").read_bytes().splitlines(keepends=True)[:300]))
    assert b"shard1: it ends" in run(HASH, "--merge", *names, status=2).stderr


def test_what_does_not_belong_together_is_refused_by_its_line(tree):
    other, one = shards(2, tree)
    write("kept", b"old")
    for content, cause in [
        (Path(other).read_bytes(), b" too"),
        (Path(one).read_bytes()[:-1], b"cut short"),
        (Path(one).read_bytes() + b"The end\n", b"not a checksum"),
        (out(HASH, "--shard=0/2", "-a", "md5", tree), b"format or algorithm"),
        (out(HASH, "--shard=0/2", "--tag", tree), b"format or algorithm"),
        (out(HASH, "--shard=0/2", "--chunks=1M", tree), b"format or algorithm"),
    ]:
        write("bad", content)
        message = run(HASH, "--merge", "-o", "kept", other, "bad", status=2).stderr
        assert b"bad:" in message and cause in message
    assert b"absent" in run(HASH, "--merge", other, "absent", status=2).stderr
    assert b"means nothing" in run(HASH, "--merge", "-a", "md5", other, status=2).stderr
    assert Path("kept").read_bytes() == b"old"


def test_listings_must_be_whole_and_pass_their_failures_on(tree):
    os.chmod("tree/a0", 0)
    names = shards(2, "--chunks=4K", tree, prefix=UNPRIVILEGED, status=None)
    result = run(HASH, "--merge", *names, status=1)
    assert result.stdout == run(*UNPRIVILEGED, HASH, "--chunks=4K", tree, status=1).stdout
    assert b"tree/a0" in result.stderr
    for rest in [Path("shard0").read_bytes().rsplit(b"#end", 1)[0], b""]:
        write("shard0", rest)
        assert b"shard0" in run(HASH, "--merge", *names, status=2).stderr
