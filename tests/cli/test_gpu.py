"""The real GPU worker and kernels on the stand-in runtime, with faults."""

import os
import random
import re
import subprocess
from pathlib import Path

import pytest
from tools import (
    HASH,
    HASH_ON_STAND_IN,
    data,
    out,
    peer,
    run,
    sparse,
    stats,
    sweep,
    wait_until,
    write,
)

# Small blocks make for many calls to the runtime.
OPTIONS = ["--block-size", "64K", "--memory", "4M", "--stats", "stats.json"]
# With this, a device's share of the work does not depend on how fast it is.
IN_TURN = ["--use", "gpu", "--strategy", "round-robin"]
IN_MID_RUN = 2 << 20
# Data that is not taken from the page cache is read ahead, into buffers that the workers then hold.
FROM_CACHE_AND_DISK = pytest.mark.parametrize("reading", [[], ["--direct"]])


def on_gpus(*arguments, devices=2, status=0, **settings):
    env = {
        f"STAND_IN_{name.upper()}": str(value)
        for name, value in {"devices": devices, **settings}.items()
    }
    return run(HASH_ON_STAND_IN, *OPTIONS, *arguments, env=env, status=status)


def share(kind, field="bytes"):
    """A device's bytes_sent count even if an idle worker was quicker with a copy of the block."""
    return [worker[field] for worker in stats()["workers"] if worker["kind"] == kind]


def tuned(**keys):
    lines = [f"  {key}: {value}\n" for key, value in keys.items()]
    Path("tuned.yaml").write_text("local_gpus:\n" + "".join(lines))
    return ["--config", "tuned.yaml"]


@pytest.fixture
def long_tree(tree):
    """Enough work to send each device more than IN_MID_RUN."""
    write("tree/large", 16 << 20)
    return tree


def test_two_devices_share_the_work_and_the_cpu_gets_none(tree):
    result = on_gpus("--use", "gpu", tree)
    assert (result.stdout, result.stderr) == (peer(tree), b"")
    assert len(share("gpu")) == 2
    assert all(share("gpu", "bytes_sent"))
    assert share("cpu") == []


def test_cpus_and_gpus_work_together(tree):
    assert on_gpus("--use", "cpu,gpu", tree).stdout == peer(tree)
    assert all(share("cpu") + share("gpu", "bytes_sent"))
    assert sum(share("cpu") + share("gpu")) == stats()["bytes"]


def test_long_chains_stay_on_the_cpu_while_small_files_go_to_the_gpu(tree):
    os.remove("tree/m/65537")  # It is one block from the page cache, but a chain of two from disk.
    assert on_gpus("--use", "gpu", "-a", "sha256", tree, devices=1).stdout == peer(
        tree, "sha256sum"
    )
    assert share("cpu") == [300000 + 2100001]
    assert share("gpu")[0] > 0


@pytest.mark.parametrize("name", ["sha1", "s3etag"])
def test_a_gpu_is_sent_nothing_that_it_cannot_do(tree, name):
    assert on_gpus("--use", "gpu", "-a", name, tree).stdout == out(HASH, "-a", name, tree)
    assert share("gpu") == [0, 0]


def test_a_gpu_that_is_asked_for_must_be_there(tree):
    result = on_gpus("--use", "cpu,gpu", tree, devices=0, status=2)
    assert (result.stdout, result.stderr) == (
        b"",
        b"dragon-hash: --use gpu: no CUDA-capable device is detected\n",
    )
    hidden = run(HASH, "--use", "gpu", tree, env={"CUDA_VISIBLE_DEVICES": ""}, status=2)
    assert hidden.stderr.startswith(b"dragon-hash: --use gpu: ")


