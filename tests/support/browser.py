"""Headless Chromium for the tests of the pages. A conftest imports the `visit` fixture from here."""

import asyncio
import os
import shutil
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import pytest

LAPTOP = {"width": 1366, "height": 850}
SMALL = {"width": 920, "height": 570}
"""The least that has a laptop's layout. Drawing is much of what these tests cost."""
PHONE = {"width": 390, "height": 800}
_FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # Fewer processes and none of the browser's own pages, which no test looks at.
    "--disable-site-isolation-trials",
    "--process-per-site",
    "--in-process-gpu",
    "--disable-features=RenderDocument,SpareRendererForSitePerProcess,WebUIOmniboxPopup,WebUIOmniboxAimPopup,"
    "InitialWebUI,Translate,MediaRouter,OptimizationHints,GlobalMediaControls,PaintHolding,HttpsUpgrades",
    "--autoplay-policy=no-user-gesture-required",
)
# The shell is the same engine without the browser's windows, and takes less CPU.
_PROGRAM = shutil.which("chromium-headless-shell") or shutil.which("chromium")
# No test looks at pixels. A transparent page is laid out and takes clicks as usual, and is never drawn.
_UNDRAWN = """{
    const sheet = new CSSStyleSheet();
    sheet.replaceSync("html, dialog, ::backdrop { opacity: 0 !important }");
    document.adoptedStyleSheets = [sheet];
}"""
_SHARED = pytest.StashKey[tuple]()


@contextmanager
def chromium():
    """The Chromium on PATH, as a Playwright browser."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=_PROGRAM, args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


class Tab:
    """A page in a context of its own, with what went wrong on it. Outside requests are stopped, not sent."""

    def __init__(self, browser, **options):
        self.errors = []
        self.outside_requests = []
        self._origin = None
        self.context = browser.new_context(**options)
        self.context.set_default_timeout(60_000)
        self.context.route(self._is_outside, self._stop)
        self.context.add_init_script(_UNDRAWN)
        self.page = self.context.new_page()
        self.page.on("console", self._log)
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("dialog", self._close_dialog)

    def open(self, url, viewport, color_scheme):
        self.errors, self.outside_requests = [], []
        self._origin = urlsplit(url)[:2]
        self.page.set_viewport_size(viewport)
        self.page.emulate_media(color_scheme=color_scheme)
        self._go(url)

    def leave(self):
        self.page.unroute_all()
        if self._origin[0] == "file":
            # A file stays loaded, with its address cleared, for the next test that links into it.
            self._go(f"{self.page.url.partition('#')[0]}#")
        elif self.page.url != "about:blank":
            self.page.goto("about:blank")
        self.context.clear_cookies()

    def _go(self, url):
        if self.page.goto(url) is None:
            # Within one page, `goto` returns before the page has heard of its new address.
            self.page.evaluate("() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def _is_outside(self, url):
        parts = urlsplit(url)
        return parts.scheme not in ("data", "blob", "about") and parts[:2] != self._origin

    def _stop(self, route):
        self.outside_requests.append(route.request.url)
        route.abort()

    def _log(self, message):
        if message.type == "error":
            self.errors.append(message.text)

    def _close_dialog(self, dialog):
        self.errors.append(f"a dialog opened: {dialog.message}")
        dialog.accept()


def watch_seeks(video):
    """Has the element count, in `interruptedSeeks`, the seeks that a script starts during another."""
    video.evaluate("""video => {
        const { get, set } = Object.getOwnPropertyDescriptor(HTMLMediaElement.prototype, "currentTime");
        video.interruptedSeeks = 0;
        Object.defineProperty(video, "currentTime", {
            get,
            set(time) { video.interruptedSeeks += video.seeking; set.call(video, time) },
        });
    }""")


@pytest.fixture
def visit(request):
    """`visit(url, viewport=PHONE, color_scheme="dark")` opens a Tab.

    A new one is costly, so a test's first is shared unless it needs other options.
    The test fails if one ends with a console error or an outside request. A test that expects an error
    asserts on `tab.errors` and clears it.
    """
    from playwright.sync_api import expect

    browser, shared, loop = _shared_browser(request.config)
    expect.set_options(timeout=30_000)
    tabs = []

    def open_tab(url, viewport=SMALL, color_scheme="light", **options):
        tabs.append(Tab(browser, **options) if options or shared in tabs else shared)
        tabs[-1].open(url, viewport, color_scheme)
        return tabs[-1]

    with _running(loop):
        yield open_tab
        for tab in tabs:
            (tab.leave if tab is shared else tab.context.close)()
    assert [error for tab in tabs for error in tab.errors] == []
    assert [url for tab in tabs for url in tab.outside_requests] == []


def _shared_browser(config):
    """One for the whole session, however many conftests import the fixture."""
    if not _PROGRAM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "needs `chromium-headless-shell` or `chromium` on PATH"
        )
    if _SHARED not in config.stash:
        held = ExitStack()
        browser = held.enter_context(chromium())
        loop = asyncio.get_running_loop()
        config.stash[_SHARED] = browser, Tab(browser, has_touch=True), loop

        def close():
            with _running(loop):
                held.close()

        config.add_cleanup(close)
    return config.stash[_SHARED]


@contextmanager
def _running(loop):
    # Playwright leaves its loop marked as running, which would break asyncio.run() in every later test.
    asyncio._set_running_loop(loop)
    try:
        yield
    finally:
        asyncio._set_running_loop(None)
