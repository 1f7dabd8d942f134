"""The main job, against b3sum and coreutils."""

import base64
import json
import os
import random
import sys
from pathlib import Path

import pytest
from tools import HASH, SPLIT, data, out, peer, run, shell, sparse, stats, unsanitized, write


@pytest.mark.parametrize("split", ["", "--inline", "--inline --compress lz4"])
@pytest.mark.parametrize(("block", "threads"), [("64K", 1), ("1M", 7), ("256M", 2)])
def test_the_pipe_prints_what_b3sum_prints(tree, split, block, threads):
    result = shell(f"dragon-split {split} --block-size {block} tree | dragon-hash -j {threads}")
    assert (result.stdout, result.stderr) == (peer(tree), b"")


@pytest.mark.parametrize("operand", ["tree", "tree/", "./tree//", "tree/../tree", "$PWD/tree"])
def test_paths_are_spelled_as_find_spells_them(tree, operand):
    assert shell(f"dragon-hash {operand}").stdout == peer(operand)


def test_each_simd_level_gives_the_same_manifest_or_is_refused(tree):
    ran = []
    for level in ["portable", "avx2", "avx512", "neon"]:
        result = run(HASH, tree, "--stats", "stats.json", env={"DRAGON_SIMD": level}, status=None)
        if result.returncode == 0:
            assert result.stdout == peer(tree)
            ran.append(stats()["simd"])
        else:
            assert result.returncode == 2
            assert b"this processor lacks it" in result.stderr
    assert ran[0] == "portable"
    assert f"SIMD: {ran[-1]}\n".encode() in out(HASH, "--version")


def test_operands_keep_their_order_and_may_repeat_or_look_like_options():
    names = ["z", "a", "z", "[x,y]", "++", "-j", "--"]
    for name in names:
        write(name, 100)
    assert out(HASH, *names[:4], "--", *names[4:]) == out("b3sum", "--", *names)


@pytest.mark.parametrize("size", [0, 1, 1 << 20, (3 << 20) + 1])
def test_standard_input_is_hashed_directly_or_through_the_stream(size):
    expected = out("b3sum", input=data(size))
    assert out(HASH, "-", input=data(size)) == expected
    assert shell("dragon-split | dragon-hash", input=data(size)).stdout == expected


def test_a_fifo_operand_is_waited_for_and_read():
    os.mkfifo("fifo")
    content = write("content", 200000)
    result = shell("(sleep 0.2; cat content > fifo) & dragon-split fifo | dragon-hash")
    assert result.stdout == out("b3sum", "--no-names", input=content).strip() + b"  fifo\n"


def test_awkward_names_are_escaped_as_gnu_does():
    for name in [
        b"new\nline",
        b"back\\slash",
        b"car\rriage",
        b"bad\xff\xfe",
        b" tab\t",
        b"\x1b[2J",
    ]:
        write(b"tree/" + name, 10)
    for style in ["", "--tag", "-z", "--tag -z"]:
        ours = shell(f"dragon-split tree | dragon-hash -a sha256 {style}").stdout
        assert ours == peer("tree", f"sha256sum {style}")


def test_json_lines_give_path_size_time_and_digests():
    content = write(b'tree/"\n\xff', 77)
    write("tree/é", 0)
    os.utime(b'tree/"\n\xff', ns=(0, 1700000000_000000123))
    odd, plain = map(json.loads, out(HASH, "--format", "jsonl", "tree").splitlines())
    assert odd == {
        "path": 'tree/"\n\ufffd',
        "path_base64": base64.b64encode(b'tree/"\n\xff').decode(),
        "size": 77,
        "mtime": "2023-11-14T22:13:20.000000123Z",
        "blake3": out("b3sum", "--no-names", input=content).decode().strip(),
    }
    assert (list(plain), plain["path"]) == (["path", "size", "mtime", "blake3"], "tree/é")


def test_base64_and_bsd_lines():
    digest = bytes.fromhex(out("b3sum", "--no-names", input=write("f", 9)).decode())
    assert out(HASH, "--base64", "--format=bsd", "f") == b"BLAKE3 (f) = %s\n" % base64.b64encode(
        digest
    )


@unsanitized
def test_a_file_over_4_gib():
    sparse(
        "large", (4 << 30) + 70001, patches=[0, (1 << 31) - 100, (4 << 30) - 100, (4 << 30) + 65001]
    )
    assert shell("dragon-split large | dragon-hash").stdout == out("b3sum", "large")


def bytes_read_by(command):
    script = f"{command} > manifest; grep rchar /proc/$$/io"
    return int(shell(script).stdout.split()[1])


