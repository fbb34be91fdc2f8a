"""A project's history on its site: the steps, the front page, and the comparison of two commits."""

import csv
import json
import random
import shutil
import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest

from perfcore.results.asv_files import Value
from perfcore.results.history_steps import steps_in
from perfcore.results.notes import Notes
from perfcore.results.pairings import Check, Pairing
from perfcore.results.series import History
from perfcore.results.status import status_of
from perfcore.site.command import site_from
from tests.made_up import write_run
from tests.site.conftest import MARKUP

COMMITS = "https://github.com/a/b/commit/"


def history_with(numbers, checks=None, **others):
    """With `checks`, which are by place, the history is paired. `others` are further environments."""
    series = {
        environment: {
            place: Value("a", (), "1", each, None, None, checks and Pairing(each, check=checks.get(place)))
            for place, each in enumerate(own)
        }
        for environment, own in ({"plain": numbers} | others).items()
    }
    return History(
        [(f"c{place}", place) for place in range(len(numbers))], {}, {}, {"a": {(): series}}, {}, Counter()
    )


def status_with(numbers, **others):
    history = history_with(numbers, **others)
    return status_of(history, steps_in(history))


def places(groups):
    return [group[0].step.new for group in groups]


def test_failures_and_zeros_are_left_out_of_the_search():
    (step,) = steps_in(history_with([1, 1, None, 0, float("nan"), 2, 2]))
    assert step.old == 1
    assert step.new == 5


def test_a_paired_history_has_only_the_steps_that_were_confirmed_against_the_commit_before():
    checks = {2: Check("c1", "slower", 1.9, 1.8, 2), 4: Check("c3", "same", 1, 0.99, 1.01)}
    history = history_with([1, 1, 2, 2, 3, 3, 1.5], checks | {6: Check("c0", "slower", 1.5, 1.4, 1.6)})
    (step,) = steps_in(history)
    assert step.new == 2
    assert step.estimate.ratio == 1.9
    assert step.latest == 1.5


@pytest.mark.parametrize(
    ("levels", "slower", "mended", "faster"),
    [
        ([1] * 12 + [3], [12], [], []),
        ([1] * 8 + [1.3] * 4 + [1] * 8, [], [8], []),
        ([1] * 6 + [4] * 6 + [2] * 6, [6], [], [12]),
        ([1] * 6 + [1.5] * 6 + [2.25] * 6 + [1.5] * 6, [6], [12], []),
        ([2] * 6 + [1] * 6, [], [], [6]),
        ([2] * 6 + [1] * 6 + [2] * 6, [12], [], []),
    ],
)
def test_a_step_is_slower_now_until_later_ones_undo_it(levels, slower, mended, faster):
    chance = random.Random(0)
    status = status_with([level * chance.uniform(0.98, 1.02) for level in levels])
    assert places(status.slower) == slower
    assert places(status.mended) == mended
    assert places(status.faster) == faster


def test_an_environment_that_is_a_commit_behind_counts_and_one_that_was_retired_does_not():
    assert places(status_with([1] * 8, behind=[1, 1, 1, 1, 2, 2, 2]).slower) == [4]
    assert status_with([1] * 20, retired=[1, 1, 1, 1, 2, 2, 2]).slower == []


class Repository:
    """A project with made-up results, each of which is stored as perfcore stores a paired one."""

    def __init__(self, folder):
        self.folder = folder
        self.commits = []
        self.values = {}
        folder.mkdir()
        self.git("init", "-b", "main")
        conf = {"repo": ".", "show_commit_url": COMMITS, "site_url": "https://example.org/speed"}
        (folder / "asv.conf.json").write_text(json.dumps(conf))

    def git(self, *words):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
        return subprocess.check_output(["git", *identity, *words], cwd=self.folder, text=True).strip()

    def commit(self, subject, day=None, cause="", patch="", **values):
        """A value of None is a failure. Any other that differs from the last one is a confirmed step."""
        self.git("commit", "--allow-empty", "-m", subject)
        commit = self.git("rev-parse", "HEAD")
        notes = Notes(depth=len(self.commits) + 1)
        for name, value in (self.values | values).items():
            change = (value or 0) / (self.values.get(name) or value or 1)
            verdict = "slower" if change > 1 else "faster"
            check = (
                Check(self.commits[-1], verdict, change, change / 1.01, change * 1.01, cause, patch)
                if value and change != 1
                else None
            )
            if value:
                notes.pairings[name] = Pairing(value, check=check)
            else:
                notes.reasons[name] = f"ValueError: {MARKUP}"
        self.values |= values
        results = {name: [[value], [], "1"] for name, value in self.values.items()}
        date = 86_400_000 * (day or 100 + len(self.commits))
        write_run(self.folder / "results/desk", commit, "plain", results, date=date, perfcore=notes.stored())
        self.commits.append(commit)
        return commit[:8]

    def front_page(self):
        return site_from(self.folder / "results", self.folder / "html")[0].as_uri()


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "project")


def test_the_front_page_gives_the_total_of_two_slowdowns(page, repository):
    repository.commit("Start", time_sort=1.0)
    repository.commit("Check the keys", time_sort=2.0)
    repository.commit("Check the values", time_sort=6.0)
    page.goto(repository.front_page())
    assert "In all, it is now 6 times slower than before." in page.inner_text("#slower-now")


