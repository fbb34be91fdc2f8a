"""Steps in unpaired values. The expected places and ratios are those that were planted."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.stats.change_points import change_points, usual_noise
from tools.unpaired_steps import false_share, found_share


def steps_of(values):
    return change_points(values, usual_noise([values]))


@given(st.integers(2, 80), st.integers(2, 80), st.sampled_from([0.2, 0.5, 2, 50]), st.integers())
def test_a_large_step_is_found_at_its_commit(before, after, factor, seed):
    chance = random.Random(seed)
    values = [level * chance.uniform(0.98, 1.02) for level in [1] * before + [factor] * after]
    (step,) = steps_of(values)
    assert step.earliest == before
    assert step.index == before
    assert step.latest == before
    assert step.ratio == pytest.approx(factor, rel=0.05)


@given(st.integers(1, 19))
def test_one_spike_between_two_values_is_no_step(place):
    assert steps_of([9 if each == place else 1 for each in range(21)]) == []


def test_the_newest_value_alone_is_a_step_unless_the_series_has_such_spikes():
    assert [step.index for step in steps_of([1] * 20 + [1.4])] == [20]
    assert steps_of([1] * 10 + [1.6] + [1] * 10 + [1.4]) == []


def test_a_noisy_series_has_no_step_where_a_quiet_one_would():
    values = [1, 1.3, 0.8, 1.25, 0.75, 1.1, 0.9, 1.3, 1.2, 1.25, 0.8, 1.3]
    assert change_points(values, prior_noise=0.03) == []


def test_steps_of_a_tenth_are_found_in_noise_of_three_percent():
    assert found_share(50, 1.1, random.Random(1)) >= 0.95


@pytest.mark.parametrize("length", [5, 20, 100])
def test_at_most_one_benchmark_in_a_hundred_has_a_false_step(length):
    assert false_share(length, random.Random(2)) <= 0.01
