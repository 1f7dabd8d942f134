"""DRAGON with Prometheus and systemd, and on hosts that lack IPv6 or file locks."""

import os
import re
import shutil
from pathlib import Path

import pytest
from failures import failing_at
from servers import key_file
from tools import (
    AUDIT,
    BUILD,
    DEDUP,
    DIFF,
    HASH,
    PROBE,
    SERVE,
    SERVE_ON_STAND_IN,
    SOURCE,
    need,
    out,
    run,
    unsanitized,
    wait_until,
)

DEPLOY = SOURCE / "scripts/deploy"


def test_each_alert_fires_when_it_should():
    cases = SOURCE / "tests/system/alerts_test.yml"
    run(need("promtool"), "test", "rules", cases)
    alerts = re.findall(r"- alert: (\w+)", (DEPLOY / "alerts.yml").read_text())
    assert set(alerts) == set(re.findall(r"alertname: (\w+)", cases.read_text()))


def test_the_alerts_use_only_metrics_that_exist(serve, dashboard, tree):
    out(AUDIT, tree, "--db=db")
    gpu = {"STAND_IN_DEVICES": "1", "LD_LIBRARY_PATH": str(BUILD / "tests/nvml")}
    server = serve("--metrics=0", program=SERVE_ON_STAND_IN, env=gpu)
    own = out(
        need("curl"), "-s", "--noproxy", "*", server.wait_for(r"Metrics on (\S+)")[1] + "/metrics"
    )
    web = dashboard(server.address, "--audit-db=db", "--overdue=1d")
    used = set(re.findall(rb"dragon_\w+", (DEPLOY / "alerts.yml").read_bytes()))
    wait_until(lambda: used <= set(re.findall(rb"TYPE (\w+)", own + web.get("/metrics").body)))


def test_alertmanager_mails_everything_and_posts_what_is_critical():
    routes = [
        need("amtool"),
        "config",
        "routes",
        "test",
        "--config.file",
        DEPLOY / "alertmanager.yml",
    ]
    assert run(*routes, "alertname=DragonGpuHot", "severity=warning").stdout == b"mail\n"
    critical = run(*routes, "alertname=DragonServerDown", "severity=critical")
    assert critical.stdout == b"mail-and-webhook\n"


def test_the_timer_makes_up_for_a_night_that_was_missed():
    assert "\nPersistent=true\n" in (DEPLOY / "dragon-audit@.timer").read_text().split("[Timer]")[1]


def test_a_key_from_load_credential_is_accepted_and_a_shared_one_is_not():
    if os.geteuid() != 0:
        pytest.skip("it needs root, to give files away")
    os.mkdir("credentials")
    key = Path(key_file("credentials/key")).resolve()

    def is_accepted(**env):
        result = run(SERVE, "--key-file", key, "--check-config", status=None, env=env)
        assert result.returncode == 0 or b"chmod 600" in result.stderr
        return result.returncode == 0

    # This is what systemd does for a service with User=.
    key.chmod(0o400)
    run("setfacl", "-m", "u:65534:r", key)
    assert key.stat().st_mode & 0o777 == 0o440
    assert is_accepted()
    shutil.chown(key, group=65534)
    assert not is_accepted()
    assert is_accepted(CREDENTIALS_DIRECTORY=str(key.parent))
    for mode in [0o444, 0o460, 0o640]:
        key.chmod(mode)
        assert not is_accepted(CREDENTIALS_DIRECTORY=str(key.parent))


@unsanitized
def test_all_addresses_can_be_bound_on_a_host_without_ipv6(machine, serve, dashboard):
    here = machine()
    without = {"env": failing_at("ipv6", 1, "FAIL_ONWARD"), "prefix": here.prefix}
    server = serve("--bind", "::", "--metrics", "[::]:0", "--announce", **without)
    assert server.address.startswith("0.0.0.0:")
    here.run(PROBE, f"localhost:{server.port}", env=without["env"])
    web = dashboard("--web", "[::]:0", "--allow=127.0.0.1", "--audit-db=db", **without)
    assert web.address.startswith("0.0.0.0:")
    assert b"not supported" in here.run(SERVE, "--bind=::1", env=without["env"], status=2).stderr


@unsanitized
@pytest.mark.parametrize(
    "command",
    [
        [AUDIT, "tree", "--db=db"],
        [HASH, "tree", "--resume=db", "-o", "sums"],
        [DIFF, "tree/a", "tree/z", "--state=db"],
        [DEDUP, "tree", "--dry-run", "--state=db"],
    ],
    ids=lambda command: Path(command[0]).name,
)
def test_a_database_on_a_file_system_without_locks_names_that_cause(command, tree):
    result = run(*command, env=failing_at("lock", 1, "FAIL_ONWARD"), status=2)
    assert b"db: No locks available; a database needs a file system with working" in result.stderr
