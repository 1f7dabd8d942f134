"""dragon-diff's META lines: what counts as a difference, and what does not."""

import json
import os
import struct

import pytest
from diffs import TIME, as_root, copy, diff, set_times, summary
from tools import DIFF, need, run, write

SECOND = 10**9


@pytest.fixture(autouse=True)
def trees():
    for name in ["old/a", "old/b", "old/d/c"]:
        write(name, b"the same")
        os.chmod(name, 0o644)
    set_times("old")
    copy()


def set_xattr(path, name, value):
    try:
        os.setxattr(path, name, value, follow_symlinks=False)
    except OSError as error:
        pytest.skip(f"this file system refuses the attribute: {error}")


def setfacl(*arguments):
    if run(need("setfacl"), *arguments, status=None).returncode != 0:
        pytest.skip("this file system has no ACLs")


@as_root
def test_the_detail_names_each_kind_and_meta_chooses_among_them():
    os.remove("new/b")
    os.link("new/a", "new/b")
    os.chown("new/a", 12, 34)
    setfacl("-m", "u:56:r", "new/a")
    os.chmod("new/a", 0o4644)
    set_xattr("old/b", "user.note", b"x")
    os.utime("new/a", ns=(TIME, TIME + 1))
    os.utime("new", ns=(TIME, TIME))
    details = {
        "mode": "0644 -> 4644",
        "owner": "0:0 -> 12:34",
        "mtime": "2020-09-13T12:26:40.123456789Z -> 2020-09-13T12:26:40.123456790Z",
        "xattrs": "user.note is missing",
        "acls": "access none -> user::rw-,user:56:r--,group::r--,mask::r--,other::r--",
        "hardlinks": "separate -> same as a",
    }
    assert diff()[-1] == ("META", "b", "; ".join(map(" ".join, details.items())))
    for kind, detail in details.items():
        assert diff("--meta", kind)[-1] == ("META", "b", f"{kind} {detail}")
    assert diff("--meta=none") == []
    line = run(DIFF, "--format=jsonl", "--meta=mode,acls", "old", "new", status=1).stdout
    assert json.loads(line.splitlines()[0])["kinds"] == ["mode", "acls"]
    assert "2 META (2 mode, 2 owner, 2 mtime, 1 xattrs, 2 acls, 1 hardlinks)" in summary(status=1)


def test_the_root_and_symbolic_links_have_metadata_too():
    for root in ["old", "new"]:
        os.symlink("a", f"{root}/link")
        set_times(root)
    os.chmod("new", 0o700)
    os.utime("new/link", (1, 1), follow_symlinks=False)
    assert [(line[1], line[2].split()[0]) for line in diff()] == [(".", "mode"), ("link", "mtime")]


@pytest.mark.parametrize("unit", [100, 1000, 10**6, 10**7, SECOND, 2 * SECOND])
@pytest.mark.parametrize("units_up", [0, 1])
def test_times_are_compared_at_the_coarser_precision(unit, units_up):
    time = TIME + SECOND
    set_times("old", time)
    set_times("new", (time // unit + units_up) * unit)
    assert diff() == diff(sides=["new", "old"]) == []
    set_times("new", (time // unit + 4) * unit)
    assert len(diff()) == 5


def test_one_second_is_a_difference_unless_the_window_allows_it():
    set_times("old", 1_600_000_000 * SECOND)
    set_times("new", 1_600_000_001 * SECOND)
    assert len(diff()) == len(diff("--modify-window=999ms")) == 5
    assert diff("--modify-window=1") == []


def test_the_summary_names_an_offset_that_all_times_share():
    set_times("new", (TIME // SECOND - 3600) * SECOND)
    assert "one offset: NEW is 3600 s earlier, as in another time zone" in summary(status=1)
    os.utime("new/a", (5, 5))
    assert "offset" not in summary(status=1)


@as_root
def test_the_summary_names_a_change_that_all_owners_share():
    run("chown", "-R", "1234", "new")
    assert "all 5 owners that differ share one change: user 0 -> 1234" in summary(status=1)
    os.chown("new/a", 99, 0)
    assert "share" not in summary(status=1)


@pytest.mark.parametrize("size", [1, 31, 32, 3000])
def test_attributes_are_compared_by_value_in_any_order(size):
    for root, names in [("old", "xy"), ("new", "yx")]:
        for name in names:
            set_xattr(f"{root}/d", f"user.{name}", name.encode() * (size if name == "x" else 0))
    assert diff() == []
    set_xattr("new/d", "user.x", b"x" * (size - 1) + b"!")
    set_xattr("new/d", "user.z", b"")
    assert diff() == [("META", "d", "xattrs user.x has another value, user.z is extra")]


@as_root
def test_it_says_when_attributes_are_hidden_from_it():
    set_xattr("old/a", "trusted.note", b"x")
    assert diff() == [("META", "a", "xattrs trusted.note is missing")]
    command = ["setpriv", "--bounding-set=-sys_admin", DIFF, "old", "new"]
    assert b"hidden in OLD and NEW for lack of privilege" in run(*command).stderr
    assert run(*command, "--meta=mode").stderr == b""


def test_acls_are_compared_by_meaning():
    setfacl("-m", "u:56:r", "new/a")
    setfacl("-x", "u:56", "new/a")
    assert "system.posix_acl_access" in os.listxattr("new/a")
    assert diff() == []
    setfacl("-d", "-m", "g:7:rx", "old/d")
    assert diff()[0][2].startswith("acls default user::rwx,group::r-x,group:7:r-x")


def test_named_entries_of_an_acl_may_be_stored_in_any_order():
    for root, users in [("old", [5, 6]), ("new", [6, 5])]:
        entries = [
            (1, 6, -1),
            *((2, 4, user) for user in users),
            (4, 4, -1),
            (16, 4, -1),
            (32, 4, -1),
        ]
        value = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
        set_xattr(f"{root}/a", "system.posix_acl_access", value)
    assert diff() == []


@as_root
def test_the_second_copy_of_an_acl_that_xfs_shows_is_ignored():
    set_xattr("new/a", "trusted.SGI_ACL_FILE", bytes(4))
    assert diff() == []


def test_hard_links_are_compared_within_the_trees():
    for root in ["old", "new"]:
        os.link(f"{root}/a", f"{root}/d/a2")
    os.link("old/b", "outside")
    os.link("old/a", "old/A")
    assert [line[:2] for line in diff("--meta=hardlinks")] == [("MISSING", "A")]
    os.remove("new/d/a2")
    os.link("new/b", "new/d/a2")
    assert diff("--meta=hardlinks")[1:] == [("META", "d/a2", "hardlinks same as a -> same as b")]
