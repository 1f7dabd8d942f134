"""Mounts, devices and other machines. Each test skips if it lacks the rights."""

import contextlib
import os
import re
from pathlib import Path

import pytest
from tools import HASH, out, paths_in, peer, run, shell, stats, unsanitized, write


def in_namespaces(script, **options):
    unshare = ["unshare", "--mount", "--uts", *["--map-root-user"] * (os.geteuid() != 0)]
    if run(*unshare, "mount", "-t", "tmpfs", "none", ".", status=None).returncode != 0:
        pytest.skip("namespaces cannot be made here")
    return run(*unshare, "bash", "-e", "-c", script, **options)


@contextlib.contextmanager
def loop_device(image):
    attached = shell(f"losetup --find --show {image}", status=None)
    if attached.returncode != 0:
        pytest.skip("loop devices cannot be made here")
    device = attached.stdout.decode().strip()
    try:
        yield device
    finally:
        run("losetup", "--detach", device)


def test_one_file_system_stops_at_a_mount_point():
    write("t/file", 1)
    os.mkdir("t/mount")
    script = "mount -t tmpfs none t/mount; touch t/mount/inner; dragon-hash -x t; dragon-hash t"
    assert paths_in(in_namespaces(script).stdout) == ["t/file", "t/file", "t/mount/inner"]


def test_a_full_disk_leaves_the_old_output_alone(tree):
    os.mkdir("small")
    script = """mount -t tmpfs -o size=16k none small; echo old > small/SUMS
                dragon-hash --chunks 512 -o small/SUMS tree || echo $?
                ls -A small; cat small/SUMS"""
    result = in_namespaces(script)
    assert result.stdout == b"2\nSUMS\nold\n"
    assert result.stderr == b"dragon-hash: small/SUMS: No space left on device\n"


def test_a_full_disk_does_no_harm_to_an_audits_database(tree):
    os.mkdir("small")
    expected = peer(tree)
    script = """mount -t tmpfs -o size=200k none small; audit="dragon-audit tree --db small/db"
                $audit; seq 5000 | split -l 1 -a 4 - tree/many; $audit || echo $?
                $audit --manifest; mount -o remount,size=9m small; $audit; $audit --manifest"""
    result = in_namespaces(script)
    assert result.stdout == b"2\n" + expected + peer(tree)
    assert result.stderr == b"dragon-audit: small/db: database or disk is full\n"


def test_references_from_another_machine_need_to_be_told_where_they_are(tree):
    rename = "echo elsewhere > /proc/sys/kernel/hostname || hostname elsewhere"
    stream = in_namespaces(f"{rename}; dragon-split tree").stdout
    refusal = run(HASH, input=stream, status=2)
    assert refusal.stdout == b""
    assert all(word in refusal.stderr for word in [b"elsewhere", b"--inline", b"-C"])
    assert out(HASH, "-C", ".", input=stream) == peer(tree)
    assert out(HASH, input=in_namespaces(f"{rename}; dragon-split --inline tree").stdout) == peer(
        tree
    )


def test_a_block_device_goes_by_reference():
    content = write("image", 3 << 20)
    with loop_device("image") as device:
        assert b"\treference\t0\t3145728\t" in shell(f"dragon-split --list {device}").stdout
        assert (
            shell(f"dragon-split {device} | dragon-hash").stdout[:64]
            == out("b3sum", input=content)[:64]
        )


def test_an_audit_reads_the_disk_where_o_direct_is_accepted_and_ignored():
    write("probe", 4096)
    with loop_device("probe"):
        script = """mkdir j; truncate -s 64M image; mkfs.ext4 -q -b 4096 image
                    mount -o loop,data=journal image j; mkdir j/t; head -c 256K /dev/urandom >j/t/f
                    umount j; mount -o loop,data=journal image j
                    dragon-audit j/t --db db; cat j/t/f >/dev/null
                    block=$(debugfs -R 'bmap t/f 3' image)
                    printf rot! | dd of=image bs=4096 seek=$block conv=notrunc status=none
                    dragon-audit j/t --db db"""
        assert in_namespaces(script, status=1).stdout.startswith(b"CORRUPT\tj/t/f")


@unsanitized
def test_a_spinning_disk_is_read_front_to_back():
    content = write("image", 96 << 20)
    with loop_device("image") as device:
        flag = Path("/sys/block") / Path(device).name / "queue/rotational"
        before = flag.read_text()
        flag.write_text("1")
        try:
            trace = [
                "strace",
                "-f",
                "-qq",
                "-o",
                "trace",
                "-e",
                "trace=preadv2",
                "-e",
                "raw=preadv2",
            ]
            manifest = out(*trace, HASH, "-j", "4", "--stats", "stats.json", device)
        finally:
            flag.write_text(before)
    assert manifest[:64] == out("b3sum", input=content)[:64]
    assert [(disk["rotational"], disk["readers"]) for disk in stats()["storage"]] == [(True, 1)]
    # A read with RWF_NOWAIT is a look at the cache, which readers may take in any order.
    calls = re.findall(r"preadv2\(\w+, \w+, \w+, (\w+), \w+, (\w+)", Path("trace").read_text())
    offsets = [int(offset, 0) for offset, flags in calls if not int(flags, 0) & os.RWF_NOWAIT]
    # Four free readers would step back at about every third read.
    steps_back = sum(later < earlier for earlier, later in zip(offsets, offsets[1:], strict=False))
    assert steps_back < len(offsets) / 6
