import math
import random
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from perfcore.stats import turns, verdicts
from perfcore.stats.estimates import Estimate
from perfcore.worker.protocol import Turn

RATIOS = st.lists(st.floats(0.01, 100), min_size=1, max_size=30)


@pytest.mark.parametrize(
    ("found", "threshold", "verdict"),
    [
        (Estimate(1.03, 1.01, 1.04), 0.02, "slower"),
        (Estimate(1.015, 1.01, 1.02), 0.02, "same"),
        (Estimate(1.03, 0.99, 1.07), 0.02, "inconclusive"),
        (Estimate(0.9, 0.85, 0.99), 0.02, "faster"),
        (Estimate(1.07, 1.05, 1.09), 0.1, "same"),
        (Estimate(1.0, 0.94, 1.04), 0.02, "inconclusive"),
        (Estimate(50.0), 0.02, "inconclusive"),
    ],
)
def test_verdicts_follow_their_definitions(found, threshold, verdict):
    assert verdicts.verdict(found, threshold) == verdict


def test_an_interval_is_students_at_the_risk_of_its_look_and_case():
    ratios = [1.02, 1.05, 1.04, 1.07, 1.03, 1.06]
    expected = stats.ttest_1samp(list(map(math.log, ratios)), 0).confidence_interval(1 - 0.01 * 0.2 / 5)
    found = verdicts.estimate(ratios, cases=5)
    assert (math.log(found.low), math.log(found.high)) == pytest.approx(tuple(expected))


@given(RATIOS, st.integers(1, 500))
def test_swapping_the_sides_mirrors_the_verdict(ratios, cases):
    there, back = (verdicts.estimate(each, cases) for each in (ratios, [1 / ratio for ratio in ratios]))
    mirrored = {"slower": "faster", "faster": "slower"}
    verdict = verdicts.verdict(there, 0.0213)
    assert verdicts.verdict(back, 0.0213) == mirrored.get(verdict, verdict)
    assert there.ratio * back.ratio == pytest.approx(1)


def run_until_settled(draw, cases, threshold, most=45):
    ratios = []
    while len(ratios) < most and not verdicts.settled(ratios, cases, threshold):
        ratios.append(math.exp(draw()))
    return verdicts.estimate(ratios, cases, last=not verdicts.settled(ratios, cases, threshold))


NOISES = {
    "normal": lambda chance: chance.gauss(0, 0.04),
    "heavy tails": lambda chance: chance.gauss(0, 0.01) / max(chance.random(), 0.02),
    "two modes": lambda chance: 0.1 * (chance.randrange(2) - chance.randrange(2)) + chance.gauss(0, 0.001),
}


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize(("cases", "most"), [(1, 45), (4, 22), (1, 3), (1, 4), (1, 6)])
def test_false_alarms_stay_under_1_percent_of_runs_despite_early_stopping(noise, cases, most):
    chance, runs = random.Random(0), 600
    alarms = sum(
        any(
            verdicts.verdict(run_until_settled(lambda: NOISES[noise](chance), cases, 0.02, most), 0.02)
            in ("slower", "faster")
            for _ in range(cases)
        )
        for _ in range(runs)
    )
    assert alarms <= stats.binom.ppf(0.99, runs, 0.01)


def test_a_planted_ratio_is_found_and_covered():
    chance = random.Random(1)
    found = [run_until_settled(lambda: chance.gauss(math.log(1.05), 0.02), 12, 0.02) for _ in range(400)]
    assert statistics.mean(verdicts.verdict(each, 0.02) == "slower" for each in found) > 0.98
    assert statistics.mean(each.low <= 1.05 <= each.high for each in found) >= 0.99


def test_time_given_to_other_programs_is_left_out():
    rounds = [(Turn(2, 9.0, 2.0, False, 7.0), Turn(2, 3.0, 3.0, False, 0.0))] * 2
    assert turns.step_seconds(rounds, "contended") == (1.0, 1.5)
    assert turns.step_seconds(rounds, "wall") == (4.5, 1.5)


@pytest.mark.parametrize("core", ["free", "contended"])
def test_a_steps_own_waiting_counts_even_if_only_some_calls_wait(core):
    quick, sleepy = Turn(1, 1.0, 1.0, False, 0.0), Turn(1, 5.0, 1.0, True, 0.0)
    assert turns.step_seconds([(quick, quick)] * 3 + [(quick, sleepy)], core) == (1.0, 2.0)


def test_constant_waiting_is_not_mistaken_for_queueing():
    rounds = [(Turn(1, wall, 1.0, True, 9.0), Turn(1, wall + 0.5, 1.0, True, 9.0)) for wall in (1.0, 4.0)]
    assert turns.step_seconds(rounds, "contended") == (1.0, 1.5)


@given(st.integers(3, 50), st.integers(1, 6))
def test_the_period_of_a_recurring_cost_is_found(length, repeats):
    assert turns.period(([1.0] * (length - 1) + [10.0]) * repeats) == length
    assert turns.period([1.0, 1.7] * length) == 0


def test_a_clear_verdict_is_not_settled_while_a_narrower_interval_is_wanted():
    ratios = [15.0, 15.1, 14.9]
    assert [verdicts.settled(ratios, 1, 0.02), verdicts.settled(ratios, 1, 0.02, within=1.25)] == [
        True,
        False,
    ]
    assert verdicts.settled(2 * ratios, 1, 0.02, within=1.25)
