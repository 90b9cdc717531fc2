"""The admin endpoint, as a browser and Prometheus see it.

CHROMIUM names the browser if it is not on the PATH. SCREENSHOTS names a folder for pictures.
"""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
from kazoo.client import KazooClient
from kazoo.security import make_digest_acl
from playwright.sync_api import Browser, Page, expect, sync_playwright
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from harness.launcher import Product, Server, Topology, launch
from harness.waiting import PATIENCE_SECONDS, wait_until

MARKUP_NAME = "<img src=x onerror=document.title='ran'> & \"é\" #?%2F+"
MARKUP_DATA = "</pre><script>document.title='ran'</script><b>bold</b>"
SETTINGS = {"admin.enableServer": "true", "admin.serverPort": 0}
BROWSER_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--no-proxy-server",
]

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "install chromium, or set CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=BROWSER_FLAGS)


@pytest.fixture
def zoolet(tmp_path: Path) -> Iterator[Server]:
    with launch(Product.ZOOLET, tmp_path, settings=SETTINGS) as [server]:
        yield server


@pytest.fixture
def client(zoolet: Server) -> Iterator[KazooClient]:
    client = KazooClient(zoolet.address)
    client.start(PATIENCE_SECONDS)
    yield client
    client.stop()
    client.close()


@pytest.fixture
def page(browser: Browser, zoolet: Server) -> Iterator[Page]:
    """Fails its test if a script throws, markup runs, or another origin is asked for anything."""
    origin = zoolet.admin_url()
    page = browser.new_page(base_url=origin, viewport={"width": 1280, "height": 860})
    errors: list[str] = []
    urls: list[str] = []
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("request", lambda request: urls.append(request.url))
    yield page
    assert page.title() == "zoolet"
    assert page.locator("main img, main script").count() == 0
    assert errors == []
    assert [url for url in urls if not url.startswith(f"{origin}/")] == []
    page.close()


def photograph(page: Page, name: str) -> None:
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)


def test_names_and_data_stay_text(page: Page, client: KazooClient) -> None:
    client.create(f"/app/{MARKUP_NAME}", MARKUP_DATA.encode(), makepath=True)
    client.create("/app/binary", bytes(range(256)))
    client.create("/app/secret", b"", acl=[make_digest_acl("ops", "password", all=True)])
    page.goto("/#tree")
    page.get_by_role("link", name="app", exact=True).click()
    expect(page.locator("#children tbody a")).to_have_text([MARKUP_NAME, "binary"])
    expect(page.locator("#children")).to_contain_text("1 hidden")
    photograph(page, "children")

    page.locator("#children tbody a").first.click()
    expect(page.locator("#data")).to_have_text(MARKUP_DATA)
    expect(page.locator("#crumbs a")).to_have_text(["root", "app", MARKUP_NAME])
    expect(page.locator("#acl")).to_have_text("world:anyone:cdrwa")
    photograph(page, "markup")
    client.set(f"/app/{MARKUP_NAME}", "changed ✓".encode())
    expect(page.locator("#data")).to_have_text("changed ✓")

    page.get_by_label("Path").fill("/app/binary/")
    page.keyboard.press("Enter")
    expect(page.locator("#data")).to_contain_text("00f0  f0 f1 f2")
    photograph(page, "binary")
    page.goto(f"/#tree?{urlencode({'path': '/app/secret'})}")
    expect(page.locator("#node")).to_contain_text("does not allow")
    page.goto(f"/#tree?{urlencode({'path': f'/{MARKUP_NAME}'})}")
    expect(page.locator("#node")).to_contain_text("<img src=x")


def test_children_come_in_pages(page: Page, client: KazooClient) -> None:
    transaction = client.transaction()
    transaction.create("/jobs")
    for number in range(250):
        transaction.create(f"/jobs/{number:03}")
    transaction.commit()
    page.goto("/#tree?path=/jobs")
    names = page.locator("#children tbody a")
    expect(names).to_have_text([f"{number:03}" for number in range(100)])
    page.get_by_role("link", name="Next").click()
    expect(names.first).to_have_text("100")
    page.get_by_label("Start after").fill("247")
    page.keyboard.press("Enter")
    expect(names).to_have_text(["248", "249"])
    expect(page.get_by_role("link", name="Next")).to_have_count(0)
    photograph(page, "pages")
    page.go_back()
    expect(names.first).to_have_text("100")


def test_sessions_list_ephemerals_and_watches(page: Page, client: KazooClient) -> None:
    client.create(f"/{MARKUP_NAME}", ephemeral=True)
    client.get_children("/zookeeper", watch=lambda _: None)
    page.goto("/#sessions")
    cells = page.locator("#sessions tbody td")
    expect(cells.nth(0)).to_have_text(hex(client.client_id[0]))
    expect(cells.nth(3)).to_have_text(f"/{MARKUP_NAME}")
    expect(cells.nth(4)).to_have_text("/zookeeper children")
    photograph(page, "sessions")
    cells.nth(3).get_by_role("link").click()
    expect(page.locator("#details")).to_contain_text(f"ephemeral of {hex(client.client_id[0])}")


def test_the_chain_is_plotted_until_the_server_goes(
    page: Page, client: KazooClient, zoolet: Server
) -> None:
    page.goto("/")
    expect(page.locator(".stage h3")).to_have_text(["router", "prep", "encode", "sync", "final"])
    threads = ["the sender's thread", "zoolet-sync", "the sender's thread"]
    expect(page.locator(".thread > .note")).to_have_text(threads)
    expect(page.locator("#members tbody")).to_contain_text(f"standalone{zoolet.address}")

    def shows_writes() -> bool:
        for _ in range(20):
            client.create("/n-", sequence=True)
        rate, _, latency = page.locator(".stage", has_text="sync").locator("b").all_inner_texts()
        return rate[0] in "123456789" and latency.endswith("s")

    wait_until(shows_writes, "the sync stage has a rate and a latency")
    photograph(page, "overview")
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    client.stop()
    zoolet.stop()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")


def test_members_and_their_lag(browser: Browser, tmp_path: Path) -> None:
    with launch(Product.ZOOLET, tmp_path, Topology(3, 1), SETTINGS) as servers:
        leader = next(server for server in servers if server.mode() == "leader")
        page = browser.new_page(viewport={"width": 1280, "height": 860})
        page.goto(leader.admin_url())
        roles = ["leader" if server is leader else "voter" for server in servers[:3]]
        expect(page.locator("#members .badge")).to_have_text([*roles, "observer"])
        expect(page.locator("#members td.number")).to_have_text(["0"] * 4)
        photograph(page, "members")
        for server in servers:
            if server is not leader:
                server.stop()
        expect(page.get_by_role("alert")).to_contain_text("no leader")
        expect(page.locator("#members td.number")).to_have_text(["\N{EN DASH}"] * 4)
        photograph(page, "leaderless")
        page.close()


def test_metrics_parse_strictly(zoolet: Server, client: KazooClient) -> None:
    client.create("/a")
    with build_opener(ProxyHandler({})).open(f"{zoolet.admin_url()}/metrics") as response:
        text = response.read().decode()
    families = text_string_to_metric_families(text)  # type: ignore[no-untyped-call]
    samples = {sample.name: sample.value for family in families for sample in family.samples}
    assert samples["zoolet_zxid"] == samples["zoolet_fsync_seconds_count"] == 2
