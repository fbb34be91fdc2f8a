"""Verdicts, and the goals at which sampling stops."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.stats.estimates import Estimate
from perfcore.stats.intervals import Statistics
from perfcore.stats.stopping import Confirmation, Goal, Precision, pairs_needed
from perfcore.stats.verdicts import verdict_of


@pytest.mark.parametrize(
    ("estimate", "threshold", "verdict"),
    [
        (Estimate(1.03, 1.01, 1.049), 0.02, "slower"),
        (Estimate(1.015, 1.01, 1.02), 0.02, "same"),
        (Estimate(1.03, 0.99, 1.07), 0.02, "inconclusive"),
        (Estimate(0.9, 0.82, 0.99), 0.02, "faster"),
        (Estimate(1.07, 1.05, 1.09), 0.1, "same"),
        (Estimate(2480, 2, 3e6), 0.02, "slower"),
        (Estimate(50), 0.02, "inconclusive"),
    ],
)
def test_a_verdict_follows_from_the_interval_that_is_shown(estimate, threshold, verdict):
    assert verdict_of(estimate, threshold) == verdict


@given(st.floats(-4, 4), st.floats(0, 1), st.integers(1, 40))
def test_swapping_the_sides_mirrors_the_verdict(mean, deviation, count):
    there, back = (verdict_of(Statistics(count, m, deviation).estimate(0.01), 0.0213) for m in (mean, -mean))
    assert back == {"slower": "faster", "faster": "slower"}.get(there, there)


@pytest.mark.parametrize(
    ("goal", "estimate", "threshold", "is_met"),
    [
        (Goal(), Estimate(23, 12, 44), 0.02, True),
        (Goal(), Estimate(1, 0.97, 1.03), 0.02, True),
        (Goal(), Estimate(1, 0.97, 1.03), 0.01, False),
        (Confirmation(), Estimate(1.06, 1.01, 1.11), 0.02, False),
        (Confirmation(), Estimate(1.06, 1.03, 1.09), 0.02, True),
        (Precision(margin=0.04), Estimate(23, 12, 44), 0.02, False),
        (Precision(margin=0.04), Estimate(1.03, 0.995, 1.066), 0.02, True),
    ],
)
def test_each_goal_asks_for_its_own_interval(goal, estimate, threshold, is_met):
    assert goal.is_met(estimate, threshold) == is_met


@given(st.floats(0.01, 0.3))
def test_the_forecast_number_of_pairs_would_settle_a_case(deviation):
    def is_enough(estimate):
        return Goal().is_met(estimate, 0.02)

    found = Statistics(5, 0, deviation)
    count = pairs_needed(found, 0.01, is_enough)
    assert is_enough(Statistics(count, 0, deviation).estimate(0.01))
    assert pairs_needed(found, 0.01, is_enough, hopeful=True) <= count
