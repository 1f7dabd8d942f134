"""Bad input and failed output: a message with the cause, a non-zero exit, and no wrong line."""

import os
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from tools import (
    HASH,
    SPLIT,
    UNPRIVILEGED,
    has_open,
    out,
    paused,
    peer,
    run,
    shell,
    sparse,
    stats,
    sweep,
    wait_until,
    write,
)


@pytest.mark.parametrize("split", ["", "--inline"])
def test_unreadable_files_and_directories_are_named_and_the_rest_are_hashed(tree, split):
    expected = peer(tree)
    write("tree/locked-file", 10)
    write("tree/locked-directory/file", 10)
    os.chmod("tree/locked-file", 0)
    os.chmod("tree/locked-directory", 0)
    script = f"dragon-split {split} tree absent 2>/dev/null | dragon-hash"
    result = run(*UNPRIVILEGED, "bash", "-c", script, status=1)
    os.chmod("tree/locked-directory", 0o700)
    assert result.stdout == expected
    assert result.stderr.decode().splitlines() == [
        "dragon-hash: tree/locked-directory: Permission denied",
        "dragon-hash: tree/locked-file: Permission denied",
        "dragon-hash: absent: No such file or directory",
    ]


def test_dragon_split_reports_the_errors_of_its_walk_too():
    assert (
        run(SPLIT, "\x1b[2J", status=1).stderr
        == b"dragon-split: \\x1b[2J: No such file or directory\n"
    )


def test_a_file_that_changed_since_it_was_listed_is_planned_again(tree):
    write("stream", out(SPLIT, "--block-size", "64K", tree))
    write("tree/m/2100001", 70000)
    write("tree/a/b", 400000)
    write("tree/a0", b"x" * 65)
    assert shell("dragon-hash --stats stats.json < stream").stdout == peer(tree)
    assert stats()["retries"] == 3


def test_a_listed_file_that_is_gone_or_has_become_a_fifo_is_an_error(tree):
    write("stream", out(SPLIT, tree))
    os.remove("tree/B")
    os.remove("tree/a0")
    os.mkfifo("tree/a0")
    result = shell("dragon-hash < stream", status=1)
    assert result.stdout == peer(tree)
    assert b"tree/B: No such file" in result.stderr
    assert b"tree/a0: no longer a regular file" in result.stderr