def test_the_front_page_says_what_is_slower_since_when_why_and_what_to_type(page, repository):
    repository.commit("Start", time_sort=1.0, time_load=1.0, time_save=1.0, time_scan=1.0)
    before = repository.commit("Load lazily", time_load=2.0)
    patch = f"--- a/lib.py\n+++ b/lib.py\n-    {MARKUP}\n+    quick()\n"
    guilty = repository.commit(MARKUP, cause="Undoing `sort` wins it back.", patch=patch, time_sort=1.57)
    mending = repository.commit("Load at once", time_load=1.0, time_scan=0.5, time_save=1.21)
    broken = repository.commit("Save in place", time_save=None)
    page.goto(repository.front_page())

    assert page.inner_text("h1") == "1 benchmark is slower now; 1 fails"
    card = page.locator("#slower-now > li")
    assert card.locator(".lead").inner_text().startswith(f"1.6 times slower since {guilty} “{MARKUP}”")
    assert card.locator(".lead a").get_attribute("href").startswith(COMMITS + guilty)
    assert card.locator(".command").inner_text() == f"perfcore blame {before} {guilty} -b 'time_sort$'"
    assert "The cause that was found: Undoing sort wins it back." in card.inner_text()
    assert card.locator(".diff .slower").inner_text().strip() == f"-    {MARKUP}"
    page.wait_for_selector("#slower-now .chart svg")
    assert f"fixed by {mending}" in page.inner_text("#mended + ul")
    assert f"It fails since {broken}" in page.inner_text("#failing + ul")
    assert f"ValueError: {MARKUP}" in page.inner_text("#failing + ul")
    assert "2 times faster" in page.inner_text("#faster + ul")
    assert "https://example.org/speed/badge.svg" in page.inner_text("main")
    badge = ElementTree.parse(repository.folder / "html/badge.svg")
    assert badge.findtext("{*}title") == "benchmarks: 1 slower, 1 failing"

    page.get_by_label("Search the benchmarks").fill("SA")
    assert page.locator("#benchmark-list li:visible").all_inner_texts() == ["time_save fails"]
    page.get_by_role("link", name="Regressions").click()
    of_the_broken = page.inner_text("li:has-text('time_save')")
    assert f"It fails at the newest commit: ValueError: {MARKUP}" in of_the_broken
    assert "times the earlier value" not in of_the_broken


@pytest.mark.parametrize("has_git", [True, False])
def test_commits_are_in_gits_order_whatever_their_dates(page, repository, has_git):
    repository.commit("Start", time_a=1.0, time_b=1.0, time_c=1.0)
    repository.commit("One", time_a=2.0)
    repository.commit("Two", time_b=3.0)
    repository.commit("Rebased", day=1, time_c=1.57)
    if has_git:
        for path in repository.folder.glob("results/desk/[0-9]*.json"):
            path.write_text(path.read_text().replace('"depth"', '"unknown"'))
    else:
        shutil.rmtree(repository.folder / ".git")
    page.goto(repository.front_page())
    assert page.inner_text("h1") == "3 benchmarks are slower now"
    with (repository.folder / "html/data/steps.csv").open(newline="") as stream:
        assert [row["to"] for row in csv.DictReader(stream)] == repository.commits[:0:-1]


def test_a_slowdown_on_another_branch_is_listed_but_is_not_slower_now(page, repository):
    repository.commit("Start", time_a=1.0)
    repository.commit("Tidy")
    repository.git("switch", "-qc", "experiment")
    repository.commit("Try", time_a=2.0)
    repository.git("switch", "-q", "main")
    page.goto(repository.front_page())
    assert page.inner_text("h1") == "Nothing has been found to be slower now"
    page.get_by_role("link", name="Regressions").click()
    assert page.inner_text(".lead") == "1 confirmed regression in 3 commits."


def test_an_unpaired_step_is_reached_from_the_history_as_a_possible_one(page, tmp_path):
    for day, seconds in enumerate([1, 1, 2, 2]):
        write_run(
            tmp_path / "results/desk", f"{day}" * 8, "plain", {"time_sort": [[seconds], [], "1"]}, date=day
        )
    page.goto(site_from(tmp_path / "results", tmp_path / "html")[0].as_uri())
    assert page.inner_text("h1") == "1 benchmark may be slower now"
    page.get_by_role("link", name="History", exact=True).click()
    page.get_by_role("link", name="1 possibly worse").click()
    assert page.inner_text(".lead") == "No confirmed regression and 1 possible one in 4 commits."
    assert page.inner_text(".cards p") == "Possibly 2 times slower than at 11111111"


def test_any_two_commits_are_compared_at_an_address(page, repository):
    first = repository.commit("Start", time_a=1.0, time_b=1.0)
    guilty = repository.commit("One", time_a=2.0)
    last = repository.commit("Two", time_b=None)
    page.goto(repository.front_page())
    page.get_by_role("link", name="Compare", exact=True).click()
    page.get_by_label("From commit").select_option(first)
    page.get_by_role("button", name="Compare").click()
    page.wait_for_url(f"**/compare.html?from={first}&to={last}")
    page.wait_for_selector("tbody tr")
    assert [row.locator("th, td").all_inner_texts() for row in page.locator("tbody tr").all()] == [
        ["time_b", "", "no step", "1 s", "failed"],
        ["time_a", "2.00", f"2 times slower at {guilty}", "1 s", "2 s"],
    ]
    page.goto(page.url.replace(first, "abcdef0"))
    page.wait_for_selector("text=The commit abcdef0 has not been measured here.")


def test_two_environments_are_compared_at_one_commit(page, tmp_path):
    for environment, seconds in [("old", 0.002), ("new", 0.003)]:
        write_run(tmp_path / "results/desk", "aaaa", environment, {"time_sort": [[seconds], [], "1"]})
    site_from(tmp_path / "results", tmp_path / "html")
    page.goto((tmp_path / "html/compare.html").as_uri() + "?from_environment=old&to_environment=new")
    page.wait_for_selector("tbody tr")
    assert page.locator("tbody td").all_inner_texts() == ["1.50", "2 ms", "3 ms"]
