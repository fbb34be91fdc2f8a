"""The whole engine's error rates, in seeded simulations whose true ratios are known."""

import random

import pytest

from tests.fake_worker import FakeStep, Noise, SimulatedMachine

QUIET = Noise(0.01, 0.004, 0.004)
TENFOLD = Noise(0.01, 0.04, 0.04)


def simulated(noises, runs, budget):
    """Each case's true ratio and its result, over all runs."""
    for seed in range(runs):
        ratios = random.Random(seed).choices([1, 1, 1, 1.05, 3], k=len(noises))
        steps = [
            (FakeStep(0.1, noise=n), FakeStep(0.1 * r, noise=n)) for n, r in zip(noises, ratios, strict=True)
        ]
        machine = SimulatedMachine(seed=seed, cores=2)
        yield from zip(ratios, machine.compare(dict(enumerate(steps)), budget=budget), strict=True)


@pytest.mark.parametrize(
    "noises", [[QUIET] * 7 + [TENFOLD], [Noise(0.03, 0.01, 0.01, tails=2)] * 8], ids=["uneven", "heavy tails"]
)
def test_the_engine_keeps_the_intervals_word(noises):
    misses = [not result.low <= ratio <= result.high for ratio, result in simulated(noises, 15, budget=40)]
    assert sum(misses) <= 1


def test_on_a_quiet_machine_small_slowdowns_are_found_and_large_ones_are_tight_within_few_pairs():
    found = list(simulated([QUIET] * 12, 10, budget=270))
    small = [result.verdict == "slower" for ratio, result in found if ratio == 1.05]
    large = [result for ratio, result in found if ratio == 3]
    assert sum(small) >= 0.95 * len(small) > 15
    assert all(each.verdict == "slower" and each.high / each.low <= 1.3 for each in large)
    assert max(each.pairs for each in large) <= 7
    assert not any(result.verdict == "inconclusive" for _, result in found)
