"""The map's cells and keys, the look-up of an upgrade, and the list of slowdowns, in a real browser."""

import csv
import math
from itertools import pairwise
from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.results.archive import Machine
from perfcore.results.explanations import write_explanation
from perfcore.results.surveys import CaseOnSide, write_batch
from perfcore.site.command import site_from
from perfcore.support.units import format_change
from tests.made_up import SESSION, batch, explanation, ratio
from tests.site.conftest import MARKUP, XLA

EAGER = "kalman.filter/tf_eager/small"
MODEL = "models.gpt_training/tf_function/small"


@pytest.fixture(scope="module")
def creeping(tmp_path_factory):
    """A site in which one case creeps, one has a middling step, one is removed, and one loses its threads."""
    root = tmp_path_factory.mktemp("creeping")
    same = ratio(MODEL, 1, verdict="same")
    for each in [
        batch("2.9", "2.10", ratio(SESSION, 1.1), ratio(EAGER, 1.2), ratio(XLA, 1.548), same),
        batch("2.10", "2.11", ratio(SESSION, 1.1), ratio(EAGER, 1.25), same),
        batch("2.11", "2.11", ratio(XLA, None, verdict="skipped", reason="XLA is gone")),
        batch("2.9 threads=all", "2.10 threads=all", ratio(MODEL, 1.12)),
    ]:
        write_batch(root / "results/releases/mine", each)
    write_explanation(root / "results/explanations/mine", explanation("2.9", "2.10", EAGER))
    return site_from(root / "results", root / "www")[0].parent


def look_up(page, site, **asked):
    page.goto(f"{(site / 'upgrade-tensorflow.html').as_uri()}?{urlencode(asked)}")
    page.wait_for_selector("#upgrade > :is(h2, p:not(.faint))")
    return page.inner_text("#upgrade")


def test_an_upgrade_is_answered_from_its_address_with_the_figures_of_the_data(page, site):
    page.goto((site / "index.html").as_uri())
    page.get_by_label("from").first.select_option("1.15")
    page.locator("select[name=to]").select_option("2.9")
    page.get_by_role("button", name="Compare").click()
    page.wait_for_url("**/upgrade-tensorflow.html?from=1.15&to=2.9")
    text = page.inner_text(f'[id="{SESSION}"]')
    assert "22% slower in TensorFlow 2.9 than in 1.15" in text
    assert "chained from 2 comparisons" in text
    with (site / "data/upgrades.csv").open(newline="") as stream:
        rows = {(row["case"], row["old"], row["new"]): row["ratio"] for row in csv.DictReader(stream)}
    assert float(rows[SESSION, "tensorflow-1.15", "tensorflow-2.9"]) == pytest.approx(1.17 * 1.04)


def test_a_remedy_is_offered_only_while_the_slowdown_lasts(page, site):
    assert "FAST=1" in look_up(page, site, **{"from": "2.3", "to": "2.9"})
    assert page.locator("#upgrade h3").all_inner_texts() == ["Slower (1)", "Not settled, but within 20% (1)"]
    assert "FAST=1" not in look_up(page, site, **{"from": "2.3", "to": "2.10"})


def test_a_downgrade_has_its_own_answer(page, site):
    assert "15 times faster in TensorFlow 2.3 than in 2.9" in look_up(
        page, site, **{"from": "2.9", "to": "2.3"}
    )
    text = look_up(page, site, **{"from": "2.10", "to": "2.9"})
    assert "16 times slower in TensorFlow 2.9 than in 2.10" in text
    assert "It got 16 times faster in 2.10, which going back gives up." in text


@pytest.mark.parametrize("version", ["2.9.1", "v2.9.0", "2.9.0+cpu", " 2.9"])
def test_a_full_version_stands_for_its_release(page, site, version):
    assert "From TensorFlow 2.9 to 2.10" in look_up(page, site, **{"from": version, "to": "2.10"})


@pytest.mark.parametrize("version", [MARKUP, "2.1", "2", "2.100"])
def test_an_unknown_release_is_named(page, site, version):
    text = look_up(page, site, **{"from": version, "to": "2.3"})
    assert text == f"There is no release {version} here. Choose two above."


def test_what_no_longer_runs_comes_first(page, creeping):
    text = look_up(page, creeping, **{"from": "2.9", "to": "2.11"})
    assert page.locator("#upgrade h3").first.inner_text() == "Does not run on 2.11 (1)"
    assert "It cannot run on 2.11: XLA is gone" in text
    assert "Not measured" not in text


