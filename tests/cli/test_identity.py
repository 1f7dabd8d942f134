"""Equal device and inode numbers never make one file pass for another."""

import json
import os
from pathlib import Path

import pytest
from tools import ANALYZE, AUDIT, HASH, SPLIT, out, peer, run, shell, write

NAMES = ["mounted/a", "mounted/b", "mounted/sub/c"]


@pytest.fixture
def alike(mount):
    """Files that differ only in their content and their file handles."""
    for name in NAMES:
        write(name.replace("mounted", "source"), 5000)
    return mount("source", "same-identity")


def right_manifest():
    return out("b3sum", *NAMES)


@pytest.mark.parametrize("options", ["", "-L"])
def test_each_file_gets_its_own_digest(alike, options):
    assert out(HASH, *options.split(), alike) == right_manifest()
    assert shell(f"dragon-split {options} {alike} | dragon-hash").stdout == right_manifest()
    assert out(HASH, *NAMES) == right_manifest()


def test_a_check_reads_each_file(alike):
    first = out("b3sum", "--no-names", NAMES[0]).strip()
    manifest = b"".join(b"%s  %s\n" % (first, name.encode()) for name in NAMES)
    assert run(HASH, "-c", input=manifest, status=1).stdout.count(b": FAILED") == 2


@pytest.mark.parametrize(
    "script",
    [
        "dragon-hash -o mounted/sub/a mounted",
        "dragon-hash mounted > mounted/sub/a",
        "dragon-hash --resume mounted/sub/db -o mounted/sub/a mounted",
        "dragon-split --inline mounted > mounted/s; dragon-hash < mounted/s > mounted/sub/a",
    ],
)
def test_only_the_output_itself_is_left_out(alike, script):
    if "split" not in script:
        write("source/sub/a", 5000)
    shell(script)
    assert Path("source/sub/a").read_bytes() == right_manifest()


def test_outputs_of_one_name_in_two_directories_do_not_clash(alike):
    out(HASH, "-o", "mounted/out", "--stats", "mounted/sub/out", NAMES[0])
    assert Path("source/out").read_bytes() == out("b3sum", NAMES[0])


def test_an_audit_leaves_out_only_its_database(alike):
    out(AUDIT, alike, "--db", "mounted/db")
    assert out(AUDIT, alike, "--db", "mounted/db", "--manifest") == right_manifest()


def test_a_file_is_not_mistaken_for_the_manifest(alike):
    manifest = write("source/SUMS", right_manifest())
    write("source/extra", len(manifest))
    result = run(HASH, "-c", "-q", "--complete", alike, "mounted/SUMS", status=1)
    assert result.stdout == b"mounted/extra: FAILED not in the manifest\n"


def test_an_analysis_counts_each_file(alike):
    listing = out(HASH, "--chunks", "4K", alike)
    for report in [
        out(ANALYZE, "--format=json", alike),
        out(ANALYZE, "--format=json", input=listing),
    ]:
        assert json.loads(report)["files"] == len(NAMES)
    # With equal content too, nothing tells the two from the names of one hard-linked file.
    write("source/b", Path("source/a").read_bytes())
    assert json.loads(out(ANALYZE, "--format=json", alike))["hard_links"] == 1


def test_true_hard_links_are_still_read_once_through_a_stream():
    write("t/a", 100000)
    os.link("t/a", "t/b")
    manifest = out(HASH, "--stats", "stats.json", input=out(SPLIT, "t"))
    assert manifest == peer("t")
    assert json.loads(Path("stats.json").read_text())["workers"][0]["bytes"] == 100000