def test_holes_are_not_read():
    sparse("image", 64 << 20, patches=[0, 12345678, (64 << 20) - 5000])
    if os.stat("image").st_blocks > 4096:
        pytest.skip("this file system has no holes")
    assert bytes_read_by("dragon-hash image") < 4 << 20
    assert Path("manifest").read_bytes() == out("b3sum", "image")


@pytest.mark.parametrize("options", ["", "--chunks 64K"])
def test_a_hard_linked_file_is_read_once(options):
    write("tree/0", 8 << 20)
    for name in "1234":
        os.link("tree/0", f"tree/{name}")
    assert bytes_read_by(f"dragon-hash {options} tree") < 12 << 20
    assert Path("manifest").read_bytes() == shell(f"dragon-hash --inline {options} tree").stdout


@pytest.mark.parametrize(
    "path", ["/proc/version", "/proc/filesystems", "/sys/devices/system/cpu/online"]
)
def test_files_whose_size_lies(path):
    if not os.path.exists(path):
        pytest.skip(f"no {path} here")
    assert shell(f"dragon-split {path} | dragon-hash -a sha256").stdout == out("sha256sum", path)


@pytest.mark.parametrize("options", ["", "-j 64", "-j 8 -a md5", "--readers 1 -a md5"])
def test_a_deep_tree_with_32_descriptors(options):
    for depth in range(60):
        write("tree/" + "d/" * depth + "z", 400000 if depth % 2 else 10)
    result = shell(f"ulimit -n 32; dragon-split tree | dragon-hash {options}")
    assert result.stdout == peer("tree", "md5sum" if "md5" in options else "b3sum")


@pytest.mark.parametrize("seed", range(4))
def test_the_smallest_memory_budget_changes_nothing(seed):
    chance = random.Random(seed)
    for index in range(8):
        write(f"tree/{index}", chance.randrange(3 << 20))
    recipe = ["-a sha256,blake3", "-a md5 --chunks 512", "--chunks cdc:1M", "-a s3etag"][seed]
    expected = shell(f"dragon-hash {recipe} tree").stdout
    for split in ["", "--inline"]:
        script = f"dragon-split {split} tree | dragon-hash --memory 4M {recipe}"
        assert shell(script).stdout == expected


def test_stats_account_for_every_byte(tree):
    out(HASH, tree, "--use", "cpu", "--readers", "3", "--stats", "stats.json")
    sizes = [path.stat().st_size for path in Path(tree).rglob("*") if path.is_file()]
    found = stats()
    assert (found["files"], found["bytes"], found["retries"]) == (len(sizes), sum(sizes), 0)
    assert found["seconds"] > 0
    assert [disk["readers"] for disk in found["storage"]] == [3]
    (cpu,) = found["workers"]
    assert cpu.pop("blocks") > 0
    assert cpu == {"name": "cpu", "kind": "cpu", "bytes": sum(sizes), "bytes_sent": 0, "errors": 0}


def test_compression_shrinks_an_inline_stream():
    write("text", b"all work and no play " * 100000)
    assert len(out(SPLIT, "--inline", "--compress", "lz4", "text")) < 50000
    assert len(out(SPLIT, "text")) < 1000


def test_pages_given_to_a_pipe_stay_intact_in_the_pipes_beyond_it():
    write("file", 12 << 20)
    # Moves the pages on without reading them, and holds several blocks back in pipes of its own.
    relay = """import fcntl, os, sys
held = []
while True:
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 1 << 20)
    moved = os.splice(0, writer, 1 << 20)
    os.close(writer)
    held.append(os.fdopen(reader, "rb"))
    while len(held) > (16 if moved else 0):
        sys.stdout.buffer.write(held.pop(0).read())
    if not moved:
        break"""
    write("relay.py", relay.encode())
    assert shell(
        f"dragon-split --inline file | {sys.executable} relay.py | dragon-hash"
    ).stdout == out("b3sum", "file")


@pytest.mark.parametrize("style", [[], ["--format", "jsonl"], ["--base64"]])
def test_a_listing_is_the_same_when_several_threads_format_it(style):
    write("file", (9 << 20) + 77)
    options = ["-a", "xxh128", "--chunks", "512", *style, "file"]
    assert out(HASH, "-j32", *options) == out(HASH, "-j1", *options)


def test_a_large_tree_keeps_its_order_when_several_threads_list_it():
    for index in range(3000):
        write(f"wide/{index % 7}/{index % 40 if index % 3 else 'big'}/{index}", index % 5)
    expected = peer("wide")
    assert out(HASH, "-j", "16", "wide") == expected
    Path("wide.b3").write_bytes(expected)
    names = [line.split(b"  ")[1] for line in expected.splitlines()]
    assert out(HASH, "-j", "16", "-c", "wide.b3") == b"".join(n + b": OK\n" for n in names)
