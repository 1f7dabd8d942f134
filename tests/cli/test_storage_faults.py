"""Storage that hangs, or that has unreadable sectors."""

import re
import signal
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from audits import rot
from slow_storage import hangs, mounted, requests, started
from tools import AUDIT, HASH, SPLIT, out, peer, run, wait_until, write

MIB = 1 << 20
NO_ANSWER = "the storage does not answer"


def ranges_in(text):
    return [(int(first), int(last)) for first, last in re.findall(r"(\d+)-(\d+)", text)]


def assert_covers(reported, offset, size):
    first, last = reported
    assert offset - 32768 < first <= offset
    assert offset + size - 1 <= last < offset + size + 32768


def errors():
    return Path("errors").read_text()


@pytest.mark.parametrize("options", [[], ["--direct"], ["-a", "sha256"]])
@pytest.mark.parametrize(("offset", "size"), [(5000000, 512), (0, 1), (2000000, 1500000)])
def test_unreadable_sectors_are_named_after_few_retries(slow, options, offset, size):
    write("t/file", 8 * MIB)
    slow("t", "disk", f"bad={offset}+{size}")
    result = run(HASH, *options, "disk/file", status=1)
    assert result.stdout == b""
    assert result.stderr.startswith(b"dragon-hash: disk/file: Input/output error in bytes ")
    (reported,) = ranges_in(result.stderr.decode())
    assert_covers(reported, offset, size)
    assert len(requests("disk.log", "failure")) < (10 if size < 4096 else 150)


def test_a_file_that_is_all_bad_is_soon_given_up(slow):
    write("t/file", 200 * MIB)
    slow("t", "disk", f"bad=0+{200 * MIB}")
    assert b"was checked" in run(HASH, "--direct", "disk/file", status=1).stderr
    assert len(requests("disk.log", "failure")) < 150


def test_the_rest_of_a_file_is_checked_where_ranges_are_recorded(slow):
    write("t/file", 40 * MIB)
    write("listing", out(HASH, "--chunks=1M", "-C", "t", "file"))
    out(AUDIT, "t", "--db", "db")
    rot("t/file", 39 * MIB)
    slow("t", "disk", "bad=1000000+10", "bad=1100000+10")

    finding = run(AUDIT, "disk", "--db", "db", status=1).stdout.decode()
    assert finding.startswith("UNREADABLE\tdisk/file\tInput/output error in bytes ")
    first, second, differing = ranges_in(finding)
    assert_covers(first, 1000000, 10)
    assert_covers(second, 1100000, 10)
    assert differing[0] <= 39 * MIB <= differing[1]

    check = run(HASH, "-c", "-C", "disk", "listing", status=1)
    assert check.stdout == b"file: FAILED open or read\n"
    assert ranges_in(check.stderr.decode())[-1] == (39 * MIB, 40 * MIB - 1)


@pytest.mark.parametrize("peer_program", ["b3sum", "md5sum", "xxhsum -H0", "xxhsum -H1"])
def test_a_mismatch_costs_at_most_one_more_reading(slow, peer_program):
    write("t/file", 2 * MIB)
    write("sums", run(*peer_program.split(), "file", cwd="t").stdout)
    rot("t/file")
    slow("t", "disk")
    assert run(HASH, "--direct", "-c", "-C", "disk", "sums", status=1).stdout == b"file: FAILED\n"
    assert sum(request.size for request in requests("disk.log")) <= 4 * MIB


@pytest.mark.parametrize("what", ["hang", "hang_reads"])
def test_a_hang_is_named_once_and_the_run_goes_on_when_the_storage_is_back(
    tree, slow, timeouts, what
):
    timeouts(hung_storage="200ms")
    slow(tree, "disk", hangs(what))
    Path("hang").touch()
    with started(HASH, "disk") as process:
        wait_until(errors)
        Path("hang").unlink()
        assert process.stdout.read() == peer("disk")
        assert process.wait() == 0
    assert re.match(r"dragon-hash: disk\S*: the storage has not answered for 0.2 s", errors())


@pytest.mark.parametrize("command", [[HASH], [SPLIT, "--inline"]])
def test_sigterm_ends_a_run_that_hangs(slow, command):
    write("t/file", 8 * MIB)
    slow("t", "disk", hangs("hang_reads"))
    Path("hang").touch()
    with started(*command, "disk") as process:
        wait_until(lambda: requests("disk.log"))
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == -signal.SIGTERM


