"""dragon-hash -c, on manifests as people save them."""

import os
import shutil
from pathlib import Path

import pytest
from servers import Proxy, lie_from
from tools import HASH, SOURCE, UNPRIVILEGED, out, peer, run, shell, stats, sweep, write

SAMPLES = SOURCE / "tests/cli/manifests"
NAMES = ["a.txt", "sub/b c.txt", "café.txt"]
FAULTS = {
    "bom-then-wrong.txt": "did NOT match",
    "cut-in-digest.txt": ":3: the checksum line is damaged",
    "empty.txt": "no properly formatted checksum lines",
    "missing-file.txt": "gone.txt: No such file",
    "only-comments.txt": "no properly formatted checksum lines",
    "short-digest.txt": ":1: the checksum line is damaged",
}


@pytest.fixture
def samples():
    for name, content in zip(
        NAMES, [b"first file\n", b"second file\n", b"third file\n"], strict=True
    ):
        write(name, content)


def results(*arguments, status=0, **options):
    lines = run(HASH, "-c", *arguments, status=status, **options).stdout.splitlines()
    return [line.rsplit(b": ", 1)[1].decode() for line in lines]


def flip(path, offset=0):
    content = bytearray(Path(path).read_bytes())
    content[offset] ^= 1
    write(path, bytes(content))


@pytest.mark.parametrize("name", sorted(os.listdir(SAMPLES / "pass")))
@sweep
def test_each_way_of_saving_passes_and_catches_each_file(samples, name):
    assert results(SAMPLES / "pass" / name) == ["OK"] * 3
    for victim in NAMES:
        flip(victim)
        assert results(SAMPLES / "pass" / name, status=1) == [
            "FAILED" if other == victim else "OK" for other in NAMES
        ]
        flip(victim)


@pytest.mark.parametrize(("name", "cause"), FAULTS.items())
@sweep
def test_a_faulty_manifest_fails_with_the_cause(samples, name, cause):
    assert cause in run(HASH, "-c", SAMPLES / "fail" / name, status=1).stderr.decode()


@pytest.mark.parametrize("options", [[], ["--quiet"], ["--status"], ["--ignore-missing"]])
def test_lines_warnings_and_status_are_those_of_sha256sum(tree, options):
    write("tree/new\nline", 5)
    write("SUMS", peer(tree, "sha256sum"))
    for harm in [
        lambda: None,
        lambda: os.remove("tree/a0"),
        lambda: flip("tree/m/65537"),
        lambda: os.mkdir("tree/a0"),
    ]:
        harm()
        ours, theirs = (
            run(tool, "-c", *options, "SUMS", "SUMS", status=None, env={"LC_ALL": "C"})
            for tool in [HASH, "sha256sum"]
        )
        assert (ours.returncode, ours.stdout) == (theirs.returncode, theirs.stdout)
        assert ours.stderr == theirs.stderr.replace(b"sha256sum:", b"dragon-hash:")
    assert b"absent: No such file" in run(HASH, "-c", "absent", status=1).stderr


def test_nothing_verified_is_a_failure():
    write("SUMS", b"0" * 64 + b"  absent\n")
    assert b"no file was verified" in run(HASH, "-c", "--ignore-missing", "SUMS", status=1).stderr


@pytest.mark.parametrize(
    "maker",
    [
        *(
            f"dragon-hash -a {name} tree"
            for name in ["sha1", "sha512", "xxh3", "crc32c", "crc64nvme", "dropbox", "s3sha256"]
        ),
        "dragon-hash -a s3etag --part-size 64K tree",
        "dragon-hash -a md5,crc32,blake3 tree",
        "dragon-hash -a md5,xxh3 --format jsonl --base64 tree",
        "dragon-hash --chunks 4K tree",
        "dragon-hash -a xxh128 --chunks cdc:1K --format jsonl tree",
        "find tree -type f -exec xxhsum -q {} +",
        "find tree -type f -exec xxhsum -q -H0 --tag {} +",
        "for t in md5sum b3sum sha256sum 'xxhsum -H2'; do find tree -type f -exec $t {} +; done",
    ],
)
def test_every_format_is_read_back_without_a_word_about_its_algorithm(tree, maker):
    write("SUMS", shell(maker).stdout)
    options = ["SUMS", *["--part-size", "64K"] * ("s3etag" in maker)]
    lines = out(HASH, "-c", *options).splitlines()
    assert len(lines) % 15 == 0
    flip("tree/m/300000", 200000)
    assert results(*options, status=1).count("FAILED") == len(lines) // 15


def test_awkward_names_survive_every_format():
    for name in [b"a\\b", b"c\nd", b"e\rf", b"\xff", b" g", b"*h", b"#i", b"j) = k", b"l "]:
        write(b"t/" + name, 10)
        write(b"t" + name, 10)
    names = [name for name in os.listdir(b".") if name != b"t"]
    for options in [[], ["--tag"], ["--format", "jsonl"], ["--chunks", "1K"], ["-z"]]:
        manifest = out(HASH, *options, "t", *names)
        assert out(HASH, "-c", *["-z"] * ("-z" in options), input=manifest).count(b": OK\n") == 18


def test_a_misleading_name_is_no_corruption_and_an_option_is_obeyed(tree):
    write("SHA256SUMS", peer(tree))
    assert set(results("SHA256SUMS")) == {"OK"}
    assert set(results("-a", "sha256", "SHA256SUMS", status=1)) == {"FAILED"}


