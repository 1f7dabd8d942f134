"""Running dragon-audit on the directory `tree`, and harming that and its database."""

import contextlib
import json
import os
import sqlite3
import struct
import zlib

from tools import AUDIT, out, run

COMMAND = [AUDIT, "tree", "--db", "db"]


def audit(*options, status=0, prefix=()):
    result = run(*prefix, *COMMAND, *options, status=status)
    assert result.stderr == b""
    return [line.split("\t") for line in result.stdout.decode().splitlines()]


def changes(*options, status=0):
    return sorted(line for line in audit("-v", *options, status=status) if line[0] != "OK")


def summary(*options):
    return json.loads(out(*COMMAND, "--summary", "--format=jsonl", *options))


def rot(path, offset=0):
    """Flips a bit, and leaves the modification time as it was."""
    times = os.stat(path)
    with open(path, "r+b") as file:
        byte = os.pread(file.fileno(), 1, offset)
        os.pwrite(file.fileno(), bytes([byte[0] ^ 1]), offset)
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))


def checksum(row):
    """As the manual defines it."""
    fields = [
        struct.pack("<q", value)
        if isinstance(value, int)
        else struct.pack("<q", len(value)) + value
        for value in row
    ]
    return zlib.crc32(b"".join(fields))


def change_record(path, **columns):
    where = "WHERE path = ?"
    with contextlib.closing(sqlite3.connect("db")) as database, database:
        for column, value in columns.items():
            database.execute(f"UPDATE files SET {column} = ? {where}", [value, path.encode()])
        *row, _ = database.execute(f"SELECT * FROM files {where}", [path.encode()]).fetchone()
        database.execute(f"UPDATE files SET checksum = ? {where}", [checksum(row), path.encode()])
