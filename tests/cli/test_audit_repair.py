"""dragon-audit --repair-from writes only what it has proved right, and can always go on or back."""

import os
import random
import re
import shutil
import signal
import struct
from pathlib import Path

import pytest
from audits import COMMAND, audit, rot
from failures import CAUSES, failing
from slow_storage import requests
from tools import UNPRIVILEGED, out, peer, run, shell, sweep, write

MIB = 1 << 20
REPAIR = ["--repair-from=backup", "--force=f"]
REPAIRED = [["REPAIRED", "tree/f"]]


def record(size=20000):
    """Returns the good content of tree/f, of which backup/f is a copy."""
    content = write("tree/f", size)
    write("tree/other", 10)
    write("backup/f", content)
    audit()
    return content


def state(path="tree/f"):
    """All that a repair must leave as it was, apart from the content."""
    status = os.stat(path)
    xattrs = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_ino, status.st_uid, status.st_mode, status.st_mtime_ns, xattrs


def truncate(path, size):
    times = os.stat(path)
    os.truncate(path, size)
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))


def give_privileges(path):
    """Those that any write takes away."""
    if os.geteuid() == 0:
        os.chown(path, 1234, 1234)
        os.setxattr(path, "security.capability", struct.pack("<5I", 0x02000000, 1, 0, 0, 0))
    os.chmod(path, 0o6755)


def refusal(*options):
    before = Path("tree/f").read_bytes(), os.stat("tree/f").st_ctime_ns
    ((kind, path, detail),) = audit(*options, status=1)
    assert (kind, path) == ("CORRUPT", "tree/f")
    assert (Path("tree/f").read_bytes(), os.stat("tree/f").st_ctime_ns) == before
    return detail.split("; ", 1)[1]


@pytest.mark.parametrize("kind", ["ext4", "xfs", "btrfs"])
def test_rot_on_the_medium_needs_no_force_and_heals_every_link(disk, kind):
    medium = disk(kind, "tree")
    content = write("tree/f", 300001)
    os.link("tree/f", "tree/link")
    give_privileges("tree/f")
    shell("mkdir backup; cp tree/f tree/link backup")
    audit()
    before = state()
    medium.rot(content[100000:100032])
    medium.rot(content[-32:])
    assert audit(status=1)[0][0] == ("UNREADABLE" if kind == "btrfs" else "CORRUPT")
    assert audit("--quick", "--repair-from=backup")[0] == ["REPAIRED", "tree/f"]
    medium.unmount()
    medium.mount()
    assert (Path("tree/link").read_bytes(), state()) == (content, before)
    assert audit() == []


def test_only_the_bad_range_is_read_and_only_the_bad_block_written(slow):
    content = record(50 * MIB)
    rot("tree/f", 20 * MIB + 5)
    rot("backup/f", 40 * MIB)
    slow("backup", "slow")
    trace = ["strace", "-f", "-o", "calls", "-e", "trace=pwrite64", "-P", "tree/f"]
    run(*trace, *COMMAND, "--repair-from=slow", "--force=f", env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert Path("tree/f").read_bytes() == content
    assert {request.offset // (16 * MIB) for request in requests("slow.log")} == {1}
    block = os.stat("tree/f").st_blksize
    assert re.findall(r"(\d+), (\d+)\) += ", Path("calls").read_text()) == [
        (str(block), str(20 * MIB))
    ]


@pytest.mark.parametrize("seed", range(8))
def test_backups_that_are_damaged_elsewhere_each_give_a_part(seed):
    chance = random.Random(seed)
    content = record(chance.choice([3000, 200000]))
    shutil.copytree("backup", "second")
    for place in chance.sample(range(0, len(content), 100), 9):
        for directory in chance.sample(["tree", "backup", "second"], chance.choice([1, 2])):
            rot(f"{directory}/f", place)
    rot("tree/f", 1)
    assert audit(*REPAIR, "--repair-from=second") == REPAIRED
    assert Path("tree/f").read_bytes() == content


@pytest.mark.parametrize("size", [0, 5000, 8192, 30001])
def test_a_change_of_size_is_repaired_and_undone(size):
    content = record()
    rot("tree/f", 4000)
    audit(status=1)
    truncate("tree/f", size)
    give_privileges("tree/f")
    damaged, before = Path("tree/f").read_bytes(), state()
    assert audit(*REPAIR) == REPAIRED
    assert (Path("tree/f").read_bytes(), state()) == (content, before)
    assert audit() == []
    assert audit("--undo=tree/f") == [["UNDONE", "tree/f"]]
    assert (Path("tree/f").read_bytes(), state()) == (damaged, before)
    assert audit("--quick", status=1)[0][:2] == ["CORRUPT", "tree/f"]
    assert b"no repair of it on record" in run(*COMMAND, "--undo=f", status=2).stderr


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("rm backup/f", "is absent"),
        ("mv backup/f good; ln -s ../good backup/f", "is absent as a regular file"),
        ("rm backup/f; mkfifo backup/f", "is absent as a regular file"),
        ("head -c 20000 /dev/zero >backup/f", "is stale, or damaged too"),
        ("cp tree/f backup/f", "is stale, or damaged too"),
        ("truncate -s 9000 backup/f", "is short"),
        ("ln -f tree/f backup/f", "is the same inode"),
    ],
)
def test_a_backup_that_cannot_serve_leaves_the_file_untouched(script, reason):
    record()
    rot("tree/f", 10000)
    shell(script)
    assert refusal(*REPAIR, "--fail-on=missing") == f"not repaired: backup/f {reason}"


