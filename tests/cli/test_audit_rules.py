"""What dragon-audit takes for damage, and what for an edit."""

import os
import time

import pytest
from audits import COMMAND, audit, change_record, changes, rot
from tools import UNPRIVILEGED, out, peer, write

SECOND = 10**9
HOUR = 3600 * SECOND
WHOLE = 1_577_934_245 * SECOND  # An odd number of seconds.
FINE = WHOLE + 563_117_837


def set_time(path, nanoseconds):
    os.utime(path, ns=(nanoseconds, nanoseconds))


def record(nanoseconds, names="f"):
    for name in names:
        write(f"tree/{name}", 9000)
        set_time(f"tree/{name}", nanoseconds)
    assert audit() == []


@pytest.mark.parametrize(
    ("size", "found"),
    [
        (0, ["CORRUPT", "tree/f", "bytes 0-8999"]),
        (8999, ["CORRUPT", "tree/f", "bytes 0-8999"]),
        (9001, ["MODIFIED", "tree/f"]),
    ],
)
def test_a_file_that_shrinks_under_its_time_is_corrupt_and_one_that_grows_is_not(size, found):
    record(FINE)
    os.truncate("tree/f", size)
    set_time("tree/f", FINE)
    assert changes("--quick", status=int(size < 9000)) == [found]
    assert audit(status=int(size < 9000)) == [found] * (size < 9000)


@pytest.mark.parametrize(
    ("recorded", "later", "is_damage"),
    [
        *((FINE, FINE - FINE % unit, True) for unit in [100, 10**3, 10**6, 10**7, SECOND]),
        (FINE, WHOLE + SECOND, True),
        (FINE, WHOLE - SECOND, True),
        (WHOLE, WHOLE + SECOND, True),
        (FINE, FINE + HOUR, True),
        (FINE, FINE - 37 - 23 * HOUR // 4, True),
        (FINE, FINE + 1, False),
        (FINE, FINE + SECOND, False),
        (FINE, WHOLE + 2 * SECOND, False),
        (WHOLE, FINE, False),
        (FINE, FINE + HOUR + 1000, False),
        (FINE, FINE + 48 * HOUR, False),
        (WHOLE, WHOLE + HOUR, False),
    ],
)
def test_other_bytes_under_the_same_instant_are_corrupt(recorded, later, is_damage):
    record(recorded)
    rot("tree/f")
    set_time("tree/f", later)
    assert changes(status=int(is_damage))[0][0] == ("CORRUPT" if is_damage else "MODIFIED")


@pytest.mark.parametrize("victim", "az")
@pytest.mark.parametrize("recorded", [WHOLE, FINE])
def test_a_shift_of_whole_seconds_is_believed_if_unchanged_files_show_it(victim, recorded):
    record(recorded, "amz")
    rot(f"tree/{victim}")
    for name in "amz":
        set_time(f"tree/{name}", WHOLE + SECOND - 2 * HOUR)
    assert audit(status=1) == audit(status=1) == [["CORRUPT", f"tree/{victim}", "bytes 0-8999"]]


def test_a_shift_counts_in_a_later_run_only_for_files_that_were_not_read_since():
    record(WHOLE, "amz")
    set_time("tree/m", WHOLE + HOUR)
    set_time("tree/z", WHOLE + HOUR)
    assert audit("--quick") == []
    for name, later in [("a", WHOLE + HOUR), ("z", WHOLE + 2 * HOUR)]:
        rot(f"tree/{name}")
        set_time(f"tree/{name}", later)
    assert [line[:2] for line in changes(status=1)] == [
        ["CORRUPT", "tree/a"],
        ["MODIFIED", "tree/z"],
    ]


@pytest.mark.parametrize("fraction", [0, 20_000_000])
def test_files_that_cron_rewrites_are_no_evidence_for_each_other(fraction):
    now = int(time.time()) * SECOND + fraction
    record(now - HOUR, "az")
    for name in "az":
        change_record(name, verified=(now - HOUR // 2) // 10**6)
    rot("tree/z")
    for name in "az":
        set_time(f"tree/{name}", now)
    assert changes() == [["MODIFIED", "tree/z"]]


@pytest.mark.parametrize(
    ("seconds_later", "found"), [(0.5, "MODIFIED"), (3, "CORRUPT"), (-3600, "CORRUPT")]
)
def test_an_edit_in_the_same_second_as_the_last_reading_is_an_edit(seconds_later, found):
    record(WHOLE)
    change_record("f", verified=int(WHOLE + seconds_later * SECOND) // 10**6)
    rot("tree/f")
    assert changes(status=int(found == "CORRUPT"))[0][0] == found


class TestUnreadable:
    REPLACED = ("UNREADABLE", "tree/f", "a file with other content has taken its place")

    @pytest.fixture(autouse=True)
    def unreadable(self):
        record(FINE, "fg")
        self.good = out(*COMMAND, "--manifest")
        os.chmod("tree/f", 0)
        assert audit(status=1, prefix=UNPRIVILEGED)[0][0] == "UNREADABLE"

    def salvage(self):
        os.remove("tree/f")
        write("tree/f", 5000)

    @pytest.mark.parametrize("by_release_1", [False, True])
    def test_other_bytes_do_not_close_it_but_the_right_ones_do(self, by_release_1):
        if by_release_1:
            change_record("f", dispute=0)
        self.salvage()
        assert audit("--fail-on=corrupt") == []
        assert audit(status=1) == audit(status=1) == [[*self.REPLACED]]
        assert out(*COMMAND, "--manifest") == self.good
        write("tree/f", 9000)
        assert audit("--quick") == []

    def test_nor_does_going_missing(self):
        os.remove("tree/f")
        assert audit("--fail-on=unreadable", status=1) == [["MISSING", "tree/f"]]
        write("tree/f", 5000)
        assert audit("--fail-on=unreadable", status=1) == [[*self.REPLACED]]

    @pytest.mark.parametrize("is_reported", [False, True])
    def test_a_salvaged_file_can_be_accepted(self, is_reported):
        os.utime("tree/f")
        assert audit("--accept=f", status=1, prefix=UNPRIVILEGED)[0][0] == "UNREADABLE"
        assert out(*COMMAND, "--manifest") == self.good
        self.salvage()
        if is_reported:
            audit(status=1)
        assert audit("--accept=f") == audit() == []
        assert out(*COMMAND, "--manifest") == peer("tree")


def test_a_verification_in_the_future_is_overdue_and_comes_first():
    record(FINE, "amz")
    change_record("z", verified=4_102_444_800_000)
    detail = "its last verification has the future date 2100-01-01T00:00:00Z; overdue files: 1"
    assert audit("--quick", "--overdue=30d", status=1) == [["OVERDUE", "tree/z", detail]]
    assert audit("-v", "--overdue=30d")[0] == ["OK", "tree/z"]