@pytest.mark.parametrize("options", [[], ["--inline"], ["-a", "md5"]])
@pytest.mark.parametrize("harm", ["delete", "truncate", "overwrite"])
def test_a_file_that_is_changed_while_it_is_read_has_no_line(harm, options):
    write("t/a", 10)
    write("t/c", 10)
    expected = peer("t", "md5sum" if "md5" in options else "b3sum")
    sparse("t/b", 1 << 40)
    with subprocess.Popen(
        [HASH, "t", *options], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        try:
            wait_until(lambda: has_open(process, "t/b"))
            with open("t/b", "r+b", buffering=0) as victim:
                if harm == "delete":
                    os.remove("t/b")
                size = 1 << 40
                while process.poll() is None:
                    size -= 1
                    victim.truncate(size) if harm == "truncate" else os.pwrite(
                        victim.fileno(), b"x", 5
                    )
            stdout, stderr = process.communicate()
        finally:
            process.kill()
    assert (process.returncode, stdout) == (1, expected)
    cause = b"No such file or directory" if harm == "delete" else b"changed while it was being read"
    assert stderr == b"dragon-hash: t/b: %s\n" % cause


@pytest.mark.parametrize("listing", [False, True])
def test_an_inline_file_that_changes_once_is_sent_again(listing):
    write("file", 8 << 20)
    with subprocess.Popen([SPLIT, "--inline", "file"], stdout=subprocess.PIPE) as process:
        stream = process.stdout.read(2 << 20)
        with paused(process):  # Or it may find the file empty, and rightly send it so.
            write("file", 3 << 20)
        stream += process.stdout.read()
    assert process.returncode == 0
    if not listing:
        assert out(HASH, input=stream) == out("b3sum", "file")
        return
    # It depends on timing whether chunks were printed before the change was known.
    result = run(HASH, "--chunks", "4K", input=stream, status=None)
    if result.returncode == 0:
        assert result.stdout == out(HASH, "--chunks", "4K", "file")
    else:
        assert result.stdout.endswith(b"#file failed 8388608 - file\n#end 1\n")


@pytest.mark.parametrize(
    ("stream", "message"),
    [
        (b"", b"it is empty"),
        (b"hi\n", b"not a WorkBlock stream"),
        (b"DRGN\x09" + bytes(40), b"version 9"),
    ],
)
def test_what_is_no_stream_is_refused(stream, message):
    result = run(HASH, input=stream, status=2)
    assert result.stdout == b""
    assert message in result.stderr
    assert b"version" in message or b"'dragon-hash -'" in result.stderr


@pytest.mark.parametrize("split", [[], ["--inline"]])
@sweep
def test_a_stream_that_is_cut_or_damaged_gives_only_right_lines(tree, split):
    stream = out(SPLIT, "--block-size", "64K", *split, tree)
    expected = peer(tree)
    for at in [*range(1, len(stream), len(stream) // 12), len(stream) - 1]:
        cut = run(HASH, input=stream[:at], status=2)
        damaged = run(
            HASH, input=stream[:at] + bytes([stream[at] ^ 4]) + stream[at + 1 :], status=2
        )
        assert b"cut short" in cut.stderr
        assert b"stream" in damaged.stderr
        assert expected.startswith(cut.stdout)
        assert expected.startswith(damaged.stdout)
    assert cut.stdout == damaged.stdout == expected
    assert b"more follows the end" in run(HASH, input=stream + stream, status=2).stderr


def test_a_listing_of_a_broken_stream_has_no_end(tree):
    result = run(HASH, "--chunks", "4K", input=out(SPLIT, tree)[:-1], status=2)
    assert b"#file ok" in result.stdout
    assert b"#end" not in result.stdout


@pytest.mark.parametrize("command", [[SPLIT], [SPLIT, "--list"], [HASH], [HASH, "--chunks", "512"]])
def test_a_full_disk(tree, command):
    with open("/dev/full", "wb") as full:
        assert b"No space left on device" in run(*command, tree, stdout=full, status=2).stderr


def test_a_closed_output_is_an_error(tree):
    assert b"Bad file descriptor" in shell("dragon-hash tree >&-", status=2).stderr


@pytest.mark.parametrize("command", [[SPLIT, "--inline"], [HASH]])
def test_a_closed_pipe_ends_a_tool_quietly(tree, command):
    reader, writer = os.pipe()
    os.close(reader)
    assert run(*command, tree, stdout=writer, status=-signal.SIGPIPE).stderr == b""
    os.close(writer)


def test_a_failed_write_ends_the_run_though_its_input_has_stalled(tree):
    reader, writer = os.pipe()
    feeder = threading.Thread(target=os.write, args=(writer, out(SPLIT, tree)[:-1]))
    feeder.start()
    with open("/dev/full", "wb") as full:
        assert b"No space" in run(HASH, stdin=reader, stdout=full, status=2).stderr
    feeder.join()
    os.close(reader)
    os.close(writer)


def test_the_output_file_is_replaced_and_never_hashes_itself(tree):
    expected = peer(tree)
    write("tree/SUMS", b"old")
    write("tree/SUMS.partial", b"older")
    os.chmod("tree/SUMS", 0o640)
    assert shell("dragon-split tree | dragon-hash -o tree/SUMS").stdout == b""
    assert Path("tree/SUMS").read_bytes() == expected
    assert os.stat("tree/SUMS").st_mode & 0o777 == 0o640
    assert not os.path.exists("tree/SUMS.partial")
    shell("dragon-hash tree > tree/SUMS")
    assert Path("tree/SUMS").read_bytes() == expected


def test_the_output_file_survives_every_kind_of_failure(tree):
    write("out/SUMS", b"old")
    assert b"only input" in run(HASH, "-o", "out/SUMS", "out/SUMS", status=2).stderr
    run(HASH, "-o", "out/SUMS", input=out(SPLIT, tree)[:-1], status=2)
    assert (
        b"too large"
        in shell("ulimit -f 1; dragon-hash -o out/SUMS --chunks 512 tree", status=2).stderr
    )
    with subprocess.Popen([HASH, "-o", "out/SUMS", "/dev/zero"]) as process:
        wait_until(lambda: has_open(process, "/dev/zero"))
        process.terminate()
    assert os.listdir("out") == ["SUMS"]

    assert b"out/SUMS.partial" in run(HASH, "-o", "out/SUMS", tree, "absent", status=1).stderr
    assert Path("out/SUMS.partial").read_bytes() == peer(tree)
    assert Path("out/SUMS").read_bytes() == b"old"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--nonsense .", "--nonsense: no such option"),
        (". -j", "--threads"),
        ("-j 0 .", "from 1 to 1024"),
        ("--block-size 100K .", "power of two"),
        ("--block-size 512M .", "from 64K to 256M"),
        ("--memory lots .", "not a size"),
        ("--memory 1K .", "at least 4M"),
        ("--shard 3/3 .", "from 0 to N-1"),
        ("--use tpu .", "one of cpu, gpu, remote"),
        ("--use remote .", "no server"),
        ("-a sha3 .", "one of blake3"),
        ("-a md5,sha1 --format gnu .", "cannot tell"),
        ("-a md5,sha1 --chunks 4K .", "one algorithm"),
        ("-a s3etag --chunks 4K .", "plain algorithm"),
        ("--chunks 511 .", "from 512 to 64M"),
        ("--chunks cdc:3K .", "power of two from 1K to 4M"),
        ("--chunks 4K --tag .", "no bsd form"),
        ("--part-size 8M .", "only the S3 digests"),
        ("--format jsonl -z .", "JSON lines"),
        ("-0 .", "--files-from"),
        ("--exclude x", "give this option to dragon-split"),
        ("-C absent .", "absent: No such file"),
        ("-o absent/SUMS .", "absent/SUMS: No such file"),
    ],
)
@sweep
def test_a_bad_command_line_is_refused_with_the_reason(arguments, message):
    result = run(HASH, *arguments.split(), status=2)
    assert result.stdout == b""
    assert message in result.stderr.decode()


@pytest.mark.parametrize("split", [[], ["--inline"]])
def test_a_listed_file_is_not_mistaken_for_an_output_that_has_its_inode(split):
    write("t/a", 10)
    write("t/b", 10)
    stream = out(SPLIT, *split, "t")
    os.rename("t/b", "SUMS")
    with open("SUMS", "wb") as output:
        result = run(HASH, input=stream, stdout=output, status=0 if split else 1)
    assert b"t/b" in Path("SUMS").read_bytes() + result.stderr


def test_a_second_hard_link_that_has_been_replaced_is_read_afresh():
    write("t/1/f", 10)
    os.mkdir("t/2")
    os.link("t/1/f", "t/2/f")
    stream = out(SPLIT, "t")
    os.rename("t/2", "old")
    write("t/2/f", 20)
    assert out(HASH, input=stream) == peer("t")


def test_a_file_on_standard_input_that_changes_has_no_line():
    sparse("f", 1 << 40)
    with open("f", "r+b") as file:
        with subprocess.Popen(
            [HASH, "-"], stdin=file, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as process:
            wait_until(lambda: os.lseek(file.fileno(), 0, os.SEEK_CUR) > 0)
            os.truncate("f", 1000)
            assert process.communicate() == (
                b"",
                b"dragon-hash: -: changed while it was being read\n",
            )
    assert process.returncode == 1


def test_outputs_never_destroy_each_other_or_a_redirected_file(tree):
    for script in ["-o same --stats ./same", "--stats same > same"]:
        assert b"the same file" in shell(f"dragon-hash tree {script}", status=2).stderr
    write("log", b"old\n")
    shell("dragon-hash tree -o /dev/fd/1 --stats /dev/stderr >> log 2>> log")
    assert Path("log").read_bytes().startswith(b"old\n" + peer(tree) + b'{"files":')
    os.symlink("made", "link")
    out(HASH, "-o", "link", tree)
    assert Path("made").read_bytes() == peer(tree)
