import shutil

import pytest
from playwright.sync_api import sync_playwright

from perfcore.results.commits import Reading, Result
from perfcore.site.front_page import front_page

BROWSER = next(filter(None, map(shutil.which, ["chromium", "google-chrome", "chromium-browser"])), None)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
CASE = "kalman.filter/tf_xla/full"
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium or Chrome on PATH")
def test_a_browser_shows_each_kind_of_cell_in_version_order_and_loads_nothing(tmp_path):
    cells = [
        ("old", "tensorflow-2.10", Reading("ok", metrics={"step": 1.0})),
        ("new", "tensorflow-2.10", Reading("ok", metrics={"step": 0.0041})),
        ("new", "tensorflow-2.9", Reading("failed", MARKUP)),
        ("new", "tensorflow-1.15", Reading("skipped", "needs tensorflow>=2.1")),
    ]
    results = [
        Result(MARKUP, "Z80", commit, 0, release, {CASE: reading}) for commit, release, reading in cells
    ]
    (tmp_path / "index.html").write_text(front_page(results), encoding="utf-8")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER, args=QUIET).new_page()
        page.set_viewport_size({"width": 375, "height": 700})
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        page.goto((tmp_path / "index.html").as_uri())

        assert page.locator("thead th").all_inner_texts()[1:] == [
            "tensorflow-1.15",
            "tensorflow-2.9",
            "tensorflow-2.10",
        ]
        shown = [text.strip() for text in page.locator(f'tr[data-case="{CASE}"] td').all_inner_texts()]
        assert shown == ["skipped: needs tensorflow>=2.1", f"failed\n{MARKUP}", "4.1 ms"]
        assert page.locator("h2").inner_text() == MARKUP
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert requested == [(tmp_path / "index.html").as_uri()]
