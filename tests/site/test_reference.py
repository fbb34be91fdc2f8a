"""The site that the reference data gives."""

import html
import json
import re
import shlex
from pathlib import Path

import pytest

from perfcore.sides.batches import SideBatch
from perfcore.sides.resolving import resolve
from perfcore.sides.terms import side_named
from perfcore.site.command import site_from
from perfcore.site.rendering import three_digits
from perfcore.support.units import format_seconds
from tests.made_up import SESSION
from tests.site.conftest import XLA

RESULTS = Path(__file__).parents[2] / "results"
TRACKED = ("reference", "h100")
NUMBER = r"(?<![\w.,])\d+(?:,\d{3})*(?:\.\d+)?"

pytestmark = pytest.mark.skipif(
    not (RESULTS / "releases/reference").exists(), reason="a fork may drop the reference data"
)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    index, problems = site_from(RESULTS, tmp_path_factory.mktemp("reference"))
    assert problems == []
    return index.parent


def test_it_shows_both_known_slowdowns_and_holds_no_path(page, reference):
    page.goto((reference / "index.html").as_uri())
    versions = page.locator(".release-map", has_text="TensorFlow").locator("thead th").all_inner_texts()[1:]
    for case, (slower, faster) in {SESSION: ("2.0", "2.13"), XLA: ("2.18", "2.20")}.items():
        cells = page.locator(f'tr[data-case="{case}"] td').all_text_contents()
        assert cells[versions.index(slower)][0] == "▲"
        assert cells[versions.index(faster)][0] == "▼"
    assert max(path.stat().st_size for path in reference.rglob("*.html")) < 10**6
    assert (reference / "index.html").stat().st_size < 500_000
    tracked = [path.read_text() for path in RESULTS.glob("*/*/*.json") if path.parent.name in TRACKED]
    assert sum(map(len, tracked)) < 12 * 10**6
    assert [text for text in tracked if re.search(r"/(home|opt|root|tmp|usr|var|work)/", text)] == []


def test_every_time_and_interval_on_a_page_is_in_the_data(reference):
    rows = [row for path in reference.glob("data/*.json") for row in json.loads(path.read_text())["rows"]]
    timed = ("seconds", "first_call", "value")
    known = {format_seconds(row[key]) for row in rows for key in timed if (row.get(key) or 0) > 0}
    drawn = (row for row in rows if row.get("commit") and row["low"])
    known |= {format_seconds(row[end]) for row in drawn for end in ("low", "high") if row[end] > 0}
    known |= {f"{three_digits(row['low'])} to {three_digits(row['high'])}" for row in rows if row.get("low")}
    texts = " ".join(cell for row in rows for cell in row.values() if isinstance(cell, str))
    shown = {}
    for path in set(reference.glob("*.html")) - {reference / "method.html"}:
        # Code, and the axes of charts, hold no measurement.
        text = re.sub(r"<(pre|svg|script|style)\b.*?</\1>", "", path.read_text(), flags=re.DOTALL)
        text = html.unescape(text).replace("\N{NO-BREAK SPACE}", " ")
        # Nor is the limit of time that a remedy was given.
        figures = re.findall(rf"(?<!within ){NUMBER} [nµm]?s\b", text)
        figures += re.findall(rf"(?:interval |<small>)({NUMBER} to {NUMBER})", text)
        shown |= dict.fromkeys(figures, path.name)
    assert len(shown) > 100
    assert {
        figure: name for figure, name in shown.items() if figure not in known and figure not in texts
    } == {}


def test_every_printed_comparison_has_a_case_that_both_sides_run(reference):
    text = html.unescape("".join(path.read_text() for path in reference.glob("*.html")))
    printed = set(re.findall(r"<code>perfcore (?:compare|explain) ('?[a-z]+-[^<]* -b [^<]*)", text))
    assert len(printed) > 50
    for arguments in printed:
        words = shlex.split(arguments)
        pattern = words[-1]
        old, new = (resolve([side_named(name)])[0] for name in words[:2])
        pairs = old.spec.subject.pair(new.spec.subject, *SideBatch().cases(old, new), [pattern])
        assert [[case.skipped for case in pair] for pair in pairs.values()] == [[None, None]], arguments
