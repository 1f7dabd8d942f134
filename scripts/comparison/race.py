"""One row of the table: two commands, timed in turn."""

import contextlib
import functools
import importlib.util
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from comparison import data

CORES = len(os.sched_getaffinity(0))
HEADING = "| Work | GB/s | MiB | Against | GB/s | Ratio | Goal |\n" + "|---" * 7 + "|"
# The digests in an output, whatever its order and the layout of its lines.
DIGESTS = "grep -oE '[0-9a-f]{8,}' | sort"


class SkippedError(Exception):
    pass


def output_of(command: str) -> bytes:
    shell = ["bash", "-o", "pipefail", "-c", command]
    result = subprocess.run(shell, check=False, capture_output=True)
    if result.returncode != 0:
        sys.exit(f"compare: {command}: failed\n{result.stderr.decode(errors='replace')}")
    return result.stdout


@functools.cache
def print_the_same(left: str, right: str) -> bool:
    """Several rows may have the same check, which is then made once."""
    return output_of(left) == output_of(right)


def timed(command: str) -> tuple[float, float]:
    """The seconds that a command takes, and the peak MiB of the largest of its processes."""
    start = time.perf_counter()
    shell = ["time", "--format=%M", "bash", "-o", "pipefail", "-c", command]
    result = subprocess.run(shell, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return time.perf_counter() - start, int(result.stderr.split()[-1]) / 1024


@dataclass(frozen=True)
class Race:
    work: str
    data: str
    ours: str
    peer_name: str
    # Of several commands, the fastest counts.
    peer: str | Sequence[str]
    goal: float
    # Commands that must print the same. By default, the digests of the two sides.
    same: tuple[str, str] | None = None
    # For a peer that prints its own rate: a filter that leaves it alone, in bytes a second.
    peer_rate: str = ""
    # For a row that compares bytes and not time: a command that prints DRAGON's ratio.
    ratio: str = ""
    cold: bool = False
    # How many copies of the data each side reads.
    copies: int = 1
    # Whether the peer drops what it has read from the page cache.
    peer_evicts: bool = False
    needs: Sequence[str] = ()
    setting: Callable[[], AbstractContextManager[None]] = contextlib.nullcontext

    def run(self, runs: int) -> str:
        for need in self.needs:
            if not (shutil.which(need) or importlib.util.find_spec(need)):
                raise SkippedError(f"install {need}")
        size = data.make(self.data) * self.copies
        peers = [self.peer] if isinstance(self.peer, str) else self.peer
        if not self.cold:
            # Running DRAGON would not do this: it reads a large cold file with O_DIRECT.
            data.load(self.data)
        with self.setting():
            # Processes that run together may interleave their lines.
            serial = re.sub(r" -P\d+", "", peers[0])
            left, right = self.same or (f"{self.ours} | {DIGESTS}", f"{serial} | {DIGESTS}")
            if not print_the_same(left, right):
                sys.exit(f"compare: {self.work}: the digests differ")
            turns = [
                [*self.time(self.ours), *(self.time_peer(peer, size) for peer in peers)]
                for _ in range(runs)
            ]
            ours, memory, *theirs = (
                statistics.median(column) for column in zip(*turns, strict=True)
            )
            best = self.peer_seconds(theirs, runs)
            ratio = float(output_of(self.ratio)) if self.ratio else best / ours
        cells = [
            self.work,
            f"{size / ours / 1e9:.3g}",
            f"{memory:.0f}",
            self.peer_name.replace("|", "\\|"),
            f"{size / best / 1e9:.3g}",
            f"{ratio:.2f}",
            f"{self.goal:g}",
        ]
        return "| " + " | ".join(cells) + " |"

    def peer_seconds(self, of_each_peer: Sequence[float], runs: int) -> float:
        del runs
        return min(of_each_peer)

    def time(self, command: str) -> tuple[float, float]:
        os.sync()  # What the other side wrote must not be flushed in this one's time.
        if self.cold:
            data.evict(self.data)
        elif self.peer_evicts:
            data.load(self.data)
        return timed(command)

    def time_peer(self, command: str, size: int) -> float:
        if self.peer_rate:
            return size / float(output_of(f"{command} | {self.peer_rate}"))
        return self.time(command)[0]
