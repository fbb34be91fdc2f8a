"""The whole engine's error rates, in seeded simulations whose true ratios are known."""

import random

import pytest
from perfcore.stats.levels import Spread
from perfcore.timing.spreads import StoredSpreads
from scipy import stats

from tests.fake_worker import FakeStep, Noise, SimulatedMachine

QUIET, TENFOLD = Noise(0.03, 0.004, 0.004), Noise(0.03, 0.04, 0.04)


class StaleSpreads(StoredSpreads):
    """As stored on a day when the machine was ten times quieter."""

    def usual(self, kind, comparison):
        return Spread(0.003, 0.003)


def simulated(noises, runs, spreads=StoredSpreads, budget=40):
    """Each case's true ratio and its result, by run."""
    for seed in range(runs):
        ratios = random.Random(seed).choices([1, 1, 1, 1.05, 3], k=len(noises))
        steps = [
            (FakeStep(0.1, noise=n), FakeStep(0.1 * r, noise=n)) for n, r in zip(noises, ratios, strict=True)
        ]
        machine = SimulatedMachine(seed=seed, cores=2, spreads=spreads())
        yield list(zip(ratios, machine.compare(dict(enumerate(steps)), budget=budget), strict=True))


def at_most(rate, trials):
    return stats.binom.ppf(0.99, trials, rate)


@pytest.mark.parametrize(
    ("noises", "runs", "spreads"),
    [
        ([QUIET, TENFOLD] * 4, 30, StoredSpreads),
        ([QUIET] * 7 + [Noise(0.03, 0.004, 0.04)], 30, StoredSpreads),
        ([Noise(0.03, 0.01, 0.01, tails=2)] * 8, 30, StoredSpreads),
        ([Noise(0.03, 0.03, 0.03)] * 8, 30, StaleSpreads),
        ([Noise(0.03, 0.03, 0.03)], 200, StaleSpreads),
    ],
    ids=["half the cases tenfold", "one tenfold", "heavy tails", "stale spread", "stale spread, one case"],
)
def test_false_alarms_and_missed_ratios_stay_within_the_risk(noises, runs, spreads):
    found = list(simulated(noises, runs, spreads, budget=40 if len(noises) > 1 else 12))
    alarms = sum(any(ratio == 1 and r.verdict in ("slower", "faster") for ratio, r in run) for run in found)
    misses = [not result.low <= ratio <= result.high for run in found for ratio, result in run]
    assert alarms <= at_most(0.01, runs)
    assert sum(misses) <= at_most(0.01, len(misses))


def test_on_a_quiet_machine_small_slowdowns_are_found_and_large_ones_are_tight_within_few_pairs():
    found = [each for run in simulated([QUIET] * 12, 20, budget=270) for each in run]
    small = [result.verdict == "slower" for ratio, result in found if ratio == 1.05]
    large = [result for ratio, result in found if ratio == 3]
    assert sum(small) >= 0.95 * len(small) > 20
    assert all(each.verdict == "slower" and each.high / each.low <= 1.3 for each in large)
    assert sum(each.pairs for each in large) <= 3 * len(large)
    assert not any(result.verdict == "inconclusive" for _, result in found)
