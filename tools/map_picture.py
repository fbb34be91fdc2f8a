"""Draws the README's picture from the reference data: `python -m tools.map_picture`. It needs Chromium."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from perfcore.site.command import site_from

_ROOT = Path(__file__).parent.parent
_ONLY_THE_MAP = ".release-map details { display: none } .release-map { display: table; padding: 0 1rem 1rem }"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        index, _ = site_from(_ROOT / "results", Path(folder))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1320, "height": 900})
        page.goto(index.as_uri())
        page.add_style_tag(content=f"{_ONLY_THE_MAP} .release-map h2 {{ margin-top: .6rem }}")
        page.locator(".release-map").first.screenshot(path=_ROOT / "docs" / "images" / "map.png")
