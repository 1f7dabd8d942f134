"""dragon-diff with a side on another machine, which a script in place of ssh stands for."""

import os
import random
from pathlib import Path

import pytest
from diffs import copy, diff, local_ssh, set_times, summary
from tools import DIFF, run, sweep, write

THERE = ["old", "user@host:new"]


@pytest.fixture(autouse=True)
def trees():
    for name in ["old/a", "old/d/b", "old/d/c"]:
        write(name, 3000)
    set_times("old")
    copy()


def failure(ssh, *options):
    result = run(DIFF, *options, *THERE, env={"DRAGON_SSH": ssh}, status=2)
    return result.stderr.decode()


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def text(content):
    return varint(len(content)) + content


def entry(path, mode=0o100644, size=0):
    """As THE EXCHANGE in dragon-diff(1) has it."""
    identity = b"".join(map(varint, [1, 1, size, 0, 0, 0, 0]))
    attributes = varint(mode) + text(b"0") * 2 + bytes(3)
    return text(bytes([3, 0, 0]) + text(path) + identity + bytes([1, 0, 0, 1]) + attributes)


START = b"dragon-diff exchange 1 1\n" + text(b"\0" + text(b"there") + text(b"boot") + b"\1")
ROOT = entry(b".", 0o40755)
END = text(b"\4")


def answering(content, then="cat >/dev/null"):
    write("answer", content)
    return local_ssh(f"cat answer; {then}; exit")


@pytest.mark.parametrize("sides", [THERE, ["host:old", "new"], ["[::1]:old", "u@[::1]:~/new"]])
def test_either_side_or_both_may_be_elsewhere(sides):
    env = {"DRAGON_SSH": local_ssh()}
    assert diff("--state=db", sides=sides, env=env) == []
    assert "content: 0 bytes read" in summary("--state=db", sides=sides, env=env)
    write("new/d/b", 3000)
    assert diff("--meta=none", "--state=db", sides=sides, env=env) == [("CONTENT", "d/b")]


def test_a_path_never_reaches_the_remote_shell():
    name = "it's $(touch hit); a:b"
    os.rename("new", name)
    assert diff(sides=["old", f"host:{name}"], env={"DRAGON_SSH": local_ssh()}) == []
    assert diff(sides=["old", f"./{name}"]) == []
    assert not os.path.exists("hit")


def test_the_same_directory_is_refused_through_ssh_too():
    env = {"DRAGON_SSH": local_ssh()}
    assert "the same directory" in summary(sides=["old", "host:old"], env=env, status=2)


def test_only_the_default_ssh_gets_options_and_the_program_is_a_command():
    write("bin/ssh", b'#!/bin/sh\nprintf "%s|" "$@" >arguments\n')
    os.chmod("bin/ssh", 0o755)
    options = ["--remote-program", "sudo -n /opt/dragon-diff"]
    run(DIFF, *options, *THERE, env={"PATH": str(Path("bin").resolve())}, status=2)
    command = "user@host|sudo -n /opt/dragon-diff|--server|"
    assert Path("arguments").read_text() == f"-T|-o|RemoteCommand=none|{command}"
    failure("bin/ssh -i key", *options)
    assert Path("arguments").read_text() == f"-i|key|{command}"


@pytest.mark.parametrize(
    ("before", "options", "message"),
    [
        (
            "echo Welcome",
            [],
            "'Welcome' came through ssh before dragon-diff's answer; a login script",
        ),
        ("printf 'hi\\033[2J'", [], "'hi\\x1b[2J' came through ssh"),
        ("", ["--remote-program=absent"], "absent was not found there"),
        ("", ["--remote-program=true"], "true ended with status 0 without answering"),
        ("echo 'No route' >&2; exit 255", [], "host: No route"),
        ("rm -r new", [], "user@host:new: No such file"),
        ("echo 'dragon-diff exchange 2 3'; exit", [], "speaks versions 2 to 3"),
    ],
)
def test_a_side_that_cannot_start_is_explained(before, options, message):
    assert message in failure(local_ssh(before), *options)