def test_a_listing_names_the_ranges_that_differ_and_must_be_whole():
    write("f", 3_000_000)
    listing = out(HASH, "--chunks", "512", "f")
    for offset in [0, 600, 2_900_000]:
        flip("f", offset)
    with open("f", "ab") as file:
        file.write(b"more")
    ranges = b"f: it differs in bytes 0-1023, 2899968-2900479, 2999808-3000003\n"
    assert ranges in run(HASH, "-c", input=listing, status=1).stderr

    lines = out(HASH, "--chunks", "1M", "f").splitlines(keepends=True)
    for index in range(len(lines)):
        run(HASH, "-c", input=b"".join(lines[:index] + lines[index + 1 :]), status=1)


@pytest.mark.parametrize("options", [[], ["--tag"], ["--format", "jsonl"]])
@sweep
def test_a_manifest_cut_inside_a_line_fails(samples, options):
    manifest = out(HASH, *options, *NAMES[:2])
    for end in range(manifest.index(b"\n") + 2, len(manifest) - 1):
        assert run(HASH, "-c", input=manifest[:end], status=None).returncode == 1, manifest[:end]


@pytest.mark.parametrize(
    "options", ["-a sha256", "-a crc32", "--tag", "--base64", "--format jsonl"]
)
@sweep
def test_no_damaged_byte_lets_a_line_drop_out(samples, options):
    first, second = out(HASH, *options.split(), *NAMES[:2]).splitlines(keepends=True)
    flip(NAMES[0])
    for at in [0, 1, 3, 7, 8, len(first) // 2, len(first) - 2]:
        for byte in [b"z", b"?", b""] + [b"#"] * (options.startswith("-a") and at == 0):
            manifest = first[:at] + byte + first[at + 1 :] + second
            assert run(HASH, "-c", input=manifest, status=None).returncode == 1, manifest


@pytest.mark.parametrize("title", ["20260131 nightly", "SHA256 (64 digits) sums", "2026-01-31"])
def test_a_title_may_have_numbers_in_it(samples, title):
    assert results(input=f"{title}\n".encode() + out("sha256sum", *NAMES)) == ["OK"] * 3


def test_the_manifest_is_never_overwritten(samples):
    manifest = write("SUMS", out(HASH, *NAMES))
    assert b"would be overwritten" in run(HASH, "-c", "-o", "./SUMS", "SUMS", status=2).stderr
    assert Path("SUMS").read_bytes() == manifest
    run(HASH, "-c", "--ignore-missing", input=manifest[:-3], status=1)


def test_a_title_is_a_warning_and_only_the_signed_part_counts(samples):
    title = b"Checksums of 20260131\n" + (SAMPLES / "pass/clean.txt").read_bytes()
    assert b"it is not a checksum, and is skipped" in run(HASH, "-c", input=title).stderr
    run(HASH, "-c", "--strict", input=title, status=1)
    signed = (SAMPLES / "pass/pgp.txt").read_bytes()
    write("extra", 1)
    assert results(input=signed + out("sha256sum", "extra")) == ["OK"] * 3
    assert results(input=out("sha256sum", "extra") + signed) == ["OK"] * 3
    assert (
        b"cut short"
        in run(HASH, "-c", input=signed.split(b"-----BEGIN PGP SIGNATURE")[0], status=1).stderr
    )


def test_an_exact_name_wins_over_a_similar_one(samples):
    manifest = SAMPLES / "pass/windows-separators.txt"
    assert b"so sub/b c.txt is checked" in run(HASH, "-c", manifest).stderr
    write("sub\\b c.txt", 3)
    assert results(manifest, status=1) == ["OK", "FAILED", "OK"]


def test_a_bag_is_checked_where_it_lies():
    write("bag/bagit.txt", b"BagIt-Version: 1.0\n")
    digest = out("md5sum", input=write("bag/data/50%\nof it", 9))[:32]
    write("bag/manifest-md5.txt", digest + b"   data/50%25%0Aof it\n")
    assert results("bag/manifest-md5.txt") == ["OK"]


def test_a_copy_elsewhere_and_files_that_the_manifest_lacks(tree):
    write("SUMS", peer(tree))
    write("absolute", peer(os.path.abspath(tree)))
    shutil.copytree(tree, "copy/tree")
    shutil.copytree(tree, f"mirror{os.path.abspath(tree)}")
    flip("tree/a0")
    assert out(HASH, "-c", "-q", "-C", "copy", "--complete", ".", "SUMS") == b""
    assert out(HASH, "-c", "-q", "-C", "mirror", "--complete", os.getcwd(), "absolute") == b""
    os.link("copy/tree/B", "copy/tree/z/extra")
    result = run(HASH, "-c", "-q", "-C", "copy", "--complete", "tree/", "SUMS", status=1)
    assert result.stdout == b"tree/z/extra: FAILED not in the manifest\n"
    os.remove("copy/tree/z/extra")
    os.chmod("copy/tree/empty", 0)
    assert (
        b"Permission denied"
        in run(*UNPRIVILEGED, HASH, "-c", "-C", "copy", "--complete", ".", "SUMS", status=1).stderr
    )


def test_a_servers_mismatch_is_confirmed_here_before_it_is_reported(serve):
    for index in range(12):
        write(f"t/{index}", 1 << 20)
    write("SUMS", peer("t", "sha256sum"))
    with Proxy(serve().port, down=lie_from(5)) as liar:
        result = run(
            HASH,
            "-c",
            "-a",
            "sha256",
            "SUMS",
            *liar.only,
            "--cross-check",
            "0",
            "--stats",
            "stats.json",
        )
    assert result.stdout.count(b": OK") == stats()["files"] == 12
    assert b"it matched only when it was read again" in result.stderr


def test_options_that_make_no_sense_are_refused():
    assert b"only with -c" in run(HASH, "--quiet", "x", status=2).stderr
    assert b"means nothing with -c" in run(HASH, "-c", "--chunks", "4K", "x", status=2).stderr
