"""dragon-hash -c against md5sum -c, on generated lists with awkward names."""

import hashlib
import os
import random
import re
from pathlib import Path

import pytest
from tools import HASH, run, sweep

NAMES = [
    *(b"plain", b"two words", b" leading", b"trailing ", b"*star", b"**stars", b"  blanks"),
    *(b"tab\tinside", b"\ttab", b"back\\slash", b"\\n", b"new\nline", b"car\rriage", b"both\\\n"),
    *(b"(round)", b"a) = b", b"MD5 (x)", b"#hash", b";semi", b"{brace", b"--option", b"x: OK"),
    *(b"12345678", b"name 0123abcd", b"0123456789abcdef" * 2, b"caf\xc3\xa9", b"*", b"sub/file"),
]
OPTIONS = ["--quiet", "--status", "-w", "--strict", "--ignore-missing"]


def line_for(name, digest, form, chance):
    escaped = name.replace(b"\\", b"\\\\").replace(b"\n", b"\\n").replace(b"\r", b"\\r")
    is_escaped = b"\n" in name or chance.random() < (0.7 if escaped != name else 0.1)
    start = chance.choice([b"", b"", b"", b" ", b"\t"]) + b"\\" * is_escaped
    digest = chance.choice([digest, digest.upper()])
    return start + form.replace(b"DIGEST", digest).replace(b"NAME", escaped if is_escaped else name)


def make_list(chance):
    """A list has lines with a mode flag or lines without, since GNU's refuses a mixture."""
    has_flags = chance.random() < 0.7
    forms = [b"DIGEST  NAME", b"DIGEST *NAME", b"DIGEST\t NAME"]
    forms = forms if has_flags else [b"DIGEST NAME", b"DIGEST\tNAME"]
    lines = [] if has_flags else [hashlib.md5(b"plain").hexdigest().encode() + b" plain"]
    forms += [b"MD5 (NAME) = DIGEST", b"MD5(NAME)= DIGEST", b"MD5 (NAME)=DIGEST"]
    for _ in range(chance.randint(0, 5)):
        name = chance.choice(NAMES)
        digest = hashlib.md5(name if chance.random() < 0.85 else b"other").hexdigest().encode()
        if chance.random() < 0.2:
            name = chance.choice([name + b".absent", b"plain/beneath", b"sub", b"plain/"])
        lines.append(line_for(name, digest, chance.choice(forms), chance))
        if chance.random() < 0.2:
            lines.append(chance.choice([b"", b"# a comment", b"Some title here"]))
    return b"".join(line + chance.choice([b"\n", b"\n", b"\r\n"]) for line in lines)


def verdict(program, *arguments):
    result = run(program, "-c", *arguments, status=None)
    totals = re.findall(rb"WARNING: .*|no file was verified|no properly formatted", result.stderr)
    return result.returncode, result.stdout, totals


@sweep
@pytest.mark.parametrize("seed", range(4))
def test_the_lines_the_warnings_and_the_status_are_those_of_md5sum(seed):
    os.mkdir("sub")
    for name in NAMES:
        Path(os.fsdecode(name)).write_bytes(name)
    chance = random.Random(seed)
    for _ in range(50):
        listed = make_list(chance)
        Path("list").write_bytes(listed)
        arguments = [*chance.choices(OPTIONS, k=chance.randint(0, 3)), "list"]
        assert verdict(HASH, *arguments) == verdict("md5sum", *arguments), (arguments, listed)
