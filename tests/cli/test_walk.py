"""Which files are taken, and how they are split."""

import os
import socket
from pathlib import Path

import pytest
from tools import HASH, SPLIT, out, paths_in, peer, run, shell, write


def test_links_and_special_files_inside_a_directory_are_passed_over(tree):
    expected = peer(tree)
    os.symlink("a0", "tree/link")
    os.symlink("z", "tree/directory-link")
    os.mkfifo("tree/fifo")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("tree/socket")
        assert out(HASH, tree) == expected


def test_an_operand_may_be_a_link(tree):
    os.symlink("tree/z", "link")
    assert out(HASH, "link") == peer("link", find="-H")


def test_following_links_ends_at_a_loop_and_passes_over_what_leads_nowhere(tree):
    os.symlink("a0", "tree/link")
    os.symlink("z", "tree/z-again")
    os.symlink("nowhere", "tree/dangling")
    expected = peer(tree, find="-L")
    os.symlink("../..", "tree/a/c/loop")
    os.symlink("itself", "tree/itself")
    assert shell("dragon-split -L tree | dragon-hash").stdout == expected


def test_an_empty_directory_gives_an_empty_manifest():
    os.mkdir("empty")
    assert shell("dragon-split empty | dragon-hash").stdout == b""


@pytest.mark.parametrize("options", ["", "-L", "--inline"])
def test_paths_beyond_path_max(options):
    top = os.getcwd()
    names = ["tree"] + ["d" * 200] * 50
    for name in names:
        os.mkdir(name)
        os.chdir(name)
    write("file", 100)
    path = "/".join([*names, "file"])
    expected = out("b3sum", "--no-names", "file").strip() + f"  {path}\n".encode()
    os.chdir(top)
    assert shell(f"dragon-split {options} tree | dragon-hash").stdout == expected
    assert out(HASH, path) == expected
    run("rm", "-r", "tree")


@pytest.mark.parametrize(
    ("pattern", "left"),
    [
        ("*.tmp", ["t/keep", "t/sub/cache/x", "t/sub/y"]),
        ("cache", ["t/a.tmp", "t/keep", "t/sub/y"]),
        ("sub/", ["t/a.tmp", "t/keep"]),
        ("sub/cache", ["t/a.tmp", "t/keep", "t/sub/y"]),
        ("t/sub/*", ["t/a.tmp", "t/keep"]),
        ("ub/y", ["t/a.tmp", "t/keep", "t/sub/cache/x", "t/sub/y"]),
    ],
)
def test_exclusion_by_name_or_by_path(pattern, left):
    for name in ["t/a.tmp", "t/keep", "t/sub/cache/x", "t/sub/y"]:
        write(name, 1)
    assert paths_in(out(HASH, "--exclude", pattern, "--exclude", "[x,y]z", "t")) == left


def test_shards_are_disjoint_and_complete(tree):
    shards = [out(HASH, "--shard", f"{index}/3", tree).splitlines() for index in range(3)]
    assert all(shards)
    assert sorted(line for shard in shards for line in shard) == sorted(peer(tree).splitlines())


@pytest.mark.parametrize(
    ("listing", "options"),
    [
        (b"b\na b\n", []),
        (b"b\na b", []),
        (b"\xef\xbb\xbfb\r\n\r\na b\r\n", []),
        (b"b\ra b\r", []),
        (b"b\n \t\na b\n", []),
        ("b\r\na b\r\n".encode("utf-16"), []),
        (b"b\0a b\0", ["-0"]),
    ],
)
def test_a_list_of_files_as_people_save_it(listing, options):
    write("a b", 5)
    write("b", 6)
    write("list", listing)
    expected = out("b3sum", "b", "a b")
    assert out(HASH, "--files-from", "list", *options) == expected
    assert out(HASH, "--files-from", "-", *options, input=listing) == expected


@pytest.mark.parametrize(
    ("listing", "message"),
    [
        (b"one\0two\0", b"list:1: the line holds a NUL byte; if NULs end the lines, add -0"),
        ("a\n".encode("utf-16") + b"b", b"UTF-16"),
        (b"a" * 300000, b"longer"),
    ],
    ids=["nul", "utf-16", "endless"],
)
def test_a_list_that_is_no_list_is_refused(listing, message):
    write("list", listing)
    assert message in run(HASH, "--files-from", "list", status=2).stderr


def test_a_blank_at_the_end_of_a_listed_name_counts_and_is_pointed_out():
    write("a ", 5)
    write("b", 5)
    result = run(HASH, "--files-from", "-", input=b"a \nb \n", status=1)
    assert result.stdout == out("b3sum", "a ")
    assert b"standard input:2 starts or ends with a blank" in result.stderr


def test_references_resolve_where_the_stream_was_made_or_under_another_directory(tree):
    expected = shell("cd tree; dragon-hash .").stdout
    write("stream", out(SPLIT, "-C", tree, "."))
    assert shell("(cd /; dragon-hash) < stream").stdout == expected
    shell("cp -a tree copy; rm -r tree")
    assert shell("dragon-hash -C copy < stream").stdout == expected
    assert b"No such file" in shell("dragon-hash < stream", status=1).stderr


def test_the_list_shows_large_files_cut_and_small_ones_packed():
    for name, size in [("a", 10), ("b", 20), ("c", 150000), ("d", 0)]:
        write(f"t/{name}", size)
    assert out(SPLIT, "--list", "--block-size", "64K", "t").decode().splitlines() == [
        "0\treference\t0\t10\tt/a",
        "0\treference\t0\t20\tt/b",
        "1\treference\t0\t65536\tt/c",
        "2\treference\t65536\t65536\tt/c",
        "3\treference\t131072\t18928\tt/c",
        "4\treference\t0\t0\tt/d",
    ]


def test_a_link_put_in_place_of_a_listed_path_is_not_followed():
    write("tree/sub/file", 10)
    write("tree/top", 10)
    write("secret/file", 10)
    write("stream", out(SPLIT, "tree"))
    Path("tree/sub").rename("moved")
    os.symlink("../secret", "tree/sub")
    os.remove("tree/top")
    os.symlink("../secret/file", "tree/top")
    result = shell("dragon-hash < stream", status=1)
    assert (result.stdout, len(result.stderr.splitlines())) == (b"", 2)


def test_excluding_dot_files_does_not_exclude_the_current_directory():
    write(".hidden", 1)
    write("shown", 1)
    assert paths_in(out(HASH, "--exclude", ".*", ".")) == ["./shown"]


@pytest.mark.parametrize("operand", ["/dev/fd/3", "/dev/stdin", "link"])
def test_an_operand_that_only_dragon_split_can_open_is_sent_inline(operand):
    write("file", 100)
    os.symlink("/dev/fd/3", "link")
    manifest = shell(f"dragon-split {operand} < file 3< file | dragon-hash").stdout
    assert manifest[:64] == out("b3sum", "file")[:64]


def test_a_stream_saved_inside_the_tree_leaves_itself_out(tree):
    expected = peer(tree)
    assert shell("dragon-split --inline tree > tree/zz; dragon-hash < tree/zz").stdout == expected
