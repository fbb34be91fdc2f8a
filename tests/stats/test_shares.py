"""A share's interval, against simulated profiles whose true share is known."""

import math
import random
from statistics import fmean

from perfcore.stats.estimates import Estimate
from perfcore.stats.shares import share_interval


def test_the_interval_misses_about_once_in_a_hundred_with_both_sources_of_error():
    chance = random.Random(0)
    fast = 0.20
    slow = 0.26 / 1.2
    ratio = 1.2
    missed = 0
    for _ in range(2000):
        seen = ratio * math.exp(chance.gauss(0, 0.01))
        estimate = Estimate(seen, seen * math.exp(-0.0258), seen * math.exp(0.0258))
        shares = [(chance.gauss(slow, 0.01) * seen - chance.gauss(fast, 0.01)) / (seen - 1) for _ in range(6)]
        low, high = share_interval(fmean(shares), shares, slow, estimate)
        missed += not low <= 0.3 <= high
    assert 3 <= missed <= 30


def test_a_cause_that_is_the_only_one_to_grow_is_as_unsure_as_the_difference():
    low, high = share_interval(1, [1, 1, 1], 0.25, Estimate(1.2, 1.1, 1.3))
    # With a quarter of the slower side's time, and a tenth of the faster's.
    assert round(low, 2) == round((0.25 * 1.3 - 0.1) / 0.3, 2)
    assert round(high, 2) == round((0.25 * 1.1 - 0.1) / 0.1, 2)
