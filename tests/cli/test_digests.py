"""Every digest and chunk listing, against programs and libraries that share nothing with ours."""

import base64
import hashlib
import json
import os
import random
import zlib
from pathlib import Path

import pytest
from tools import HASH, data, out, peer, run, shell, sparse, stats, unsanitized, write

MIB = 1 << 20
CASES = json.loads((Path(__file__).parent / "fastcdc.json").read_text())["cases"]


def crc64nvme(content):
    crc = 2**64 - 1
    for byte in content:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ (crc & 1) * 0x9A6C9329AC4BC9B5
    return f"{crc ^ (2**64 - 1):016x}"


def by_program(*command):
    return (
        lambda content: run(*command, input=content)
        .stdout.decode()
        .replace("XXH3 (stdin) = ", "")
        .split()[0]
        .removeprefix("XXH3_")
    )


ORACLES = {
    "blake3": by_program("b3sum"),
    "sha256": by_program("sha256sum"),
    "md5": by_program("md5sum"),
    "sha1": by_program("sha1sum"),
    "sha512": by_program("sha512sum"),
    "xxh128": by_program("xxhsum", "-H2"),
    "xxh3": by_program("xxhsum", "-H3"),
    "crc32": lambda content: f"{zlib.crc32(content):08x}",
    "crc32c": by_program("rhash", "--printf", "%{crc32c}", "-"),
    "crc64nvme": crc64nvme,
}


def pieces(content, size):
    return [content[at : at + size] for at in range(0, len(content), size)]


def composite(name, content, size):
    return hashlib.new(
        name, b"".join(hashlib.new(name, part).digest() for part in pieces(content, size))
    )


def s3(name, content, size):
    multipart = len(content) >= size
    digest = (composite(name, content, size) if multipart else hashlib.new(name, content)).digest()
    text = digest.hex() if name == "md5" else base64.b64encode(digest).decode()
    return text + f"-{len(pieces(content, size))}" * multipart


def chunks_in(listing):
    rows = [line.split("\t") for line in listing.decode().splitlines() if not line.startswith("#")]
    return [(digest, int(offset), int(length)) for digest, offset, length, _ in rows]


@pytest.mark.parametrize("options", [[], ["--inline", "--block-size", "64K"]])
def test_all_plain_algorithms_share_one_reading(options):
    contents = [write(f"t/{size:06}", size) for size in [0, 9, 1000, 140001]]
    lines = out(HASH, "-a", ",".join(ORACLES), "--format", "jsonl", *options, "t").splitlines()
    for content, line in zip(contents, lines, strict=True):
        found = json.loads(line)
        assert {name: found[name] for name in ORACLES} == {
            name: oracle(content) for name, oracle in ORACLES.items()
        }


@pytest.mark.parametrize("style", [[], ["--tag"]])
@pytest.mark.parametrize(
    ("name", "checker"),
    [
        ("sha256", "sha256sum"),
        ("md5", "md5sum"),
        ("sha1", "sha1sum"),
        ("sha512", "sha512sum"),
        ("xxh128", "xxhsum"),
    ],
)
def test_the_usual_checkers_accept_the_manifests(tree, name, checker, style):
    out(HASH, "-a", name, *style, "-o", "SUMS", tree)
    assert run(checker, "-c", "--strict", "SUMS").stdout.count(b": OK") == 15


def test_xxh3_lines_are_told_apart_from_xxh64(tree):
    out(HASH, "-a", "xxh3", "--tag", "-o", "SUMS", tree)
    assert run("xxhsum", "-c", "--strict", "SUMS").stdout.count(b": OK") == 15
    assert (
        out(HASH, "-a", "xxh3", "-", input=b"abc").decode()
        == f"XXH3_{ORACLES['xxh3'](b'abc')}  -\n"
    )


def test_several_algorithms_default_to_bsd_lines(tree):
    expected = out("md5sum", "--tag", "tree/B") + out("sha256sum", "--tag", "tree/B")
    assert (
        out(HASH, "-a", "md5,sha256", "tree/B")
        == out(HASH, "-a", "md5", "-a", "sha256", "tree/B")
        == expected
    )


@pytest.mark.parametrize("name", ["md5", "sha256"])
def test_many_chains_advance_at_once(name):
    chance = random.Random(name)
    for index in range(120):
        write(f"t/{index}", chance.randrange(700000))
    assert out(HASH, "-a", name, "--block-size", "64K", "t") == peer("t", f"{name}sum")


@pytest.mark.parametrize("size", [0, 1, 4 * MIB, 8 * MIB - 1, 8 * MIB, 17 * MIB])
def test_composite_digests_at_their_thresholds(size):
    content = write("f", size)
    expected = {
        "s3etag": s3("md5", content, 8 * MIB),
        "s3sha256": s3("sha256", content, 8 * MIB),
        "dropbox": composite("sha256", content, 4 * MIB).hexdigest(),
    }
    for source in ["f", "- < f", "--block-size 1M f"]:
        found = json.loads(
            shell(f"dragon-hash -a s3etag,s3sha256,dropbox --format jsonl {source}").stdout
        )
        assert {name: found[name] for name in expected} == expected


