"""Real servers on loopback, and a proxy that mistreats what passes through it."""

import contextlib
import os
import re
import signal
import socket
import struct
import subprocess
import threading
import time
import zlib
from pathlib import Path

from tools import SERVE, data, wait_until


def key_file(name="key", seed=0):
    Path(name).write_text(data(32, seed).hex() + "\n")
    Path(name).chmod(0o600)
    return name


class Server:
    """A dragon-serve that listens by the time this returns. The `serve` fixture makes them."""

    def __init__(self, *options, program=SERVE, env=None, prefix=(), log_name="server.log"):
        self.log_path = Path(log_name).resolve()
        with self.log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [*prefix, program, *map(str, options)],
                stderr=log,
                env={**os.environ, **(env or {})},
            )
        self.address = self.wait_for(r"Listening on (\S+)")[1]
        if not self.address.startswith("unix:"):
            self.port = int(self.address.rsplit(":", 1)[1])
        self.only = ["--use", "remote", "--remote", self.address]

    def log(self):
        return self.log_path.read_text()

    def wait_for(self, pattern):
        def logged():
            has_ended = self.process.poll() is not None
            assert re.search(pattern, self.log()) or not has_ended, self.log()
            return re.search(pattern, self.log())

        wait_until(logged)
        return logged()

    def send(self, signal_number):
        self.process.send_signal(signal_number)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Insists on a clean end, which is also where a sanitizer has its say."""
        if self.process.returncode is None:
            self.send(signal.SIGCONT)
            self.send(signal.SIGTERM)
            try:
                assert self.process.wait(60) == 0, self.log()
            finally:
                self.kill()

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def memory(self, field="VmRSS"):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024


def unchanged(chunk, _offset):
    return chunk


def flip_at(*offsets):
    """Flips a bit at each of these offsets, in the first connection that gets that far."""
    left = set(offsets)

    def change(chunk, offset):
        chunk = bytearray(chunk)
        for at in [at for at in left if offset <= at < offset + len(chunk)]:
            left.remove(at)
            chunk[at - offset] ^= 4
        return chunk

    return change


def slow_down(bytes_a_second):
    def change(chunk, _offset):
        time.sleep(len(chunk) / bytes_a_second)
        return chunk

    return change


def rewrite_responses(change):
    """For a proxy: passes each HASH_RESPONSE's number, descriptor and bulk data to `change`."""
    pending = bytearray()
    count = 0

    def rewrite(chunk, _offset):
        nonlocal count
        pending.extend(chunk)
        passed = b""
        while len(pending) >= 16 and len(pending) >= (
            size := 20 + struct.unpack("<Q", pending[8:16])[0]
        ):
            frame = bytes(pending[:size])
            del pending[:size]
            if frame[6] == 4:
                end = 20 + struct.unpack("<I", frame[16:20])[0]
                kind, descriptor, bulk = change(count, frame[20:end], frame[end + 4 : -4])
                count += 1
                front = (
                    struct.pack(
                        "<4sHHQI", b"DRGN", 1, kind, 8 + len(descriptor + bulk), len(descriptor)
                    )
                    + descriptor
                )
                frame = front + struct.pack("<I", zlib.crc32(front)) + bulk
                frame += struct.pack("<I", zlib.crc32(frame[16:]))
            passed += frame
        return passed

    return rewrite


def lie_from(first):
    return rewrite_responses(
        lambda n, descriptor, bulk: (4, descriptor, bulk[:-1] + bytes([bulk[-1] ^ (n >= first)]))
    )


class Proxy:
    """Passes connections on to a port, through functions of a chunk and its offset."""

    def __init__(self, port, up=unchanged, down=unchanged):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.only = ["--use", "remote", "--remote", self.address]
        self.connections = 0
        threading.Thread(target=self.accept, args=(port, up, down), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def accept(self, port, up, down):
        with contextlib.suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                self.connections += 1
                server = socket.create_connection(("127.0.0.1", port))
                for ends in [(client, server, up), (server, client, down)]:
                    threading.Thread(target=self.pump, args=ends, daemon=True).start()

    @staticmethod
    def pump(source, sink, change):
        """Passes a half-close on as one. Closing both ways would reset a peer that is still
        sending, and it might then miss the error that the other end sent last."""
        offset, directions = 0, socket.SHUT_RDWR
        with contextlib.suppress(OSError):
            while chunk := source.recv(65536):
                sink.sendall(change(chunk, offset))
                offset += len(chunk)
            directions = socket.SHUT_WR
        with contextlib.suppress(OSError):
            sink.shutdown(directions)


@contextlib.contextmanager
def closed_port():
    """An address on loopback that refuses connections, and that nobody else can take meanwhile."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"
