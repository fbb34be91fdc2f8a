"""The search along commits and into merges, on made-up histories in which every commit's time is known."""

import math
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perfcore.analyses.bisect import USUAL_POLICY, _search
from perfcore.analyses.bisect.comparisons import EVERY, Comparisons
from perfcore.analyses.bisect.findings import findings_of
from perfcore.analyses.question import Question
from perfcore.axes.commit_hints import hints_for
from perfcore.axes.commits import CommitAxis
from perfcore.environments.commit_log import FileChange
from perfcore.results.cases import CaseResult
from perfcore.sides.side import EnvironmentSpec, SideSpec
from perfcore.stats.ancestry import Ancestry, Commit
from perfcore.stats.commit_search import Hints
from perfcore.stats.estimates import Estimate
from perfcore.worker.protocol import Problem


def numbered(number, subject=""):
    return Commit(number, str(number), subject)


class KnownTimes(Comparisons):
    """A comparison gives the true ratio, give or take 1%. `times` has None where a commit is broken."""

    def __init__(self, axis, times, strategy):
        super().__init__(axis, (), strategy, 0.02)
        self._names = list(times)
        self.times = times
        self.built = set()

    def sides(self, span):
        return []

    def measure(self, stage, due, policy):
        for span, name in [(each, name) for each in due for name in due[each]]:
            self.built.update(span)
            old, new = (self.times[name][end.position] for end in span)
            if not (old and new):
                self.problems[span[bool(old)], EVERY] = Problem("it does not build")
                continue
            ratio = new / old
            self.results[stage, name][span] = CaseResult(
                name=name,
                verdict="same"
                if math.isclose(ratio, 1, abs_tol=0.011)
                else "slower"
                if ratio > 1
                else "faster",
                estimate=Estimate(ratio, ratio / 1.01, ratio * 1.01),
                old_value=old,
                new_value=new,
            )


def searched(parents, times, first=0, strategy="sampled", hints=None):
    """The findings up to the last commit, and the number of commits that were built."""
    ancestry = Ancestry({numbered(k): list(map(numbered, own)) for k, own in enumerate(parents)})
    line = ancestry.line(numbered(first), numbered(len(parents) - 1))
    axis = CommitAxis(Path("made up"), ancestry, line, SideSpec(EnvironmentSpec()))
    axis.pythons = lambda *_: ["3.11"]
    axis._hints = lambda _: hints or Hints()
    compared = KnownTimes(axis, times if isinstance(times, dict) else {"case": times}, strategy)
    _search(compared, USUAL_POLICY)
    return findings_of(compared, Question([]), done=True), len(compared.built)


def straight(count):
    return [[], *([k] for k in range(count - 1))]


def spans(found):
    return [(int(step.old), int(step.new)) for step in found.steps]


def ancestors(parents):
    found = []
    for number, own in enumerate(parents):
        found.append({number}.union(*(found[each] for each in own)))
    return found


@given(st.integers(1, 200))
def test_one_step_among_200_commits_takes_21_builds_at_most(at):
    found, built = searched(straight(201), [1 + 0.2 * (k >= at) for k in range(201)])
    assert spans(found) == [(at - 1, at)]
    assert found.doubts == []
    assert found.exit_status == 1
    assert built <= 21


@given(st.integers(1, 150), st.integers(13, 50), st.integers(1, 200))
def test_a_slowdown_that_lasted_a_sixteenth_is_found_and_so_is_another_cases(start, length, other):
    times = {
        "a": [1 + (start <= k < start + length) for k in range(201)],
        "b": [2 - (k >= other) for k in range(201)],
    }
    found, _ = searched(straight(201), times)
    assert {(step.name, int(step.new), step.verdict) for step in found.steps} == {
        ("a", start, "slower"),
        ("a", start + length, "faster"),
        ("b", other, "faster"),
    }


@given(st.lists(st.sampled_from([1, 2, 3]), min_size=2, max_size=60))
def test_all_finds_every_step_and_so_does_the_usual_search_among_few(times):
    steps = [(k - 1, k) for k in range(1, len(times)) if times[k - 1] != times[k]]
    assert spans(searched(straight(len(times)), times, strategy="all")[0]) == steps
    few = times[:25]
    assert spans(searched(straight(len(few)), few)[0]) == [span for span in steps if span[1] < 25]


@given(st.integers(1, 200))
def test_first_halves(at):
    found, built = searched(straight(201), [1 + (k >= at) for k in range(201)], strategy="first")
    assert spans(found) == [(at - 1, at)]
    assert built <= 10


@given(st.integers(1, 99), st.sets(st.integers(1, 98), max_size=20), st.sampled_from(["sampled", "first"]))
def test_a_step_among_broken_commits_gets_the_smallest_range(at, broken, strategy):
    broken |= {each for each in range(at - len(broken) % 4, at + len(broken) % 3) if 0 < each < 99}
    times = [None if k in broken else 1 + (k >= at) for k in range(100)]
    old = max(k for k in range(at) if times[k])
    new = min(k for k in range(at, 100) if times[k])
    (step,) = searched(straight(100), times, strategy=strategy)[0].steps
    assert [int(each) for each in (step.old, *step.gone_round, step.new)] == list(range(old, new + 1))


