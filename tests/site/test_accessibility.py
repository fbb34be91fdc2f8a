"""Every kind of page passes axe's WCAG AA rules, on a phone and a desktop, in light and dark."""

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.site.conftest import PHONE

KINDS = [
    *(
        "index",
        "upgrade-*",
        "slowdowns",
        "step-*",
        "workloads",
        "control_flow",
        "l2hmc",
        "findings",
        "method",
    ),
    *(
        f"machines/*/{name}"
        for name in ("index", "compare", "latest", "commits", "regressions", "lac", "benchmark-*")
    ),
]
RULES = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"], "resultTypes": ["violations"]}


@pytest.mark.slow
@pytest.mark.parametrize(("width", "scheme"), [(PHONE, "light"), (1280, "dark")])
def test_no_page_breaks_a_rule_or_is_wider_than_the_screen(page, site, width, scheme):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    broken = {}
    for kind in KINDS:
        page.goto(next(site.glob(f"{kind}.html")).as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width, kind
        for each in Axe().run(page, options=RULES).response["violations"]:
            broken[kind, each["id"]] = each["nodes"][0]["html"]
    assert broken == {}
