"""The page that --html writes, in a browser."""

import pytest
from axe_playwright_python.sync_playwright import Axe

from perfcore.analyses.explain.contrast import Contrast
from perfcore.analyses.explain.flame import flame_graph
from perfcore.analyses.explain.profiles import Profile
from perfcore.reports.model import Paragraph, RatioRow, SimpleReport, Table
from perfcore.reports.page import render_page
from tests.analyses.explain.test_causes import stacks
from tests.site.conftest import MARKUP, PHONE
from tests.site.test_accessibility import RULES

FAST = Profile(stacks({"u.run lib.solve": 0.5, "u.run lib.gone": 0.5}))
# A sampler misses the native function through which the tracer sees `solve` called.
SLOW = Profile(stacks({"u.run native.call lib.solve": 0.1, "u.run lib.solve": 0.15, "u.run lib.added": 0.75}))


class MadeUpReport(SimpleReport):
    def ratios(self):
        return [RatioRow(MARKUP, 2, 1.8, 2.2, "slower"), RatioRow("other", 0.99, 0.96, 1.02, "same")]

    def graphs(self):
        return {MARKUP: flame_graph(Contrast.of([FAST, SLOW], [2, 4]))}


@pytest.fixture
def shown(page, tmp_path):
    blocks = [Table(["case"], [[MARKUP]]), Paragraph(MARKUP, code=f"+{MARKUP}\n-old", language="diff")]
    (tmp_path / "page.html").write_text(render_page(MadeUpReport(blocks, {}), "perfcore explain"))
    page.goto((tmp_path / "page.html").as_uri())
    return page


def test_each_function_has_one_box_with_only_the_times_that_it_took(shown):
    assert shown.locator(".graph button").all_inner_texts() == [
        "the timed function: 4 s, against 2 s on the faster side",
        "run: 4 s, against 2 s on the faster side",
        "added: 3 s, not seen on the faster side",
        "solve: 1 s, against 1 s on the faster side",
    ]


def test_the_graph_works_by_keyboard_and_by_a_click(shown):
    shown.locator(".graph button").first.focus()
    for key in ("ArrowDown", "ArrowDown", "ArrowRight", "Enter"):
        shown.keyboard.press(key)
    assert shown.locator(".figures").inner_text().startswith("solve: 1 s")
    assert shown.get_by_role("button", name="added").count() == 0
    shown.get_by_role("button", name="run:").click()
    assert shown.get_by_role("button", name="added").is_visible()


def test_the_plot_puts_a_slowdown_to_the_right_and_the_page_is_accessible_on_a_phone(shown):
    slower, same = (each.bounding_box()["x"] for each in shown.locator(".point").all())
    assert slower > same + 30
    assert shown.locator("img").count() == 0
    assert shown.evaluate("document.documentElement.scrollWidth") <= PHONE
    assert Axe().run(shown, options=RULES).response["violations"] == []
