"""Running dragon-dedup on the directory `d`, and judging it by what the file system says."""

import json
import os
import re
from pathlib import Path

from tools import DEDUP, run, shell, write

K = 1024
M = 1024 * K


def dedup(*options, status=0, paths=("d",), prefix=(), **keywords):
    """The report, with the lines of standard error as `errors`."""
    result = run(*prefix, DEDUP, "--format=json", *options, *paths, status=status, **keywords)
    assert status != 0 or result.stderr == b""
    return json.loads(result.stdout) | {"errors": result.stderr.decode().splitlines()}


def calls(*options, **keywords):
    """How often a run calls FIDEDUPERANGE, and its report."""
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=ioctl", "-o", "calls"]
    # LeakSanitizer cannot work under ptrace.
    report = dedup(*options, prefix=trace, env={"ASAN_OPTIONS": "detect_leaks=0"}, **keywords)
    return len(
        re.findall(r"ioctl\(\d+, \S*\s?\S*\s?FIDEDUPERANGE", Path("calls").read_text())
    ), report


def copies(size, *names):
    content = write(f"d/{names[0]}", size)
    for name in names[1:]:
        write(f"d/{name}", content)
    return content


def reflink(source, *targets):
    for target in targets:
        run("cp", "-a", "--reflink=always", source, target)


def appearance(directory="d"):
    """All that a user can see of the files, found without changing their access times."""
    found = {}
    for path in Path(directory).rglob("*"):
        if path.is_file():
            status = path.stat()
            with open(os.open(path, os.O_RDONLY | os.O_NOATIME), "rb") as file:
                content = hash(file.read())
            times = status.st_atime_ns, status.st_mtime_ns, status.st_ctime_ns
            attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
            found[path] = content, times, status.st_ino, status.st_mode, attributes
    return found


def extents(path):
    """The range, the place and the flags of each, as xfs_io prints them for any file system."""
    return shell(f"xfs_io -r -c 'fiemap -v' {path} | tail -n +3").stdout.decode()
