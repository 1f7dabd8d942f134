"""dragon-audit on a tree that people use: renames, mass changes, and runs that --for cuts short."""

import contextlib
import os
import random
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest
from audits import COMMAND, audit, changes, rot, summary
from slow_storage import requests
from tools import AUDIT, has_open, out, paused, peer, run, shell, unsanitized, wait_until, write


def bytes_read():
    return summary()["last_run"]["bytes_read"]


def next_path():
    """Where a listing that was cut short goes on."""
    with contextlib.closing(sqlite3.connect("db")) as database:
        return database.execute("SELECT next_path FROM state").fetchone()[0]


@pytest.fixture
def trusted(disk):
    """An empty `tree`, on a file system that has handles and reuses inode numbers."""
    disk("ext4", "tree")


@pytest.fixture
def untrusted(mount):
    """`tree` is the directory `real`, seen through FUSE."""
    os.mkdir("real")
    os.symlink(mount("real"), "tree")


@pytest.mark.usefixtures("trusted")
class TestRenamesByHandle:
    @pytest.fixture(autouse=True)
    def recorded(self, trusted):
        for name in ["a/f", "a/g", "b/f", "b/g"]:
            write(f"tree/{name}", 5000)
            os.utime(f"tree/{name}", ns=(1, 10**18 + 1))
        os.link("tree/a/f", "tree/a/link")
        audit()

    @pytest.mark.parametrize(
        "script",
        ["mv a c", "mv a/g a/h", "mv a x; mv b a; mv x b", "mv b c; mv a b", "mv -f a/g b/g"],
    )
    def test_nothing_is_read(self, script):
        shell(script, cwd="tree")
        assert {line[0] for line in changes("--quick")} == {"MOVED"}
        assert bytes_read() == 0
        assert out(*COMMAND, "--manifest") == peer("tree")
        assert changes() == []

    def test_random_renames_keep_each_digest_with_its_file(self):
        chance = random.Random(1)
        rot("tree/b/g")
        rotten = os.stat("tree/b/g").st_ino
        for _ in range(15):
            for _ in range(4):
                files = sorted(path for path in Path("tree").glob("?/*"))
                target = Path("tree", chance.choice("abc"), chance.choice("fghi"))
                target.parent.mkdir(exist_ok=True)
                if not target.exists():
                    chance.choice(files).rename(target)
            (path,) = [
                str(path) for path in Path("tree").glob("?/*") if path.stat().st_ino == rotten
            ]
            assert audit(status=1) == [["CORRUPT", path, "bytes 0-4999"]]

    def test_a_rotated_log_is_moved_and_its_successor_modified(self):
        os.rename("tree/a/g", "tree/a/g.1")
        write("tree/a/g", 10)
        assert changes() == [["MODIFIED", "tree/a/g"], ["MOVED", "tree/a/g.1", "from tree/a/g"]]

    def test_a_rename_over_a_corrupt_file_does_not_close_its_finding(self):
        rot("tree/b/g")
        audit(status=1)
        os.rename("tree/a/g", "tree/b/g")
        assert [line[:2] for line in audit(status=1)] == [
            ["MISSING", "tree/a/g"],
            ["CORRUPT", "tree/b/g"],
        ]

    def test_a_reused_inode_number_is_no_rename(self):
        old = os.stat("tree/a/g")
        os.remove("tree/a/g")
        write("tree/a/other", 5000)
        os.utime("tree/a/other", ns=(1, old.st_mtime_ns))
        assert os.stat("tree/a/other").st_ino == old.st_ino
        assert changes(status=1) == [["MISSING", "tree/a/g"], ["NEW", "tree/a/other"]]

    def test_a_missing_file_that_returns_under_another_name_is_followed(self):
        os.rename("tree/b", "tree/away")
        assert len(audit("--exclude=away", status=1)) == 2
        assert audit("--quick") == []

    def test_a_rename_during_the_run_is_not_missing(self):
        write("tree/0", 8 << 20)
        for index in range(3000):
            write(f"tree/z/{index}", 1)
        with subprocess.Popen([*COMMAND, "--rate=4M"], stdout=subprocess.PIPE) as process:
            wait_until(lambda: has_open(process, "tree/0"))
            with paused(process):
                os.rename("tree/z", "tree/y")
            assert process.stdout.read() == b""
        assert process.returncode == 0
        assert out(*COMMAND, "--manifest") == peer("tree")


