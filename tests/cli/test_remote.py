"""dragon-hash through real servers gives what it gives alone."""

import os
import socket
import subprocess
from pathlib import Path

import pytest
from servers import Proxy, key_file, slow_down
from tools import (
    HASH,
    SERVE_ON_STAND_IN,
    UNPRIVILEGED,
    data,
    out,
    peer,
    run,
    shell,
    stats,
    wait_until,
    write,
)

STATS = ["--stats", "stats.json"]
RECIPES = [
    "-a blake3,sha256,md5,xxh128,xxh3,crc32,crc32c,crc64nvme",
    "-a s3etag,s3sha256,dropbox --part-size 70001",
    "-a s3etag",
    "-a sha256 --chunks 4097",
    "-a blake3 --chunks 3M",
    "-a xxh128 --chunks cdc:1K",
    "-a md5 --chunks cdc:1M",
    "-a sha1,sha512,blake3",
    "-a xet,adler32,s3sha1",
    "-a blake2b,blake3",
]


def remote(field="bytes"):
    return [worker[field] for worker in stats()["workers"] if worker["kind"] == "remote"]


def halvable(size):
    return b"".join(data(2048, i) + bytes(2048) for i in range(size // 4096))


@pytest.mark.parametrize("way", ["plain", "compressed", "encrypted"])
def test_remote_output_equals_local_output_for_every_recipe(tree, serve, way):
    write("tree/large", halvable(9 << 20))
    key = ["--key-file", key_file()] * (way == "encrypted")
    server = serve(*key)
    options = [*server.only, *key, *STATS, "--compress", "lz4" if way == "compressed" else "off"]
    for index, recipe in enumerate(RECIPES):
        arguments = [*recipe.split(), *["--inline"] * (index % 2), tree]
        assert out(HASH, *options, *arguments) == out(HASH, "--use", "cpu", *arguments), recipe
        assert (sum(remote()) > 0) == ("blake2b" not in recipe)
        assert remote("errors") == [0]


def test_the_pipe_works_by_name_and_a_chain_passes_between_servers(tree, serve):
    first, second = serve(), serve()
    options = f"--remote localhost:{first.port} {' '.join(second.only + STATS)}"
    script = f"dragon-split --block-size 64K tree | dragon-hash {options} -a sha256"
    assert shell(f"{script} --strategy round-robin").stdout == peer(tree, "sha256sum")
    assert len(remote()) == 2
    assert all(sent > 60000 for sent in remote("bytes_sent"))


def test_a_unix_socket_and_several_connections(tree, serve):
    server = serve("--unix", "socket", "--max-clients", 1, "-j", 4)
    assert Path("socket").stat().st_mode & 0o777 == 0o600
    write("tree/large", 20 << 20)
    command = [HASH, *server.only, "--connections", "3", "-j", "3", tree, "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
        wait_until(lambda: server.log().count("connected") >= 3)
        assert client.communicate()[0] == peer(tree) + out("b3sum")
    assert (client.returncode, server.log().count("connected")) == (0, 3)
    server.stop()
    assert not Path("socket").exists()


def test_ipv6(tree, serve):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("there is no IPv6 here")
    server = serve("--bind", "::1", "--allow", "::1/128")
    assert server.address.startswith("[::1]:")
    assert out(HASH, *server.only, tree) == peer(tree)


def test_each_device_of_a_server_is_a_worker(tree, serve):
    server = serve(program=SERVE_ON_STAND_IN, env={"STAND_IN_DEVICES": "2"})
    assert out(
        HASH, *server.only, *STATS, "--block-size", "64K", "--strategy", "round-robin", tree
    ) == peer(tree)
    names = [name.split("/")[1] for name in remote("name")]
    assert sorted(names) == ["cpu", "gpu0 (stand-in)", "gpu1 (stand-in)"]
    assert all(sent > 60000 for sent in remote("bytes_sent"))


def test_64_clients_at_once_get_right_answers(serve):
    server = serve("--memory", "32M")
    for index in range(4):
        write(f"{index}", 3 << 20)
    command = [HASH, *server.only, "-j", "1", "-"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    clients = [subprocess.Popen(command, **pipes) for _ in range(64)]
    wait_until(lambda: server.log().count("connected") == 64)
    feeders = [subprocess.Popen(["cat", str(i % 4)], stdout=c.stdin) for i, c in enumerate(clients)]
    expected = [out("b3sum", "--no-names", str(index)).strip() + b"  -\n" for index in range(4)]
    for index, client in enumerate(clients):
        feeders[index].wait()
        assert (client.communicate()[0], client.returncode) == (expected[index % 4], 0)


@pytest.mark.parametrize(
    ("is_random", "mode", "least", "most"),
    [(False, "auto", 0.5, 0.99), (True, "auto", 1, 1.01), (False, "off", 1, 1.01)],
)
def test_auto_compresses_on_a_slow_link_if_the_data_shrinks(serve, is_random, mode, least, most):
    # Blocks of a file are sent again if one of its pages has left the cache, so this uses a pipe.
    content = (data if is_random else halvable)(4 << 20) * 10
    with Proxy(serve().port, up=slow_down(40e6)) as proxy:
        digest = out(HASH, *proxy.only, *STATS, "--compress", mode, "-", input=content)
    assert digest == out("b3sum", input=content)
    assert least <= remote("bytes_sent")[0] / stats()["bytes"] <= most


def test_an_unreadable_file_is_not_blamed_on_the_server(tree, serve):
    os.chmod("tree/m/2100001", 0)
    local = run(*UNPRIVILEGED, HASH, tree, status=1)
    result = run(*UNPRIVILEGED, HASH, *serve().only, *STATS, tree, status=1)
    assert (result.stdout, result.stderr) == (local.stdout, local.stderr)
    assert remote("errors") == [0]


class TestSharedStorage:
    def test_references_cross_the_link_and_bytes_do_not(self, tree, serve):
        write("tree/large", 30 << 20)
        os.symlink("tree", "link")
        key = ["--key-file", key_file()]
        server = serve(*key, "--export", ".")
        for operand, options in [(tree, []), ("link/", ["-a", "sha256"]), (".", ["-C", tree])]:
            found = out(HASH, *server.only, *key, *STATS, "--shared", tree, *options, operand)
            assert found == out(HASH, *options, operand)
            assert remote("bytes_sent")[0] < stats()["bytes"] / 1000

    def test_bytes_are_sent_for_files_that_the_server_sees_otherwise(self, tree, serve):
        out("cp", "-a", tree, "copy")
        write("copy/m/300000", data(300000))
        os.remove("copy/m/65537")
        write("outside", 1000)
        server = serve("--unix", "socket", "--export", "copy")
        shared = ["--shared", f"tree={os.path.abspath('copy')}"]
        result = run(HASH, *server.only, *shared, *STATS, tree, "outside")
        assert result.stdout == out(HASH, tree, "outside")
        assert result.stderr.count(b"so the bytes of such files are sent") == 1
        assert 300000 + 65537 + 1000 < remote("bytes_sent")[0] < 400000

    def test_bytes_are_sent_to_a_server_that_exports_nothing(self, tree, serve):
        result = run(HASH, *serve().only, "--shared", tree, tree)
        assert result.stdout == peer(tree)
        assert b"it does not export" in result.stderr

    def test_a_file_that_changed_since_it_was_listed_is_planned_again(self, tree, serve):
        stream = out("dragon-split", tree)
        write("tree/m/300000", 300001)
        server = serve("--unix", "socket", "--export", tree)
        assert run(HASH, *server.only, "--shared", tree, input=stream).stdout == peer(tree)

    def test_a_direct_check_does_not_let_a_server_read_its_cache(self, tree, serve):
        server = serve("--unix", "socket", "--export", os.path.abspath(tree))
        check = [HASH, "-c", "-q", "-a", "blake3", *server.only, *STATS, "--shared", tree]
        for options in [[], ["--direct"]]:
            assert out(*check, *options, input=peer(tree)) == b""
            sent = sum(worker["bytes_sent"] for worker in stats()["workers"])
            assert (sent > stats()["bytes"] / 2) == bool(options)