@given(st.integers(1, 80), st.integers(120, 199), st.booleans())
def test_a_step_is_found_beside_a_broken_start_or_end(first, last, early):
    at = first + 1 if early else last
    found, built = searched(straight(201), [first <= k <= last and 1 + (k >= at) for k in range(201)])
    assert spans(found) == [(at - 1, at)]
    assert built < 50


def test_a_step_inside_a_long_broken_stretch_is_given_its_ends_without_trying_every_commit():
    found, built = searched(straight(400), [None if 50 <= k < 350 else 1 + (k > 99) for k in range(400)])
    assert spans(found) == [(49, 350)]
    assert len(found.steps[0].gone_round) == 300
    assert built < 80


@st.composite
def histories(draw):
    """Parents, with branches, nested merges, merges of the trunk into a branch, and merges of three."""
    parents = [[]]
    tips = [0]
    for _ in range(draw(st.integers(2, 30))):
        at = draw(st.integers(0, len(tips)))
        if at == len(tips):
            tips.append(draw(st.integers(0, len(parents) - 1)))
        merged = draw(st.lists(st.sampled_from(tips), max_size=2)) if draw(st.booleans()) else []
        parents.append(list(dict.fromkeys([tips[at], *merged])))
        tips[at] = len(parents) - 1
    return [*parents, list(dict.fromkeys(tips))]


@settings(max_examples=100)
@given(histories(), st.data())
def test_the_commits_that_made_it_slower_are_named_whatever_the_merges(parents, data):
    had = ancestors(parents)
    plain = [k for k in range(1, len(parents)) if len(parents[k]) == 1]
    guilty = data.draw(st.sets(st.sampled_from(plain), max_size=4)) if plain else set()
    first = data.draw(st.sampled_from(sorted(had[-1])[:-1]))
    found, _ = searched(parents, [2 ** len(guilty & own) for own in had], first)
    assert spans(found) == [(parents[k][0], k) for k in sorted(guilty & had[-1] - had[first])]
    assert found.doubts == []


# The trunk is 0, 1, 2, 6, 7. The branch of 3, 4 and 5 was forked from 0, and 6 merges it.
FORKED = [[], [0], [1], [0], [3], [4], [2, 5], [6]]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        pytest.param([1, 1, 1, 1, 2, 2, 2, 2], [(3, 4, ["6"], False)], id="a commit of the branch"),
        pytest.param([1, 1, 1, 1, 1, 1, 2, 2], [(2, 6, [], True)], id="the merge"),
        pytest.param([1, 1, 1, 1, 2, 2, 8, 8], [(3, 4, ["6"], False), (2, 6, [], True)], id="both"),
        pytest.param(
            [10, 1, 1, 10, 12, 12, 3, 3],
            [(0, 1, [], False), (3, 4, ["6"], False)],
            id="one cost, which counts for more on a trunk that got faster",
        ),
        pytest.param(
            [1, 1, 1, 2, 1, 1, 2, 2],
            [(0, 3, ["6"], False), (3, 4, ["6"], False), (2, 6, [], True)],
            id="the branch took its own back",
        ),
        pytest.param([1, 1, 1, 1, 1, None, 2, 2], [(2, 6, [], False)], id="the branch's tip is broken"),
        pytest.param([1, 1, 1, 1, 2, 2, None, 2], [(3, 4, ["6"], False)], id="the merge is broken"),
        pytest.param([1, 1, 1, 1, 1, 1, 1.04, 1.04], [(2, 6, [], False)], id="too small to clear the branch"),
    ],
)
def test_a_merge_is_the_cause_only_where_its_branch_is_shown_not_to_be(times, expected):
    steps = searched(FORKED, times)[0].steps
    assert [(int(step.old), int(step.new), step.merged_by, step.merge_itself) for step in steps] == expected


def test_commits_that_change_no_code_are_passed_over_and_a_short_slowdown_is_found_by_its_revert():
    def changes(path_of):
        files = {k: FileChange(path_of(k), str(k - 1), str(k)) for k in range(1, 201)}
        files |= {104: FileChange("lib/a.py", "fast", "slow"), 106: FileChange("lib/a.py", "slow", "fast")}
        return {str(k): [file] for k, file in files.items()}

    line = tuple(map(numbered, range(201)))
    times = [1 + (104 <= k < 106) for k in range(201)]
    assert spans(searched(straight(201), times)[0]) == []
    for path, most in {"lib/b.py": 25, "lib/README.md": 6, "other/b.py": 6}.items():
        hints = hints_for(line, changes(lambda _, path=path: path), "lib/")
        found, built = searched(straight(201), times, hints=hints)
        assert spans(found) == [(103, 104), (105, 106)]
        assert built <= most


def test_a_step_at_a_commit_that_seemed_to_change_no_code_is_found_all_the_same():
    hints = Hints(unlikely=set(map(numbered, range(100))))
    assert spans(searched(straight(100), [1 + (k >= 33) for k in range(100)], hints=hints)[0]) == [(32, 33)]


def test_a_drift_that_no_commit_explains_gives_exit_status_1():
    found, _ = searched(straight(31), [1 + 0.01 * k for k in range(31)], strategy="all")
    assert found.steps == []
    assert found.exit_status == 1
    assert [each.ratio for each in found.drifts] == [pytest.approx(1.3)]
