"""dragon-probe as a monitoring plugin."""

import contextlib
import json
import re
import signal
import socket
import struct
import threading
import time
import zlib
from pathlib import Path

import pytest
from servers import closed_port, key_file
from tools import (
    BUILD,
    PROBE,
    PROBE_ON_STAND_IN,
    SERVE_ON_STAND_IN,
    need,
    out,
    run,
    wait_until,
    write,
)

TWO_GPUS = {"STAND_IN_DEVICES": "2", "LD_LIBRARY_PATH": str(BUILD / "tests/nvml")}


def first_line(*arguments, status):
    result = run(PROBE, *arguments, status=status)
    assert result.stderr == b""
    return result.stdout.decode().split("\n")[0]


@contextlib.contextmanager
def impostor(answer):
    def respond(listener):
        with listener.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(answer)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=respond, args=(listener,), daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"


def test_a_healthy_server_is_ok_with_performance_data_and_a_table(serve):
    server = serve()
    lines = (
        out(PROBE, "-H", "127.0.0.1", "-p", str(server.port), "-w", "5", "-c", "9")
        .decode()
        .split("\n")
    )
    assert re.fullmatch(
        r"DRAGON OK: [^|]+ \| rtt=[\d.]+s;5.000000;9.000000;0( \w+=[\d;]+)+", lines[0]
    )
    assert lines[1].split()[:3] == ["SERVER", "DEVICE", "STATE"]
    assert lines[2].split()[:3] == [server.address, "cpu", "ok"]


def test_thresholds_decide_the_status(serve):
    address = serve().address
    assert first_line(address, "-w", "0.0000001", status=1).startswith("DRAGON WARNING")
    assert "a round trip takes" in first_line(address, "-w", "0", "-c", "0", status=2)
    assert "0 of 1 GPU required" in first_line(
        serve("--use", "cpu").address, "--require-gpus", "1", status=2
    )


def test_a_threshold_that_could_never_be_passed_is_refused():
    assert "no server is probed" in first_line("--local", "-c", "1", status=3)


def test_the_message_tells_the_causes_apart(serve):
    with closed_port() as address:
        assert "refused" in first_line(address, status=2)
    # A label this long is refused before any name server is asked.
    assert "unknown host" in first_line("a" * 70 + ".invalid", status=2)
    for answer in [b"HTTP/1.1 400 Bad Request\r\n\r\n", b""]:
        with impostor(answer) as address:
            assert "not a DRAGON server" in first_line(address, status=2)
    with impostor(struct.pack("<4sHHQ", b"DRGN", 2, 2, 0) + bytes(4)) as address:
        assert "wrong version" in first_line(address, status=2)


def test_many_servers_are_probed_at_once_and_a_frozen_one_times_out(serve):
    well, frozen = serve(), serve()
    frozen.send(signal.SIGSTOP)
    line = first_line("-t", "2", well.address, *[frozen.address] * 100, status=2)
    assert line.count(f"{frozen.address}: timed out") == 100
    assert "1 other OK" in line


def test_a_peers_text_stays_text():
    text = b'a|b\n\x1b[2J"\\'
    descriptor = struct.pack("<HI", 3, len(text)) + text + bytes(9)
    front = struct.pack("<4sHHQI", b"DRGN", 1, 7, 8 + len(descriptor), len(descriptor)) + descriptor
    frame = front + struct.pack("<I", zlib.crc32(front))
    frame += struct.pack("<I", zlib.crc32(frame[16:]))
    with impostor(frame) as address:
        printed = run(PROBE, address, status=2).stdout
    assert (printed.count(b"|"), printed.count(b"\n"), printed.count(b"\x1b")) == (1, 1, 0)
    with impostor(frame) as address:
        assert (
            text.decode()
            in json.loads(run(PROBE, "--format", "json", address, status=2).stdout)["summary"]
        )


def test_gpus_show_their_memory_temperature_and_load(serve):
    address = serve(program=SERVE_ON_STAND_IN, env=TWO_GPUS).address

    def gpus():
        report = json.loads(
            out(PROBE, "--format", "json", "--deep", "--count", "5", "--require-gpus", "2", address)
        )
        assert len(report["servers"][0]["round_trip_seconds"]) == 5
        return sorted(report["servers"][0]["devices"], key=lambda device: device["name"])[1:]

    wait_until(lambda: all(gpu["celsius"] for gpu in gpus()))
    fields = ["celsius", "utilisation_percent", "memory_bytes", "test_passed"]
    assert [[gpu[field] for field in fields] for gpu in gpus()] == [
        [60, 42, 1 << 30, True],
        [61, 42, 1 << 30, True],
    ]
    metric = (
        f'dragon_device_temperature_celsius{{server="{address}",device="gpu1 (stand-in)"}} 61\n'
    )
    assert metric in out(PROBE, "--format", "prometheus", address).decode()


def test_a_server_itself_catches_a_device_that_is_wrong_from_its_first_block(serve_with_bad_gpu):
    address = serve_with_bad_gpu("flip", "--use", "gpu").address
    first_line("--deep", address, status=None)
    wait_until(lambda: "withdrawn: it returned a wrong digest" in first_line(address, status=None))


