"""dragon-hash -c passes no file that it has not really checked."""

import os
import unicodedata
from pathlib import Path

import pytest
from tools import HASH, out, peer, run, shell, sweep, write


@pytest.fixture
def sums():
    write("a", 10)
    write("b c", 10)
    return out("md5sum", "a")


@pytest.mark.parametrize(
    "line",
    [
        *(f"{column:>32}  gone" for column in ["", "ERROR", "UNSUPPORTED", "-" * 32]),
        f"{'ERROR':<64} *gone",
        "  gone.iso",
        " *gone.iso",
        "ERROR  gone",
        "ERROR gone",
        f"{'':8}  gone.iso",
        "/usr/bin/md5sum: gone: Permission denied",
        "null\tgone",
        "MD5 (gone) =",
        "SHA3-256 (gone) = ",
        "md5sum: gone: Permission denied",
        "b c",
        "  b c",
        "?  b c",
        "b c FAILED",
    ],
)
@sweep
def test_a_line_with_a_name_and_no_digest_fails(sums, line):
    for manifest in [sums + line.encode() + b"\n", line.encode() + b"\n" + sums]:
        assert b"improperly formatted" in run(HASH, "-c", input=manifest, status=1).stderr


@pytest.mark.parametrize("line", [b"  gone\n", b"  my file.iso\n"])
def test_after_a_checksum_an_indented_name_is_no_title(sums, line):
    assert b"but no digest" in run(HASH, "-c", input=sums + line, status=1).stderr


@pytest.mark.parametrize(
    "title",
    [
        "  Checksums",
        "  Checksums of tool.tar",
        "Missing files",
        f"{'MD5':<32}  File",
        "---  Files  ---",
        "a",
        "SUMS",
        "md5sum: sub: Is a directory",
    ],
)
def test_a_title_still_passes_even_if_it_names_a_listed_file(sums, title):
    write("SUMS", title.encode() + b"\n" + sums)
    assert b"is skipped" in run(HASH, "-c", "SUMS").stderr


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize(
    ("gone", "kept"),
    [
        ("t/report ", "t/report"),
        ("t/a\\b", "t/a/b"),
        (unicodedata.normalize("NFD", "t/é"), "t/é"),
        ("t/é", unicodedata.normalize("NFD", "t/é")),
    ],
)
def test_a_look_alike_that_is_listed_too_excuses_no_missing_file(gone, kept, piped):
    for name in [gone, kept]:
        write(name, b"same")
    manifest = write("SUMS", peer("t"))
    os.remove(gone)
    result = run(HASH, "-c", *["SUMS"] * (not piped), input=manifest, status=1)
    assert sorted(result.stdout.decode().splitlines()) == sorted(
        [f"{gone}: FAILED open or read", f"{kept}: OK"]
    )


def test_a_look_alike_is_found_at_the_far_end_of_a_long_pipe():
    digest = out("md5sum", input=write("f", 10))[:32]
    filling = b"# " + b"x" * 997 + b"\n"
    near, far = digest + b"  f \n", digest + b"  ./f\n"
    run(HASH, "-c", input=near + filling * 3000 + near)
    for manifest in [near + filling * 3000 + far, far + filling * 3000 + near]:
        assert b"f : FAILED open" in run(HASH, "-c", input=manifest, status=1).stdout
    assert out(HASH, "-c", input=filling * 3000 + far, env={"TMPDIR": "absent"}) == b"./f: OK\n"


def test_one_file_stands_in_for_only_one_name():
    digest = out("md5sum", input=write("f", 10))[:32]
    result = run(HASH, "-c", input=b"%s  f \n%s  f  \n" % (digest, digest), status=1)
    assert result.stdout == b"f : OK\nf  : FAILED open or read\n"


@pytest.mark.parametrize(
    ("maker", "name", "options", "lacking"),
    [
        ("md5sum --tag a", "SUMS", "-a sha256", "sha256"),
        ("md5sum --tag a", "SHA256SUMS", "", "sha256"),
        ("md5sum a", "a.sha-512.txt", "", "sha512"),
        ("xxhsum -q -H2 a", "MD5SUMS", "", "md5"),
        ("sha256sum a", "data.b3", "", "blake3"),
        ("dragon-hash --chunks 4K -a crc32 a", "SUMS", "-a sha256,sha1", "sha256 or sha1"),
        ("sha256sum --tag b*; md5sum --tag a; sha1sum --tag a", "SUMS", "-a sha256", "sha256"),
        ("md5sum --tag a b*; sha256sum --tag a b*", "SUMS", "-a sha256", None),
        ("sha256sum a b*; md5sum a b*", "SHA256SUMS", "", None),
        ("md5sum --tag a", "SHA256SUMS", "-a md5", None),
        ("sha256sum a", "dropbox-b3-md500.txt", "", None),
    ],
)
@pytest.mark.usefixtures("sums")
def test_a_file_needs_a_digest_in_the_algorithm_asked_for(maker, name, options, lacking):
    write(name, shell(maker).stdout)
    command = [HASH, "-c", "-q", *options.split(), name]
    if lacking is None:
        assert out(*command, "--strict") == b""
        return
    assert run(*command).stderr.decode().count(f"has no {lacking} digest") == 1
    assert run(*command, "--strict", status=1).stdout.decode() == f"a: FAILED no {lacking} digest\n"


def test_complete_leaves_out_what_is_excluded(tree):
    excludes = ["--exclude", "z/", "--exclude", "*.b", "--exclude", f"/{tree}/m"]
    write("SUMS", out(HASH, "--exclude=z", "--exclude=*.b", "--exclude=m", tree))
    check = [HASH, "-c", "-q", "-C", ".", "--complete", f"/{tree}", "SUMS"]
    assert out(*check, *excludes, "-x") == b""
    for options in [excludes[2:], ["--exclude", tree]]:
        assert b"tree/z/0: FAILED not in" in run(*check, *options, status=1).stdout
    assert b"unless --complete" in run(HASH, "-c", "SUMS", *excludes, status=2).stderr


def test_complete_takes_paths_beyond_path_max():
    deep = "for _ in {1..25}; do mkdir -p $d; cd $d; done".replace("$d", "d" * 200)
    shell(f"mkdir t; cd t; {deep}; mkdir sub; echo >sub/f; ln -s sub link")
    manifest = out(HASH, "t")
    for spelling in [b"/sub/", b"/link/../link/"]:
        write("SUMS", manifest.replace(b"/sub/", spelling))
        assert out(HASH, "-c", "-q", "--complete", "t", "SUMS") == b""
    shell(f"cd t; {deep}; echo >extra")
    result = run(HASH, "-c", "-q", "--complete", "t", "SUMS", status=1)
    assert result.stdout.endswith(b"d/extra: FAILED not in the manifest\n")
    run("rm", "-r", "t")


@pytest.mark.parametrize("maker", ["mkfifo t/f", "ln -s /dev/zero t/f"])
def test_complete_does_not_wait_for_what_stands_where_a_file_was(maker):
    write("t/f", 10)
    write("SUMS", peer("t"))
    Path("t/f").unlink()
    shell(maker)
    result = run(HASH, "-c", "--complete", "t", "SUMS", status=1)
    assert b"t/f: no longer a regular file" in result.stderr