@pytest.mark.usefixtures("untrusted")
class TestRenamesWithoutHandles:
    def test_rot_and_a_rename_among_files_of_one_size_and_time(self):
        for name in "fgh":
            write(f"real/a/{name}", 5000)
            os.utime(f"real/a/{name}", (1, 1))
        audit()
        rot("real/a/g")
        shell("mv a/g a/renamed; mv a b", cwd="real")
        assert audit(status=1) == [["CORRUPT", "tree/b/renamed", "bytes 0-4999"]]
        rot("real/b/renamed")
        assert audit("--quick") == []

    def test_many_empty_files_and_no_mass_change(self):
        for index in range(150):
            write(f"real/a/{index}", 0)
            os.utime(f"real/a/{index}", (1, 10**6 + index))
        audit()
        os.rename("real/a", "real/b")
        assert audit("--max-changed=0") == []

    def test_files_that_were_never_read(self, timeouts):
        timeouts(io_grace="60s")
        for index in range(3):
            write(f"real/a/{index}", 1 << 20)
        audit("--for=0.3s", "--rate=64K")
        os.rename("real/a", "real/b")
        assert audit() == []
        assert out(*COMMAND, "--manifest") == peer("tree/")


class TestMassChange:
    LINE = ("MASS-CHANGE", "tree", "of 10 recorded files, 2 modified and 1 gone: 30.0%")

    @pytest.fixture(autouse=True)
    def attacked(self, trusted):
        for name in ["a/0", "a/1", "b/2", *(f"c/{index}" for index in range(7))]:
            write(f"tree/{name}", 100)
        audit()
        self.good = out(*COMMAND, "--manifest")
        shutil.copytree("tree", "backup")
        write("tree/a/0", 101)
        write("tree/a/1", 102)
        shell("mv a/1 a/1.locked; rm b/2; mv c d", cwd="tree")

    def test_the_limit_itself_is_allowed(self):
        assert audit("--max-changed=30%", status=1) == [["MISSING", "tree/b/2"]]

    @pytest.mark.parametrize("fail_on", ["corrupt", "modified,missing"])
    def test_it_stays_with_the_digests_until_it_is_accepted(self, fail_on):
        option = f"--fail-on={fail_on}"
        assert audit(option, "--max-changed=29.9", status=1) == [[*self.LINE]]
        assert audit(option, status=1) == audit(option, "--quick", status=1) == [[*self.LINE]]
        assert out(*COMMAND, "--manifest") == self.good
        assert summary()["findings"]["MASS-CHANGE"] == 1
        assert audit(option, "--accept=tree") == audit(option, "--max-changed=0") == []
        assert out(*COMMAND, "--manifest") == peer("tree")

    def test_accepting_too_little_or_too_early_accepts_nothing(self):
        for options in ["--max-changed=10 --accept=tree", "--accept=b", "--accept-missing=tree"]:
            result = run(*COMMAND, *options.split(), status=1)
            assert result.stdout.decode() == "\t".join(self.LINE) + "\n"
            assert b"nothing was accepted" in result.stderr
        assert audit("--accept=a", status=1) == [["MISSING", "tree/b/2"]]

    def test_a_restored_tree_is_checked_against_the_kept_digests(self):
        audit("--max-changed=10", status=1)
        rot("backup/a/0")
        shell("rm -r tree/[abd]; cp -a backup/[abc] tree")
        assert audit(status=1)[0][0] == "MASS-CHANGE"
        assert audit("--accept=tree", status=1) == [["CORRUPT", "tree/a/0", "bytes 0-99"]]


def test_files_that_others_are_renamed_over_are_a_mass_change(trusted):
    for name in ["a/0", "a/1", "b/0", "b/1"]:
        write(f"tree/{name}", 100)
    audit()
    good = out(*COMMAND, "--manifest")
    shell("mv tree/a/* tree/b")
    line = ["MASS-CHANGE", "tree", "of 4 recorded files, 2 modified and 0 gone: 50.0%"]
    assert audit("--max-changed=10", status=1) == audit(status=1) == [line]
    assert out(*COMMAND, "--manifest") == good
    assert audit("--accept=tree") == audit() == []


