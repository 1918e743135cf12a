"""Chromium, driving a real server process."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import Locator, Page, expect, sync_playwright

from tests.support import PATIENCE, fetch
from tests.support.servers import ServerProcess, missing

expect.set_options(timeout=PATIENCE * 1000)

# The headless shell is the same engine with no window around it, and takes less CPU time.
PROGRAMS = "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"
FEATURES_OFF = [
    # For each window, Chromium would load its address bar's popups as web pages, and start a spare process.
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "SpareRendererForSitePerProcess"),
    # Playwright turns these off, but Chromium reads only the last --disable-features.
    *("AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose", "PaintHolding"),
    *("HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "ThirdPartyStoragePartitioning"),
    *("AvoidCorsURLLoaderRestartOnRedirect", "TcpPortRandomizationWin", "LensOverlay", "MediaRouter"),
    *("OptimizationHints", "NetworkTimeServiceQuerying", "AimEnabled", "PreconnectToSearch"),
]
FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-gpu",  # Drawing without one is cheaper than emulating one.
    f"--disable-features={','.join(FEATURES_OFF)}",
]


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        found = [shutil.which(name) for name in PROGRAMS]
        found.append(playwright.chromium.executable_path)
        path = next((each for each in found if each and Path(each).exists()), None)
        if path is None:
            missing("No Chromium was found. Install it, or run: uv run playwright install chromium")
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture(autouse=True)
def clicks_wait_for_the_page(monkeypatch):
    """A test is quicker than a hand. It would press buttons that have no script yet, or are about to move."""

    def once_loaded(click):
        def waiting(target, *args, **kwargs):
            (target if isinstance(target, Page) else target.page).wait_for_load_state()
            return click(target, *args, **kwargs)

        return waiting

    for kind in Page, Locator:
        monkeypatch.setattr(kind, "click", once_loaded(kind.click))


@pytest.fixture(scope="session")
def site(tmp_path_factory, messages_server):
    roomy = {"TOOLTRAIL_MAX_SENDS_PER_MINUTE": "1000", "TOOLTRAIL_MAX_RUNS": "100"}
    process = ServerProcess(tmp_path_factory.mktemp("site"), messages_server, **roomy)
    process.environment["ANTHROPIC_CUSTOM_HEADERS"] = "X-Shared: yes"
    yield process.start().create_admin()
    process.kill()


@pytest.fixture
def visitor(browser):
    """A browser with no login. A script error, a CSP violation or a request elsewhere fails the test."""
    context = browser.new_context(
        timezone_id="Asia/Saigon", permissions=["clipboard-read", "clipboard-write"]
    )
    context.set_default_timeout(PATIENCE * 1000)
    faults = []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    context.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
    yield context
    context.close()
    assert faults == []


@pytest.fixture
def page(visitor, site, api):
    visitor.add_cookies([{"name": "sessionid", "value": site.session, "url": site.url}])
    cookies, headers = {"sessionid": site.session, "csrftoken": "x" * 32}, {"X-CSRFToken": "x" * 32}
    # The tests share a user, whose choice of tools would carry over.
    fetch.post(f"{site.url}/account/tools/", json=[], cookies=cookies, headers=headers).raise_for_status()
    page = visitor.new_page()
    page.goto(site.url)
    return page