@pytest.mark.parametrize("what", ["hang", "hang_reads"])
def test_a_timeout_fails_the_files_of_the_hung_device_and_no_others(tree, slow, what):
    for index in range(300):
        write(f"t/{index}", 100)
    slow("t", "disk", hangs(what))
    names = [f"disk/{index}" for index in range(300)]
    Path("hang").touch()
    with started(HASH, "--io-timeout=1s", *names, tree) as process:
        assert process.stdout.read() == peer(tree)
        assert errors().splitlines() == [f"dragon-hash: {name}: {NO_ANSWER}" for name in names]
    assert process.returncode == 1


def test_one_file_that_hangs_does_not_fail_its_neighbours(slow):
    for name in "abc":
        write(f"t/{name}", 30 * MIB)
    slow("t", "disk", hangs("hang_reads"), "hang_path=/a")
    Path("hang").touch()
    with started(HASH, "--io-timeout=2s", "disk") as process:
        assert process.stdout.read() == out("b3sum", "disk/b", "disk/c")
        assert errors() == f"dragon-hash: disk/a: {NO_ANSWER}\n"


def test_an_audit_ends_on_time_and_keeps_what_it_has_read(timeouts):
    timeouts(io_grace="1s")
    for name in "abc":
        write(f"t/{name}", 1000)
    with mounted("t", "disk", hangs("hang_reads"), "hang_path=/a"):
        Path("hang").touch()
        with started(AUDIT, "disk", "--db=db", "--for=4s") as process:
            assert process.stdout.read().decode() == f"UNREADABLE\tdisk/a\t{NO_ANSWER}\n"
            # The database is free again, while the read still hangs.
            manifest = run(AUDIT, "t", "--db=db", "--manifest", status=1).stdout
        assert process.returncode == 1
    assert manifest == out("b3sum", "t/b", "t/c")
    assert out(AUDIT, "t", "--db=db", "--quick") == b""


def test_an_audit_whose_listing_hangs_changes_nothing(slow, timeouts):
    timeouts(io_grace="200ms")
    write("t/directory/file", 1000)
    out(AUDIT, "t", "--db=db")
    slow("t", "disk", hangs(), "hang_path=/directory")
    Path("hang").touch()
    with started(AUDIT, "disk", "--db=db", "--for=2s") as process:
        assert process.stdout.read() == b""
        assert errors() == f"dragon-audit: disk/directory: {NO_ANSWER}; nothing was changed\n"
    assert process.returncode == 2


def test_an_audit_that_times_out_in_its_listing_keeps_the_records(slow):
    write("t/a/directory/file", 1000)
    write("t/b/other", 1000)
    out(AUDIT, "t", "--db=db")
    slow("t", "disk", hangs(), "hang_path=/a/directory")
    Path("hang").touch()
    with started(AUDIT, "disk", "--db=db", "--io-timeout=1s") as process:
        assert process.stdout.read().decode() == f"UNREADABLE\tdisk/a/directory\t{NO_ANSWER}\n"
    assert process.returncode == 1
    assert out(AUDIT, "t", "--db=db", "--quick", "-v") == b""


def test_a_hung_export_holds_up_no_other_client_and_fails_the_health_check(
    tree, slow, serve, timeouts
):
    def health():
        try:
            return urllib.request.urlopen(f"http://{metrics}/healthz").status
        except urllib.error.HTTPError as error:
            return error.code

    timeouts(hung_storage="500ms")
    write("t/file", 40 * MIB)
    export = Path(slow("t", "export", hangs())).resolve()
    server = serve("-j1", "--unix", "socket", "--export", export, "--metrics", "127.0.0.1:0")
    metrics = server.wait_for(r"Metrics on (\S+)")[1]
    Path("hang").touch()
    with started(HASH, *server.only, f"--shared={Path('t').resolve()}={export}", "t") as client:
        wait_until(lambda: health() == 503)
        assert out(HASH, *server.only, tree) == peer(tree)
        Path("hang").unlink()
        assert client.stdout.read() == peer("t")
    wait_until(lambda: health() == 200)
    assert "the storage has not answered" in server.log()
