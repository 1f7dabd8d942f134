"""What dragon-serve tells Prometheus and systemd."""

import http.client
import signal
import socket

from servers import closed_port
from tools import BUILD, HASH, PROBE, SERVE, SERVE_ON_STAND_IN, need, out, run, stats, wait_until


def get(server, path, method="GET"):
    connection = http.client.HTTPConnection(server.wait_for(r"Metrics on (\S+)")[1], timeout=60)
    connection.request(method, path)
    with connection.getresponse() as response:
        return response.status, response.read()


def samples(server):
    lines = get(server, "/metrics")[1].decode().splitlines()
    return {n: float(v) for n, v in (line.rsplit(" ", 1) for line in lines if line[0] != "#")}


def test_metrics_count_what_clients_have_done(serve, tree):
    server = serve("--metrics", "0")
    # Blocks of a file are sent again if one of its pages has left the cache, so this uses a stream.
    out(HASH, *server.only, "--stats=stats.json", input=out("dragon-split", "--inline", tree))
    with socket.create_connection(("127.0.0.1", server.port)) as stranger:
        stranger.sendall(b"this is not the protocol")
        stranger.recv(1)
    [worker] = [one for one in stats()["workers"] if one["kind"] == "remote"]
    cpu = '{device="cpu"}'
    wait_until(
        lambda: samples(server)["dragon_device_hashed_blocks_total" + cpu] == worker["blocks"]
    )
    found = samples(server)
    assert found["dragon_device_hashed_bytes_total" + cpu] == worker["bytes"] == stats()["bytes"]
    assert found["dragon_received_bytes_total"] == stats()["bytes"]
    assert found['dragon_request_duration_seconds_bucket{le="+Inf"}'] == worker["blocks"]
    assert found["dragon_dropped_connections_total"] == 1
    assert found["dragon_request_errors_total"] == found["dragon_queued_requests"] == 0


def test_promtool_accepts_the_server_and_the_probe(serve):
    promtool = need("promtool")
    gpu = {"STAND_IN_DEVICES": "1", "LD_LIBRARY_PATH": str(BUILD / "tests/nvml")}
    server = serve("--metrics", "127.0.0.1:0", program=SERVE_ON_STAND_IN, env=gpu)
    wait_until(
        lambda: 'dragon_device_temperature_celsius{device="gpu0 (stand-in)"}' in samples(server)
    )
    assert samples(server)['dragon_device_memory_used_bytes{device="gpu0 (stand-in)"}'] == 1000
    with closed_port() as absent:
        probed = run(PROBE, "--format=prometheus", server.address, absent, status=2).stdout
    for text in [get(server, "/metrics")[1], probed]:
        assert out(promtool, "check", "metrics", input=text) == b""


def test_health_follows_the_devices(serve):
    node = serve()
    gateway = serve("--metrics=0", *node.only)
    assert get(gateway, "/healthz") == (200, b"ok\n")
    assert [get(gateway, "/")[0], get(gateway, "/metrics", "POST")[0]] == [404, 405]
    node.kill()
    wait_until(lambda: get(gateway, "/healthz") == (503, b"no device works\n"))
    for address in [gateway.address, "nonsense", ":9877", "unix:a:1"]:
        run(SERVE, "--port=0", "--metrics", address, status=2)


def test_systemd_is_told_when_it_is_ready_and_when_it_stops(serve):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")
        manager.settimeout(60)
        server = serve(env={"NOTIFY_SOCKET": "@" + manager.getsockname()[1:].decode()})
        assert manager.recv(99) == b"READY=1"
        server.send(signal.SIGTERM)
        assert manager.recv(99) == b"STOPPING=1"
        assert server.process.wait(60) == 0
