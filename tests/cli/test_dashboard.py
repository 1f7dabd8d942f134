"""What dragon-probe --web serves, and to whom. test_browser.py looks at the page itself."""

import contextlib
import json
import os
import re
import signal
import socket
from pathlib import Path

import pytest
from servers import Proxy, closed_port, key_file
from slow_storage import hangs
from tools import AUDIT, BUILD, PROBE, SERVE_ON_STAND_IN, SOURCE, need, out, run, wait_until, write


@pytest.fixture(autouse=True)
def quick_probes(timeouts):
    timeouts(dashboard_probe="100ms")


def shape_of(value):
    if isinstance(value, dict):
        return {name: shape_of(member) for name, member in value.items()}
    return [shape_of(item) for item in value] if isinstance(value, list) else value is None


def states(view):
    return [server["state"] for server in view["servers"]]


def damage(path):
    times = os.stat(path)
    with open(path, "r+b") as file:
        file.write(b"rot")
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))


def test_the_api_is_the_probes_json_with_the_audits(serve, dashboard, tree):
    out(AUDIT, tree, "--db=db")
    key = ["--key-file", key_file()]
    with closed_port() as absent:
        options = [*key, serve(*key).address, absent]
        web = dashboard(*options, "--audit-db=db", "--audit-db=gone", "--overdue=1d")
        status = web.wait_for_json(lambda s: len(s["servers"]) == 2 and not s["audits"][0]["error"])
        printed = json.loads(run(PROBE, "--format=json", *options, status=2).stdout)
        metrics = web.get("/metrics").body
    audits = status.pop("audits")
    assert shape_of(status) == shape_of(printed)
    assert (status["status"], status["summary"]) == ("CRITICAL", printed["summary"])
    summary = json.loads(out(AUDIT, tree, "--db=db", "--summary", "--format=jsonl", "--overdue=1d"))
    assert audits[0] == audits[0] | summary | {"database": "db", "status": "OK"}
    assert audits[1]["status"] == "UNKNOWN"
    for sample in [
        f'dragon_probe_up{{server="{absent}"}} 0',
        'dragon_audit_files{database="db"} 15',
        'dragon_audit_up{database="gone"} 0',
    ]:
        assert sample in metrics.decode().splitlines()
    assert out(need("promtool"), "check", "metrics", input=metrics) == b""


def test_an_audit_is_followed_as_it_runs_and_its_files_are_left_alone(dashboard, tree):
    web = dashboard("--audit-db=db")
    web.wait_for_json(lambda status: "No such file" in status["audits"][0]["error"])
    out(AUDIT, tree, "--db=db")
    assert web.wait_for_json(lambda status: status["audits"][0]["status"] == "OK")["status"] == "OK"
    damage("tree/z/2")
    run(AUDIT, tree, "--db=db", status=1)
    status = web.wait_for_json(lambda status: status["audits"][0]["status"] == "CRITICAL")
    assert status["audits"][0]["summary"] == "1 CORRUPT"
    write("db", b"not a database" * 100)
    web.wait_for_json(lambda status: status["audits"][0]["status"] == "UNKNOWN")


def test_a_database_on_storage_that_hangs_becomes_unknown(dashboard, timeouts, slow, tree):
    timeouts(dashboard_probe="100ms", audit_summary="200ms", io_grace="100ms")
    os.mkdir("state")
    out(AUDIT, tree, "--db=state/db")
    slow("state", "mounted", hangs())
    web = dashboard("--audit-db=mounted/db")
    web.wait_for_json(lambda status: status["audits"][0]["status"] == "OK")
    Path("hang").touch()
    web.wait_for_json(lambda status: "has not answered" in status["audits"][0]["summary"])
    Path("hang").unlink()
    web.wait_for_json(lambda status: status["audits"][0]["status"] == "OK")


def test_a_frozen_server_delays_no_other_and_is_not_taken_for_well(serve, dashboard):
    frozen, other = serve(), serve()
    frozen.send(signal.SIGSTOP)
    web = dashboard(frozen.address, f"localhost:{other.port}")
    web.wait_for_view(lambda view: states(view) == ["unknown", "idle"])
    assert web.json()["status"] == "UNKNOWN"
    other.kill()
    web.wait_for_view(lambda view: states(view) == ["unknown", "down"])
    hasty = dashboard("--timeout=0.1", frozen.address)
    hasty.wait_for_json(lambda status: "timed out" in status["summary"])


def test_the_total_counts_a_server_once_however_it_is_reached(serve, dashboard, load):
    node = serve()
    gateway = serve(*node.only)
    load(gateway)
    web = dashboard(node.address, node.address, gateway.address)
    view = web.wait_for_view(lambda v: all(s["now"] and s["now"]["rate"] for s in v["servers"]))
    assert view["rate"] == view["servers"][0]["now"]["rate"]


