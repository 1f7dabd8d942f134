"""The commands in the guide and on the README's first screen print what those pages show."""

import contextlib
import os
import re
import shlex
from pathlib import Path

from servers import Server
from tools import SOURCE, TOOLS, unsanitized, write

# What differs from one run, or one machine, to the next.
VARYING = [
    r"\d{4}-\d\d-\d\dT[\d:.]+Z",
    r"(\d+:\d\d of reading, at )?[\d.]+ [kMG]?B/s",
    r"round trip [\d.]+ [um]?s \| rtt=[\d.]+s",
    r"on desk; no GPU: .*",
    r"(?<=from this storage\. )The bottleneck.*",
    r", bottleneck: .*",
]
# It lists the directory `data` as S3 would after an upload with the AWS CLI.
AWS = """#!/usr/bin/env python3
import hashlib, json, pathlib
def entry(path):
    content, size = path.read_bytes(), 8 << 20
    parts = [hashlib.md5(content[at:at + size]).digest() for at in range(0, len(content), size)]
    whole = f"{hashlib.md5(b''.join(parts)).hexdigest()}-{len(parts)}"
    tag = whole if len(content) >= size else parts[0].hex()
    return {"Key": str(path.relative_to("data")), "Size": len(content), "ETag": f'"{tag}"'}
files = sorted(path for path in pathlib.Path("data").rglob("*") if path.is_file())
print(json.dumps({"Contents": [entry(path) for path in files]}, indent=4))
"""


def pattern_for(shown):
    """A line `...` stands for any number of lines."""
    pattern = ""
    for line in shown.splitlines():
        parts = re.sub("|".join(VARYING), "\0", line).split("\0")
        pattern += r"(.*\n)*" if line == "..." else ".*".join(map(re.escape, parts)) + "\n"
    return pattern


def follow(transcript, here):
    """A command must succeed, unless the next one shows its exit status."""
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", transcript, re.MULTILINE)
    assert steps
    status = 0
    with contextlib.ExitStack() as stack:
        for command, shown in steps:
            if command == "echo $?":
                printed, status = f"{status}\n", 0
            elif command.endswith("&"):
                tool, *options = shlex.split(command[:-1])
                server = Server(*options, program=TOOLS[tool], prefix=here.prefix, log_name=tool)
                stack.callback(server.stop)
                printed = server.log()
            else:
                assert status == 0, f"the command before {command} failed"
                result = here.run("bash", "-c", f"umask 022; exec 2>&1; {command}", status=None)
                printed, status = result.stdout.decode(), result.returncode
            assert re.fullmatch(pattern_for(shown), printed), f"$ {command}\n{printed}"
    assert status == 0


@unsanitized
def test_the_guide(machine, disk, monkeypatch):
    write("bin/aws", AWS.encode())
    os.chmod("bin/aws", 0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}:{os.environ['PATH']}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    disk("xfs", "empty")
    page = (SOURCE / "man/dragon-guide.7.md").read_text()
    blocks = re.findall(r"^    \$ .*\n(?:    .*\n)*", page, re.MULTILINE)
    with monkeypatch.context() as inside:
        inside.chdir("empty")
        follow(re.sub("(?m)^    ", "", "".join(blocks)), machine())


def test_the_readme(machine):
    page = (SOURCE / "README.md").read_text()
    follow("".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL)), machine())