def test_a_reflinked_copy_is_named_as_such(disk):
    medium = disk("xfs", "disk")
    os.symlink("disk/tree", "tree")
    content = write("disk/tree/f", 20000)
    shell("cp -r --reflink=always disk/tree disk/backup")
    audit()
    medium.rot(content[:32])
    assert refusal("--repair-from=disk/backup").endswith("has the same extents")


def test_a_file_that_may_have_been_edited_must_be_named():
    record()
    rot("tree/f")
    assert "change time has moved" in refusal("--repair-from=backup")
    assert b"not a recorded file" in run(*COMMAND, *REPAIR[:1], "--force=tree", status=1).stderr
    database = Path("db").read_bytes()
    assert refusal(*REPAIR, "--dry-run") == "it would be repaired from backup/f"
    assert Path("db").read_bytes() == database
    assert audit(*REPAIR) == REPAIRED


def test_a_file_in_use_is_skipped(disk):
    disk("ext4", "tree")
    record()
    rot("tree/f")
    with open("tree/f", "rb"):
        assert refusal(*REPAIR) == "not repaired: it is in use"
    assert audit(*REPAIR) == REPAIRED


def test_a_file_whose_time_could_not_be_put_back_is_not_written():
    if os.geteuid() != 0:
        pytest.skip("it needs a file of another user")
    record()
    os.chown("tree/f", 1234, 1234)
    rot("tree/f")
    damaged = Path("tree/f").read_bytes()
    found = audit(*REPAIR, status=1, prefix=["setpriv", "--bounding-set=-fowner"])
    assert found[0][2].endswith("setting its times: Operation not permitted")
    assert Path("tree/f").read_bytes() == damaged
    assert audit(status=1) == [["CORRUPT", "tree/f", "bytes 0-19999"]]


def test_no_link_to_a_directory_is_followed_and_no_file_created():
    for name in "fg":
        write(f"backup/d/{name}", write(f"tree/d/{name}", 100))
    write("backup/h", write("tree/h", 100)[:-1])
    write("tree/keep", 1)
    audit()
    rot("tree/d/f")
    shell("rm tree/d/g tree/h; cp -a backup second; mv backup/d real; ln -s ../real backup/d")
    assert audit("--repair-from=backup", "--force=d/f", status=1)[0][2].count("not repaired") == 1
    assert audit("--repair-from=backup", "--repair-from=second", status=1)[1:] == [
        ["MISSING", "tree/d/g", "second/d/g has its recorded digest"],
        ["MISSING", "tree/h", "no backup has its recorded digest"],
    ]
    assert not Path("tree/d/g").exists()


