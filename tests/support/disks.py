"""File systems of their own, in image files."""

import ctypes
import os
from pathlib import Path

import pytest
from tools import need, run

SIZES = {"ext4": "32M", "btrfs": "200M", "xfs": "320M"}
CLONE_NEWNS = 0x20000


def keep_mounts_private():
    """Gives this process a mount namespace of its own, if it may have one.

    Test files run side by side, and a namespace that one of them makes starts with a copy of every
    mount that it sees. That copy would keep a file system in use after its own test has unmounted
    it, with its cache intact and its changes not yet written.
    """
    if ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0:
        run("mount", "--make-rprivate", "/")


class Disk:
    def __init__(self, kind, point, *mkfs_options):
        self.point, self.image = Path(point).resolve(), Path(f"{point}.image").resolve()
        self.point.mkdir(parents=True)
        run("truncate", "-s", SIZES[kind], self.image)
        run(need(f"mkfs.{kind}"), "-q", *mkfs_options, self.image)
        if os.geteuid() != 0 or self.mount(status=None).returncode != 0:
            pytest.skip(f"{kind} cannot be mounted here")

    def mount(self, status=0):
        return run("mount", "-o", "loop", self.image, self.point, status=status)

    def unmount(self):
        run("umount", self.point)

    def free_bytes(self):
        """As df shows them. Unmounting ends the work that is left to the background."""
        self.unmount()
        self.mount()
        status = os.statvfs(self.point)
        return status.f_bfree * status.f_frsize

    def rot(self, content):
        """Flips a bit of these bytes on the medium, so that the file system knows nothing of it."""
        self.unmount()
        with open(self.image, "r+b") as image:
            offset = image.read().index(content)
            os.pwrite(image.fileno(), bytes([content[0] ^ 1]), offset)
        self.mount()
