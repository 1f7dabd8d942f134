"""A server under clients that come, go and die, for DRAGON_SOAK_SECONDS."""

import collections
import os
import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from servers import key_file
from tools import HASH, PROBE, out, run, unsanitized, wait_until, write

RECIPES = ["-a blake3", "-a sha256,md5", "-a xxh128 --chunks cdc:4K", "-a s3etag --shared tree"]


@unsanitized
def test_a_server_gives_right_answers_and_keeps_nothing(serve, tree):
    write("tree/large", 24 << 20)
    key = ["--key-file", key_file()]
    server = serve(*key, "-j2", "--memory", "64M", "--export", tree)
    expected = {recipe: out(HASH, *recipe.split(), tree) for recipe in RECIPES}
    # libuv opens a spare one at the first connection.
    idle = server.descriptors() + 1
    end = time.monotonic() + float(os.environ.get("DRAGON_SOAK_SECONDS", "3"))

    def visit(seed):
        chance, fates = random.Random(seed), collections.Counter()
        while time.monotonic() < end or not fates["whole"]:
            recipe, fate = chance.choice(RECIPES), chance.choice(["whole", "killed", "stopped"])
            command = [HASH, *server.only, *key, "--compress", chance.choice(["lz4", "off"])]
            # A shell may hang up on a process group that has a stopped member.
            with subprocess.Popen(
                [*command, *recipe.split(), tree],
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            ) as client:
                if fate != "whole":
                    time.sleep(chance.uniform(0, 0.1))
                    client.send_signal(signal.SIGSTOP)
                    time.sleep(chance.uniform(0, 0.5) * (fate == "stopped"))
                    client.send_signal(signal.SIGKILL if fate == "killed" else signal.SIGCONT)
                output, errors = client.communicate(timeout=120)
            assert fate == "killed" or (client.returncode, output) == (0, expected[recipe]), errors
            fates[fate] += 1
        return fates

    with ThreadPoolExecutor(6) as clients:
        fates = sum(clients.map(visit, range(6)), collections.Counter())
    wait_until(lambda: server.descriptors() <= idle)
    assert b"clients=0;" in run(PROBE, "--deep", *key, server.address).stdout
    print(dict(fates), {field: server.memory(field) >> 20 for field in ["VmHWM", "VmRSS"]}, "MiB")
