"""The rows for dragon-dedup, on an XFS image. Each run starts cold, with nothing shared."""

import os
import random
import shutil
import statistics
from dataclasses import dataclass
from pathlib import Path

from comparison.data import MIB
from comparison.race import SkippedError, output_of, timed

HEADING = "| Work | Seconds | MB freed | Against | Seconds | MB freed | Ratio | Goal |\n"
HEADING += "|---" * 8 + "|"
ORIGINALS = 3000
COPIES = 750
TREE = Path("xfs")


def mount() -> None:
    """With direct I/O, the image is not in the page cache either."""
    device = output_of("losetup --find --show --direct-io=on xfs.image").decode().strip()
    # The device goes when it is unmounted.
    output_of(f"mkdir -p {TREE}; mount {device} {TREE}; losetup --detach {device}")


def free_bytes_when_cold() -> int:
    output_of(f"umount {TREE}")
    mount()
    return shutil.disk_usage(TREE).free


def make_image() -> None:
    output_of("truncate -s 12G xfs.image; mkfs.xfs -q xfs.image")
    mount()
    chance = random.Random(1)
    for index in range(ORIGINALS):
        path = TREE / f"{index // 100}/{index}"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(os.urandom(chance.randint(16 << 10, 4 * MIB)))
    output_of(f"umount {TREE}")


def measure(command: str) -> tuple[float, int]:
    """The seconds that it takes, and the bytes that it frees."""
    for index in random.Random(2).sample(range(ORIGINALS), COPIES):
        copy = TREE / f"{index * 7 % 30}/{index}.copy"
        copy.unlink(missing_ok=True)
        copy.write_bytes((TREE / f"{index // 100}/{index}").read_bytes())
    free = free_bytes_when_cold()
    seconds = timed(f"{command} {TREE}")[0]
    return seconds, free_bytes_when_cold() - free


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    peer: str
    goal: float

    def run(self, runs: int) -> str:
        if os.geteuid() != 0 or not shutil.which("duperemove"):
            raise SkippedError("it needs root and duperemove")
        if not Path("xfs.image").exists():
            make_image()
        mount()
        try:
            turns = [(*measure(self.ours), *measure(self.peer)) for _ in range(runs)]
        finally:
            output_of(f"umount {TREE}")
        ours, our_bytes, theirs, their_bytes = map(statistics.median, zip(*turns, strict=True))
        return (
            f"| {self.work} | {ours:.3g} | {our_bytes / 1e6:.1f} | {self.peer} | {theirs:.3g} "
            f"| {their_bytes / 1e6:.1f} | {theirs / ours:.2f} | {self.goal:g} |"
        )


ROWS = [
    Row("whole files", "dragon-dedup --use cpu", "duperemove -rd", 2),
    Row(
        "--chunks 128K",
        "dragon-dedup --use cpu --chunks 128K",
        "duperemove -rd --dedupe-options=partial",
        3,
    ),
]
