"""From the clocks of turns to a time for each side."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.stats import turns
from perfcore.worker.protocol import Turn


def step_seconds(rounds, core):
    times = turns.pair_times(rounds, core)
    return times.old, times.new


def computing(*seconds):
    return [(Turn(1, 1.0, 1.0, False, 0), Turn(1, each, each, False, 0)) for each in seconds]


def test_time_given_to_other_programs_is_left_out():
    rounds = [(Turn(2, 9.0, 2.0, False, 7.0), Turn(2, 3.0, 3.0, False, 0.0))] * 2
    assert step_seconds(rounds, "contended") == (1.0, 1.5)
    assert step_seconds(rounds, "wall") == (4.5, 1.5)


@pytest.mark.parametrize("core", ["free", "contended"])
def test_a_steps_own_waiting_counts_even_if_only_some_calls_wait(core):
    quick = Turn(1, 1.0, 1.0, False, 0.0)
    sleepy = Turn(1, 5.0, 1.0, True, 0.0)
    assert step_seconds([(quick, quick)] * 3 + [(quick, sleepy)], core) == (1.0, 2.0)


def test_constant_waiting_is_not_mistaken_for_queueing():
    rounds = [(Turn(1, wall, 1.0, True, 9.0), Turn(1, wall + 0.5, 1.0, True, 9.0)) for wall in (1.0, 4.0)]
    assert step_seconds(rounds, "contended") == (1.0, 1.5)


def test_sides_that_share_a_core_pay_for_their_own_waiting_and_their_children_but_not_for_each_other():
    busy = Turn(1, 2.0, 1.0, True, 1.0)
    sleepy = Turn(1, 5.0, 1.0, True, 1.0)
    parent = Turn(1, 6.0, 3.0, True, 0.0, ran_children=True)
    assert [step_seconds([(busy, new)], "computing") for new in (sleepy, parent)] == [(1, 4), (1, 3)]


@given(st.integers(5, 50), st.integers(0, 49), st.floats(3.1, 6))
def test_a_periodic_cost_is_counted_exactly_wherever_the_pair_starts_and_ends(period, phase, periods):
    rounds = computing(*(1 + 20 * ((at + phase) % period == 0) for at in range(int(period * periods))))
    times = turns.pair_times(rounds, "free")
    assert times.new == pytest.approx(1 + 20 / period)
    assert times.variance == pytest.approx(0)


def test_an_irregular_cost_stays_in_the_total_and_in_the_variance():
    times = turns.pair_times(computing(*(1 + 20 * (at in (3, 11, 40, 77)) for at in range(80))), "free")
    assert times.new == 2
    assert times.variance > 0.2**2
    assert times.spikes == [[], [4, 12, 41, 78]]
