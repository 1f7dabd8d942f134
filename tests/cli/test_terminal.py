"""What a person at a terminal sees."""

import os
import pty
import re
import subprocess

from tools import HASH, SPLIT, peer, run, sparse, unsanitized, write


def on_terminal(*command, until=None):
    """The exit status and all that was shown. The command is ended once `until` shows."""
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        try:
            while until is None or until not in shown:
                shown += os.read(ours, 65536)
            process.terminate()
        except OSError:  # How a terminal tells that its other end has closed.
            pass
    os.close(ours)
    return process.returncode, shown


def test_a_stream_is_neither_written_to_a_terminal_nor_awaited_from_one(tree):
    for command in [[SPLIT, tree], [HASH]]:
        status, shown = on_terminal(*command)
        assert status == 2
        assert b"it is a terminal" in shown


def test_names_cannot_command_the_terminal():
    write("t/\x1b]0;title\x07\u009b", 1)
    for command in [
        [HASH],
        [HASH, "-z"],
        [HASH, "--chunks", "4K"],
        [HASH, "--format=jsonl"],
        [SPLIT, "--list"],
    ]:
        status, shown = on_terminal(*command, "t")
        assert status == 0
        assert b"]0;title" in shown
        assert not any(control in shown for control in [b"\x1b]", b"\x07", b"\x9b"])


def test_progress_knows_the_total_long_before_the_end():
    sparse("0-large", 10**12)
    for index in range(20000):
        open(f"{index + 1}", "wb").close()
    _, shown = on_terminal(HASH, "--memory", "4M", ".", until=b"/s, ETA ")
    assert b"\x1b[J\r" in shown
    _, shown = on_terminal(HASH, "--memory", "4M", ".", until=b" of 1.00 TB (")
    assert re.search(rb" of 1.00 TB \(\d+%\), 0 files, ", shown)


@unsanitized
def test_looking_ahead_changes_nothing_with_or_without_room_to_spill():
    for index in range(300):
        write(f"t/{index}", 70000)
    for spill in [os.getcwd(), "/absent"]:
        result = run(
            HASH, "--progress", "--block-size", "64K", "t", "/proc/version", env={"TMPDIR": spill}
        )
        assert result.stdout == peer("t") + run("b3sum", "/proc/version").stdout
        assert b"dragon-hash: 21.0 MB of 21.0 MB (100%), 301 files, " in result.stderr
        assert b"\x1b" not in result.stderr
