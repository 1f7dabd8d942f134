"""Prints the MD5 of each file under DIR, as fast as a spinning disk allows.

It looks at the inodes in order, and then reads the files in the order of their first blocks.
"""

import fcntl
import hashlib
import os
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

FS_IOC_FIEMAP = 0xC020660B


def files(directory: str) -> Iterator[tuple[int, str]]:
    for entry in os.scandir(directory):
        yield from files(entry.path) if entry.is_dir() else [(entry.inode(), entry.path)]


def first_block(path: str) -> int:
    request = bytearray(struct.pack("QQIIII", 0, 2**64 - 1, 0, 0, 1, 0) + bytes(56))
    with open(path, "rb") as file:
        fcntl.ioctl(file, FS_IOC_FIEMAP, request)
    return int(struct.unpack_from("Q", request, 40)[0])


if __name__ == "__main__":
    for _, name in sorted((first_block(path), path) for _, path in sorted(files(sys.argv[1]))):
        print(f"{hashlib.md5(Path(name).read_bytes()).hexdigest()}  {name}")
