"""dragon-hash -c on the listings of object stores, and on S3's digests in any part size."""

import base64
import hashlib
import json
import os
import re
import subprocess
import zlib
from pathlib import Path

import pytest
from tools import HASH, need, out, run, stats, unsanitized, wait_until, write

M = 1 << 20
CHECK = [HASH, "-c", "listing.json", "-C", "d", "--complete", "."]


def etag(content, part=None):
    if part is None:
        return f'"{hashlib.md5(content).hexdigest()}"'
    parts = [content[at : at + part] for at in range(0, len(content) or 1, part)]
    joined = b"".join(hashlib.md5(each).digest() for each in parts)
    return f'"{hashlib.md5(joined).hexdigest()}-{len(parts)}"'


def uploaded(key, size=100, part=None):
    return {"Key": key, "Size": size, "ETag": etag(write(f"d/{key}", size), part)}


def save(objects, encoding="utf-8", indent=4, **members):
    text = json.dumps({"Contents": objects, **members}, indent=indent, ensure_ascii=False)
    Path("listing.json").write_text(text, encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("indent", [4, None])
def test_a_listing_verifies_an_upload(encoding, indent):
    objects = [uploaded(key) for key in ["-", 'a "b"\\', "c/{d},\n]", "\u00e9"]]
    objects += [uploaded("empty", 0, M), {"Key": "c/", "Size": 0, "ETag": etag(b"")}]
    save(objects, encoding, indent, RequestCharged=None, KeyCount=6)
    assert out(*CHECK).count(b": OK\n") == 5
    assert b"never uploaded" in run(*CHECK[:-2]).stderr
    write("d/-", 101)
    write("d/new", 1)
    result = run(*CHECK, "-q", status=1)
    assert result.stdout == b"-: FAILED\n./new: FAILED not in the manifest\n"
    assert b"encrypted" in result.stderr


@unsanitized
@pytest.mark.parametrize("mebibytes", [5, 7, 8, 15, 16, 50])
def test_the_part_size_is_found_in_one_reading(mebibytes):
    save([uploaded("f", 30 * M + 1, mebibytes * M)])
    out(*CHECK, "--stats=stats.json")
    assert (stats()["bytes"], stats()["retries"]) == (30 * M + 1, 0)


def test_every_cut_of_a_listing_fails():
    save([uploaded("a"), uploaded("b")], indent=None)
    whole = Path("listing.json").read_bytes()
    for length in range(1, len(whole), 7):
        write("listing.json", whole[:length])
        run(*CHECK[:-2], status=1)


@pytest.mark.parametrize(
    ("extra", "members", "cause"),
    [
        ({}, {"NextToken": "x"}, "cut short"),
        ({}, {"IsTruncated": True}, "cut short"),
        ({}, {"CommonPrefixes": [{"Prefix": "x/"}]}, "--delimiter"),
        ({"ETag": '"0x8D4BCC2E4835CD0"'}, {}, "no usable digest"),
        ({"Key": "../d/a"}, {}, "leaves the directory"),
        ({"Key": "/a"}, {}, "leaves the directory"),
        ({"Key": "a/"}, {}, "no file can have the name"),
    ],
)
def test_a_listing_that_proves_too_little_fails(extra, members, cause):
    save([uploaded("a"), uploaded("a") | extra], **members)
    assert cause in run(*CHECK, status=1).stderr.decode()


@unsanitized
def test_a_long_listing_on_one_line_takes_little_memory():
    folder = {"Key": "x" * 900 + "/", "Size": 0}
    save([*[folder] * 100000, uploaded("a")], indent=None)
    peak = run(need("time"), "--format=%M", *CHECK).stderr
    assert int(peak) * 1024 < os.path.getsize("listing.json") / 2


def test_the_listing_of_rclone():
    write("d/sub/a", 100)
    command = [need("rclone"), "--config=", "lsjson", "-R", "d"]
    write("listing.json", run(*command, "--hash").stdout)
    assert out(*CHECK) == b"sub/a: OK\n"
    write("listing.json", run(*command).stdout)
    assert b"no usable digest" in run(*CHECK, status=1).stderr


def test_the_composites_are_those_that_s3_documents():
    write("f", b"A" * 5 * M + b"B" * 5 * M + b"C" * 5 * M)
    lines = out(HASH, "-a", "s3crc32,s3crc32c,s3sha1", "--part-size=5M", "f").decode()
    digests = ["Z+ry2Q==-3", "g9DPqQ==-3", "sizjvY4eud3MrcHdZM3cQ/ol39o=-3"]
    assert re.findall("= (.*)", lines) == digests
    untagged = "".join(f"{digest}  f\n" for digest in digests)
    assert out(HASH, "-c", input=(lines + untagged).encode()) == b"f: OK\n" * 4
    whole = base64.b64encode(zlib.crc32(Path("f").read_bytes()).to_bytes(4, "big"))
    out(HASH, "-c", "-a", "s3crc32", input=whole + b"  f\n")


@unsanitized
def test_uploads_to_a_real_minio(machine):
    """It is in a network namespace that has only loopback."""
    minio, aws, rclone = need("minio"), need("aws"), need("rclone")
    here = machine()
    env = {"HOME": os.getcwd(), "AWS_EC2_METADATA_DISABLED": "true", "AWS_REGION": "us-east-1"}
    env |= dict.fromkeys(["MINIO_ROOT_USER", "AWS_ACCESS_KEY_ID"], "made-up-user")
    env |= dict.fromkeys(["MINIO_ROOT_PASSWORD", "AWS_SECRET_ACCESS_KEY"], "made-up-secret")
    env |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "AWS_CA_BUNDLE": ""}
    for name, size in [("small", 100), ("exact", 8 * M), ("sub/large", 21 * M), ("empty", 0)]:
        write(f"d/{name}", size)
    s3 = f"cd {os.getcwd()} && {aws} --endpoint-url http://127.0.0.1:9000"
    rclone = f"cd {os.getcwd()} && {rclone}"
    remote = "\":s3,provider=Minio,env_auth,endpoint='http://127.0.0.1:9000':\""
    command = [
        *here.prefix,
        "env",
        "-C",
        os.getcwd(),
        minio,
        "server",
        "--address=127.0.0.1:9000",
        "store",
    ]
    with (
        open("log", "wb") as log,
        subprocess.Popen(command, env=os.environ | env, stdout=log, stderr=log) as server,
    ):
        try:
            wait_until(lambda: b"API:" in Path("log").read_bytes() or server.poll() is not None)
            # After an empty upload, the AWS CLI misreads MinIO's next answer on that connection.
            uploads = {
                "one": f"{s3} s3 sync --exclude empty d s3://one && {s3} s3 cp d/empty s3://one",
                "two": f"{rclone} copy --s3-upload-cutoff=0 d {remote}two",
            }
            for bucket, upload in uploads.items():
                here.shell(f"{s3} s3 mb s3://{bucket} && {upload}", env=env)
                listing = f"{s3} s3api list-objects-v2 --bucket {bucket}"
                write("listing.json", here.shell(listing, env=env).stdout)
                assert out(*CHECK).count(b": OK\n") == 4
                write("listing.json", here.shell(f"{listing} --max-items 2", env=env).stdout)
                assert b"cut short" in run(*CHECK[:-2], status=1).stderr
            write(
                "listing.json", here.shell(f"{rclone} lsjson -R --hash {remote}two", env=env).stdout
            )
            assert out(*CHECK).count(b": OK\n") == 4
        finally:
            server.kill()
