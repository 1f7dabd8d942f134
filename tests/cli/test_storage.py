"""How storage is read: in what order, how much at once, and how often."""

import concurrent.futures
import itertools
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from slow_storage import hangs, mounted, on_spinning_disk, requests
from tools import (
    ANALYZE,
    AUDIT,
    BENCH,
    HASH,
    kill_once_stored,
    out,
    peer,
    run,
    shell,
    sparse,
    stats,
    unsanitized,
    wait_until,
    write,
)

MIB = 1 << 20


def bytes_hashed():
    return sum(worker["bytes"] for worker in stats()["workers"])


def bytes_read(log):
    return sum(request.size for request in requests(log))


def most_in_flight(log, kind="read"):
    return max(request.in_flight for request in requests(log, kind))


def output_with_reads_in_flight(script, log):
    """Runs a script on storage that answers no read until eight are in flight."""
    Path("hang").touch()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        result = pool.submit(shell, script)
        try:
            wait_until(lambda: len(requests(log)) >= 8 or result.done())
        finally:
            Path("hang").unlink()
    assert most_in_flight(log) >= 8
    return result.result().stdout


def small_files(directory, count, directories=10):
    for index in range(count):
        write(f"{directory}/{index % directories}/{index}", 3000 + index)
    return directory


def evict(path, offset=0, length=0):
    with open(path, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), offset, length, os.POSIX_FADV_DONTNEED)


RECIPES = ["", "-a md5,sha1", "-a s3etag --part-size 3M", "--chunks 1000", "--chunks cdc:4K"]


@pytest.mark.parametrize("recipe", RECIPES)
def test_results_are_the_same_from_the_cache_the_disk_and_a_file_server(tree, slow, recipe):
    write("tree/large", 45 * MIB + 1)
    expected = out(HASH, *recipe.split(), "-C", tree, ".")
    for options in [[], ["--memory=4M"], ["--direct"]]:
        evict("tree/large", 7 * MIB, 2 * MIB)
        evict("tree/m/2100001")
        assert out(HASH, *recipe.split(), *options, "-C", tree, ".") == expected
    assert out(HASH, *recipe.split(), "-C", slow(tree, "server"), ".") == expected


TOOLS = {
    "operands": "dragon-hash -j1 server",
    "stream": "dragon-split server | dragon-hash -j1",
    "check": "dragon-hash -j1 -c -C server sums",
    "audit": "dragon-audit -j1 server --db db",
    "analyze": "dragon-analyze -j1 server",
}


@pytest.mark.parametrize("tool", TOOLS)
def test_one_thread_keeps_many_requests_in_flight_on_a_file_server(slow, tool):
    write("sums", out(HASH, "--format=bsd", "-C", small_files("t", 200), "."))
    slow("t", "server", hangs("hang_reads"))
    output_with_reads_in_flight(TOOLS[tool], "server.log")


def test_the_walk_stats_many_files_at_once(slow):
    slow(small_files("t", 200), "server", "latency_us=10000")
    assert shell("dragon-split --list server").stdout.count(b"\n") == 200
    assert most_in_flight("server.log", "stat") >= 3


@pytest.mark.parametrize("algorithm", ["blake3", "sha256"])
def test_one_file_is_read_once_and_at_several_offsets_at_once(slow, algorithm):
    write("t/file", 16 * MIB)
    # The kernel may drop a cached page at any time, even before its first use, and read it again.
    slow("t", "server", "latency_us=20000", "uncached=1")
    digest = out(HASH, "-j1", "-a", algorithm, "server/file")[:64]
    assert digest == out(HASH, "-a", algorithm, "t")[:64]
    assert most_in_flight("server.log") >= 4
    # The last read asks for a byte more, to see whether the file has grown.
    assert bytes_read("server.log") == 16 * MIB + 1


