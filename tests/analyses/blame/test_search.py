"""The search for culprits, on mixtures whose times are known by a formula."""

import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.analyses.blame.comparisons import BrokenMixture
from perfcore.analyses.blame.search import CulpritSearch
from perfcore.results.cases import CaseResult
from perfcore.sides.mixtures import Mixture
from perfcore.stats.estimates import Estimate
from perfcore.stats.implications import Implications

NAMES = [f"p{number:02}" for number in range(40)]
EVERY = frozenset(NAMES)
RULES = st.lists(st.tuples(st.sampled_from(NAMES), st.sampled_from(NAMES)), max_size=25)


class Upgrade:
    """By a mixture's new packages, `time` gives its time, and `fails` the names in any error."""

    def __init__(self, time, rules=(), fails=lambda new: None):
        self.time = time
        self.rules = rules
        self.fails = fails
        self.mixtures = set()

    def result(self, old, new):
        ratio = self.time(new) / self.time(old)
        verdict = "same" if abs(math.log(ratio)) < 0.02 else "slower" if ratio > 1 else "faster"
        return CaseResult(name="case", verdict=verdict, estimate=Estimate(ratio, ratio / 1.01, ratio * 1.01))

    def compare(self, spans, confirm):
        for mixture in (each for span in spans for each in span):
            assert all(needed in mixture for name, needed in self.rules if name in mixture)
            self.mixtures |= {mixture} - {frozenset(), EVERY}
            if (named := self.fails(mixture)) is not None:
                raise BrokenMixture(Mixture(mixture), "it fails", named)
        return [self.result(*span) for span in spans]

    def search(self, **known):
        whole = self.result(frozenset(), EVERY)
        return replace(
            CulpritSearch(EVERY, EVERY, Implications(self.rules), whole, self.compare), **known
        ).run()


def ratios(located):
    return {each.name: round(each.result.ratio, 2) for each in located}


@pytest.mark.parametrize("guilty", NAMES)
def test_one_of_forty_takes_eight_mixtures_at_most_and_one_if_the_profile_knows_it(guilty):
    blind, told = (Upgrade(lambda new: 1 + 0.5 * (guilty in new)) for _ in range(2))
    for found in (blind.search(), told.search(suspicion={guilty: 0.5}, notable=frozenset([guilty]))):
        assert ratios(found.culprits) == {guilty: 1.5}
        assert found.cleared == EVERY - {guilty}
    assert len(blind.mixtures) <= 8
    assert told.mixtures == {frozenset([guilty]), EVERY - {guilty}}


@given(RULES, st.dictionaries(st.sampled_from(NAMES), st.floats(1.3, 500), min_size=1, max_size=3))
def test_every_culprit_is_found_and_no_other_within_any_requirements(rules, factors):
    found = Upgrade(lambda new: math.prod(factors[name] for name in new & factors.keys()), rules).search()
    groups = [each.group for each in found.culprits]
    assert factors.keys() <= frozenset().union(*groups) - found.cleared
    assert all(group & factors.keys() for group in groups)


def test_a_small_culprit_is_found_beside_a_large_one_that_adds_to_the_same_time():
    found = Upgrade(lambda new: 1 + 499 * ("p03" in new) + 0.5 * ("p30" in new)).search()
    assert ratios(found.culprits).keys() == {"p03", "p30"}
    assert ratios(found.culprits)["p30"] == 1.5
    assert found.remainder.verdict == "same"


def test_one_that_hides_behind_a_speed_up_is_found_by_its_profile():
    upgrade = Upgrade(lambda new: 1 + 0.4 * ("p10" in new) - 0.4 * ("p11" in new))
    found = upgrade.search(suspicion={"p10": 0.4, "p11": -0.4}, notable=frozenset(["p10"]))
    assert ratios(found.culprits) == {"p10": 1.67}
    assert list(found.speed_ups) == ["p11"]


@given(st.lists(st.sampled_from(NAMES), min_size=2, max_size=2, unique=True))
def test_a_pair_that_is_slow_only_together_is_named_together(pair):
    found = Upgrade(lambda new: 3 if new.issuperset(pair) else 1).search()
    (culprit,) = found.culprits
    assert {culprit.name, *ratios(found.partners[culprit.name])} == set(pair)
    assert found.cleared == EVERY - set(pair)


def test_a_slowdown_that_is_spread_over_all_has_no_culprit_and_clears_little():
    found = Upgrade(lambda new: 1.01 ** len(new)).search()
    assert found.culprits == []
    assert found.remainder.verdict == "slower"


def test_a_package_that_is_not_loaded_costs_nothing_unless_the_others_leave_the_slowdown():
    loaded = frozenset(NAMES[:2])
    upgrade = Upgrade(lambda new: 1 + ("p01" in new))
    assert ratios(upgrade.search(loaded=loaded).culprits) == {"p01": 2}
    assert len(upgrade.mixtures) == 4
    assert ratios(Upgrade(lambda new: 1 + ("p20" in new)).search(loaded=loaded).culprits) == {"p20": 2}


@pytest.mark.parametrize("named", [["p39", "p00"], []])
def test_mixtures_that_fail_though_the_requirements_allow_them_are_gone_round(named):
    broken = ("p00", "p39") if named else ("p19", "p20")
    fails = lambda new: named if broken[0] in new and broken[1] not in new else None  # noqa: E731
    found = Upgrade(lambda new: 1 + ("p25" in new), fails=fails).search()
    assert ratios(found.culprits) == {"p25": 2}
    assert found.gave_up is None
