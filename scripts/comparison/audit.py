"""The rows for what dragon-audit does after its first run."""

import json
import statistics
from collections.abc import Callable
from dataclasses import dataclass

from comparison import data
from comparison.race import output_of, timed

HEADING = "| Work | Figure | Measured | Goal |\n" + "|---" * 4 + "|"


@dataclass(frozen=True)
class Row:
    work: str
    data: str
    figure: str
    measure: Callable[[], float]
    goal: str

    def run(self, runs: int) -> str:
        data.make(self.data)
        measured = statistics.median(self.measure() for _ in range(runs))
        return f"| {self.work} | {self.figure} | {measured:.3g} | {self.goal} |"


def audit(tree: str) -> str:
    """The command for a run over `tree`. It makes the first run, if there has been none."""
    command = f"dragon-audit --use cpu --db {tree}.db {tree}"
    output_of(f"[ -f {tree}.db ] || {command}")
    return command


def quick_run_over_find() -> float:
    ours = timed(f"{audit('million')} --quick")[0]
    return ours / timed("find million -printf '%s %T@'")[0]


def bytes_read_after_rename() -> float:
    output_of(f"mkdir moved; mv small/* moved; mv moved small; {audit('small')} --quick")
    summary = json.loads(output_of(f"{audit('small')} --summary --format jsonl"))
    output_of(f"mv small/moved/* small; rmdir small/moved; {audit('small')} --quick")
    return float(summary["last_run"]["bytes_read"])


def backup_read_for_repair() -> float:
    """The backup is the data set itself, and what is read of it is taken from strace."""
    output_of("[ -d repair ] || (mkdir repair; cp -p big repair)")
    repair = audit("repair")
    output_of(
        "printf rot! | dd of=repair/big bs=1 seek=3G conv=notrunc; touch -r big repair/big; "
        f"strace -f -o calls -e trace=pread64,read -P $PWD/big {repair} --repair-from . --force big"
        " && cmp big repair/big"
    )
    return int(output_of("awk '/ = [0-9]+$/ { sum += $NF } END { print sum }' calls")) / data.MIB


ROWS = [
    Row(
        "--quick, 1,000,000 unchanged files",
        "million",
        "time over that of find -printf '%s %T@'",
        quick_run_over_find,
        "at most 1.5",
    ),
    Row(
        "100,000 files in renamed directories", "small", "bytes read", bytes_read_after_rename, "0"
    ),
    Row(
        "mending 4 bytes of a 4 GiB file",
        "big",
        "MiB read from the backup",
        backup_read_for_repair,
        "at most 32",
    ),
]
