"""The rows for cold data: on this machine's disk, and on those of scripts/simulated-disks."""

import os
import shlex
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from comparison.data import load
from comparison.local import FIO_READS, PYTHON, dragon, in_parallel
from comparison.race import DIGESTS, Race, SkippedError, output_of, timed

SIMULATED_DISKS = shlex.quote(str(Path(__file__).parents[1] / "simulated-disks"))
DISK_ORDER = shlex.quote(str(Path(__file__).with_name("disk_order.py")))
AUDIT = "rm -f audit.db; dragon-audit --use cpu --db audit.db"


@dataclass(frozen=True)
class Disks:
    kind: str
    count: int = 1
    settings: str = ""

    def around(self, data: str, command: str) -> str:
        """A command that runs `command` with fresh, cold copies of the data under $DISKS."""
        return (
            f"DISK_IMAGES=$PWD/images DISK_SETTINGS={shlex.quote(self.settings)} {SIMULATED_DISKS} "
            f"{self.kind} {data} {self.count} bash -o pipefail -ec {shlex.quote(command)}"
        )


@dataclass(frozen=True)
class SimulatedRace(Race):
    disks: Disks = Disks("hdd")

    def run(self, runs: int) -> str:
        if os.geteuid() != 0:
            raise SkippedError("it needs root")
        return super().run(runs)

    def time(self, command: str) -> tuple[float, float]:
        """Leaves out the time for mounting."""
        measured = f"command time --format=%M -o peak bash -o pipefail -ec {shlex.quote(command)}"
        script = f"start=$EPOCHREALTIME; {measured} >/dev/null; echo $start $EPOCHREALTIME $(<peak)"
        start, end, peak = map(float, output_of(self.disks.around(self.data, script)).split())
        return end - start, peak / 1024


@dataclass(frozen=True)
class ColdAgainstWarm(Race):
    """The other side is no faster than our own command on cached data."""

    def peer_seconds(self, of_each_peer: Sequence[float], runs: int) -> float:
        load(self.data)
        return max(min(of_each_peer), statistics.median(timed(self.ours)[0] for _ in range(runs)))


def for_each_tool(
    work: str, data: str, disks: Disks, peer_name: str, peer: str | Sequence[str], goal: float
) -> list[Race]:
    ours = dragon("$DISKS")
    # The manifest for -c is made here too.
    digests = f"cd $DISKS; dragon-split . | dragon-hash | tee $OLDPWD/disks.b3 | {DIGESTS}"
    expected = f"for _ in $(seq {disks.count}); do {in_parallel(data, 500, 'b3sum', 1)}; done"
    same = (disks.around(data, digests), f"{expected} | {DIGESTS}")
    commands = {
        "": ours,
        ", -c": "dragon-hash --use cpu -c -q -C $DISKS disks.b3",
        ", audit": f"{AUDIT} $DISKS",
    }
    needs = ["fio"] if "fio" in peer_name else []
    return [
        SimulatedRace(
            work + tool, data, command, peer_name, peer, goal, same,
            copies=disks.count, needs=needs, disks=disks,
        )
        for tool, command in commands.items()
    ]  # fmt: skip


FIO = "fio --name=read --filename=$DISKS/0/file --readonly --rw=read"
RACES = [
    *(
        race
        for work, data in [("large files", "shelf"), ("10,000 small files on each", "many")]
        for race in for_each_tool(
            f"8 spinning disks, {work}",
            data,
            Disks("hdd", 8),
            "a dragon-hash for each disk",
            "for disk in $DISKS/*; do dragon-hash --use cpu $disk & done; wait",
            0.9,
        )
    ),
    *for_each_tool(
        "a spinning disk, 4,000 small files",
        "few",
        Disks("hdd"),
        "reading in disk order",
        f"{PYTHON} {DISK_ORDER} $DISKS",
        0.8,
    ),
    *for_each_tool(
        "a spinning disk, one file",
        "gibibyte",
        Disks("hdd"),
        "dd",
        "dd if=$DISKS/0/file of=/dev/null bs=1M status=none",
        0.95,
    ),
    *for_each_tool(
        "a file server 1 ms away, 10,000 small files",
        "many",
        Disks("server"),
        "xargs -P64 b3sum",
        in_parallel("$DISKS", 100, "b3sum", 64),
        1,
    ),
    *for_each_tool(
        "a file server 5 ms away, one file",
        "gibibyte",
        Disks("server", settings="latency_us=5000"),
        "the best fio read",
        [
            f"{FIO} --bs=1M --numjobs=32 --size=32M --offset_increment=32M --thread",
            f"{FIO} --bs=1M --direct=1 --ioengine=libaio --iodepth=32",
        ],
        0.8,
    ),
    Race(
        "this disk, one file, blake3",
        "big",
        dragon("big"),
        "the best fio read",
        FIO_READS,
        0.95,
        (dragon("big"), "b3sum big"),
        cold=True,
        needs=["fio"],
    ),
    ColdAgainstWarm(
        "this disk, one file, sha256",
        "big",
        dragon("big", "-a sha256"),
        "the slower of fio and itself, warm",
        FIO_READS,
        0.9,
        (dragon("big", "-a sha256"), "sha256sum big"),
        cold=True,
        needs=["fio"],
    ),
    *(
        Race(
            f"this disk, 100,000 small files{tool}",
            "small",
            command,
            "xargs -P16 b3sum",
            in_parallel("small", 500, "b3sum", 16),
            1,
            (f"{check} | {DIGESTS}", f"{in_parallel('small', 500, 'b3sum', 1)} | {DIGESTS}"),
            cold=True,
        )
        for tool, command, check in [
            ("", dragon("small"), dragon("small")),
            (
                ", audit",
                f"{AUDIT} small",
                f"{AUDIT} small; dragon-audit small --db audit.db --manifest",
            ),
        ]
    ),
]
