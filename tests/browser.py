"""Chromium and Firefox for the tests of pages. Import both fixtures, and mark the tests `outside`.

Playwright drives the system's own browsers, Firefox through WebDriver BiDi. Each test runs in both,
and `-k chromium` or `-k firefox` picks one.
"""

import shutil
import time

import pytest

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "browser.download.alwaysOpenPanel": False,  # it would take the keyboard
}
PHONE = {"width": 360, "height": 640}


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        if request.param == "chromium":
            program = shutil.which("chromium")
            browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        else:
            program = shutil.which("firefox-esr") or shutil.which("firefox")
            downloads = tmp_path_factory.mktemp("downloads")
            browser = playwright.firefox.launch(
                executable_path=program,
                channel="moz-firefox",
                downloads_path=downloads,
                firefox_user_prefs=PREFERENCES,
            )
            browser.downloads = downloads
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A tab of 1280×720 with no network. An error in a script, or a request, fails the test."""
    page, trouble = browser.new_page(offline=True), []
    page.set_default_timeout(10_000)
    page.on("pageerror", lambda error: trouble.append(error))
    local = ("file:", "blob:", "data:")
    page.on("request", lambda r: r.url.startswith(local) or trouble.append(r.url))
    yield page
    page.close()
    assert trouble == []


def is_firefox(page):
    return page.context.browser.browser_type.name == "firefox"


def needs_emulation(page):
    """Skip the rest of a test that emulates a colour scheme or print, which Firefox cannot do."""
    if is_firefox(page):
        pytest.skip("Firefox's WebDriver BiDi cannot emulate media")


def download(page, action):
    """Call `action`, and return the name and the bytes of the file that it downloads."""
    if not is_firefox(page):
        with page.expect_download() as expected:
            action()
        return expected.value.suggested_filename, expected.value.path().read_bytes()
    # Firefox reports no event for a link with a `download` attribute, so watch its folder.
    folder, deadline = page.context.browser.downloads, time.monotonic() + 10
    action()
    while time.monotonic() < deadline:
        time.sleep(0.05)
        files = list(folder.iterdir())
        if len(files) == 1 and files[0].suffix != ".part" and (content := files[0].read_bytes()):
            files[0].unlink()
            return files[0].name, content
    raise TimeoutError("Nothing was downloaded.")
