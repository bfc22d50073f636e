"""A real browser, for the tests of pages."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "chromium is not on PATH; `make test-real` installs it"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE_FLAGS)


@pytest.fixture
def show(browser, tmp_path):
    """Open HTML from a file. The page's `events` list its requests and console messages."""

    def open_page(html, width=1280, **options):
        file = tmp_path / "report.html"
        file.write_text(html, encoding="utf-8")
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
        page.events = []
        page.on("request", lambda r: r.url == file.as_uri() or page.events.append(r.url))
        page.on("console", lambda message: page.events.append(message.text))
        page.on("pageerror", lambda error: page.events.append(error))
        page.goto(file.as_uri())
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