def test_deep_catches_a_device_that_goes_wrong_later(serve_with_bad_gpu):
    address = serve_with_bad_gpu("flip", "--use", "gpu", trusted=True).address
    line = first_line("--deep", address, status=2)
    assert re.match(r"DRAGON CRITICAL: .*gpu0 \(stand-in\): it returned wrong \w+ digests", line)
    assert first_line(address, status=0)


def test_a_configured_gpu_that_is_absent_is_a_warning(serve):
    write("server.yaml", b"gpu:\n  device_ids: [1, 5]\n")
    server = serve("--config", "server.yaml", program=SERVE_ON_STAND_IN, env=TWO_GPUS)
    assert re.search(
        "gpu5: there is no such device .* gpus=1;", first_line(server.address, status=1)
    )


def test_local_shows_this_machine_and_why_it_has_no_gpu():
    printed = out(PROBE_ON_STAND_IN, "--local", "--deep", env=TWO_GPUS).decode()
    assert printed.startswith("DRAGON OK: local: 3 devices (2 GPUs), digests right")
    absent = out(PROBE_ON_STAND_IN, "--local", env={"STAND_IN_DEVICES": "0"})
    assert b"no GPU: no CUDA-capable device is detected" in absent


@pytest.mark.parametrize(
    "arguments", [[], ["--nonsense"], ["-t", "soon", "localhost"], ["localhost:http"]]
)
def test_a_usage_error_is_unknown(arguments):
    assert first_line(*arguments, status=3).startswith("DRAGON UNKNOWN: ")


@pytest.mark.parametrize(
    ("given", "status", "shown"),
    [
        ("60", 0, "60.000000"),
        ("0:1m", 0, "60.000000"),
        ("~:60", 0, "~:60.000000"),
        ("-1:60", 0, "-1.000000:60.000000"),
        ("0:", 0, "0.000000:"),
        ("@60:90", 0, "@60.000000:90.000000"),
        ("60:", 1, "60.000000:"),
        ("60:90", 1, "60.000000:90.000000"),
        ("@0:60", 1, "@60.000000"),
        ("@~:60000ms", 1, "@~:60.000000"),
    ],
)
def test_a_threshold_may_be_a_range(serve, given, status, shown):
    address = serve().address
    assert f"s;{shown};;0" in first_line(address, "-w", given, status=status)
    assert f"s;;{shown};0" in first_line(address, "-c", given, status=2 * status)


@pytest.mark.parametrize("given", ["", "@", ":", "2:1", "-1", "~", "1:~", "1:2:3", "a:1"])
def test_a_malformed_range_is_unknown(given):
    assert "or a range such as" in first_line("localhost", "-w", given, status=3)


def test_each_v_adds_details_and_capital_v_is_the_version(serve):
    address = serve().address
    outputs = [out(PROBE, address, *flags) for flags in [[], ["-v"], ["-v", "-v"], ["-vvv"]]]
    assert [len(text.splitlines()) for text in outputs] == [4, 6, 7, 8]
    assert all(text.count(b"|") == 1 for text in outputs)
    assert out(PROBE, "-V").startswith(b"dragon-probe ")


def test_an_output_file_is_replaced_whatever_the_status_and_has_its_time(serve):
    def probe(*arguments, status):
        before = Path("out").stat().st_ino
        start = time.time()
        run(PROBE, "--format=prometheus", "-o", "out", *arguments, status=status, umask=0o077)
        assert Path("out").stat().st_ino != before
        assert Path("out").stat().st_mode & 0o777 == 0o644
        text = Path("out").read_text()
        assert start - 1 < float(re.search(r"timestamp_seconds{.*} (.*)", text)[1]) < time.time()
        assert re.search(rf"dragon_probe_status{{.*}} {status}", text)
        assert out(need("promtool"), "check", "metrics", input=text.encode()) == b""

    Path("out").touch(0o600)
    probe(serve().address, status=0)
    with closed_port() as address:
        probe(address, status=2)
    probe("--key-file=absent", "localhost", status=3)
    probe("--mistyped", "localhost", status=3)
    probe("-w", "soon", "localhost", status=3)
    run(PROBE, "--format=json", "-o", "out", status=3)
    assert json.loads(Path("out").read_text())["status"] == "UNKNOWN"


def test_an_output_file_never_replaces_settings():
    key = Path(key_file()).read_bytes()
    run(PROBE, "--key-file=key", "-o", "key", "localhost", status=3)
    run(PROBE, "--format=yaml", "-o", "key", status=3)
    run(PROBE, "--fromat=yaml", "-o", "key", status=3)
    assert Path("key").read_bytes() == key


def test_a_server_that_is_down_is_not_hidden_by_another_of_the_same_name(serve):
    with closed_port() as absent:
        entries = [{"name": "twin", "hostname": address} for address in [absent, serve().address]]
        write("c.yaml", json.dumps({"remote_gpus": entries}).encode())
        text = run(PROBE, "--config=c.yaml", "--format=prometheus", status=2).stdout.decode()
    assert re.findall(r"dragon_probe_up{.*} (.)", text) == ["0", "1"]
