"""The rows that time today's programs against an earlier release's, from the page cache."""

import shlex

from comparison import local
from comparison.race import Race

# No more than 3% slower.
GOAL = 1 / 1.03
CHECK = "dragon-hash --use cpu -c -q small.b3"


def races(old_programs: str) -> list[Race]:
    def against_old(work: str, data: str, command: str, same: tuple[str, str] | None) -> Race:
        old = f"PATH={shlex.quote(old_programs)}:$PATH; {command}"
        return Race(work, data, command, "release 1", old, round(GOAL, 2), same)

    first_with_command = {race.ours: race for race in reversed(local.RACES)}
    rows = [
        against_old(race.work, race.data, race.ours, race.same if "analyze" in race.ours else None)
        for race in local.RACES
        if first_with_command.get(race.ours) is race
    ]
    make_and_check = (f"dragon-hash -o small.b3 small && {CHECK}", "true")
    return [*rows, against_old("-c, 100,000 small files", "small", CHECK, make_and_check)]
