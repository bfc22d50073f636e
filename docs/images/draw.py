"""Take a screenshot of the first screen of a report.html. It needs chromium on PATH."""

import argparse
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
# No other section is shown, so the picture holds none of the data's texts.
HIDE = """
nav, footer, details, .finding, .table-filter, section:not(#findings) { display: none }
main { padding: 28px 32px 14px }
section { margin-top: 28px }
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("picture", type=Path)
    given = parser.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page(
            viewport={"width": 960, "height": 800}, device_scale_factor=1.5, bypass_csp=True
        )
        page.goto(given.page.resolve().as_uri())
        page.add_style_tag(content=HIDE)
        page.locator("main").screenshot(path=given.picture)


if __name__ == "__main__":
    main()
