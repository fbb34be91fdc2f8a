"""Garbage collection's share of a step."""

import gc
import time

import pytest

from perfcore.analyses.explain.profiles import OUTSIDE, profile_of
from perfcore.worker.cases import BuiltCase
from perfcore.worker.profiling.profiler import Profiler


def work(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


class Cycle:
    """Only the collector frees it, and it has parts enough to set the collector off."""

    def __init__(self, seconds):
        self.seconds, self.parts = seconds, [[self] for _ in range(2500)]

    def __del__(self):
        work(self.seconds)


def test_collection_is_charged_what_it_costs_an_unprofiled_step():
    def step():
        work(0.008)
        Cycle(0.002)

    profiler = Profiler(BuiltCase(step), 0.01)
    gc.collect()
    # The rest of the test run's objects would add to every full collection.
    gc.freeze()
    try:
        profiler.advance(1.5)
    finally:
        gc.unfreeze()
    shares = profile_of(profiler.report(memory=False)).shares
    assert shares[(OUTSIDE["collection"],)] == pytest.approx(0.2, abs=0.1)


def test_a_collection_in_the_setup_is_no_part_of_the_call():
    case = BuiltCase(lambda: work(0.002), between=lambda: (Cycle(0.004), gc.collect(0)))
    profiler = Profiler(case, 0.006)
    profiler.advance(0.1)
    assert (OUTSIDE["collection"],) not in profile_of(profiler.report(memory=False)).shares


def test_a_collection_that_the_step_asks_for_is_counted_once():
    def step():
        work(0.006)
        Cycle(0.004)
        gc.collect(1)

    profiler = Profiler(BuiltCase(step), 0.01)
    profiler.advance(0.3)
    shares = profile_of(profiler.report(memory=False)).shares
    assert sum(share for stack, share in shares.items() if "__del__" in [f.name for f in stack]) < 0.05
