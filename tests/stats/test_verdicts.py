"""The model of a ratio's luck, and the verdicts that come from it."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from perfcore.stats.levels import PairRatio, Posterior, Spread, SpreadModel
from scipy import stats

from perfcore.stats import verdicts
from perfcore.stats.estimates import Estimate

USUAL = Spread(0.008, 0.007)
LOGS = st.lists(st.floats(-4, 4), min_size=1, max_size=30)


def normal(ratio, error):
    return Posterior(np.ones((1, 1)), np.full((1, 1), math.log(ratio)), np.full((1, 1), error))


def fitted(logs, interpreters=None, others=(), stored=None, variance=0):
    model = SpreadModel(USUAL, stored)
    for name, each in enumerate(others):
        model.update(name, [PairRatio(log, 0, at) for at, log in enumerate(each)])
    pairs = zip(logs, interpreters or range(len(logs)), strict=True)
    model.update("case", [PairRatio(log, variance, group) for log, group in pairs])
    return model.posterior("case")


def half_width(posterior):
    (found,) = posterior.estimates(0.01)
    return math.log(found.high / found.ratio)


@pytest.mark.parametrize(
    ("ratio", "error", "pairs", "threshold", "verdict"),
    [
        (1.03, 0.005, 6, 0.02, "slower"),
        (1.015, 0.002, 6, 0.02, "same"),
        (1.03, 0.015, 6, 0.02, "inconclusive"),
        (0.9, 0.02, 6, 0.02, "faster"),
        (1.07, 0.005, 6, 0.1, "same"),
        (3, 0.02, 2, 0.02, "slower"),
        (1.05, 0.002, 2, 0.02, "inconclusive"),
        (1, 0.002, 2, 0.02, "inconclusive"),
        (50, 0.002, 1, 0.02, "inconclusive"),
    ],
)
def test_verdicts_follow_their_definitions(ratio, error, pairs, threshold, verdict):
    assert verdicts.judge(normal(ratio, error), pairs, 1, threshold)[1] == verdict


def test_an_alarm_shares_the_risk_among_the_cases_and_same_does_not():
    judged = [
        [verdicts.judge(normal(ratio, 0.015), 6, n, 0.02)[1] for n in (1, 2000)] for ratio in (1.063, 1)
    ]
    assert judged == [["slower", "inconclusive"], ["same", "same"]]


@given(st.floats(0.001, 0.5), st.floats(1e-6, 0.3))
def test_the_interval_of_a_normal_distribution_is_its_quantile(error, risk):
    (found,) = normal(2, error).estimates(risk)
    assert math.log(found.high / 2) == pytest.approx(error * stats.norm.isf(risk / 2), rel=0.01)


def test_with_many_pairs_the_interval_is_students():
    logs = list(np.random.default_rng(0).normal(0.3, 0.05, 60))
    expected = stats.ttest_1samp(logs, 0).confidence_interval(0.99)
    assert half_width(fitted(logs)) == pytest.approx((expected.high - expected.low) / 2, rel=0.06)


def test_more_forks_cannot_average_away_the_luck_of_interpreters():
    chance = np.random.default_rng(1)
    means = chance.normal(0, 0.05, 20)
    logs = [mean + chance.normal(0, 0.002) for mean in means for _ in range(10)]
    expected = stats.ttest_1samp(means, 0).confidence_interval(0.99)
    found = half_width(fitted(logs, [at // 10 for at in range(200)]))
    assert found == pytest.approx((expected.high - expected.low) / 2, rel=0.15)


def test_quiet_neighbours_narrow_a_case_and_one_that_scatters_more_keeps_its_own_spread():
    quiet, wild = [[0.002, -0.003, 0.001, 0]] * 11, [0.1, -0.08, 0.03, -0.05, 0.07, -0.11]
    assert half_width(fitted([0, 0.004], others=quiet)) < half_width(fitted([0, 0.004])) / 2
    assert half_width(fitted(wild, others=quiet)) > stats.norm.isf(0.005) * stats.sem(wild)


def test_a_stored_spread_narrows_the_first_pairs_and_noisy_turns_widen_them():
    plain = half_width(fitted([0, 0.004]))
    assert half_width(fitted([0, 0.004], stored=Spread(0.003, 0.003))) < plain
    assert half_width(fitted([0, 0.004], variance=0.1**2)) > stats.norm.isf(0.005) * 0.1 / math.sqrt(2)


@given(LOGS, st.integers(1, 500))
def test_swapping_the_sides_mirrors_the_verdict(logs, cases):
    there, back = (
        verdicts.judge(fitted(each), len(logs), cases, 0.0213) for each in (logs, [-x for x in logs])
    )
    assert back[1] == {"slower": "faster", "faster": "slower"}.get(there[1], there[1])
    assert there[0].ratio * back[0].ratio == pytest.approx(1)
    assert math.exp(min(logs)) * 0.999 <= there[0].ratio <= math.exp(max(logs)) * 1.001


@pytest.mark.parametrize(
    ("found", "verdict", "threshold", "clear", "settled"),
    [
        (Estimate(23, 21, 25), "slower", 0.02, False, True),
        (Estimate(23, 12, 44), "slower", 0.02, False, False),
        (Estimate(1.06, 1.01, 1.11), "slower", 0.02, True, False),
        (Estimate(1, 0.97, 1.03), "same", 0.02, False, True),
        (Estimate(1, 0.97, 1.03), "same", 0.01, False, False),
    ],
)
def test_sampling_goes_on_while_a_narrower_interval_is_wanted(found, verdict, threshold, clear, settled):
    assert verdicts.settled(found, verdict, threshold, clear) == settled