def test_messages_from_the_other_machine_stay_text():
    ssh = local_ssh("printf 'a\\033[2Jb\\n' >&2")
    assert "host: a\\x1b[2Jb\n" in summary(sides=THERE, env={"DRAGON_SSH": ssh})


def test_options_for_the_storage_reach_the_other_side():
    write("bad.yaml", b"rate: nonsense")
    ssh = local_ssh("export DRAGON_CONFIG=bad.yaml")
    assert "nonsense" in failure(ssh)
    assert diff("--rate=1G", sides=THERE, env={"DRAGON_SSH": ssh}) == []


def test_little_crosses_the_network():
    for number in range(2000):
        write(f"old/many/{number // 20}/file-{number}.txt", 1000)
    write("old/large", 20 << 20)
    run("rm", "-r", "new")
    copy()
    assert diff(sides=THERE, env={"DRAGON_SSH": local_ssh("exec < <(tee up)", "| tee down")}) == []
    assert os.path.getsize("up") + os.path.getsize("down") < 150 * 2000


@sweep
def test_a_side_that_breaks_off_anywhere_makes_the_answer_incomplete():
    assert diff(sides=THERE, env={"DRAGON_SSH": local_ssh(after="| tee down")}) == []
    whole = Path("down").read_bytes()
    for size in [*range(0, len(whole) - 1, 13), len(whole) - 1]:
        result = run(DIFF, *THERE, env={"DRAGON_SSH": answering(whole[:size], ":")}, status=None)
        # On a slow machine the stream ends with a report of progress, which is not needed.
        assert result.returncode == 2 or len(whole) - size < 8, size
        assert result.stdout == b""


@sweep
def test_a_damaged_answer_never_crashes_it():
    assert diff(sides=THERE, env={"DRAGON_SSH": local_ssh(after="| tee down")}) == []
    chance = random.Random(0)
    for _ in range(40):
        damaged = bytearray(Path("down").read_bytes())
        damaged[chance.randrange(len(damaged))] = chance.choice([0, 1, 5, 127, 128, 255])
        env = {"DRAGON_SSH": answering(bytes(damaged), ":")}
        assert run(DIFF, "--ranges", *THERE, env=env, status=None).returncode in (0, 1, 2)


def test_the_manual_is_enough_to_write_a_side():
    env = {"DRAGON_SSH": answering(START + ROOT + entry(b"./a", size=5) + entry(b"./e") + END)}
    assert diff("--meta=none", sides=THERE, env=env) == [
        ("CONTENT", "a", "size 3000 -> 5"),
        ("MISSING", "d"),
        ("EXTRA", "e"),
    ]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (ROOT + entry(b"./../etc/passwd"), "not beneath the root"),
        (ROOT + entry(b"/etc/passwd"), "not beneath the root"),
        (ROOT + entry(b"./a\0/etc/passwd"), "not beneath the root"),
        (ROOT + entry(b"./z") + entry(b"./y"), "out of order"),
        (entry(b"./a"), "the root does not come first"),
        (END, "it has no root"),
        (ROOT + varint(100 << 20), "too long"),
        (ROOT + b"You have new mail.\n" * 9, "login script"),
        (
            ROOT
            + entry(b"./a", size=3000)
            + END
            + text(bytes([5, 0, 1, 1, 1]) + varint(3000) + bytes(6)),
            "too few digests",
        ),
    ],
)
def test_the_answers_of_the_other_side_are_not_trusted(answer, message):
    assert message in failure(answering(START + answer), "--format=files0")


@pytest.mark.parametrize("request_bytes", [b"", b"\xff" * 9, text(b"\1\5\1"), text(b"\0\2")])
def test_the_server_ends_when_its_input_does(request_bytes):
    answer = run(DIFF, "--server", input=request_bytes).stdout
    assert answer.startswith(b"dragon-diff exchange 1 1\n")
