"""Making the Nth system call of a kind fail, with support/failing_calls.cpp."""

import itertools
from pathlib import Path

from tools import BUILD

MARK = Path("has-failed")
CAUSES = rb"Input/output error|No space left|disk is full|starting a thread|I/O error|cannot read"


def failing_at(kind, call, way):
    """The environment that fails one call."""
    return {
        "LD_PRELOAD": str(BUILD / "tests/libfailing-calls.so"),
        "FAIL_KIND": kind,
        "FAIL_AT": str(call),
        way: "yes",
        "FAIL_MARK": str(MARK.resolve()),
    }


def failing(*kinds, ways=("FAIL_ONCE", "FAIL_ONWARD")):
    """Environments that fail each call in turn: first alone, and then with all after it."""
    for kind, way in itertools.product(kinds, ways):
        for call in itertools.count(1):
            MARK.unlink(missing_ok=True)
            yield failing_at(kind, call, way)
            if not MARK.exists():
                assert call > 1, f"the run has no {kind}"
                break