def test_a_server_reads_its_export_with_many_requests_in_flight(slow, serve):
    export = Path(slow(small_files("t", 200), "export", hangs("hang_reads"))).resolve()
    server = serve("-j1", "--unix", "socket", "--export", export)
    script = f"dragon-hash {' '.join(server.only)} --shared=$PWD/t={export} t"
    assert output_with_reads_in_flight(script, "export.log") == peer("t")


@pytest.mark.parametrize("readers", [1, 3])
def test_readers_is_the_most_that_is_in_flight(slow, readers):
    slow(small_files("t", 60), "server", "latency_us=2000")
    out(HASH, "-j8", f"--readers={readers}", "--stats=stats.json", "server")
    assert most_in_flight("server.log") <= readers
    assert stats()["storage"][0]["depth"] == readers


def test_later_devices_are_read_while_the_first_is_still_busy(slow):
    for name in "abc":
        write(f"t/{name}", 40 * MIB)
    slow("t", "shelf/first", hangs("hang_reads"))
    slow("t", "shelf/second")
    Path("hang").touch()
    with subprocess.Popen([HASH, "--memory=16M", "shelf"], stdout=subprocess.PIPE) as process:
        try:
            wait_until(lambda: bytes_read("second.log") >= 120 * MIB)
        finally:
            Path("hang").unlink()
        assert process.stdout.read() == peer("shelf")


@pytest.mark.parametrize(
    "command", ["dragon-hash .", "dragon-hash -c $OLDPWD/sums", "dragon-audit . --db $OLDPWD/db"]
)
def test_a_spinning_disk_is_read_in_the_order_of_its_blocks(command):
    write("sums", out(HASH, "--format=bsd", "-C", small_files("t", 400), "."))
    log = Path("disk.log").resolve()
    script = f"cd $DISKS/0; find . -size 0; : >{log}; {command}"
    on_spinning_disk("t", script, f"latency_us=200 log={log}")
    offsets = [request.offset for request in requests(log)]
    assert len(offsets) >= 400
    # In the order of their names, every other file would be a step back.
    assert sum(later < earlier for earlier, later in itertools.pairwise(offsets)) < 40


def test_each_device_is_described(slow):
    write("t/file", 3 * MIB)
    point = str(Path(slow("t", "server")).resolve())
    log = run(HASH, "--progress=workers", "--stats=stats.json", "server").stderr.decode()
    assert f"storage {point}: fuse.slow-fs, depth " in log
    bench = json.loads(out(BENCH, "--use=cpu", "--format=json", "server"))
    for (device,) in [stats()["storage"], bench["storage"]]:
        assert (device["name"], device["kind"]) == (point, "unknown")
        assert device["depth"] >= 1
        assert device["bytes_per_second"] > 0
    # The benchmark stops as soon as it has enough samples.
    assert 0 < bench["storage"][0]["bytes"] <= stats()["storage"][0]["bytes"] == 3 * MIB


@pytest.mark.parametrize("recipe", ["-a sha256", "-a blake3", "--chunks cdc:4K"])
def test_progress_survives_other_options_and_other_inode_numbers(recipe):
    write("t/file", 48 * MIB)
    command = [HASH, *recipe.split(), "--resume=state", "--stats=stats.json", "server/file"]
    with mounted("t", "server"):
        kill_once_stored([*command, "--rate=8M", "-j1"], "state", f"offset >= {4 * MIB}")
    with mounted("t", "server", "first_inode=1000000"):
        resumed = out(*command, "--block-size=4M", "-j3")
        assert bytes_hashed() <= 45 * MIB
        assert resumed == out(*command)


@pytest.mark.parametrize("recipe", ["-a blake3", "--chunks 512"])
def test_snapshots_with_more_links_than_fit_in_memory_are_read_once(recipe):
    for index in range(5000):
        write(f"t/0/{index}", 700)
    shell("cp -al t/0 t/1; cp -al t/0 t/2; cp -r t copies")
    listing = out(HASH, *recipe.split(), "--memory=4M", "--stats=stats.json", "-C", "t", ".")
    assert bytes_hashed() == 5000 * 700
    without_link_ids = re.sub(rb" \d+:\d+ ", b" - ", listing)
    assert without_link_ids == out(HASH, *recipe.split(), "-C", "copies", ".")


