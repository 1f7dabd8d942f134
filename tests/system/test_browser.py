"""The dashboard in headless Chromium, against real servers."""

import os
import re
import signal

import pytest
from servers import closed_port
from tools import AUDIT, BUILD, SERVE_ON_STAND_IN, need, out, run, unsanitized, wait_until, write

webdriver = pytest.importorskip("selenium.webdriver")
pytestmark = unsanitized

MARKUP = "<img src=x onerror=alert(1)><b>&amp;"


class Page:
    def __init__(self, driver):
        self.driver = driver
        self.run = driver.execute_script

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText)"
        return self.run(script, selector)

    def wait_for(self, selector, pattern):
        wait_until(lambda: any(re.search(pattern, text) for text in self.texts(selector)))

    def count_updates(self):
        return self.run("""return performance.getEntriesByType("resource")
            .filter(entry => entry.name.includes("api/view")).length""")

    def emulate(self, width, scheme):
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = need("chromium")
    for flag in [
        "headless",
        "no-sandbox",
        "disable-dev-shm-usage",
        "window-size=1280,800",
        # Chromium must reach nothing but loopback.
        "no-proxy-server",
        "disable-background-networking",
        "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]:
        options.add_argument(f"--{flag}")
    service = webdriver.chrome.service.Service(need("chromedriver"))
    with webdriver.Chrome(options=options, service=service) as driver:
        yield driver


@pytest.fixture
def show(browser):
    """Opens a dashboard. Afterwards, no script may have failed or broken the security policy."""

    def open_page(web):
        browser.get(web.url)
        return Page(browser)

    yield open_page
    browser.get("about:blank")
    log = browser.get_log("browser")
    assert [line for line in log if not re.search("ERR_|Failed to fetch", line["message"])] == []


def test_a_rate_and_its_chart_appear_under_load(serve, dashboard, show, load):
    server = serve()
    page = show(dashboard(server.address))
    page.wait_for("#health", "All is well")
    assert page.texts("#total .headline") == ["0 B/s"]
    load(server)
    page.wait_for("#total .headline", r"^[\d.]+ MB/s")
    page.wait_for("#servers .device", r"cpu\s+busy\s+[\d.]+ MB/s")
    page.wait_for("#limit", "Clients or network")
    height = "return document.querySelector('#total path').getBBox().height"
    wait_until(lambda: page.run(height) > 0)
    page.driver.refresh()
    wait_until(lambda: page.run(height) > 0)


def test_a_killed_server_is_down_within_three_updates_and_recovers(serve, dashboard, show):
    well, victim = serve(), serve()
    page = show(dashboard(well.address, victim.address))
    page.wait_for("#health", "2 of 2 servers up")
    victim.kill()
    # The page updates every second. Counting updates keeps the test's own speed out of it.
    before = page.count_updates()
    wait_until(lambda: page.count_updates() > before + 3 or "1 server down" in page.driver.title)
    assert "1 server down" in page.driver.title
    assert re.match(rf"(?s){victim.address}.*down.*refused", page.texts("#servers tbody")[0])
    serve("--port", victim.port)
    page.wait_for("#health", "All is well")
    page.wait_for("#servers tbody", r"(?s)idle.*refused")


def test_stale_data_is_marked_until_the_probe_is_back(serve, dashboard, show):
    address = serve().address
    web = dashboard(address)
    page = show(web)
    page.wait_for("#health", "All is well")
    web.send(signal.SIGSTOP)
    page.wait_for("#stale:not([hidden])", "Stale data")
    assert page.texts("#health .headline") == ["Unknown"]
    web.kill()
    dashboard("--web", web.port, address, address)
    page.wait_for("#health", "2 of 2 servers up")
    assert page.texts("#stale:not([hidden])") == []


def test_markup_in_names_is_shown_literally(serve, dashboard, show, tree):
    if os.geteuid() != 0:
        pytest.skip("setting a host name needs root")
    rename = "import os, socket, sys; socket.sethostname(sys.argv[1]); "
    rename += "os.execv(sys.argv[2], sys.argv[2:])"
    server = serve(prefix=["unshare", "--uts", "python3", "-c", rename, MARKUP])
    write("c.yaml", f"remote_gpus: [{{name: '<i>x', hostname: '{server.address}'}}]".encode())
    out(AUDIT, tree, "--db", MARKUP)
    page = show(dashboard("--config=c.yaml", "--audit-db", MARKUP))
    page.wait_for("#servers th", f"<i>x\\s+{re.escape(MARKUP)}")
    page.wait_for("#audits tbody", f"(?s){re.escape(MARKUP)}.*100% hashed.*no findings")
    assert page.texts("img, b, i") == []


def test_gpus_and_audits_show_what_is_wrong_in_words(serve, dashboard, show, tree):
    out(AUDIT, tree, "--db=db")
    os.remove("tree/B")
    run(AUDIT, tree, "--db=db", status=1)
    gpu = {"STAND_IN_DEVICES": "1", "LD_LIBRARY_PATH": str(BUILD / "tests/nvml")}
    address = serve(program=SERVE_ON_STAND_IN, env=gpu).address
    page = show(dashboard(address, "--require-gpus=2", "--audit-db=db"))
    page.wait_for("#servers .device", "(?s)gpu0.*60 °C")
    page.wait_for("#servers tbody", "(?s)critical.*1 of 2 GPUs required")
    page.wait_for("#audits tbody", "(?s)warning.*1 MISSING")
    page.wait_for("#health", "(?s)1 server critical.*1 audit with a warning")


def test_200_servers_fit_a_phone_and_a_desk_in_light_and_dark(serve, dashboard, show):
    with closed_port() as absent:
        page = show(dashboard(*[serve().address] * 199, absent))
        page.wait_for("#health", "199 of 200 servers up")
        rows = page.texts("#servers tbody tr")
        assert len(rows) == 200
        assert absent in rows[0]
        backgrounds = set()
        for width, scheme in [(360, "dark"), (1280, "light")]:
            page.emulate(width, scheme)
            assert page.run("return document.documentElement.scrollWidth") <= width
            backgrounds.add(page.run("return getComputedStyle(document.body).backgroundColor"))
        assert len(backgrounds) == 2
        page.run("document.querySelectorAll('#servers button')[1].click()")
        assert len(page.texts("#servers .device")) == 1
        page.driver.find_element("css selector", "input").send_keys("down")
        assert len(page.texts("#servers tbody")) == 1
