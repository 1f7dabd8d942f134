"""dragon-diff against rsync and diff, on seeded random trees with one random change each."""

import os
import random
import re
import shutil
from pathlib import Path

import pytest
from diffs import TIME, as_root, copy, diff, local_ssh, set_times
from tools import DIFF, need, run, sweep, write

pytestmark = as_root
NAMES = ["a", "a-b", "a.b", "a0", "B", "#b c", "\u00e9", "z"]
SIZES = [1, 100, 4096, 70000, 1100000]


def make_tree(chance):
    directories, files, links = [""], [], []
    os.mkdir("old")
    for _ in range(30):
        path = chance.choice(directories) + chance.choice(NAMES)
        if os.path.lexists(f"old/{path}"):
            continue
        kind = "dfl"[len(directories + files + links) - 1 :][:1] or chance.choice("ddffffhlp")
        if kind == "d":
            os.mkdir(f"old/{path}")
            directories.append(path + "/")
        elif kind == "l":
            os.symlink(chance.choice(NAMES), f"old/{path}")
            links.append(path)
        elif kind == "p":
            os.mkfifo(f"old/{path}")
        elif kind == "h":
            os.link(f"old/{chance.choice(files)}", f"old/{path}")
        else:
            write(f"old/{path}", chance.choice(SIZES))
            if chance.random() < 0.3:
                os.setxattr(f"old/{path}", "user.note", path.encode())
            if chance.random() < 0.3:
                run(need("setfacl"), "-m", "u:77:r", f"old/{path}")
            files.append(path)
    os.link(f"old/{files[0]}", f"old/{directories[1]}linked")
    return {"directory": directories[1:], "file": files, "link": links, "linked": files[:1]}


def flip(path):
    with path.open("r+b") as file:
        at = path.stat().st_size // 2
        os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, at)[0] ^ 1]), at)


def separate(path):
    copy(path, "separate")
    os.rename("separate", path)


# What each change applies to, what it does, and whether diff -r sees it.
CHANGES = {
    "none": ("file", lambda _: None, False),
    "flip": ("file", flip, True),
    "shorten": ("file", lambda path: os.truncate(path, path.stat().st_size - 1), True),
    "remove": ("file", Path.unlink, True),
    "remove a tree": ("directory", shutil.rmtree, True),
    "add": ("directory", lambda path: write(path / "added", 1), True),
    "make a link": ("file", lambda path: (path.unlink(), path.symlink_to("a")), True),
    "make a file": ("directory", lambda path: (shutil.rmtree(path), path.touch()), True),
    "retarget": ("link", lambda path: (path.unlink(), path.symlink_to("elsewhere")), True),
    "chmod": ("file", lambda path: path.chmod(0o751), False),
    "chown": ("directory", lambda path: os.chown(path, 5, 6), False),
    "touch": ("file", lambda _: None, False),
    "xattr": ("file", lambda path: os.setxattr(path, "user.note", b"other"), False),
    "acl": ("directory", lambda path: run("setfacl", "-dm", "g:9:r", path), False),
    "separate": ("linked", separate, False),
}


def rsync_finds():
    """The paths that it would touch, leaving out those inside a directory that it would make."""
    output = run(need("rsync"), "-naHAXci8", "--delete", "old/", "new/").stdout.decode()
    paths = {re.split(" [-=]> ", line[12:])[0].rstrip("/") for line in output.splitlines()}
    return {path for path in paths if os.path.dirname(path) not in paths}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("seed", range(3))
@sweep
def test_it_agrees_with_rsync_and_diff_and_its_list_repairs_the_copy(change, seed):
    chance = random.Random(f"{change} {seed}")
    kind, apply, changes_content = CHANGES[change]
    try:
        path = Path("new", chance.choice(make_tree(chance)[kind]))
    except OSError as error:
        pytest.skip(f"this file system lacks something: {error}")
    set_times("old")
    copy()
    apply(path)
    set_times("new")
    if change == "touch":
        os.utime(path, ns=(TIME, TIME + 10**10))

    sides = ["old", "new" if seed else "host:new"]
    env = {"DRAGON_SSH": local_ssh()}
    lines = diff(sides=sides, env=env)
    ours, theirs = {line[1] for line in lines}, rsync_finds()
    # For hard links, rsync names only some of a file's names, and not always the same ones.
    has_links = kind == "linked" or (
        kind == "file" and Path("old", *path.parts[1:]).stat().st_nlink > 1
    )
    assert bool(ours) == bool(theirs) == (change != "none")
    assert ours == theirs or has_links or change in ("remove a tree", "make a file")
    if change in ("remove a tree", "make a file"):
        assert ours == {str(path.relative_to("new"))} <= theirs

    plain = run("diff", "-rq", "--no-dereference", "old", "new", status=None).stdout.decode()
    differences = [line for line in plain.splitlines() if line.count("is a fifo") != 2]
    assert bool(differences) == changes_content
    assert len(differences) == len([line for line in lines if line[0] != "META"])

    listed = run(DIFF, "--format=files0", *sides, env=env, status=int(change != "none")).stdout
    assert b"added" not in listed
    run("rsync", "-aHAX", "-I", "--from0", "--files-from=-", "old/", "new/", input=listed)
    assert diff() == [line for line in lines if line[0] == "EXTRA"]


def test_the_list_has_everything_under_a_missing_directory_and_every_name_of_a_file():
    for name in ["old/d/gone/a", "old/d/gone/sub/b", "old/d/kept", "old/e/first"]:
        write(name, 10)
    os.link("old/e/first", "old/d/gone/second")
    copy()
    shutil.rmtree("new/d/gone")
    listed = run(DIFF, "--format=files0", "--meta=none", "old", "new", status=1).stdout
    assert listed.decode().split("\0") == [
        *(f"d/gone{rest}" for rest in ["", "/a", "/second", "/sub", "/sub/b"]),
        "e/first",
        "",
    ]


@pytest.mark.parametrize("names", [[], ["file"], ["file", "d/inside"]])
def test_the_list_repairs_the_root_itself(names):
    os.mkdir("old")
    for name in names:
        write(f"old/{name}", 10)
    set_times("old")
    copy()
    os.chmod("new", 0o700)
    listed = run(DIFF, "--format=files0", "old", "new", status=1).stdout
    run(need("rsync"), "-aHAX", "-I", "--from0", "--files-from=-", "old/", "new/", input=listed)
    assert diff() == []
