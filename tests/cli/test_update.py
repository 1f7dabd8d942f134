"""dragon-hash --update, and the options that are there for people who are used to md5sum."""

import hashlib
import os
import signal
import subprocess
from pathlib import Path

import pytest
from slow_storage import hangs, requests, started
from tools import HASH, out, peer, run, shell, stats, wait_until, write


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("data.b3", []),
        ("SHA256SUMS", ["-a", "sha256"]),
        ("list", ["-a", "sha1", "--base64"]),
        ("list", ["-a", "md5,xet"]),
        ("list", ["--format=jsonl"]),
    ],
)
def test_only_the_new_files_are_read_and_their_lines_are_like_the_old(tree, name, options):
    old = write(name, out(HASH, *options, tree).rstrip(b"\n"))
    write("tree/a0", 1)
    write("tree/new\nline", 10)
    out(HASH, "--update", name, "--stats=stats.json", tree, os.path.abspath(tree))
    assert Path(name).read_bytes() == old + b"\n" + out(HASH, *options, "tree/new\nline")
    assert stats()["bytes"] == 10
    before = os.stat(name)
    out(HASH, "--update", name, tree)
    assert os.stat(name).st_mtime_ns == before.st_mtime_ns


def test_a_manifest_that_is_not_there_is_made_and_does_not_list_itself(tree):
    expected = peer(tree)
    for _ in range(2):
        out(HASH, "--update=tree/sums.b3", tree)
        assert Path("tree/sums.b3").read_bytes() == expected


@pytest.mark.parametrize(
    ("command", "options", "cause"),
    [
        ("sha256sum a", [], "say which with -a"),
        ("sha256sum --tag a", ["-a", "md5"], "not that of -a"),
        ("sha256sum a | cut -c2-", ["-a", "sha256"], "damaged"),
        ("sha1sum a", ["-z"], "does not end in NUL"),
        ("sha1sum ./a ././a | head -c -4 | tr . x", [], "cut short"),
        ("dragon-hash --chunks 4K a", [], "takes only"),
        ("sha1sum a | iconv -t UTF-16", [], "takes only"),
        ("echo Dear diary", [], "not a manifest"),
    ],
)
def test_a_file_that_it_cannot_extend_rightly_is_left_alone(command, options, cause):
    write("a", write("b", 10))
    before = write("list", shell(command).stdout)
    assert cause in run(HASH, "--update=list", *options, "b", status=2).stderr.decode()
    assert Path("list").read_bytes() == before


def test_a_failure_leaves_the_manifest_as_it_was(tree):
    before = write("sums.b3", out(HASH, "tree/a0"))
    run(HASH, "--update=sums.b3", tree, "absent", status=1)
    assert Path("sums.b3").read_bytes() == before


def test_lines_that_another_program_adds_meanwhile_are_not_lost(slow):
    write("t/file", 1000)
    slow("t", "disk", hangs("hang_reads"))
    Path("hang").touch()
    with started(HASH, "--update=sums.b3", "disk") as process:
        wait_until(lambda: requests("disk.log"))
        write("sums.b3", b"# Theirs\n")
    assert "another program" in Path("errors").read_text()
    assert (process.returncode, Path("sums.b3").read_bytes()) == (2, b"# Theirs\n")


@pytest.mark.parametrize("options", ["-b", "-t", "-b -t", "-t --binary", "-b --tag"])
def test_the_mode_flag_is_that_of_md5sum(options):
    write("a\\b", 10)
    assert out(HASH, "-ra", "MD5", *options.split(), "a\\b") == out(
        "md5sum", *options.split(), "a\\b"
    )


def test_other_habits():
    write("a\nb", 10)
    assert out(HASH, "--no-names", "a\nb") == out("b3sum", "--no-names", "a\nb")
    assert out(HASH, "-V") == out(HASH, "--version")
    typed = out(HASH, "-a", "SHA-256,sha3256,Blake2B,CRC-32C", "a\nb")
    assert typed == out(HASH, "-a", "sha256,sha3-256,blake2b,crc32c", "a\nb")


@pytest.mark.parametrize("output", ["-o SHA256SUMS", ">SHA256SUMS"])
def test_a_name_that_says_another_algorithm_draws_a_warning(output):
    write("a", 10)
    assert b"-a sha256" in shell(f"dragon-hash a {output}").stderr
    assert shell(f"dragon-hash -a sha256 a {output}").stderr == b""


def test_sigusr1_prints_progress():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([HASH, "-"], **pipes) as process:
        process.stdin.write(bytes(4 << 20))  # More than a pipe holds, so it has started.
        process.send_signal(signal.SIGUSR1)
        assert b" files, " in process.stderr.readline()
        assert process.communicate()[0] == out("b3sum", input=bytes(4 << 20))
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("name", "listed", "options"),
    [("sub/a", "sub\\a", []), ("\u00e9", "e\u0301", []), ("a", "/a", ["-C", "."])],
)
def test_a_file_that_is_listed_in_another_spelling_is_not_added_again(name, listed, options):
    digest = hashlib.md5(write(name, 10)).hexdigest()
    before = write("sums.md5", f"{digest}  {listed}\n".encode())
    out(HASH, "--update=sums.md5", *options, ".")
    assert Path("sums.md5").read_bytes() == before


def test_the_name_of_a_manifest_keeps_it_to_one_algorithm():
    for name in "ab":
        write(name, 10)
        out(HASH, "--update=SHA256SUMS", name)
    write("c", 10)
    assert b"its name says" in run(HASH, "--update=SHA256SUMS", "-ablake3", "c", status=2).stderr
    assert Path("SHA256SUMS").read_bytes() == out("sha256sum", "a", "b")