@pytest.mark.parametrize(
    ("limit", "server_options", "pause"),
    [
        ("input", [], 0.2),
        ("clients", ["--max-clients=1"], 0.2),
        ("devices", ["-j1"], 0),
    ],
)
def test_the_limit_is_named(serve, dashboard, load, limit, server_options, pause):
    server = serve(*server_options)
    web = dashboard(server.address)
    web.wait_for_view(lambda view: states(view) == ["idle"])
    assert web.json("/api/view")["servers"][0]["limit"] == "none"
    load(server, "-a", "sha512", "--chunks=512", pause=pause)
    web.wait_for_view(lambda view: view["servers"][0]["limit"] == limit)


def test_a_hot_gpu_is_a_problem(serve, dashboard):
    env = {"STAND_IN_DEVICES": "3", "LD_LIBRARY_PATH": str(BUILD / "tests/nvml")}
    web = dashboard(serve(program=SERVE_ON_STAND_IN, env=env).address)
    [server] = web.wait_for_view(lambda view: states(view) == ["hot"])["servers"]
    assert [one["name"] for one in server["devices"] if one["state"] == "hot"] == [
        "gpu2 (stand-in)"
    ]


def test_servers_are_discovered_as_they_come(machine, serve, dashboard, timeouts):
    timeouts(dashboard_probe="100ms", discovery="200ms")
    here = machine()
    web = dashboard("--discover", prefix=here.prefix)

    def status():
        return json.loads(
            here.run(need("curl"), "-s", "--noproxy", "*", web.url + "api/status").stdout
        )

    assert status()["status"] == "CRITICAL"
    server = serve("--announce", prefix=here.prefix)
    wait_until(lambda: status()["status"] == "OK")
    server.kill()
    wait_until(lambda: status()["status"] == "CRITICAL")
    serve("--announce", "--port", server.port, prefix=here.prefix)
    wait_until(lambda: status()["status"] == "OK")
    assert len(status()["servers"]) == 1


def test_viewers_cause_no_probes(serve, dashboard, timeouts):
    timeouts(dashboard_probe="1h")
    with Proxy(serve().port) as proxy:
        web = dashboard(proxy.address)
        web.wait_for_json(lambda status: status["status"] == "OK")
        for path in ["/", "/api/view", "/api/status", "/metrics"] * 10:
            assert web.get(path).status == 200
        assert proxy.connections == 1


def test_the_page_is_the_files_of_the_source_and_names_nothing_elsewhere(dashboard):
    web = dashboard("--audit-db=db")
    assert web.address.startswith("127.0.0.1:")
    for file in (SOURCE / "libcommon/tools/dashboard/web").iterdir():
        response = web.get("/" + file.name.removeprefix("index.html"))
        assert response.body == file.read_bytes()
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]
        assert not re.search(rb"https?://(?!www.w3.org/2000/svg)", response.body)
    paths = ["/absent", "/../../etc/passwd", "/api/view?since=x"]
    assert [web.get(path).status for path in paths] == [404, 404, 400]
    assert web.get("/api/status", "POST").status == 405


def test_on_loopback_a_foreign_host_header_is_refused(dashboard):
    web = dashboard("--audit-db=db")
    for host in ["localhost", "LocalHost:1", "127.0.0.1:8080", "[::1]:80"]:
        assert web.get("/api/status", Host=host).status == 200
    for host in ["example.org", "localhost.example.org", "127.0.0.1.example.org:80", "unix:a", ""]:
        for path in ["/", "/api/status", "/metrics"]:
            assert web.get(path, Host=host).status == 403


def test_only_allowed_addresses_are_served(dashboard):
    web = dashboard("--audit-db=db", "--allow=127.0.0.2/32")
    assert web.get("/", source="127.0.0.2").status == 200
    with pytest.raises(ConnectionError):
        web.get("/")


def test_another_address_needs_allow_and_then_takes_any_host(machine, dashboard):
    here = machine()
    for address in ["0.0.0.0:0", "[::]:0"]:
        assert b"--allow" in here.run(PROBE, "--web", address, "localhost", status=3).stdout
    web = dashboard("--web", "0.0.0.0:0", "--allow=127.0.0.1", "--audit-db=db", prefix=here.prefix)
    here.run(need("curl"), "-f", "--noproxy", "*", "-H", "Host: monitor", f"127.0.0.1:{web.port}")


def test_connections_and_requests_are_bounded(dashboard):
    web = dashboard("--audit-db=db")
    with contextlib.suppress(ConnectionError):
        assert web.get("/", Cookie="a" * 40000).status == 431
    with contextlib.ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(socket.create_connection(("127.0.0.1", web.port)))
        assert web.get("/", source="127.0.0.2").status == 200
        assert web.descriptors() < 160


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--web=0", "no server is configured"),
        ("--web=x localhost", "not a port"),
        ("--web=0 --allow=everyone localhost", "not an address"),
        ("--web=0 -o file localhost", "writes no report"),
        ("--web=0 --deep localhost", "too costly"),
        ("--web=0 --overdue=1d localhost", "needs --audit-db"),
        ("--audit-db=db localhost", "only with --web"),
        ("--web=0" + " --audit-db=db" * 257, "at most 256"),
    ],
    ids=lambda text: text[:30],
)
def test_options_that_make_no_sense_are_refused(options, cause):
    assert cause in run(PROBE, *options.split(), status=3).stdout.decode()
    assert not Path("file").exists()
