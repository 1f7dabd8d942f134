"""The rows for dragon-diff."""

from comparison.race import Race
from comparison.storage import Disks, SimulatedRace

# The copy is made once, and each of the tools must then find nothing.
COPY = "[ -d medium.copy ] || cp -a medium medium.copy; cat medium/* medium.copy/* >/dev/null"
TWO_DISKS = Disks("hdd", 2)
ON_DISKS = "dragon-diff --use cpu $DISKS/0 $DISKS/1"


def peers(old: str, new: str) -> list[str]:
    return [f"rsync -naci {old}/ {new}/", f"diff -r {old} {new}"]


RACES = [
    SimulatedRace(
        "dragon-diff, two spinning disks, large files",
        "shelf",
        ON_DISKS,
        "dragon-hash of one of them",
        "dragon-hash --use cpu $DISKS/0",
        0.85,
        (TWO_DISKS.around("shelf", ON_DISKS), "true"),
        disks=TWO_DISKS,
    ),
    SimulatedRace(
        "dragon-diff, two spinning disks, 4,000 small files",
        "few",
        ON_DISKS,
        "the faster of rsync -nac and diff -r",
        peers("$DISKS/0", "$DISKS/1"),
        4,
        (TWO_DISKS.around("few", ON_DISKS), "true"),
        needs=["rsync"],
        disks=TWO_DISKS,
    ),
    Race(
        "dragon-diff --cached, 512 files",
        "medium",
        "dragon-diff --use cpu --cached medium medium.copy",
        "the faster of rsync -nac and diff -r",
        peers("medium", "medium.copy"),
        1,
        (f"{COPY}; dragon-diff --cached medium medium.copy", "diff -r medium medium.copy"),
        needs=["rsync"],
    ),
]
