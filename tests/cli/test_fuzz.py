"""A short seeded run of each fuzz target, or with DRAGON_FUZZ_SECONDS a long and random one."""

import os
import shutil

import pytest
from tools import BUILD, SOURCE, run, write

FUZZER = BUILD / "tests/fuzzer"
SEEDS = {
    "server": ["samples/1/client.drgn"],
    "client": [],
    "discovery": [],
    "exchange": [],
    "ucx": [],
    "stream": ["samples/1/*.stream"],
    "manifest": [
        "cli/manifests/*/*",
        "samples/1/manifest*",
        "samples/1/listing*",
        "fuzz/objects/*",
    ],
    "listing": ["samples/1/listing*"],
    "index": ["samples/1/index"],
    "config": ["samples/1/dragon_gpu.yaml"],
    "values": [],
    "acl": [],
    "database": ["samples/1/audit.db", "samples/2/*.db"],
}
VALUES = "1.5GiB 30d cdc:16K [::1]:80 a.b:1 unix:/s ssh://u@h:22/p 10.0.0.0/8 fd::/16 q83v-2 \\x1b"
VALUES += " @~:1.5ms u@[::1]:a/b localhost:80"
MOUNT = "36 35 98:0 / /a\\040b rw shared:1 - ext4 /dev/sda1 rw\n"


@pytest.mark.skipif(not FUZZER.exists(), reason="scripts/test-sanitized address builds the fuzzer")
@pytest.mark.parametrize("target", SEEDS)
def test_no_input_does_harm(target):
    os.mkdir("corpus")
    for pattern in SEEDS[target]:
        assert [shutil.copy(path, "corpus") for path in (SOURCE / "tests").glob(pattern)]
    for path in (SOURCE / "tests/fuzz/faults").glob(f"{target}-*"):
        shutil.copy(path, "corpus")
    for index, value in enumerate([*VALUES.split(), MOUNT] * (target == "values")):
        write(f"corpus/{index}", value.encode())
    seconds = int(os.environ.get("DRAGON_FUZZ_SECONDS", "0"))
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", "-runs=1000"]
    os.mkdir("empty")
    longest = f"-max_len={131072 if target == 'database' else 16384}"
    options = [*length, "-timeout=25", "-close_fd_mask=2", longest, "-artifact_prefix=../"]
    result = run(
        FUZZER,
        *options,
        "../corpus",
        env={"DRAGON_FUZZ": target},
        cwd="empty",
        timeout=seconds + 120,
    )
    (summary,) = [line for line in result.stderr.decode().splitlines() if "\tDONE" in line]
    print(target, summary)
