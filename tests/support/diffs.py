"""Running dragon-diff, and making trees for it."""

import os
from pathlib import Path

import pytest
from tools import DIFF, run

TIME = 1_600_000_000_123_456_789
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")


def local_ssh(before="", after=""):
    """A DRAGON_SSH that runs the command here. `after` may pipe or redirect it."""
    script = Path("local-ssh").resolve()
    script.write_text(f'#!/bin/bash\nshift\n{before}\nsh -c "$*" {after}\n')
    script.chmod(0o755)
    return str(script)


def set_times(root, nanoseconds=TIME):
    for directory, subdirectories, files in os.walk(root):
        for name in [".", *subdirectories, *files]:
            os.utime(os.path.join(directory, name), ns=(TIME, nanoseconds), follow_symlinks=False)


def copy(source="old", target="new"):
    run("cp", "-a", source, target)


def lines_of(output):
    return [tuple(line.split("\t")) for line in output.decode().splitlines()]


def diff(*options, sides=("old", "new"), status=None, prefix=(), **keywords):
    """Its lines, split at tabs. The exit status must be the one that they call for."""
    result = run(*prefix, DIFF, *options, *sides, status=status, **keywords)
    lines = lines_of(result.stdout)
    if status is None:
        is_incomplete = any(line[0] == "UNREADABLE" for line in lines)
        assert result.returncode == (2 if is_incomplete else 1 if lines else 0), result.stderr
    return lines


def summary(*options, sides=("old", "new"), status=0, **keywords):
    return run(DIFF, "--summary", *options, *sides, status=status, **keywords).stderr.decode()