@unsanitized
@pytest.mark.parametrize("options", [[], ["-L"]])
def test_a_chain_of_directories_costs_lookups_in_proportion_to_its_depth(options):
    def components_looked_up(depth):
        shell(f"mkdir -p {depth}/$(printf 'directory/%.0s' $(seq {depth}))")
        out(
            "strace", "-f", "-s9999", "-e", "trace=%file", "-o", "trace", HASH, *options, str(depth)
        )
        run("rm", "-r", str(depth))
        return Path("trace").read_text().count("directory")

    # Looking up each path from its start would cost 16 times as much.
    assert components_looked_up(2000) < 8 * components_looked_up(500)


@unsanitized
def test_a_file_with_many_holes_costs_no_seek_for_each():
    with open("image", "wb") as file:
        for index in range(4000):
            os.pwrite(file.fileno(), b"data", index * 16384)
    trace = ["strace", "-f", "-e", "trace=lseek", "-o", "trace"]
    assert out(*trace, HASH, "image") == out("b3sum", "image")
    assert Path("trace").read_text().count("lseek") < 1000
    assert json.loads(out(ANALYZE, "--format=json", "image"))["hole_bytes"] == 3999 * 12288


def test_the_audit_and_direct_leave_access_times_alone():
    for name, size in [("t/small", 10), ("t/large", 3 * MIB)]:
        write(name, size)
        os.utime(name, (1e9, 1.5e9))
    out(AUDIT, "t", "--db", "db")
    out(HASH, "--direct", "t")
    assert {os.stat(name).st_atime for name in ["t/small", "t/large"]} == {1e9}


@unsanitized
def test_direct_leaves_the_cache_alone_where_it_works():
    write("file", 2 * MIB)
    # What is cached afterwards proves nothing, since the kernel drops pages of its own accord.
    out("strace", "-f", "-e", "trace=openat,/fadvise", "-o", "trace", HASH, "--direct", "file")
    assert re.search(r"\bO_DIRECT\b", Path("trace").read_text())
    assert "POSIX_FADV_DONTNEED" not in Path("trace").read_text()


@pytest.mark.parametrize("command", [[HASH], [AUDIT, "--db=db"]])
def test_holes_do_not_count_toward_the_rate(command):
    os.mkdir("t")
    sparse("t/image", 256 * MIB, [256 * MIB - 5000])
    # At this rate, the holes would take over an hour.
    out(*command, "--rate=64K", "t")


def test_chunks_under_a_librarys_digest_are_resumed_from_a_cold_file():
    write("file", 48 * MIB)
    command = [HASH, "-a", "xxh128", "--chunks=4M", "--resume=state", "--stats=stats.json", "file"]
    kill_once_stored([*command, "--rate=8M"], "state", f"offset >= {4 * MIB}")
    resumed = out(*command)
    assert bytes_hashed() <= 40 * MIB
    assert resumed == out(*command)


def test_requests_that_span_two_exports_pass_through_a_small_server(slow, serve):
    for index in range(40):
        write(f"t/{index % 2}/{index}", 600000)
    names = [f"t/{index % 2}/{index}" for index in range(40)]
    for half in "01":
        slow(f"t/{half}", f"export/{half}")
    export = Path("export").resolve()
    server = serve("--memory=32M", "--unix", "socket", "--export", export)
    shared = f"--shared={Path('t').resolve()}={export}"
    assert out(HASH, *server.only, shared, *names) == out("b3sum", *names)
    assert bytes_read("0.log") + bytes_read("1.log") >= 40 * 600000
