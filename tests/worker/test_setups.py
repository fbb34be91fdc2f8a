"""Setups that cost far more than their call: turns stay short, and only needless setups are dropped."""

import functools
import itertools

import pytest

from perfcore.worker import setups
from perfcore.worker.cases import BuiltCase, make_first_call
from perfcore.worker.metrics import time as clock


@pytest.fixture
def now(monkeypatch):
    """A clock that moves only when the code under test moves it."""
    now = [0.0]
    for module in (setups, clock):
        monkeypatch.setattr(module, "perf_counter", lambda: now[0])
    return now


@functools.cache
def remembered():
    return 1


class Benchmarks:
    def __init__(self, now):
        # Behind a function, which counts as code and not as an input.
        self.spend = lambda seconds: now.append(now.pop() + seconds)

    def setup(self):
        self.spend(0.01)
        self.items = [3, 2, 1]
        HIDDEN.update(cold=True, token=1)
        remembered.cache_clear()

    def reads(self):
        self.spend(1e-6)
        sum(self.items)

    def sorts(self):
        self.items.sort()

    def fills_a_cache(self):
        remembered()

    def uses_something_up(self):
        take("token")

    def warms_native_code(self):
        self.spend(80e-6 * was_cold())

    def takes_long(self):
        self.spend(0.002)


HIDDEN = {}


def take(key):
    return HIDDEN.pop(key)


def was_cold():
    return HIDDEN.pop("cold", False)


def case_of(name, now):
    owner = Benchmarks(now)
    step = getattr(owner, name)
    return BuiltCase(step, owner.setup, inputs=functools.partial(setups.inputs_of, step))


@pytest.mark.parametrize(
    "name", ["reads", "sorts", "fills_a_cache", "uses_something_up", "warms_native_code", "takes_long"]
)
def test_only_a_short_call_that_does_the_same_work_again_can_go_without_its_setup(name, now):
    assert setups.can_drop_setup(case_of(name, now)) == (name == "reads")


def test_a_call_whose_inputs_cannot_be_checked_keeps_its_setup(now):
    case = case_of("reads", now)
    case.inputs = lambda: [(each for each in ())]
    assert not setups.can_drop_setup(case)


def test_a_turn_makes_few_calls_if_their_setups_are_costly_and_says_what_those_took(now):
    case = case_of("reads", now)
    for _ in range(2):
        turn = setups.take_turn(case, 1000, 1)
        assert turn.calls == 1
        assert turn.wall == pytest.approx(1e-6)
        assert turn.untimed == pytest.approx(0.02)
    setups.drop_setup(case)
    turn = setups.take_turn(case, 1000, 1)
    assert turn.calls == 1000
    assert turn.wall == pytest.approx(1e-3)
    assert turn.untimed == pytest.approx(0)


def test_a_coroutine_is_awaited_once_for_every_call():
    counter = itertools.count(1)

    async def step():
        return next(counter)

    case = BuiltCase(step)
    assert make_first_call(case) == 1
    assert case.first.lazy is None
    assert case.step() == 2
    assert setups.take_turn(case, 50, 1).calls == 50
    assert next(counter) == 54
