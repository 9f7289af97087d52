"""One tab of headless Chromium, which each test signs in to a workspace of its own."""

import shutil

import pytest

from tests.conftest import lacking

PATIENCE_MS = 120_000
"""Only a failure waits this long. A loaded machine can take many seconds to start a worker."""


@pytest.fixture(scope="package")
def shared_tab(service):
    """Ends with these tests, since Playwright holds this thread's event loop while it runs."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        lacking("chromium is not installed.")
    from playwright.sync_api import expect, sync_playwright

    from tests.dashboard.tab import Tab

    expect.set_options(timeout=PATIENCE_MS)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"]) as browser,
    ):
        page = browser.new_page(viewport={"width": 375, "height": 700}, reduced_motion="reduce")
        page.set_default_timeout(PATIENCE_MS)
        yield Tab(page, service.url)


@pytest.fixture
def tab(shared_tab, client):
    """The tab, signed out. A console error that the test does not expect fails it."""
    tab = shared_tab
    tab.key = client.headers["authorization"].split()[1]
    tab.errors.clear()
    yield tab
    tab.sign_out()
    tab.page.unroute_all(behavior="wait")
    assert tab.errors == []
    assert all(url.startswith((tab.url, "data:", "blob:")) for url in tab.requested)
    assert not any(tab.key in url.partition("#")[0] for url in tab.requested)
    assert tab.page.context.cookies() == []