def test_without_scripts_an_upgrades_page_lists_the_steps(browser, site):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto((site / "upgrade-tensorflow.html").as_uri())
        assert "A small agent's action (tf_session): 17% slower than in 1.15" in page.text_content("main")


@pytest.mark.parametrize(
    ("case", "release", "figures", "answer"),
    [
        (SESSION, "2.10", "10% slower in TensorFlow 2.10 than in 2.9", "too small to be looked into"),
        (
            EAGER,
            "2.10",
            "20% slower in TensorFlow 2.10 than in 2.9",
            "90% of the difference is in compiled code",
        ),
        (EAGER, "2.11", "25% slower in TensorFlow 2.11 than in 2.10", "perfcore explain tensorflow-2.10"),
    ],
)
def test_every_slower_cell_answers(page, creeping, case, release, figures, answer):
    page.goto((creeping / "index.html").as_uri())
    page.get_by_role("link", name=f"{case} on TensorFlow {release}:").click()
    text = page.locator("#upgrade li").first.inner_text()
    assert figures in text
    assert answer in text


def test_the_map_shows_all_threads_and_each_release_against_a_chosen_one(page, creeping):
    page.goto((creeping / "index.html").as_uri())
    assert page.locator("tbody tr").first.get_attribute("data-case") == MODEL
    cells = page.locator(f'tr[data-case="{SESSION}"] td')
    assert cells.first.get_attribute("class").split() == ["slower"]
    page.get_by_label("Against", exact=False).first.select_option("2.9")
    page.wait_for_selector("text=1.21")
    page.reload()
    page.wait_for_selector("text=1.21")
    assert cells.all_text_contents() == ["▲1.21", "▲1.10", "○"]
    assert cells.first.get_attribute("class").split() == ["slower", "slow1"]

    page.locator(".terms").select_option("threads=all")
    page.get_by_role("link", name=f"{MODEL} on TensorFlow 2.10: 12% slower").click()
    assert "12% slower" in page.locator("#upgrade li").first.inner_text()
    assert page.inner_text("h1") == "Upgrading TensorFlow, on all cores"


def test_a_cell_is_a_few_keys_away_and_has_a_whole_name(page, site):
    page.goto((site / "index.html").as_uri())
    for key in ["Tab", "Tab", "Enter", "Tab", "Tab", "ArrowRight", "ArrowRight"]:
        page.keyboard.press(key)
    name = page.evaluate("document.activeElement.ariaLabel")
    assert name.startswith(f"{XLA} on TensorFlow 2.9: 15 times slower than on 2.3")
    page.keyboard.press("ArrowDown")
    assert page.evaluate("document.activeElement.ariaLabel").startswith(f"{SESSION} on TensorFlow 2.9")
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.closest('table')") is None


def test_the_list_of_slowdowns_is_filtered(page, site):
    page.goto((site / "slowdowns.html").as_uri())
    rows = page.locator("#slowdowns li:visible")
    for words, count in [("tensorflow 2.9 fizzbuzz", 1), ("torch", 0), ("", 1)]:
        page.get_by_role("searchbox").fill(words)
        assert rows.count() == count
    page.get_by_label("Only those that are not fixed").check()
    assert rows.count() == 0


@given(st.floats(0.001, 1000))
def test_a_ratio_reads_the_same_from_its_three_stored_digits(value):
    assert format_change(value) == format_change(float(f"{value:.3g}"))


@given(
    st.lists(
        st.tuples(st.sampled_from([0.6, 1.5]), st.floats(0.2, 5), st.floats(1e-4, 1)), min_size=2, max_size=6
    )
)
def test_times_move_as_the_map_does_whatever_the_anchor_and_the_clock_say(steps):
    releases = [f"2.{minor}" for minor in range(len(steps) + 1)]
    batches = []
    for (old, new), (step, against_anchor, seconds) in zip(pairwise(releases), steps, strict=True):
        batches.append(batch(old, new, ratio(SESSION, step, 1.1, seconds)))
        if old != releases[0]:
            batches.append(batch(releases[0], new, ratio(SESSION, against_anchor, 1.01, seconds)))
    times = Machine("", batches=batches).times
    along = [times[CaseOnSide(f"tensorflow-{each}", SESSION)] for each in releases]
    for (before, after), (step, _, _) in zip(pairwise(along), steps, strict=True):
        assert abs(math.log(after / before / step)) <= math.log(1.1001)