def test_files_that_are_newer_than_an_imported_manifest_are_a_mass_change():
    write("tree/a", 100)
    write("sums.b3", peer("tree"))
    os.utime("sums.b3", (1, 1))
    write("tree/a", 101)
    assert audit("--import=sums.b3", "--max-changed=10", status=1)[0][0] == "MASS-CHANGE"
    assert audit("--accept=tree") == []


@unsanitized
class TestWindows:
    @pytest.fixture(autouse=True)
    def wait_for_busy_disks(self, timeouts):
        timeouts(io_grace="60s")

    def test_old_data_gets_a_turn_however_much_is_new(self, slow):
        write("t/old", 24 << 20)
        out(AUDIT, "t", "--db=db")
        slow("t", "disk")

        def has_read_both():
            write("t/new", 24 << 20)
            out(AUDIT, "disk", "--db=db", "--for=1s", "--rate=8M", "--block-size=64K")
            return {request.path for request in requests("disk.log")} == {"/old", "/new"}

        wait_until(has_read_both)

    def test_reads_that_wait_for_the_rate_do_not_use_up_the_old_data_s_turn(self):
        write("tree/old", 10)
        audit()
        write("tree/new", 1 << 20)
        wait_until(lambda: ["OK", "tree/old"] in audit("-v", "--for=1s", "--rate=64K"))

    def test_a_file_that_keeps_changing_goes_after_other_new_ones(self):
        write("tree/a", 8 << 20)
        write("tree/b", 1000)

        def has_read_b():
            shell("echo >>tree/a")
            return ["NEW", "tree/b"] in audit("-v", "--for=0.5s", "--rate=256K")

        wait_until(has_read_b)

    LATENCY = "latency_us=5000"

    def write_chain(self):
        """Each directory is inside the last, so no two can be listed at once."""
        for index in range(30):
            write(f"t/{'/'.join('d' * (index // 3))}/{index}", 10)

    @pytest.fixture
    def long_listing(self, slow):
        """A tree that takes several short runs to list."""
        self.write_chain()
        slow("t", "tree", self.LATENCY)

    def until_listed(self, *options):
        """Returns the number of runs, and the last one's lines."""
        for runs in range(1, 500):
            lines = run(*COMMAND, "--for=1ms", "--quick", *options, status=None)
            assert lines.stderr == b""
            if not next_path():
                return runs, [line.split("\t") for line in lines.stdout.decode().splitlines()]
            assert (lines.returncode, lines.stdout) == (0, b"")
        pytest.fail("the listing makes no progress")

    def test_a_listing_goes_on_in_the_next_run(self, long_listing):
        audit("--for=1ms")
        assert b"first listing is not finished" in run(*COMMAND, "--manifest", status=1).stderr
        assert b"UNKNOWN" in run(*COMMAND, "--summary", "--format=nagios", status=3).stdout
        assert self.until_listed("--fail-on=new")[1] == []
        assert (summary()["files"], summary()["findings"]["NEW"]) == (30, 0)

    def test_a_mass_change_is_judged_on_the_whole_listing(self, long_listing):
        out(AUDIT, "t", "--db=db")
        good = out(*COMMAND, "--manifest")
        for path in sorted(Path("t").rglob("*0")):
            write(path, 11)
        runs, lines = self.until_listed("--max-changed=9")
        assert runs > 1
        assert lines == [
            ["MASS-CHANGE", "tree", "of 30 recorded files, 3 modified and 0 gone: 10.0%"]
        ]
        assert out(*COMMAND, "--manifest") == good

    @pytest.mark.parametrize(("old", "new"), [("a", "z"), ("z", "a")])
    def test_a_rename_between_two_parts_of_a_listing_is_followed(self, slow, old, new):
        self.write_chain()
        write(f"tree/{old}/f", 1000)
        slow("t", "tree/m", self.LATENCY)
        audit("--readers=64")
        rot(f"tree/{old}/f")
        audit("--for=1ms", "--quick")
        assert next_path().startswith(b"m/")
        os.rename(f"tree/{old}", f"tree/{new}")
        assert self.until_listed()[1] == []
        assert [line[:2] for line in audit(status=1)] == [["CORRUPT", f"tree/{new}/f"]]
