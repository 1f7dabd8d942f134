"""Lists from other tools are verified, or else refused by the name of their layout."""

import base64
import hashlib
import os
import zlib
from pathlib import Path

import pytest
from tools import HASH, need, out, run, shell, write

NAME = "some file.bin"


@pytest.fixture(autouse=True)
def content():
    write("other", 10)
    return write(NAME, 3000)


def listing_by(command, name="list"):
    need(command.split()[0])
    return write(name, shell(f"{command} '{NAME}' other", env={"GNUPGHOME": os.getcwd()}).stdout)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *((f"{tool} --tag", "list") for tool in ["b2sum", "sha224sum", "sha384sum"]),
        *((tool, "list") for tool in ["sha224sum", "sha384sum"]),
        *((f"openssl dgst -{name}", "list") for name in ["sha3-256", "sha224", "blake2b512"]),
        *((f"xxhsum --tag --little-endian -H{width}", "list") for width in "0123"),
        ("b2sum", "B2SUMS"),
        ("b2sum", "files.b2"),
        ("openssl dgst -r -sha3-256", "SHA3-256SUMS"),
        ("openssl dgst -r -sha3-512", "files.sha3"),
        ("rhash --bsd --md5 --whirlpool --tth --ripemd160", "list"),
        ("rhash --printf '%B{sha-384}  %p\\n'", "list"),
    ],
)
def test_it_is_verified(command, name):
    listing_by(command, name)
    assert out(HASH, "-c", name) == f"{NAME}: OK\nother: OK\n".encode()
    write(NAME, 3001)
    assert run(HASH, "-cq", name, status=1).stdout == f"{NAME}: FAILED\n".encode()


@pytest.mark.parametrize(
    ("command", "layout"),
    [
        ("cksum", "cksum"),
        ("sum", "cksum or sum"),
        ("cksum -a sm3", "sm3"),
        ("b2sum --tag -l 256", "blake2b-256"),
        ("openssl dgst -c -sha256", "colons"),
        ("openssl dgst -sha512-256", "512/256"),
        ("gpg -q --print-md md5", "gpg"),
        ("gpg -q --print-md sha1", "gpg"),
        ("gpg -q --print-md sha512", "gpg"),
        ("gpg -q --print-mds", "gpg"),
        ("shasum -U", "shasum -U"),
        ("shasum -0", "shasum -U"),
        ("b3sum --no-names", "without names"),
        ("md5deep -l -z", "SIZE DIGEST NAME"),
        ("md5deep -l -c", "CSV"),
        ("md5deep -l -t", "a time"),
        ("md5deep -l -p 1000", "md5deep -p"),
        ("hashdeep -l -d", "XML"),
        ("rhash --simple --md5 --sha1", "NAME DIGEST DIGEST"),
        ("rhash --sfv --md5", "NAME DIGEST"),
        ("rhash --sfv --crc32 --crc32c", "several digests"),
        ("rhash --base32 --sha256", "DIGEST NAME"),
        ("rhash --bsd --base32 --sha256", "base32"),
        ("rhash --magnet --md5", "magnet"),
        ("rhash --printf '%m %s %p\\n'", "a size"),
        ("rhash --printf '%m  %h  %p\\n'", "several digests"),
        ("xxhsum --little-endian", "--little-endian"),
        ("7z h", "7-Zip"),
        ("7z h '-scrc*'", "7-Zip"),
        ("b3sum -l 10", "10 bytes"),
        ("b3sum -l 100", "100 bytes"),
        ("md5deep -q", "without names"),
        ("md5sum -z", "add -z"),
    ],
)
def test_it_is_refused_by_name(command, layout):
    listing_by(command)
    errors = run(HASH, "-c", "list", status=1).stderr.decode()
    assert layout in errors
    assert not any(word in errors for word in ["damaged", "cut short", "No such file"]), errors


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        ("SHA256 hash of {name}:\r\n{digest}\r\nCertUtil: done.\r\n", "certutil"),
        ('"Algorithm","Hash","Path"\r\n"SHA256","{digest}","{name}"\r\n', "CSV"),
        (
            "\nAlgorithm  Hash  Path\n---------  ----  ----\nSHA256     {digest}  {name}\n",
            "Get-File",
        ),
        ('[\n{{\n"path": "{name}",\n"sha256": "{digest}"\n}}\n]\n', "JSON"),
        ('{{"{name}": "{digest}"}}\n', "JSON"),
        ("{name} {digest}\n", "NAME DIGEST"),
    ],
)
def test_so_are_those_of_windows_and_of_scripts(content, text, layout):
    Path("list").write_text(text.format(name=NAME, digest=hashlib.sha256(content).hexdigest()))
    errors = run(HASH, "-c", "list", status=1).stderr.decode()
    assert layout in errors and "damaged" not in errors


