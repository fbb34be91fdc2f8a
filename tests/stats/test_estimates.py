"""The arithmetic of ratios with intervals."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from perfcore.stats.estimates import Estimate

LOGARITHMS = st.floats(-10, 10)
ERRORS = st.floats(0.001, 2)


def lognormal(mean, error):
    spread = stats.lognorm(error, scale=math.exp(mean))
    return Estimate(spread.median(), *spread.interval(0.99))


@given(LOGARITHMS, ERRORS, LOGARITHMS, ERRORS)
def test_a_product_has_the_interval_of_the_product_of_two_lognormals(a, a_error, b, b_error):
    expected = lognormal(a + b, math.sqrt(a_error**2 + b_error**2))
    assert vars(lognormal(a, a_error).times(lognormal(b, b_error))) == pytest.approx(vars(expected))


@given(LOGARITHMS, ERRORS)
def test_the_inverse_is_the_estimate_with_the_sides_exchanged(mean, error):
    assert vars(lognormal(mean, error).inverse()) == pytest.approx(vars(lognormal(-mean, error)))


def test_without_an_interval_nothing_is_established():
    alone = Estimate(200)
    assert not any([alone.clears(), alone.within(1000), alone.times(Estimate(2, 1.9, 2.1)).clears()])
    assert Estimate(200, low=200).inverse().below(0.01)
