"""The real engine and GPU worker under the stand-in's cost model. Its clock is virtual, so the
figures do not depend on this machine or its load. `pytest -s` shows them."""

import re
import shutil
import tempfile

import pytest
from tools import BUILD, HASH, data, out, run, slow, stats, unsanitized

pytestmark = unsanitized


@pytest.fixture(scope="module")
def gibibyte():
    """A file in memory: from a disk, any page that had left the cache would be waited for."""
    if shutil.disk_usage("/dev/shm").free < 2 << 30:
        pytest.skip("/dev/shm is too small")
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        file.writelines([data((16 << 20) - 1)] * 64)
        file.flush()
        yield file.name


def modelled(recipe, files, devices=1):
    """For each device: the rate of its uploads in bytes a second, and how busy its bus was."""
    options = ["--use", "gpu", "-j", "16", "--memory", "256M", "--stats", "stats.json"]
    result = run(
        BUILD / "tests/dragon-hash-model",
        *options,
        *recipe.split(),
        *files,
        env={"STAND_IN_DEVICES": str(devices)},
        timeout=250,
    )
    assert result.stdout == out(HASH, "--use", "cpu", *recipe.split(), *files)
    assert stats()["retries"] == 0
    print(recipe, result.stderr.decode(), end="")
    rows = re.findall(rb"model: gpu\d rate (\S+) busy (\S+)", result.stderr)
    assert len(rows) == devices
    return [tuple(map(float, row)) for row in rows]


@pytest.mark.parametrize(
    "recipe",
    ["-a blake3", pytest.param("-a sha256 --chunks 16K", marks=slow), "-a xxh128 --chunks cdc:16K"],
)
def test_the_bus_is_kept_busy(gibibyte, recipe):
    [(_, busy)] = modelled(recipe, [gibibyte] * 2)
    assert busy >= 0.9
    [worker] = stats()["workers"]
    assert worker["gpu"]["upload_seconds"] == pytest.approx(stats()["bytes"] / 55e9, rel=0.15)


@slow
def test_two_gpus_are_nearly_twice_as_fast_as_one(gibibyte):
    [(alone, _)] = modelled("-a blake3", [gibibyte] * 2)
    together = sum(rate for rate, _ in modelled("-a blake3", [gibibyte] * 4, devices=2))
    assert together >= 1.8 * alone