def test_a_rare_algorithm_is_not_guessed():
    listing_by("b2sum")
    assert b"blake2b or sha3-512, say so with -a" in run(HASH, "-c", "list", status=1).stderr
    out(HASH, "-c", "-a", "BLAKE2b", "list")
    listing_by("b2sum -l 256", "B2SUMS")
    assert b"b2sum -l" in run(HASH, "-c", "B2SUMS", status=1).stderr


def test_a_sidecar_checks_the_file_beside_it(content):
    write("a/tool.tar", content)
    write("a/tool.tar.SHA512", hashlib.sha512(content).hexdigest().encode())
    assert out(HASH, "-c", "a/tool.tar.SHA512") == b"a/tool.tar: OK\n"
    write("copy/tool.tar", 1)
    assert run(HASH, "-cC", "copy", "a/tool.tar.SHA512", status=1).stdout == b"tool.tar: FAILED\n"


def test_a_size_or_an_unknown_digest_fails_only_a_file_that_has_no_other():
    lines = listing_by("sha256sum --tag")
    write(
        "distinfo", b"TIMESTAMP = 1\nSize (other) = 10 bytes\n" + lines + b"RMD160 (other) = 00\n"
    )
    out(HASH, "-c", "--strict", "distinfo")
    write("distinfo", lines + b"SIZE (third) = 12345678\n")
    assert b"a size, but no digest" in run(HASH, "-c", "distinfo", status=1).stderr


@pytest.mark.parametrize("version", ["0.97", "1.0"])
@pytest.mark.parametrize("listed", ["100%25", "100%2525"])
def test_a_bag_may_or_may_not_encode_the_percent_sign(version, listed):
    digest = hashlib.md5(write("bag/data/100%25", 5)).hexdigest()
    write("bag/bagit.txt", f"BagIt-Version: {version}\n".encode())
    write("bag/manifest-md5.txt", f"{digest}  data/{listed}\n".encode())
    assert out(HASH, "-c", "bag/manifest-md5.txt") == b"data/100%25: OK\n"


@pytest.mark.parametrize("path", ["../other", "data/../../other", "..\\other", "{cwd}/other"])
def test_a_path_that_leaves_the_bag_fails(path):
    write("bag/bagit.txt", b"BagIt-Version: 1.0\n")
    digest = hashlib.md5(Path("other").read_bytes()).hexdigest()
    write("bag/manifest-md5.txt", f"{digest}  {path.format(cwd=os.getcwd())}\n".encode())
    assert b"leaves the bag" in run(HASH, "-c", "bag/manifest-md5.txt", status=1).stderr


@pytest.mark.parametrize("root", ["E:\\", "e:/", "\\\\?\\E:\\", "\\\\server\\share\\"])
def test_a_windows_root_is_dropped_under_a_directory(root):
    digest = hashlib.md5(write("copy/Photos/cat.jpg", 5)).hexdigest()
    write("list", f"{digest} *{root}Photos\\cat.jpg\r\n".encode())
    run(HASH, "-c", "-C", "copy", "--complete=.", "list")
    run(HASH, "-c", "list", status=1, cwd="copy")


def test_no_encoding_is_guessed():
    digest = hashlib.md5(write("M\u00e4rz", 5)).hexdigest()
    write("list", f"{digest}  M\u00e4rz\n".encode("cp1252"))
    assert b"not UTF-8" in run(HASH, "-c", "list", status=1).stderr


@pytest.mark.parametrize("prefix", ["/old/place", "/old/place/"])
def test_a_prefix_can_be_stripped(prefix):
    write("list", out("md5sum", "other").replace(b"  ", b"  /old/place/") + out("md5sum", NAME))
    command = [HASH, "-c", "--strip-prefix", prefix, "--complete=.", "list"]
    assert out(*command) == f"other: OK\n{NAME}: OK\n".encode()


@pytest.mark.parametrize("lost", ["01 other", "20240101 other", "Uother", "disk: 01 02 03 04"])
def test_a_lost_file_is_not_taken_for_another_layout(lost):
    write("list", out("md5sum", "other").replace(b"other", lost.encode()))
    assert run(HASH, "-c", "list", status=1).stdout == f"{lost}: FAILED open or read\n".encode()


def test_an_sfv_name_may_start_with_a_date():
    names = ["20240101 a.jpg", "20240102 b.jpg"]
    lines = "".join(f"{name} {zlib.crc32(write(name, 9)):08X}\n" for name in names)
    write("list", lines.encode())
    assert out(HASH, "-c", "list").count(b": OK") == 2


def test_base64_may_be_that_for_urls():
    digests = [hashlib.md5(write(f"f{size}", size)).digest() for size in range(20)]
    lines = [b"%b  f%d\n" % (base64.urlsafe_b64encode(d), i) for i, d in enumerate(digests)]
    assert {*b"-_"} <= {*write("list", b"".join(lines))}
    assert out(HASH, "-c", "--strict", "list").count(b": OK") == 20