@pytest.mark.parametrize("part", [5 * MIB, 1000001])
def test_parts_need_not_be_powers_of_two(part):
    content = write("f", 11 * MIB)
    found = json.loads(
        out(HASH, "-a", "s3etag,md5,blake3", "--part-size", str(part), "--format=jsonl", "f")
    )
    assert found["s3etag"] == s3("md5", content, part)
    assert (found["md5"], found["blake3"]) == (ORACLES["md5"](content), ORACLES["blake3"](content))


@pytest.mark.parametrize(
    "case", CASES, ids=lambda case: f"{case['average']}-{sum(case['lengths'])}"
)
def test_fastcdc_cuts_where_the_fastcdc_crate_does(case):
    content = b"".join(
        hashlib.shake_128(part["shake128"].encode()).digest(part["bytes"])
        if "shake128" in part
        else bytes(part["bytes"])
        for part in case["input"]
    )
    write("f", content)
    expected, offset = [], 0
    for length in case["lengths"]:
        expected.append(
            (hashlib.sha256(content[offset : offset + length]).hexdigest(), offset, length)
        )
        offset += length
    for source in ["f", "--block-size 64K --inline f", "- < <(cat f)"]:
        listing = shell(f"dragon-hash -a sha256 --chunks cdc:{case['average']} {source}").stdout
        assert chunks_in(listing) == expected


@pytest.mark.parametrize("name", ORACLES)
def test_a_listing_of_fixed_chunks_in_any_plain_algorithm(name):
    content = write("f", 2500)
    expected = [
        (ORACLES[name](part), 1000 * index, len(part))
        for index, part in enumerate(pieces(content, 1000))
    ]
    assert chunks_in(out(HASH, "-a", name, "--chunks", "1000", "f")) == expected


@unsanitized
@pytest.mark.parametrize("name", ["blake3", "sha256", "xxh128"])
def test_chunks_longer_than_a_block(name):
    sparse("f", 130 * MIB, patches=[0, 64 * MIB - 10, 129 * MIB])
    expected = [ORACLES[name](part) for part in pieces(Path("f").read_bytes(), 64 * MIB)]
    for options in [[], ["--inline"]]:
        listing = out(HASH, "-a", name, "--chunks", "64M", "--block-size", "1M", *options, "f")
        assert [digest for digest, _, _ in chunks_in(listing)] == expected


def test_the_records_that_make_a_listing_complete():
    write("t/a\nb", data(600))
    write("t/empty", 0)
    os.link("t/empty", "t/linked")
    link = f"{os.stat('t/empty').st_dev}:{os.stat('t/empty').st_ino}"
    first, second = (f"{zlib.crc32(part):08x}" for part in pieces(data(600), 512))
    arguments = [HASH, "-a", "crc32", "--chunks", "512", "t", "absent"]
    assert run(*arguments, status=1).stdout.decode().splitlines() == [
        "#dragon-chunks 1 crc32 512",
        f"\\{first}\t0\t512\tt/a\\nb",
        f"\\{second}\t512\t88\tt/a\\nb",
        "#file ok 600 - t/a\\nb",
        f"#file ok 0 {link} t/empty",
        f"#file ok 0 {link} t/linked",
        "#file failed 0 - absent",
        "#end 4",
    ]
    assert list(
        map(json.loads, run(*arguments, "--format=jsonl", status=1).stdout.splitlines())
    ) == [
        {"type": "dragon-chunks", "version": 1, "algorithm": "crc32", "chunking": "512"},
        {"type": "chunk", "crc32": first, "offset": 0, "length": 512, "path": "t/a\nb"},
        {"type": "chunk", "crc32": second, "offset": 512, "length": 88, "path": "t/a\nb"},
        {"type": "file", "status": "ok", "size": 600, "link_id": None, "path": "t/a\nb"},
        {"type": "file", "status": "ok", "size": 0, "link_id": link, "path": "t/empty"},
        {"type": "file", "status": "ok", "size": 0, "link_id": link, "path": "t/linked"},
        {"type": "file", "status": "failed", "size": 0, "link_id": None, "path": "absent"},
        {"type": "end", "count": 4},
    ]


XET_CASES = json.loads((Path(__file__).parent / "xet.json").read_text())["cases"]


@pytest.mark.parametrize("way", ["", "--block-size=64K -j3", "--inline", "remote"])
def test_xet_is_the_hash_of_hf_xet(serve, way):
    for index, case in enumerate(XET_CASES):
        parts = [
            hashlib.shake_128(part["shake128"].encode()).digest(part["bytes"])
            if "shake128" in part
            else bytes(part["bytes"])
            for part in case["input"]
        ]
        write(f"d/{index:03}", b"".join(parts))
    options = serve().only if way == "remote" else way.split()
    digests = out(HASH, "-a", "xet", "--no-names", *options, "d").decode().split()
    assert digests == [case["hash"] for case in XET_CASES]


@pytest.mark.parametrize("name", ["sha1", "sha224", "sha384", "sha512", "adler32"])
def test_a_server_takes_a_long_file_in_pieces(serve, name):
    content = write("f", (20 << 20) + 77)
    expected = (
        f"{zlib.adler32(content):08x}"
        if name == "adler32"
        else hashlib.new(name, content).hexdigest()
    )
    assert (
        out(HASH, "-a", name, *serve().only, "--stats=stats.json", "f").decode()
        == f"{expected}  f\n"
    )
    assert [worker["kind"] for worker in stats()["workers"] if worker["bytes"]] == ["remote"]
