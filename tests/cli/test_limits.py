"""Past each limit comes a clear refusal, in little time and memory."""

import pytest
from tools import run, unsanitized, write

pytestmark = unsanitized

ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}x]\n" for n in range(30)
)
FILES = {
    "bomb.yaml": ALIAS_BOMB,
    "loop.yaml": "shared: &a [*a]\n",
    "deep.yaml": "shared: " + "[" * 200000,
    "long-ssh": "#!/bin/sh\n" r"printf 'dragon-diff exchange 1 1\n\377\377\377\177'; cat /dev/zero",
    "list.yaml": "shared: [" + "a, " * 1025 + "]",
}
ENDLESS_LINE = "tr '\\0' a < /dev/zero |"


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("dragon-hash --config bomb.yaml f", 2, "with its aliases written out"),
        ("dragon-serve --config bomb.yaml --check-config", 2, "with its aliases written out"),
        ("dragon-hash --config loop.yaml f", 2, "a single value belongs here"),
        ("dragon-hash --config deep.yaml f", 2, "nested deeper"),
        ("dragon-hash --config list.yaml f", 2, "1024"),
        ("dragon-hash --config /dev/zero f", 2, "longer than 256K"),
        ("yes '# more' | dragon-hash --config /dev/stdin f", 2, "longer than 256K"),
        ("yes '' | dragon-hash --config /dev/stdin f", 2, "longer than 256K"),
        (f"{ENDLESS_LINE} dragon-split --files-from -", 2, "longer than 256K"),
        (f"{ENDLESS_LINE} dragon-split --files-from - -0", 2, "longer than 256K"),
        (f"{ENDLESS_LINE} dragon-hash -c", 1, "longer than 2M"),
        (f"{ENDLESS_LINE} dragon-hash --merge -", 2, "longer than 2M"),
        (f"{ENDLESS_LINE} dragon-analyze", 2, "longer than 2M"),
        (
            "yes '[' | tr -d '\\n' | head -c 2000000 | sed 's/^/{\"a\":/' | dragon-hash -c",
            1,
            "standard input",
        ),
        (
            f'(printf \'{{"Contents": [{{"Key": "\'; {ENDLESS_LINE} cat) | dragon-hash -c',
            1,
            "2M",
        ),
        ("chmod +x long-ssh; DRAGON_SSH=./long-ssh dragon-diff f far:f", 2, "too long"),
        ("dragon-dedup --chunks 128M f", 2, "64M"),
        ("dragon-probe --web 0 $(printf -- '--audit-db %s ' {1..257}) >&2", 3, "at most 256"),
        ("dragon-hash < /dev/zero", 2, "dragon-split"),
        ("yes | dragon-hash --key-file /dev/stdin --remote unix:none f", 2, "too long to be a key"),
        ("dragon-analyze --against /dev/zero f", 2, "must be a regular file"),
        ("dragon-analyze $(printf -- '--chunks %sK ' {1..9}) f", 2, "8"),
        ("dragon-hash $(printf -- '--remote unix:%s ' {1..1025}) f", 2, "1024"),
        ("dragon-hash -j 1025 f", 2, "from 1 to 1024"),
        ("dragon-hash --block-size 512M f", 2, "256M"),
        ("dragon-hash --chunks 65M f", 2, "64M"),
        ("dragon-hash --memory 99999999999999999999 f", 2, "--memory"),
        ("dragon-audit . --db $(printf '%0250d/%0250d' 0 0)/db", 2, "at most 504 bytes"),
    ],
)
def test_a_refusal(command, status, message):
    write("f", 10)
    for name, text in FILES.items():
        write(name, text.encode())
    result = run("bash", "-c", f"ulimit -v 400000; {command}", status=status, timeout=20)
    assert message in result.stderr.decode()
    assert len(result.stderr) < 1000
