"""Release 1, built from the history, works with today's programs."""

import json
import os
from pathlib import Path

import pytest
from audits import rot
from servers import key_file
from tools import BUILD, SOURCE, kill_once_stored, out, peer, run, slow, stats, unsanitized, write

pytestmark = [slow, unsanitized]
NEW = BUILD / "bin"


@pytest.fixture(scope="module")
def old():
    return Path(run(SOURCE / "scripts/build-release-1", timeout=1800).stdout.decode().strip())


@pytest.fixture(params=["old to new", "new to old"])
def pair(request, old):
    return (old, NEW) if request.param == "old to new" else (NEW, old)


@pytest.fixture(autouse=True)
def hard_link(tree):
    os.link("tree/m/300000", "tree/link")


@pytest.mark.parametrize("keyed", [False, True])
def test_a_client_and_a_server(pair, serve, keyed):
    client, server = pair
    key = ["--key-file", key_file()] * keyed
    # Over TCP an export needs a key.
    export, shared = ([option, os.getcwd()] * keyed for option in ["--export", "--shared"])
    running = serve(*key, *export, program=server / "dragon-serve")
    assert b"digests right" in out(client / "dragon-probe", "--deep", *key, running.address)
    chunks = ["-a", "xxh128", "--chunks", "cdc:4K"]
    for options, expected in [
        ([], peer("tree")),
        (["-a", "sha256", "--compress", "lz4"], peer("tree", "sha256sum")),
        (shared, peer("tree")),
        (chunks, out(server / "dragon-hash", *chunks, "tree")),
    ]:
        command = [client / "dragon-hash", *running.only, *key, "--stats", "stats.json"]
        assert out(*command, *options, "tree") == expected
        assert [worker["kind"] for worker in stats()["workers"]] == ["remote"]


@pytest.mark.parametrize("options", ["", "--inline", "--inline --compress lz4"])
def test_a_stream(pair, options):
    writer, reader = pair
    stream = out(writer / "dragon-split", *options.split(), "tree")
    assert out(reader / "dragon-hash", input=stream) == peer("tree")


@pytest.mark.parametrize(
    "options",
    ["", "-a md5,sha1", "--format jsonl", "--chunks 4K", "--chunks cdc:4K --format jsonl"],
)
def test_a_manifest_or_listing(old, options):
    manifest = out(old / "dragon-hash", *options.split(), "tree")
    assert out(NEW / "dragon-hash", *options.split(), "tree") == manifest
    assert out(NEW / "dragon-hash", "-c", "-q", "--complete", "tree", input=manifest) == b""
    if "chunks" in options:
        then, now = (
            json.loads(out(programs / "dragon-analyze", "--format=json", input=manifest))
            for programs in [old, NEW]
        )
        # Members may have been added.
        for before, after in zip(then.pop("results"), now["results"], strict=True):
            assert before.items() <= after.items()
        assert then.items() <= now.items()


def test_an_index(old):
    out(old / "dragon-analyze", "--save=index", "tree")
    write("tree/more", 500)
    report = out(NEW / "dragon-analyze", "--format=json", "--against=index", "tree")
    assert json.loads(report)["results"][0]["new_bytes"] == 500


def test_an_audits_database_with_findings(old):
    first, second = ([programs / "dragon-audit", "tree", "--db=db"] for programs in [old, NEW])
    good = peer("tree")
    out(*first)
    rot("tree/a0")
    os.remove("tree/B")
    findings = run(*first, status=1).stdout
    assert findings.count(b"\n") == 2
    assert run(*second, status=1).stdout == findings
    assert out(*second, "--manifest") == good
    assert b"use a newer one" in run(*first, status=2).stderr
    assert run(*second, "--accept=tree").stdout == b""
    assert out(*second, "--manifest") == peer("tree")


def kill_with_progress_stored(*command):
    kill_once_stored(command, "db", f"offset >= {8 << 20}")
    assert Path("db-wal").stat().st_size > 0


def test_the_progress_of_a_killed_run(old):
    write("tree/large", 64 << 20)
    options = ["--resume=db", "--rate=16M", "--stats=stats.json", "tree/large"]
    kill_with_progress_stored(old / "dragon-hash", *options)
    assert out(NEW / "dragon-hash", *options) == out("b3sum", "tree/large")
    assert stats()["workers"][0]["bytes"] < stats()["bytes"]


def test_the_database_of_a_killed_audit(old):
    write("tree/large", 64 << 20)
    options = ["tree", "--db=db", "--rate=16M"]
    kill_with_progress_stored(old / "dragon-audit", *options)
    assert out(NEW / "dragon-audit", *options) == b""
    assert out(NEW / "dragon-audit", *options, "--manifest") == peer("tree")
