"""Each released version of each format must open for ever. The samples are never made again."""

import contextlib
import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
from pathlib import Path

import drgn
import pytest
from diffs import diff, local_ssh
from servers import key_file
from tools import ANALYZE, AUDIT, DEDUP, DIFF, HASH, PROBE, SERVE, SOURCE, out, peer, run, write

SAMPLES = SOURCE / "tests/samples/1"
NUMBERS = "".join(f"{number}\n" for number in range(1000)).encode()
FILES = {"empty": b"", "new\nline": b"text", "sub/numbers": NUMBERS, "sub/twice": NUMBERS * 2}


@pytest.fixture(autouse=True)
def originals():
    shutil.copytree(SAMPLES, ".", dirs_exist_ok=True)
    for name, content in FILES.items():
        write(f"tree/{name}", content)
        os.utime(f"tree/{name}", (10**9, 10**9))


@pytest.mark.parametrize("kind", ["inline", "lz4", "references"])
def test_a_stream(kind):
    elsewhere = ["-C", "."] * (kind == "references")
    assert out(HASH, *elsewhere, input=Path(f"{kind}.stream").read_bytes()) == peer("tree")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("manifest.b3", ""),
        ("manifest.bsd", "-a sha256,md5 --format bsd"),
        ("manifest.jsonl", "-a blake3,s3etag --format jsonl"),
        ("listing.txt", "-a xxh128 --chunks cdc:1K"),
        ("listing.jsonl", "-a xxh128 --chunks cdc:1K --format jsonl"),
    ],
)
def test_a_manifest_or_listing_is_still_read_and_still_written(name, options):
    assert out(HASH, "-c", name).count(b": OK\n") >= len(FILES)
    now, then = out(HASH, *options.split(), "tree"), Path(name).read_bytes()
    if name.endswith(".jsonl"):
        for new, old in zip(now.splitlines(), then.splitlines(), strict=True):
            assert json.loads(old).items() <= json.loads(new).items()
    else:
        assert now == then


def test_an_index():
    write("tree/more", 500)
    (result,) = json.loads(out(ANALYZE, "--format=json", "--against=index", "tree"))["results"]
    assert result["new_bytes"] == 500


def test_an_audits_database():
    assert out(AUDIT, "tree", "--db=audit.db", "--manifest") == peer("tree")
    write("tree/sub/numbers", NUMBERS[::-1])
    os.utime("tree/sub/numbers", (10**9, 10**9))
    finding = run(AUDIT, "tree", "--db=audit.db", status=1).stdout
    assert finding.startswith(b"CORRUPT\ttree/sub/numbers\t")
    assert finding.count(b"\n") == 1


def test_the_progress_of_a_killed_run():
    database = sqlite3.connect("resume.db")
    assert database.execute("SELECT count(*) FROM results").fetchone() == (len(FILES),)
    database.close()
    assert out(HASH, "--resume=resume.db", "tree") == peer("tree")


def test_the_configuration_files():
    key_file()
    run(SERVE, "--config=gpu_server.yaml", "--check-config")
    report = run(PROBE, "--config=dragon_gpu.yaml", "--format=json", status=2).stdout
    assert [server["name"] for server in json.loads(report)["servers"]] == ["first"]


def test_a_server_answers_an_old_client_as_it_did(serve):
    with drgn.Client(drgn.connect(serve("--use=cpu").address)) as client:
        client.send(Path("client.drgn").read_bytes())
        answer = client.receive()
    assert answer.kind == drgn.RESPONSE
    assert len(answer.bulk) > 32 * len(FILES)
    assert answer.bulk in Path("server.drgn").read_bytes()


def test_a_client_understands_an_old_server():
    said = Path("server.drgn").read_bytes()
    capabilities = said[: said.index(b"DRGN", 1)]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [PROBE, "--format=json", f"127.0.0.1:{listener.getsockname()[1]}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as probe:
            with drgn.Client(listener.accept()[0]) as peer_end, contextlib.suppress(*drgn.CLOSED):
                peer_end.send(capabilities)
                while peer_end.receive().kind != drgn.DISCONNECT:
                    pass
            (server,) = json.load(probe.stdout)["servers"]
    assert (server["error"], [device["name"] for device in server["devices"]]) == (None, ["cpu"])


@pytest.fixture
def second_release():
    """The audit's database at version 2, and the formats that were new with it."""
    shutil.copytree(SAMPLES.with_name("2"), ".", dirs_exist_ok=True)


def rows_in(database, table):
    with contextlib.closing(sqlite3.connect(database)) as connection:
        return set(connection.execute(f"SELECT * FROM {table}"))


def test_an_audits_database_of_version_2(second_release):
    summary = json.loads(out(AUDIT, "tree", "--db=audit.db", "--summary", "--format=jsonl"))
    assert (summary["findings"]["MISSING"], summary["last_run"]["state"]) == (1, "finished")
    repairs = rows_in("audit.db", "patches")
    assert repairs
    assert out(AUDIT, "tree", "--db=audit.db", "--accept-missing", "tree/gone") == b""
    assert out(AUDIT, "tree", "--db=audit.db", "--manifest") == peer("tree")
    assert rows_in("audit.db", "patches") == repairs
    write("tree/sub/numbers", NUMBERS[::-1])
    os.utime("tree/sub/numbers", (10**9, 10**9))
    finding = run(AUDIT, "tree", "--db=audit.db", status=1).stdout
    assert finding.startswith(b"CORRUPT\ttree/sub/numbers\t")


# Their rows are about inodes on another machine, so no run can use them. They must be kept.
def test_the_state_of_dragon_diff(second_release):
    stored = rows_in("diff-state.db", "matches")
    for side in ["old", "new"]:
        write(f"{side}/other", b"text")
    out(DIFF, "--meta=none", "--state=diff-state.db", "old", "new")
    assert stored
    assert stored <= rows_in("diff-state.db", "matches")


def test_the_state_of_dragon_dedup(second_release):
    shutil.copy("tree/sub/twice", "tree/copy")
    report = out(DEDUP, "--dry-run", "--format=json", "--state=dedup-state.db", "tree")
    assert json.loads(report)["shared_files"] == 1


def test_dragon_diff_understands_an_old_side(second_release):
    ssh = local_ssh(before="cat diff-side.bin; cat > /dev/null; exit")
    assert diff("--meta=none", sides=["tree", "far:tree"], env={"DRAGON_SSH": ssh}) == []


def test_a_side_answers_an_old_dragon_diff(second_release):
    said = Path("diff-client.bin").read_bytes()
    request, releases = said[: 1 + said[0]], said[1 + said[0] :]
    end_of_entries, digest = b"\1\4", bytes.fromhex(out("b3sum", input=NUMBERS * 2)[:64].decode())
    with subprocess.Popen(
        [DIFF, "--server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as side:
        for message, expected in [
            (request, rb"twice.*" + end_of_entries),
            (releases, re.escape(digest)),
        ]:
            side.stdin.write(message)
            side.stdin.flush()
            answer = b""
            while not re.search(expected, answer, re.DOTALL):
                answer += (more := side.stdout.read1())
                assert more, answer
