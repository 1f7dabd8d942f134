"""The rows that show how many cores a run could use: its busiest thread's share of the CPU time.

A thread that does a tenth of the work limits a run to ten cores. The shares do not depend much on
how many cores there are, so a small machine shows them too.
"""

import contextlib
import os
import shlex
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from comparison import data
from comparison.race import output_of

HEADING = (
    "| Work, with -j32 | CPU seconds | Busiest threads | Their shares | Goal |\n" + "|---" * 5 + "|"
)
WORKERS = "--use cpu -j32"


def thread_times(command: str) -> tuple[float, dict[str, float]]:
    """A program's CPU seconds, and for each name that its threads have, those of the busiest."""
    process = subprocess.Popen(shlex.split(command), stdout=subprocess.DEVNULL)
    tasks = Path(f"/proc/{process.pid}/task")
    seen: dict[Path, tuple[str, float]] = {}
    # A thread's figures go when it ends, so they are read again and again. Those of the main
    # thread stay until the process is reaped.
    has_ended = False
    while not has_ended:
        time.sleep(0.002)
        has_ended = bool(os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT))
        for task in tasks.iterdir():
            with contextlib.suppress(OSError):
                nanoseconds = int((task / "schedstat").read_text().split()[0])
                seen[task] = (task / "comm").read_text().strip(), nanoseconds / 1e9
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"compare: {command}: failed")
    return usage.ru_utime + usage.ru_stime, dict(sorted(seen.values()))


@dataclass(frozen=True)
class Shares:
    work: str
    data: str
    command: str
    preparation: str = "true"

    def run(self, runs: int) -> str:
        data.make(self.data)
        data.load(self.data)
        output_of(self.preparation)
        samples = [thread_times(self.command) for _ in range(runs)]
        shares = {
            name: statistics.median(times.get(name, 0) / total for total, times in samples)
            for name in samples[0][1]
        }
        busiest = sorted(shares, key=lambda name: -shares[name])[:3]
        cells = [
            self.work,
            f"{statistics.median(total for total, _ in samples):.2f}",
            ", ".join(busiest),
            ", ".join(f"1/{1 / max(shares[name], 1e-3):.1f}" for name in busiest),
            "1/16",
        ]
        return "| " + " | ".join(cells) + " |"


ROWS = [
    Shares("blake3, 100,000 small files", "small", f"dragon-hash {WORKERS} small"),
    Shares("xxh128 of 4K chunks", "big", f"dragon-hash {WORKERS} -a xxh128 --chunks 4K big"),
    Shares(
        "xxh128 of cdc:16K chunks", "big", f"dragon-hash {WORKERS} -a xxh128 --chunks cdc:16K big"
    ),
    Shares("dragon-analyze, 4K chunks", "big", f"dragon-analyze {WORKERS} --chunks 4K big"),
    Shares(
        "-c, 100,000 small files",
        "small",
        f"dragon-hash {WORKERS} -c -q small.b3",
        "dragon-hash -o small.b3 small",
    ),
]
