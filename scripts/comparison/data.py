"""The data sets, in the current directory."""

import os
import random
import sys
from collections.abc import Iterator
from pathlib import Path

MIB = 1 << 20


def layout(name: str) -> Iterator[tuple[str, int]]:
    """The path below the set's own, and the size, of each of its files."""
    chance = random.Random(name)
    if name == "medium":
        yield from ((f"/{i:03}", chance.randint(MIB, 7 * MIB)) for i in range(512))
    elif name == "small":
        for i in range(100000):
            yield f"/{i // 1000:02}/{i % 1000:03}", chance.randint(256, 32768)
    elif name == "million":
        yield from ((f"/{i // 1000:03}/{i % 1000:03}", 0) for i in range(1000000))
    elif name in ("few", "many"):
        for i in range(4000 if name == "few" else 10000):
            yield f"/{i // 100:02}/{i % 100:02}", chance.randint(256, 32768)
    elif name == "shelf":
        yield from ((f"/{i}", 96 * MIB) for i in range(4))
    elif name == "gibibyte":
        yield "/file", 1024 * MIB
    else:
        yield "", (4096 if name == "big" else 512) * MIB


def content(name: str, size: int) -> bytes:
    if name == "halvable":
        return b"".join(os.urandom(2030) + bytes(2066) for _ in range(size // 4096))
    return os.urandom(size)


def files(name: str) -> Iterator[Path]:
    return (Path(name + suffix) for suffix, _ in layout(name))


def make(name: str) -> int:
    """Makes a set if it is missing, and returns its size."""
    if not Path(name).exists():
        print(f"making {name}", file=sys.stderr)
        for suffix, size in layout(name):
            path = Path(f"{name}.new{suffix}")
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                for at in range(0, size, 16 * MIB):
                    file.write(content(name, min(16 * MIB, size - at)))
        Path(f"{name}.new").rename(name)
        os.sync()
    return sum(size for _, size in layout(name))


def evict(name: str) -> None:
    """Takes a set's content, though not its inodes, out of the page cache."""
    for path in files(name):
        descriptor = os.open(path, os.O_RDONLY)
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        os.close(descriptor)


def load(name: str) -> None:
    """Brings a set into the page cache."""
    for path in files(name):
        with path.open("rb") as file:
            while file.read(MIB):
                pass