def test_a_file_without_permission_is_left_alone():
    record()
    os.chmod("tree/f", 0)
    assert audit(*REPAIR, status=1, prefix=UNPRIVILEGED) == [
        ["UNREADABLE", "tree/f", "Permission denied"]
    ]
    assert b"typo/: No such file" in run(*COMMAND, "--repair-from=typo", status=2).stderr


def test_an_imported_digest_is_enough():
    content = write("backup/f", write("tree/f", 20000))
    write("sums", peer("tree", "sha1sum"))
    rot("tree/f", 5000)
    assert audit("--import=sums", "-a", "blake3", *REPAIR) == REPAIRED
    assert Path("tree/f").read_bytes() == content
    assert out(*COMMAND, "--manifest") == peer("tree")


def test_an_edit_after_the_repair_is_not_undone():
    record()
    rot("tree/f")
    audit(*REPAIR)
    rot("tree/f", 15000)
    edited = Path("tree/f").read_bytes()
    assert b"it has changed since" in run(*COMMAND, "--undo=f", status=1).stderr
    assert Path("tree/f").read_bytes() == edited


class TestInterruptions:
    @pytest.fixture(autouse=True)
    def damaged(self):
        self.content = record()
        self.good = out(*COMMAND, "--manifest")
        rot("tree/f", 10)
        truncate("tree/f", 15000)
        give_privileges("tree/f")
        audit(status=1)
        self.bad, self.before = Path("tree/f").read_bytes(), state()
        self.database = Path("db").read_bytes()

    def reset(self):
        Path("db-wal").unlink(missing_ok=True)
        write("db", self.database)
        write("tree/f", self.bad)
        give_privileges("tree/f")
        os.utime("tree/f", ns=(0, self.before[3]))

    def is_whole(self):
        return (Path("tree/f").read_bytes(), state()) == (self.content, self.before)

    @sweep
    @pytest.mark.parametrize("way", ["FAIL_ONCE", "FAIL_ONWARD", "FAIL_BY_KILL"])
    def test_at_every_call_the_same_command_finishes_the_job(self, way):
        for env in failing("write", "sync", "attribute", "read", ways=[way]):
            self.reset()
            result = run(*COMMAND, "--quick", *REPAIR, env=env, status=None)
            if result.returncode not in (0, -signal.SIGKILL):
                assert re.search(CAUSES, result.stdout + result.stderr), env
            assert b"REPAIRED" not in result.stdout or self.is_whole(), env
            assert out(*COMMAND, "--manifest") == self.good, env
            # An audit from cron in between must not close the finding too early.
            assert run(*COMMAND, status=None).returncode == 1 or self.is_whole(), env
            assert audit("--quick", *REPAIR) in (REPAIRED, []), env
            assert self.is_whole(), env

    @sweep
    def test_at_every_call_an_undo_can_be_finished(self):
        for env in failing("write", "sync", "attribute", ways=["FAIL_BY_KILL"]):
            self.reset()
            audit("--quick", *REPAIR)
            run(*COMMAND, "--undo=f", env=env, status=None)
            assert self.is_whole() or b"CRITICAL" in self.status(), env
            run(*COMMAND, "--undo=f", status=None)
            assert (Path("tree/f").read_bytes(), state()) == (self.bad, self.before), env

    def status(self):
        return run(*COMMAND, "--summary", "--format=nagios", status=None).stdout

    def kill_after_first_write(self):
        for env in failing("write", ways=["FAIL_BY_KILL"]):
            self.reset()
            run(*COMMAND, "--quick", *REPAIR, env=env, status=None)
            if Path("tree/f").read_bytes() != self.bad:
                return

    def test_the_record_is_enough_without_the_backup_or_force(self):
        self.kill_after_first_write()
        shutil.rmtree("backup")
        assert audit(status=1)[0][2].endswith("its repair is not finished")
        assert audit("--repair-from=backup") == REPAIRED
        assert self.is_whole()

    def test_an_edit_in_between_is_not_overwritten(self):
        self.kill_after_first_write()
        rot("tree/f", 5000)
        assert "changed since its repair began" in refusal("--repair-from=backup")
