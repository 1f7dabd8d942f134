"""dragon-analyze, against counts made from listings and from the bytes themselves."""

import collections
import json
import os
import random
import struct
import zlib
from pathlib import Path
from xml.etree import ElementTree

import pytest
from tools import (
    ANALYZE,
    HASH,
    UNPRIVILEGED,
    data,
    out,
    run,
    shell,
    sparse,
    stats,
    sweep,
    unsanitized,
    write,
)

K = 1024
NOT_FOR_LISTINGS = dict.fromkeys(
    ["compression", "already_shared_bytes", "reclaimable_bytes", "reclaimable_exact"]
)


def analyze(*arguments, **options):
    return json.loads(out(ANALYZE, "--format", "json", *arguments, **options))


def first(*arguments, **options):
    return analyze(*arguments, **options)["results"][0]


def listing_of(*files, chunk=K):
    """Each file is its path, its chunks' numbers, and perhaps a status and a link id."""
    lines = [f"#dragon-chunks 1 xxh128 {chunk}"]
    for path, numbers, *record in files:
        status, link = record or ("ok", "-")
        lines += [f"{n:032x}\t{i * chunk}\t{chunk}\t{path}" for i, n in enumerate(numbers)]
        lines.append(f"#file {status} {len(numbers) * chunk} {link} {path}")
    return "\n".join([*lines, f"#end {len(files)}", ""]).encode()


@pytest.fixture
def copies():
    """The directory `d`: an original, a copy, a shifted copy, zeros and odds and ends."""
    original = write("d/a/original", 1500 * K + 17)
    write("d/b/copy", original)
    write("d/b/shifted", b"moved" + original[: 700 * K])
    write("d/c/zeros", bytes(200 * K + 5))
    write("d/c/empty", 0)
    write("d/c/new\nline", 3000)
    return "d"


@pytest.mark.parametrize("algorithm", ["xxh128", "sha256", "blake3"])
def test_exact_results_are_those_of_sort_u(copies, algorithm):
    chunkings = ["4K", "1000", "cdc:16K", "cdc:1K"]
    report = analyze("-a", algorithm, *(f"--chunks={text}" for text in chunkings), copies)
    sizes = [path.stat().st_size for path in Path(copies).glob("*/*")]
    assert (report["files"], report["bytes"]) == (len(sizes), sum(sizes))
    for chunking, result in zip(chunkings, report["results"], strict=True):
        listing = out(HASH, "-a", algorithm, "--chunks", chunking, copies)
        chunks = r"grep -v '^#' | tr -d '\\' | cut -f1,3"
        unique = shell(f"{chunks} | sort -u | cut -f2", input=listing).stdout.split()
        assert (result["chunks"], result["exact"]) == (chunking, True)
        assert result["chunk_count"] == shell(chunks, input=listing).stdout.count(b"\n")
        assert result["unique_chunks"] == len(unique)
        assert result["unique_bytes"] == sum(map(int, unique))
        assert result["unique_bytes_low"] == result["unique_bytes_high"] == result["unique_bytes"]
        assert result["ratio"] == pytest.approx(sum(sizes) / result["unique_bytes"])
        assert result["zero_bytes"] == 200 * K + 5
        assert first(input=listing) == result | NOT_FOR_LISTINGS


def test_the_defaults_and_every_way_of_giving_the_input_agree(copies, serve):
    expected = first("-a", "xxh128", "--chunks", "16K", copies)
    assert first(copies) == first("--source", copies) == first("--inline", copies) == expected
    assert first("--progress=off", "-j", "3", "--block-size", "64K", copies) == expected
    assert first(*serve().only, "--stats", "stats.json", copies) == expected
    assert "remote" in [worker["kind"] for worker in stats()["workers"] if worker["bytes"]]
    for form, reading in [("--format jsonl", ""), ("-z", "-z"), ("--base64", "")]:
        script = (
            f"dragon-split d | dragon-hash -a xxh128 --chunks 16K {form} | dragon-analyze {reading}"
        )
        result = json.loads(shell(script + " --format json").stdout)["results"][0]
        assert result == expected | NOT_FOR_LISTINGS


