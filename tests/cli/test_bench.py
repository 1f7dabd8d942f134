"""dragon-bench measures what is there, says what is not, and checks digests."""

import json
from xml.etree import ElementTree

import pytest
from failures import failing_at
from servers import Proxy, closed_port, key_file, slow_down
from tools import BENCH, BUILD, out, run, unsanitized, write


def report(*arguments, program=BENCH, **options):
    found = json.loads(out(program, "--format", "json", *arguments, **options))
    found["rows"] = {(row["stage"], row["what"]): row for row in found["stages"]}
    return found


def has_figure(row):
    assert ("absent" in row) != ("bytes_per_second" in row)
    rate = row.get("bytes_per_second")
    return rate is not None and 0 < rate["min"] <= rate["median"] <= rate["max"]


def texts_in(path):
    return [element.text for element in ElementTree.parse(path).iter() if element.text]


@unsanitized
def test_with_no_arguments_it_measures_every_algorithm_and_gives_a_verdict():
    text = out(BENCH, "--use", "cpu").decode()
    assert all(f" {name} " in text for name in ["blake3", "sha512", "xxh128 of cdc:16K chunks"])
    assert "absent: no server is configured" in text
    assert all(
        words in " ".join(text.split())
        for words in ["The bottleneck is", "start to pay", "--use cpu"]
    )


def test_storage_is_read_and_an_absent_server_has_no_figure(tree):
    with closed_port() as address:
        name = "<a&b>"
        write("client.yaml", f"remote_gpus: [{{name: '{name}', hostname: '{address}'}}]".encode())
        found = report("-a", "crc32c", "--config", "client.yaml", "--plot", "plot.svg", tree)
    assert has_figure(found["rows"]["read", "storage"])
    assert found["rows"]["link", f"{name}, plain"]["absent"].startswith("refused")
    assert found["verdict"]["options"] == "--use cpu"
    assert f"{name}, plain" in texts_in("plot.svg")
    assert b"nothing could be read" in run(BENCH, "absent", status=2).stderr


@unsanitized
def test_storage_is_read_even_while_the_program_is_being_paged_in(tree):
    found = report("-a", "crc32c", "--use", "cpu", tree, env=failing_at("paging", 1, "FAIL_ONWARD"))
    assert has_figure(found["rows"]["read", "storage"])


@unsanitized
def test_a_slow_link_is_named_as_the_bottleneck(serve):
    key = ["--key-file", key_file()]
    with Proxy(serve(*key, "--use", "cpu").port, up=slow_down(50e6)) as proxy:
        found = report("-a", "crc32c", "--use", "cpu,remote", "--remote", proxy.address, *key)
    kinds = ["plain", "TLS", "LZ4 at 2:1"]
    assert [has_figure(found["rows"]["link", f"{proxy.address}, {kind}"]) for kind in kinds] == [
        False,
        True,
        True,
    ]
    assert has_figure(found["rows"]["server", f"{proxy.address}/cpu"])
    alone = next(row for row in found["predictions"] if row["with"] == f"{proxy.address} alone")
    assert alone["bottleneck"] == f"the link to {proxy.address}"
    assert alone["measured_bytes_per_second"] > 0


@unsanitized
def test_each_stage_of_each_gpu_is_measured_and_checked():
    program = BUILD / "tests/dragon-bench-stand-in"
    options = ["-a", "xxh3", "--chunks", "16K"]
    rows = report(*options, program=program, env={"STAND_IN_DEVICES": "2"})["rows"]
    assert all(
        has_figure(rows["gpu", f"gpu1 (stand-in), {stage}"]) for stage in ["copy", "kernel", "both"]
    )
    assert has_figure(rows["end to end", "all GPUs"])
    wrong = run(program, *options, env={"STAND_IN_FAULT": "flip:0:1"}, status=2)
    assert (wrong.stdout, wrong.stderr) == (
        b"",
        b"dragon-bench: gpu0: it returned a wrong digest\n",
    )


@unsanitized
@pytest.mark.parametrize("trusted", [False, True])
def test_a_server_that_goes_wrong_ends_the_benchmark(serve_with_bad_gpu, trusted):
    server = serve_with_bad_gpu("flip", "--use", "gpu", trusted=trusted)
    result = run(BENCH, "-a", "xxh3", "--chunks", "16K", *server.only, status=2)
    assert f"{server.address}/gpu0 (stand-in): it returned a wrong digest" in result.stderr.decode()
    assert ("wrong digest" in server.log()) != trusted


def test_a_sweep_times_each_size(serve):
    address = serve().address
    sweep = json.loads(
        out(BENCH, "--sweep", "--remote", address, "--format", "json", "--plot", "plot.svg")
    )["sweep"]
    assert [point["bytes"] for point in sweep] == [4**n for n in range(11)]
    assert all(point["one_way_seconds"]["min"] > 0 for point in sweep)
    assert address in texts_in("plot.svg")
    assert b"no server is configured" in run(BENCH, "--sweep", status=2).stderr
    assert b"link alone" in run(BENCH, "--sweep", "--remote", address, "-amd5", status=2).stderr
