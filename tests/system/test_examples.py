"""The examples in the manual and in --help work, on a machine of the test's own."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from diffs import local_ssh
from servers import Server, key_file
from tools import (
    ANALYZE,
    AUDIT,
    HASH,
    PROBE,
    SERVE_ON_STAND_IN,
    SOURCE,
    TOOLS,
    out,
    peer,
    slow,
    write,
)

PAGES = [
    pytest.param(page, marks=[slow] * ("bench" in page))
    for page in [*(f"man/{tool}.1.md" for tool in TOOLS), *TOOLS]
]
# Other machines are this one, and its directories are the test's.
STAND_INS = {
    r"ssh \w+\.example\.org ": "",
    r"\b(gpu1|node1)(\.example\.org)?": "127.0.0.1",
    r"\bnode2(\.example\.org)?|\w+\.example\.org": "127.0.0.2",
    r":/tank/data": ":mnt/copy",
    r"sudo ": "",
    r"--bind ::": "--bind 0.0.0.0",
    r" /(data|mnt|var/lib|backup)\b": r" \1",
    r"^0 1 \* \* \* ": "",
}


def examples_in(page):
    if page in TOOLS:
        text = out(TOOLS[page], "--help").decode().split("Examples:\n")[1]
    else:
        section = (SOURCE / page).read_text().split("\n# COMMON USES\n")[1].split("\n# ")[0]
        text = "".join(re.findall(r"^    .*\n", section, re.MULTILINE))
    for line in text.replace("\\\n", "").splitlines():
        line = re.sub(r"\s+#\s.*", "", line).strip()
        for pattern, replacement in STAND_INS.items():
            line = re.sub(pattern, replacement, line)
        if line:
            yield line


@pytest.fixture(autouse=True)
def what_they_refer_to():
    write("data/reports/old.pdf", 100)
    for name in [
        "data/a",
        "data/photos/c",
        "mnt/shared/d",
        "mnt/copy/e",
        "backup.tar",
        "disk.img",
        "old.img",
        "new.img",
        "object",
    ]:
        write(name, 100000)
    os.makedirs("var/lib/dragon")
    os.makedirs("backup/data")
    write("SHA256SUMS", peer("mnt/copy", "sha256sum").replace(b"mnt/copy/", b""))
    out(AUDIT, "data", "--db=data.db")
    out(ANALYZE, "--save=monday.idx", "data")
    for name in ["nas1.chunks", "nas2.chunks"]:
        out(HASH, "--chunks=16K", "-o", name, "data")
    os.remove("data/reports/old.pdf")
    write("data.b3", peer("data"))
    write("gpu_server.yaml", b"")
    write("dragon_gpu.yaml", b"remote_gpus: [{hostname: 127.0.0.1}]")
    key_file("cluster.key")


@pytest.mark.parametrize("page", PAGES)
def test_each_example_succeeds(page, machine, timeouts, disk):
    timeouts(discovery="1s")
    if "dragon-dedup" in page:
        os.rename("data", "files")
        disk("xfs", "data")
        shutil.copytree("files", "data", dirs_exist_ok=True)
    here = machine()
    if "dragon-diff" in page:
        shutil.rmtree("mnt/copy")
        shutil.copy("disk.img", "data")
        shutil.copytree("data", "mnt/copy")
        os.remove("data.db")
    env = {"DRAGON_CONFIG": str(Path("dragon_gpu.yaml").resolve()), "STAND_IN_DEVICES": "2"}
    env["DRAGON_SSH"] = local_ssh()
    server = None

    def serve(*options):
        nonlocal server
        if server:
            server.stop()
        server = Server(*options, prefix=here.prefix, env=env, program=SERVE_ON_STAND_IN)

    examples = list(examples_in(page))
    assert examples
    try:
        for example in examples:
            if example.startswith("dragon-serve") and "--check-config" not in example:
                serve(*shlex.split(example.rstrip("&"))[1:])
                continue
            if not page.endswith(("serve.1.md", "serve")):
                key = ["--key-file", "cluster.key"] * ("--key-file" in example)
                serve("--bind", "0.0.0.0", "--announce", *key)
            if example.startswith("dragon-probe --web"):
                words = shlex.split(example)[1:]
                Server(*words, prefix=here.prefix, env=env, program=PROBE, log_name="web").stop()
                continue
            here.shell(example, env=env)
    finally:
        if server:
            server.stop()
