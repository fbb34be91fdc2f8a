"""The steps of a stored history, and the pages of commits and regressions."""

import csv
import json
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.results.asv_files import Value
from perfcore.results.history_steps import steps_in
from perfcore.results.pairings import Check, Pairing
from perfcore.results.series import History
from perfcore.site.command import site_from
from tests.made_up import write_run
from tests.site.conftest import MARKUP


def steps_of(numbers, checks=None):
    """With `checks`, which are by place, the history is paired."""
    line = {
        place: Value("a", (), "1", each, None, None, checks and Pairing(each, check=checks.get(place)))
        for place, each in enumerate(numbers)
    }
    commits = [(f"c{place}", place) for place in line]
    return steps_in(History(commits, {}, {}, {"a": {(): {"plain": line}}}, {}, Counter()))


@given(st.integers(2, 30), st.integers(2, 30), st.sampled_from([0.2, 0.7, 1.3, 50]), st.integers())
def test_a_step_in_an_unpaired_history_is_hinted_at_its_commit_alone(before, after, factor, seed):
    chance = random.Random(seed)
    numbers = [level * chance.uniform(0.97, 1.03) for level in [1] * before + [factor] * after]
    (step,) = steps_of(numbers)
    assert (step.old, step.new, step.confirmed) == (before - 1, before, False)
    assert step.estimate.ratio == pytest.approx(factor, rel=0.07)


@given(st.integers(0, 20))
def test_one_spike_is_no_step(place):
    assert steps_of([9 if each == place else 1 for each in range(21)]) == []


def test_failures_and_zeros_are_gone_round():
    (step,) = steps_of([1, 1, None, 0, float("nan"), 2, 2])
    assert (step.old, step.new) == (1, 5)


def test_a_paired_history_has_only_the_steps_that_were_confirmed_against_the_commit_before():
    checks = {2: Check("c1", "slower", 1.9, 1.8, 2), 4: Check("c3", "same", 1, 0.99, 1.01)}
    (step,) = steps_of([1, 1, 2, 2, 3, 3, 1.5], checks | {6: Check("c0", "slower", 1.5, 1.4, 1.6)})
    assert (step.new, step.estimate.ratio, step.latest, step.confirmed) == (2, 1.9, 1.5, True)


def test_a_regression_is_reached_from_the_menu_with_its_subject_link_and_chart(page, clone):
    address = "https://github.com/a/b/commit/"
    conf = {"repo": ".", "results_dir": "theirs", "show_commit_url": address}
    (clone.folder / "asv.conf.json").write_text(json.dumps(conf))
    commits = []
    for day, (subject, seconds) in enumerate([("Start", 1), ("", 1), (MARKUP, 2), ("Tidy", 2)]):
        clone.git("commit", "--allow-empty", "--allow-empty-message", "-m", subject)
        commits.append(clone.git("rev-parse", "HEAD").strip())
        results = {"time_sort": [[seconds], [], "1"]}
        write_run(clone.folder / "theirs/desk", commits[-1], "plain", results, date=day)
    index, _ = site_from(clone.folder / "theirs", clone.folder / "pages")

    page.goto(index.as_uri())
    page.get_by_role("link", name="History", exact=True).click()
    subjects = page.locator("tbody td").all_inner_texts()
    assert subjects == ["Tidy", f"{MARKUP}\n1 possibly worse", "", "Start"]
    page.get_by_role("link", name="1 possibly worse").click()
    assert page.inner_text(".lead") == "No confirmed regression and 1 possible one in 4 commits."
    assert page.locator("h2:target a").get_attribute("href") == address + commits[2]
    assert page.inner_text(".cards p") == f"Possibly 2 times slower than at {commits[1][:8]}"
    page.get_by_role("link", name="time_sort").click()
    assert page.locator(".chart").count() == 1
    with (index.parent / "data/steps.csv").open(newline="") as stream:
        assert [(row["to"], row["ratio"]) for row in csv.DictReader(stream)] == [(commits[2], "2.0")]
