"""An empty value, as from --option=$UNSET, never takes the next argument."""

import re
from pathlib import Path

import pytest
from tools import HASH, TOOLS, out, peer, run, sweep, write

ARGUMENTS = {
    "dragon-audit": ["--db=db", "OPTION", "precious"],
    "dragon-diff": ["OPTION", "precious", "precious2"],
    "dragon-serve": ["--check-config", "OPTION", "--check-config"],
    "dragon-probe": ["OPTION", "unix:precious"],
}


@pytest.mark.parametrize("tool", TOOLS)
@sweep
def test_every_option_but_exclude_refuses_it(tool):
    content = write("precious", 100)
    options = re.findall(
        r"^  (?:-\w, |    )(--[\w-]+) \S", out(TOOLS[tool], "--help").decode(), re.M
    )
    assert len(options) > 4
    for option in set(options) - {"--exclude"}:
        arguments = ARGUMENTS.get(tool, ["OPTION", "precious"]) + ["-c"] * (
            option in ("--complete", "--strip-prefix")
        )
        if tool == "dragon-probe" and option in ("--allow", "--audit-db", "--overdue"):
            arguments = ["--web=0", "--audit-db=db", *arguments]
        result = run(
            TOOLS[tool],
            *(f"{option}=" if argument == "OPTION" else argument for argument in arguments),
            status=3 if tool == "dragon-probe" else 2,
        )
        assert b" '': " in result.stderr + result.stdout, option
    assert Path("precious").read_bytes() == content


def test_what_worked_with_an_empty_value_still_does(tree):
    assert out(HASH, "--exclude=", tree) == out(HASH, "--exclude", "", tree) == peer(tree)
    assert run(HASH, "--progress=", tree).stdout == peer(tree)


@pytest.mark.parametrize("option", ["-o", "-xo", "--output"])
def test_a_value_or_an_operand_may_look_like_such_an_option(option):
    write("--stats=", 5)
    out(HASH, option, "--format=", "--", "--stats=")
    assert Path("--format=").read_bytes() == out("b3sum", "--", "--stats=")
