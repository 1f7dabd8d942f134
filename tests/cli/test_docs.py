"""The help, the manual and the completions agree with each other, and work."""

import re
from pathlib import Path

import pytest
from tools import BUILD, SOURCE, TOOLS, out, run

COMPLETIONS = SOURCE / "completions"


@pytest.mark.parametrize("tool", TOOLS)
def test_the_manual_has_every_option(tool):
    text = out(TOOLS[tool], "--help").decode()
    assert len(text.splitlines()) <= 90
    assert text.split("\n\n")[-1].startswith("Examples:")
    manual = (SOURCE / f"man/{tool}.1.md").read_text()
    options = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)", text, re.MULTILINE)
    assert len(options) > 10
    assert [
        name
        for names in options
        for name in names
        if name and not re.search(f"`{name}[` []", manual)
    ] == []


def test_every_page_is_rendered_and_named_in_the_readme():
    for page in (SOURCE / "man").glob("*.md"):
        assert f"man/{page.name}" in (SOURCE / "README.md").read_text()
        rendered = (BUILD / f"man/man{page.stem[-1]}/{page.stem}").read_text()
        assert ".SH" in rendered
        assert rendered.count("_") == page.read_text().count("_"), page.name


def test_the_completions_are_up_to_date():
    out(SOURCE / "scripts/make-completions", "--programs", BUILD / "bin", "--into", ".")
    made = list(Path().iterdir())
    assert len(made) == 3 * len(TOOLS)
    for path in made:
        assert path.read_text() == (COMPLETIONS / path.name).read_text(), (
            "run scripts/make-completions"
        )


def test_bash_completes():
    script = 'source "$0"; _dragon_hash dragon-hash "$2" "$1"; echo "${COMPREPLY[@]}"'
    assert (
        out("bash", "-c", script, COMPLETIONS / "dragon-hash.bash", "-a", "xx")
        == b"xxh128 xxh3 xxh32 xxh64\n"
    )
    assert out("bash", "-c", script, COMPLETIONS / "dragon-hash.bash", "", "--chu") == b"--chunks\n"


def test_fish_completes():
    script = "source $argv[1]; complete -C 'dragon-hash --format j'"
    assert run(
        "fish", "--no-config", "-c", script, COMPLETIONS / "dragon-hash.fish"
    ).stdout.startswith(b"jsonl")


def test_zsh_completes():
    script = """zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell "fpath=($1 \\$fpath); autoload compinit; compinit -uD"
        zpty -w shell $'dragon-hash --form\\tj\\t\\001echo finished-$((1+1)) '
        zpty -r shell shown '*finished-2*\n'; print -r -- $shown"""
    shown = run(
        "zsh", "-fc", script, "zsh", COMPLETIONS, env={"TERM": "xterm", "EDITOR": "", "VISUAL": ""}
    ).stdout
    assert re.search(rb"finished-2 dragon-hash --format[= ]jsonl", shown)


@pytest.mark.parametrize(
    ("tool", "typed", "meant"),
    [
        *((tool, "--hlep", "--help") for tool in TOOLS),
        ("dragon-hash", "--chunk=4K", "--chunks"),
        ("dragon-hash", "--ignore", "--ignore-missing"),
        ("dragon-audit", "--repair", "--repair-from"),
        ("dragon-dedup", "--DryRun", "--dry-run"),
    ],
)
def test_a_mistyped_option_gets_a_suggestion(tool, typed, meant):
    result = run(TOOLS[tool], typed, status=3 if tool == "dragon-probe" else 2)
    assert f"{typed}: no such option; the nearest is {meant};" in str(result.stdout + result.stderr)
