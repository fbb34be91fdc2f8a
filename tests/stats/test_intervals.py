"""Intervals against their textbook values, and their error rates in seeded simulations."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from perfcore.stats.intervals import FEWEST_PAIRS, LogRatio, Statistics, part_of_look
from perfcore.stats.verdicts import RISK, risk_of_case, risk_of_further_row
from tools.error_rates import NOISES, error_rate, miss_rate_when_resumed


def estimate_of(*runs, variance=0):
    pairs = [LogRatio(log, variance, str(number)) for number, run in enumerate(runs) for log in run]
    return Statistics.of(pairs).estimate(RISK)


@given(st.floats(1e-9, RISK))
def test_the_looks_parts_of_the_risk_sum_to_one(risk):
    assert 0.998 < sum(part_of_look(count, risk) for count in range(FEWEST_PAIRS, 3000)) <= 1


@given(st.integers(1, 1000), st.integers(1, 5))
def test_the_rows_shares_of_the_risk_sum_to_the_whole(cases, rows):
    assert cases * (risk_of_case(cases) + rows * risk_of_further_row(cases, rows)) == pytest.approx(RISK)


@pytest.mark.parametrize("count", [6, 15, 60])
def test_the_interval_is_students_at_the_risk_of_its_look(count):
    logs = np.random.default_rng(0).normal(0.3, 0.05, count)
    expected = stats.ttest_1samp(logs, 0).confidence_interval(1 - RISK * part_of_look(count, RISK))
    found = estimate_of(logs)
    assert (math.log(found.low), math.log(found.high)) == pytest.approx(tuple(expected))


def test_pairs_that_happen_to_agree_are_no_surer_than_their_turns():
    assert math.log(estimate_of([0] * 9, variance=0.1**2).high) > stats.norm.isf(RISK / 2) * 0.1 / 3


def test_three_pairs_show_only_a_change_that_two_speeds_cannot_mimic():
    assert not estimate_of([math.log(1.8)] * 3).clears()
    assert estimate_of([math.log(2.2)] * 3).clears()


def test_runs_that_disagree_widen_the_interval_to_cover_both():
    chance = np.random.default_rng(0)
    first, second = (chance.normal(math.log(ratio), 0.02, count) for ratio, count in [(0.97, 4), (0.71, 30)])
    assert estimate_of([*first, *second]).high < 0.9
    assert estimate_of(first, second).high > 0.97


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize(("cases", "runs"), [(1, 20_000), (12, 5000)])
def test_no_look_at_any_case_misses_in_99_runs_of_100(noise, cases, runs):
    assert error_rate(NOISES[noise], cases, runs) <= RISK


@pytest.mark.parametrize("noise", ["ten times noisier", "two speeds, 10% apart"])
def test_the_same_holds_for_500_cases(noise):
    assert error_rate(NOISES[noise], 500, 1500) <= RISK


def test_the_same_holds_for_a_case_that_is_resumed():
    assert miss_rate_when_resumed(5000) <= RISK