def test_repeats_and_the_paths_with_most_duplicates_are_counted():
    blocks = [data(4 * K, seed) for seed in range(40)]
    layout = {
        "t/a/first": range(30),
        "t/b/deep/er/most": [*range(20), 30],
        "t/c/some": [0, 1, 2, 31],
        "t/c/loop": [0] * 12,
    }
    for path, numbers in layout.items():
        write(path, b"".join(blocks[n] for n in numbers))
    result = first("--chunks", "4K", "t")
    counts = collections.Counter(n for numbers in layout.values() for n in numbers).values()
    for group in result["repeats"]:
        low, high = group["copies_min"], group["copies_max"] or 10**9
        assert group["chunks"] == sum(low <= count <= high for count in counts)
        assert group["unique_bytes"] == group["chunks"] * 4 * K

    def top(name):
        return [(holder["path"], holder["duplicate_bytes"] // (4 * K)) for holder in result[name]]

    assert top("top_files") == [("t/b/deep/er/most", 20), ("t/c/loop", 12), ("t/c/some", 3)]
    assert top("top_directories") == [("t", 35), ("t/b/deep/er", 20), ("t/c", 15)]


def test_hard_links_and_overlapping_paths_count_once():
    write("t/a", 100 * K)
    write("t/sub/c", 10 * K)
    os.link("t/a", "t/b")
    listing = out(HASH, "-a", "xxh128", "--chunks", "16K", "t")
    for report in [analyze("t"), analyze("t", "t/sub"), analyze(input=listing)]:
        assert (report["files"], report["bytes"]) == (2, 110 * K)
        assert report["results"][0]["ratio"] == 1
    assert analyze("t")["hard_link_bytes"] == 100 * K
    # Another machine's inodes have the same numbers.
    assert first(input=listing + listing)["ratio"] == 2


@pytest.mark.parametrize("progress", ["off", "line"])
def test_holes_are_no_saving_and_written_zeros_are(progress):
    sparse("holes", 40 << 20, [0, 5 << 20, (39 << 20) + 7])
    occupied = os.stat("holes").st_blocks * 512
    if occupied > 1 << 20:
        pytest.skip("this file system has no holes")
    options = ["--format=json", f"--progress={progress}", "--block-size=1M", "--chunks=16K,cdc:16K"]
    report = json.loads(run(ANALYZE, *options, "holes").stdout)
    assert 15000 <= report["bytes"] <= occupied
    assert report["bytes"] + report["hole_bytes"] == 40 << 20
    assert [(result["ratio"], result["zero_bytes"]) for result in report["results"]] == [(1, 0)] * 2
    write("zeros", bytes(1 << 20))
    assert (first("zeros")["ratio"], first("zeros")["zero_chunks"]) == (64, 64)


def test_of_copies_with_different_holes_the_fullest_is_kept_in_any_order():
    sparse("thin", 1 << 20, [0])
    write("full", Path("thin").read_bytes())
    for order in [("thin", "full"), ("full", "thin")]:
        assert first("--chunks=1M", *order)["unique_bytes"] == 1 << 20


def test_compression_is_judged_on_the_unique_data():
    chance = random.Random(1)
    words = [chance.randbytes(4).hex().encode() for _ in range(300)]
    text = write("t/text", b" ".join(chance.choices(words, k=300000)))
    noise = write("t/noise", len(text))
    for index in range(5):
        write(f"t/copy{index}", noise)
    chunks = [
        both[at : at + 16 * K] for both in [text, noise] for at in range(0, len(text), 16 * K)
    ]
    truth = 1 - sum(min(len(c), len(zlib.compress(c))) for c in chunks) / (2 * len(text))
    found = first("t")["compression"]
    assert found["zlib_saving"] == pytest.approx(truth, abs=0.03)
    assert 0.1 < found["lz4_saving"] < found["zlib_saving"]
    assert first("t/noise")["compression"]["zlib_saving"] == 0


def test_a_sample_does_not_depend_on_timing_or_order(copies):
    write("d/e", 9 << 20)
    options = ["--chunks", "512", "--index-memory", "128K"]
    truth = first("--chunks", "512", copies)["unique_bytes"]
    result = first(*options, copies)
    assert not result["exact"] and result["zero_bytes"] == 200 * K + 5
    assert result["unique_bytes"] == pytest.approx(truth, rel=0.05)
    assert first(*options, "-j", "5", "--block-size", "64K", copies) == result
    backwards = first(*options, "d/e", "d/c", "d/b", "d/a")
    for key in ["unique_bytes", "unique_bytes_low", "unique_bytes_high", "repeats"]:
        assert backwards[key] == result[key]
    assert b"95% confidence" in out(ANALYZE, *options, copies).replace(b"\n", b" ")


@pytest.mark.parametrize("count", [10, pytest.param(70000, marks=unsanitized)])
def test_the_chunks_of_a_failed_file_or_a_second_hard_link_are_not_counted(count):
    kept = [("a", range(1, count + 1), "ok", "1:2"), ("z", [1, 2, 10**9])]
    extra = [("b", range(5, count + 50), "failed", "-"), ("c", range(1, count + 1), "ok", "1:2")]
    result = run(ANALYZE, "--format=json", input=listing_of(kept[0], *extra, kept[1]), status=1)
    assert b"dragon-analyze: b: it could not be read" in result.stderr
    assert json.loads(result.stdout)["results"] == analyze(input=listing_of(*kept))["results"]


def test_against_tells_what_the_next_backup_would_add(copies):
    out(ANALYZE, "--chunks", "4K", "--chunks", "cdc:4K", "--save", "d/monday", copies)
    results = analyze("--against", "d/monday", "--exclude", "monday", copies)["results"]
    assert [(r["chunks"], r["new_bytes"]) for r in results] == [("4K", 0), ("cdc:4K", 0)]
    write("d/fresh", 40 * K)
    write("other", 8 * K)
    out(ANALYZE, "--chunks", "4K", "--save", "tuesday", "other")
    both = ["--against", "tuesday", "--against", "d/monday"]
    result = first(*both, "--exclude", "monday", copies, "other")
    assert (result["new_bytes"], result["new_exact"]) == (40 * K, True)
    refusal = run(ANALYZE, "--against", "tuesday", "--chunks", "8K", copies, status=2).stderr
    assert b"made with -a xxh128 --chunks 4K, not -a xxh128 --chunks 8K" in refusal


@unsanitized
def test_a_saved_sample_gives_an_estimate():
    out(ANALYZE, "--index-memory=128K", "--save=old", input=listing_of(("a", range(40000))))
    result = first("--against=old", input=listing_of(("a", range(20000, 60000))))
    assert result["exact"] and not result["new_exact"]
    assert result["new_bytes_low"] < 20000 * K < result["new_bytes_high"]
    assert result["new_bytes"] == pytest.approx(20000 * K, rel=0.08)


@sweep
def test_a_damaged_or_newer_index_is_refused():
    write("a", 40 * K)
    out(ANALYZE, "--save", "index", "a")
    whole = Path("index").read_bytes()
    assert whole[:12] == b"DRGNINDX\1\0\0\0" and whole[-4:] == struct.pack(
        "<I", zlib.crc32(whole[:-4])
    )
    for at in range(0, len(whole), 3):
        for damaged in [whole[:at], whole[:at] + bytes([whole[at] ^ 2]) + whole[at + 1 :]]:
            write("bad", damaged)
            result = run(ANALYZE, "--against", "bad", "a", status=2)
            assert result.stdout == b"" and result.stderr.startswith(b"dragon-analyze: bad: ")
    write("bad", whole[:8] + b"\2" + whole[9:])
    assert b"version 2" in run(ANALYZE, "--against", "bad", "a", status=2).stderr


def test_duplicates_are_whole_files_of_other_inodes(copies):
    original = Path("d/a/original").read_bytes()
    write("d/b/nearly", original[:-1] + bytes([original[-1] ^ 1]))
    write(b"d/e/\xff\x1b", write("d/e/small", 10))
    write("d/e/empty", 0)
    os.link("d/c/zeros", "d/e/link")
    sets = analyze("--duplicates", "--index-memory=64K", "--chunks=512", "d", "d/a")["duplicates"]
    assert [[file["path"] for file in one["files"]] for one in sets] == [
        ["d/a/original", "d/b/copy"],
        ["d/e/small", "d/e/\ufffd\x1b"],
    ]
    assert sets[0]["blake3"].encode() == out("b3sum", "d/b/copy")[:64]
    assert "path_base64" in sets[1]["files"][1]
    assert b"\n  d/e/small\n  d/e/\\xff\\x1b\n" in out(ANALYZE, "--duplicates", "d")


def test_the_report_and_the_plot_keep_names_as_text(copies):
    write("d/z/<b>&\x1b[2J", Path("d/a/original").read_bytes())
    text = out(ANALYZE, "--chunks=4K,cdc:16K", "--plot=d/plot.svg", copies, env={"LC_ALL": "C"})
    assert text.startswith(b"Deduplication would save ") and b"####" in text
    assert b"d/z/<b>&\\x1b[2J" in text and b"\x1b" not in text
    words = "".join(ElementTree.parse("d/plot.svg").getroot().itertext())
    assert "<b>&" in words and "cdc:16K" in words and "7 files" in words


def test_nothing_at_all_is_a_report_too():
    os.mkdir("none")
    assert (analyze("none")["files"], first("none")["ratio"]) == (0, 1)
    assert b"0 files" in out(ANALYZE, "--plot", "plot.svg", "--duplicates", "none")
    assert b"nan" not in Path("plot.svg").read_bytes()


def test_an_unreadable_file_is_named_and_replaces_no_index(copies):
    old = write("index", b"DRGNINDX, an old one")
    os.chmod("d/b/copy", 0)
    result = run(*UNPRIVILEGED, ANALYZE, "--format=json", "--save=index", copies, status=1)
    assert b"d/b/copy: Permission denied" in result.stderr
    assert json.loads(result.stdout)["files"] == 5
    assert Path("index").read_bytes() == old
    assert first("--against", "index.partial", "d/a")["new_bytes"] == 0


def test_a_damaged_listing_is_refused_by_its_line():
    good = listing_of(("a", [1, 2, 3]), ("b", [4]))
    lines = good.splitlines(keepends=True)
    for listing, line, cause in [
        (b"".join(lines[:-1]), 8, b"no end"),
        (b"".join(lines[:2] + lines[3:]), 3, b"missing or damaged"),
        (good.replace(b"0002\t", b"00x2\t"), 3, b"damaged"),
        (good + listing_of(chunk=512), 9, b"and the first of xxh128 1K"),
        (good + b"some words\n", 9, b"no line of a chunk listing"),
        (good.replace(b"chunks 1", b"chunks 2"), 1, b"newer DRAGON"),
        (out(HASH, "-"), 1, b"--chunks"),
        (out(HASH, "-a", "crc32", "--chunks", "4K", "-"), 1, b"too short"),
    ]:
        result = run(ANALYZE, "--save", "index", input=listing, status=2)
        assert result.stderr.startswith(b"dragon-analyze: standard input:%d: " % line)
        assert cause in result.stderr and result.stdout == b""
    assert not Path("index").exists()
    for no_listing in [b"", shell("dragon-split /dev/null").stdout]:
        assert b"dragon-hash --chunks" in run(ANALYZE, input=no_listing, status=2).stderr


@pytest.mark.parametrize(
    "arguments",
    ["--duplicates", "--chunks 4K", "-a md5 .", "--chunks cdc:3K .", "--save x --plot x .", "-z ."],
)
def test_options_that_cannot_work_are_refused(arguments):
    assert run(ANALYZE, *arguments.split(), status=2).stderr.startswith(b"dragon-analyze: -")


def test_no_output_replaces_what_was_meant_as_input():
    content = write("image", 5000)
    write("other", 5000)
    assert b"not an index" in run(ANALYZE, "--save", "image", "other", status=2).stderr
    for option in ["--plot", "--stats"]:
        assert b"image: the only input" in run(ANALYZE, option, "image", "image", status=2).stderr
    assert Path("image").read_bytes() == content
    out(ANALYZE, "--save", "index", "image")
    write("list", b"image\n")
    for arguments in [
        "--against index --plot ./index image",
        "--against index --stats index image",
        "--files-from list --plot list",
    ]:
        assert b"would be overwritten" in run(ANALYZE, *arguments.split(), status=2).stderr


def test_another_programs_partial_file_is_left_alone():
    write("image", 5000)
    kept = {name: write(f"{name}.partial", b"mine") for name in ["plot", "stats", "index"]}
    out(ANALYZE, "--plot", "plot", "--stats", "stats", "image")
    assert b"index.partial: it is not" in run(ANALYZE, "--save", "index", "image", status=2).stderr
    assert {name: Path(f"{name}.partial").read_bytes() for name in kept} == kept
