"""The rows that show how time and memory grow from 100,000 files to 1,000,000.

The files are of 1 KiB, and each has one duplicate. They lie in an XFS image in /dev/shm, so that
changes in a disk's speed do not distort the result. Each command starts with nothing cached. The
figures for 100,000 files are medians, and those for 1,000,000 are from a single run.
"""

import contextlib
import functools
import os
import shutil
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from comparison.race import SkippedError, output_of, timed

HEADING = (
    "| Work | Seconds for 100,000 files | MiB | For 1,000,000 | MiB | Growth in time | Goal |\n"
)
HEADING += "|---" * 7 + "|"
FEW, MANY = 100_000, 1_000_000
GOAL = "about 10, under 150 MiB"
TREES = Path("scale")
# dragon-dedup is last, since it changes the tree. The kernel reads each duplicate again to compare
# it, and a small tree is more likely than a large one to be still cached by then. With --direct
# neither is, so that row shows the growth of the work alone.
COMMANDS = {
    "dragon-hash": "dragon-hash --use cpu -o scale.b3 scale/old",
    "dragon-audit, first run": "dragon-audit --use cpu --db scale/db scale/old",
    "dragon-audit, second run": "dragon-audit --use cpu --db scale/db scale/old",
    "dragon-diff": "dragon-diff --use cpu scale/old scale/new",
    "dragon-dedup": "dragon-dedup --use cpu scale/old",
    "dragon-dedup --direct": "dragon-dedup --use cpu --direct scale/new",
}


@contextlib.contextmanager
def trees_of(count: int) -> Iterator[str]:
    """Gives a command that takes the trees out of the kernel's caches."""
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as image:
        image.truncate(8 << 30)
        TREES.mkdir(exist_ok=True)
        output_of(f"mkfs.xfs -q -b size=1024 {image.name} && mount -o loop {image.name} {TREES}")
        try:
            for first in range(0, count, 1000):
                directory = TREES / f"old/{first // 1000:03}"
                directory.mkdir(parents=True)
                for index in range(first, first + 1000):
                    content = (index % (count // 2)).to_bytes(8, "big") * 128
                    (directory / f"{index:07}").write_bytes(content)
            output_of(f"cp -a --reflink=never {TREES}/old {TREES}/new; sync")
            yield f"umount {TREES} && mount -o loop {image.name} {TREES}"
        finally:
            output_of(f"umount {TREES}")


def measure(count: int) -> dict[str, tuple[float, float]]:
    """The seconds and the MiB of each command."""
    figures = {}
    with trees_of(count) as remount:
        for work, command in COMMANDS.items():
            output_of(remount)
            figures[work] = timed(command)
    return figures


@functools.cache
def measurements(count: int, runs: int) -> list[dict[str, tuple[float, float]]]:
    return [measure(count) for _ in range(runs)]


class Row:
    def __init__(self, command: str) -> None:
        self.command = command
        self.work = f"{command}, at two sizes"

    def run(self, runs: int) -> str:
        if os.geteuid() != 0 or not shutil.which("mkfs.xfs"):
            raise SkippedError("it needs root and xfsprogs")
        few, few_memory = self.medians(FEW, runs)
        many, many_memory = self.medians(MANY, 1)
        return (
            f"| {self.command} | {few:.3g} | {few_memory:.0f} | {many:.3g} | {many_memory:.0f} "
            f"| {many / few:.1f} | {GOAL} |"
        )

    def medians(self, count: int, runs: int) -> tuple[float, float]:
        figures = [run[self.command] for run in measurements(count, runs)]
        seconds, memory = zip(*figures, strict=True)
        return statistics.median(seconds), statistics.median(memory)


ROWS = [Row(command) for command in COMMANDS]
