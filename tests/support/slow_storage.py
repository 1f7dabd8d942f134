"""Slow and faulty storage, made with support/slow_fs.cpp."""

import collections
import contextlib
import os
import subprocess
from pathlib import Path

import pytest
from tools import BUILD, SOURCE, run

PROGRAM = BUILD / "tests/slow-fs"
Request = collections.namedtuple("Request", "offset size in_flight path")


def require_fuse():
    if os.geteuid() != 0 or not PROGRAM.exists() or not os.access("/dev/fuse", os.W_OK):
        pytest.skip("it needs root and FUSE")


def requests(log, kind="read"):
    """What a file system has logged so far."""
    lines = [line.split(" ", 4) for line in Path(log).read_text().split("\n")[:-1]]
    return [Request(*map(int, line[1:4]), line[4]) for line in lines if line[0] == kind]


@contextlib.contextmanager
def mounted(source, point, *settings):
    """Its log is `NAME.log`, for the mount point's NAME. It can hang while `hang` exists."""
    require_fuse()
    Path(point).mkdir(parents=True, exist_ok=True)
    log = Path(f"{Path(point).name}.log").resolve()
    log.write_text("")
    if run(PROGRAM, Path(source).resolve(), point, f"log={log}", *settings, status=None).returncode:
        pytest.skip("FUSE cannot be mounted here")
    try:
        yield point
    finally:
        Path("hang").unlink(missing_ok=True)
        run("umount", "--lazy", "--no-canonicalize", Path(point).absolute())


def hangs(what="hang"):
    """The setting that makes all requests, or with hang_reads only reads, wait for `hang` to go."""
    return f"{what}={Path('hang').resolve()}"


@contextlib.contextmanager
def started(*command):
    """A process whose standard error goes to the file `errors`. The storage is back at the end."""
    with (
        open("errors", "wb") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        try:
            yield process
        finally:
            Path("hang").unlink(missing_ok=True)


def on_spinning_disk(source, script, settings):
    """Runs a shell script with a cold copy of `source` at $DISKS/0."""
    require_fuse()
    if run("losetup", "--find", status=None).returncode != 0:
        pytest.skip("loop devices cannot be made here")
    env = {"DISK_SETTINGS": settings, "DRAGON_BUILD": str(BUILD)}
    env["DISK_IMAGES"] = str(Path("images").resolve())
    return run(
        SOURCE / "scripts/simulated-disks", "hdd", source, "1", "bash", "-ec", script, env=env
    )