@pytest.mark.parametrize("start_ms", [0, 3600000])
def test_a_long_job_starts_gpus_unasked_and_never_waits_for_them(timeouts, start_ms):
    def feed():
        process.stdin.write(content)
        fed.append(content)
        return start_ms != 0 or b"gpu0" in Path("log").read_bytes()

    timeouts(gpu_payback="0", progress_log="0")
    content, fed = data(4 << 20), []
    with (
        open("log", "wb") as log,
        subprocess.Popen(
            [HASH_ON_STAND_IN, *OPTIONS, "--progress=workers", "-"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env={**os.environ, "STAND_IN_START_MS": str(start_ms)},
        ) as process,
    ):
        wait_until(feed)
        manifest = process.communicate(content, timeout=100)[0]
    assert (process.returncode, manifest) == (0, out("b3sum", input=b"".join(fed) + content))
    assert any(share("gpu", "bytes_sent")) == (start_ms == 0)


def test_gpus_are_not_started_for_work_that_they_cannot_do(timeouts):
    def workers(algorithm):
        on_gpus("-j1", "-a", algorithm, "--chunks", "4K", "zeros", devices=1)
        return [worker["kind"] for worker in stats()["workers"]]

    timeouts(gpu_payback="1ms", absent_workers="60s")
    sparse("zeros", 256 << 20)
    assert workers("sha512") == ["cpu"]
    # In a run that mostly waits for its output to be taken, the CPU is not the limit.
    wait_until(lambda: workers("md5") == ["cpu", "gpu"])


def test_a_gpu_that_was_asked_for_gets_long_content_defined_chunks_too():
    write("file", 12 << 20)
    recipe = ["-a", "xxh128", "--chunks", "cdc:64K", "file"]
    assert on_gpus("--use", "gpu", *tuned(batch_size="8M"), *recipe).stdout == out(HASH, *recipe)
    assert sum(share("gpu")) == 12 << 20


def test_a_device_that_fails_its_known_answer_test_gets_no_work(tree):
    result = on_gpus("--use", "gpu", tree, fault="flip:1:1")
    assert result.stdout == peer(tree)
    assert (
        result.stderr
        == b"dragon-hash: gpu1: it failed the known-answer test for blake3; it is not used\n"
    )
    assert len(share("gpu")) == 1
    assert on_gpus("--use", "gpu", tree, devices=1, fault="flip:0:1", status=2).stdout == b""


@FROM_CACHE_AND_DISK
def test_the_work_of_a_lost_device_goes_elsewhere_with_a_warning(long_tree, reading):
    def has_lost_work():
        result = on_gpus(*IN_TURN, *reading, long_tree, fault="lost:0:1", after=IN_MID_RUN)
        assert result.stdout == peer(long_tree)
        warning = rb"gpu0 \(stand-in\): .*unspecified launch failure; its work goes to the others"
        return re.search(warning, result.stderr) and stats()["retries"] > 0

    # If gpu0 is slow to start, gpu1 does so much that gpu0 never gets as far as its fault.
    wait_until(has_lost_work)
    assert sum(worker["errors"] for worker in stats()["workers"]) == 1


def test_losing_the_only_device_ends_the_run(long_tree):
    result = on_gpus(*IN_TURN, long_tree, devices=1, fault="lost:0:1", after=IN_MID_RUN, status=2)
    assert b"none is left" in result.stderr
    assert peer(long_tree).startswith(result.stdout)


@FROM_CACHE_AND_DISK
def test_a_hung_device_holds_up_neither_the_work_nor_the_exit(timeouts, long_tree, reading):
    def has_hung():
        fault = {"fault": "hang:0:1", "after": IN_MID_RUN, "mark": "hung"}
        assert on_gpus(*IN_TURN, *reading, long_tree, **fault).stdout == peer(long_tree)
        return Path("hung").exists()

    timeouts(gpu_stop="100ms", gpu_silence="1h")
    wait_until(has_hung)
    assert stats()["retries"] > 0


def test_a_hung_device_is_given_up(timeouts, long_tree):
    timeouts(gpu_silence="500ms", gpu_stop="100ms")
    result = on_gpus(*IN_TURN, long_tree, devices=1, fault="hang:0:1", after=IN_MID_RUN, status=2)
    assert b"has not answered" in result.stderr


def test_a_device_short_of_memory_gets_smaller_buffers(tree):
    result = on_gpus("--use", "gpu", "--memory", "256M", tree, devices=1, memory=6 << 20)
    assert (result.stdout, result.stderr) == (peer(tree), b"")


def test_a_driver_that_is_too_old_is_named_once(timeouts, tree):
    timeouts(gpu_payback="0", absent_workers="60s")
    cause = b"the NVIDIA driver supports CUDA 11.4, and this build needs 12.0; update the driver\n"
    result = on_gpus(tree, driver=11040)
    assert (result.stdout, result.stderr) == (peer(tree), b"dragon-hash: No GPU: " + cause)
    result = on_gpus("--use", "gpu", tree, driver=11040, status=2)
    assert result.stderr == b"dragon-hash: --use gpu: " + cause
    assert on_gpus(tree, devices=0).stderr == b""


def test_the_buffers_can_be_configured_and_the_statistics_time_each_stage(long_tree):
    options = tuned(staging_size="64K", batch_size="1M", streams=3, readers=12)
    assert on_gpus("--use", "gpu", *options, long_tree, devices=1).stdout == peer(long_tree)
    [gpu] = share("gpu", "gpu")
    sizes = [gpu[name] for name in ["staging_bytes", "batch_bytes", "streams", "readers"]]
    assert sizes == [64 << 10, 1 << 20, 3, 12]
    assert gpu["batches"] > 16
    assert all(gpu[f"{stage}_seconds"] > 0 for stage in ["reading", "upload", "kernel", "download"])


def test_a_block_that_is_larger_than_a_batch_stays_on_the_cpu():
    write("f", 16 << 20)
    options = ["--use", "gpu", *tuned(batch_size="256K"), "--stats", "stats.json", "f"]
    assert out(HASH_ON_STAND_IN, *options) == out("b3sum", "f")
    assert (share("cpu"), share("gpu")) == ([16 << 20], [0])


def test_more_messages_than_one_launch_takes_are_all_hashed():
    write("f", 32 << 20)
    arguments = ["-j1", "--chunks", "512", "f"]
    result = run(HASH_ON_STAND_IN, "--use", "gpu", "--memory", "4M", *arguments)
    assert (result.stdout, result.stderr) == (out(HASH, *arguments), b"")


@pytest.mark.parametrize("average", ["1K", "8K"])
def test_chunks_are_right_in_data_with_many_runs_of_one_byte(average):
    chance = random.Random(1)
    with open("f", "wb") as file:
        for seed in range(40):
            file.write(data(chance.randrange(60000), seed))
            file.write(bytes([chance.choice([0, 0, 255])]) * chance.randrange(200000))
    arguments = ["-a", "xxh128", "--chunks", f"cdc:{average}", "f"]
    result = run(HASH_ON_STAND_IN, "--use", "gpu", *arguments)
    assert (result.stdout, result.stderr) == (out(HASH, *arguments), b"")


@sweep
def test_whichever_call_fails_the_answer_is_the_same():
    write("f", 400000)
    arguments = [*tuned(streams=1, readers=1), "--chunks", "cdc:1K", "--inline", "f"]
    expected = out(HASH, *arguments)
    warned = 0
    for call in range(1, 130):
        result = on_gpus("--use", "gpu", *arguments, fault=f"once:0:{call}")
        assert result.stdout == expected, call
        warned += result.stderr != b""
    assert warned > 30
