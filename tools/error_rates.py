"""How often intervals miss and runs raise a false alarm, in seeded simulations of a case's pairs.

    python -m tools.error_rates [RUNS]

A simulated run counts as an error if the interval after *any* of its pairs misses. That bounds the rate for
every rule of stopping, and for an interruption at any moment. The true ratio is 1.
"""

import math
import sys
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from perfcore.stats.intervals import FEWEST_PAIRS, LogRatio, Statistics, critical_values
from perfcore.stats.stopping import Goal
from perfcore.stats.verdicts import risk_of_case

_Array = NDArray[np.float64]
Noise = Callable[[np.random.Generator, tuple[int, int]], _Array]

_PAIRS = 40
_THRESHOLD = 0.02


def _normal(deviation: float) -> Noise:
    return lambda chance, shape: chance.normal(0, deviation, shape)


def _two_speeds(apart: float, chance_of_slow: float) -> Noise:
    def noise(chance: np.random.Generator, shape: tuple[int, int]) -> _Array:
        old, new = chance.binomial(1, chance_of_slow, (2, *shape))
        return np.asarray(math.log(apart) * (new - old) + chance.normal(0, 0.003, shape))

    return noise


# No case borrows from another, so one that is ten times noisier than the rest can be simulated by itself.
NOISES: dict[str, Noise] = {
    "steady, 1%": _normal(0.01),
    "ten times noisier": _normal(0.1),
    "heavy tails": lambda chance, shape: 0.01 * chance.standard_t(2, shape),
    "two speeds, 10% apart": _two_speeds(1.1, 0.5),
    "two speeds, 80% apart": _two_speeds(1.8, 0.5),
    "a rarer second speed": _two_speeds(1.3, 0.2),
}


def error_rate(noise: Noise, cases: int, runs: int, seed: int = 0) -> float:
    """Return the part of the runs in which any look at any of the cases misses."""
    chance = np.random.default_rng(seed)
    counts = np.arange(1, _PAIRS + 1)
    looks = [critical_values(count, risk_of_case(cases)) for count in range(FEWEST_PAIRS, _PAIRS + 1)]
    slopes, floors = np.array([(0, math.inf)] * (FEWEST_PAIRS - 1) + looks).T
    erred = np.zeros(runs, dtype=bool)
    for _ in range(cases):
        logs = noise(chance, (runs, _PAIRS))
        means = logs.cumsum(axis=1) / counts
        variances = ((logs**2).cumsum(axis=1) - counts * means**2) / np.maximum(counts - 1, 1)
        half_widths = np.maximum(slopes * np.sqrt(variances.clip(0)), floors)
        erred |= (np.abs(means) > half_widths).any(axis=1)
    return float(erred.mean())


def miss_rate_when_resumed(runs: int, seed: int = 0) -> float:
    """Return how often the final interval misses, where each of up to four commands adds a few pairs."""
    chance = np.random.default_rng(seed)
    risk = risk_of_case(1)
    missed = 0
    for _ in range(runs):
        pairs: list[LogRatio] = []
        for command in np.repeat(list("abcd"), chance.integers(1, 8, 4)):
            pairs.append(LogRatio(chance.normal(0, 0.03), 0, command))
            estimate = Statistics.of(pairs).estimate(risk)
            if Goal().is_met(estimate, _THRESHOLD):
                break
        missed += estimate.clears()
    return missed / runs


def main() -> None:
    runs = int(sys.argv[1]) if sys.argv[1:] else 20_000
    print("| Pairs | 1 case | 12 cases | 500 cases |\n|---|---|---|---|")
    for name, noise in NOISES.items():
        print(f"| {name} | {' | '.join(f'{error_rate(noise, cases, runs):.2%}' for cases in (1, 12, 500))} |")
    print(f"| resumed up to three times | {miss_rate_when_resumed(runs):.2%} | | |")


if __name__ == "__main__":
    main()
