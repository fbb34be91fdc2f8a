"""Simulates how often confidence intervals miss the true ratio, and so how often a run gives a false alarm.

    python -m tools.error_rates [RUNS]

The simulations are seeded, and the true ratio is 1. A run counts as an error if the interval misses after
*any* of its pairs. This gives an upper bound for every stopping rule, and for an interruption at any moment.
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
    return lambda rng, shape: rng.normal(0, deviation, shape)


def _two_speeds(apart: float, chance_of_slow: float) -> Noise:
    """Return the noise of a case whose processes are randomly fast or slow, by the factor `apart`."""

    def noise(rng: np.random.Generator, shape: tuple[int, int]) -> _Array:
        old, new = rng.binomial(1, chance_of_slow, (2, *shape))
        return np.asarray(math.log(apart) * (new - old) + rng.normal(0, 0.003, shape))

    return noise


# Cases share no statistics, so a case that is ten times noisier than the rest can be simulated alone.
NOISES: dict[str, Noise] = {
    "steady, 1%": _normal(0.01),
    "ten times noisier": _normal(0.1),
    "heavy tails": lambda rng, shape: 0.01 * rng.standard_t(2, shape),
    "two speeds, 10% apart": _two_speeds(1.1, 0.5),
    "two speeds, 80% apart": _two_speeds(1.8, 0.5),
    "a rarer second speed": _two_speeds(1.3, 0.2),
}


def error_rate(noise: Noise, cases: int, runs: int, seed: int = 0) -> float:
    """Return the fraction of runs in which any case's interval misses, after any number of pairs."""
    rng = np.random.default_rng(seed)
    counts = np.arange(1, _PAIRS + 1)
    looks = [critical_values(count, risk_of_case(cases)) for count in range(FEWEST_PAIRS, _PAIRS + 1)]
    slopes, floors = np.array([(0, math.inf)] * (FEWEST_PAIRS - 1) + looks).T
    erred = np.zeros(runs, dtype=bool)
    for _ in range(cases):
        logs = noise(rng, (runs, _PAIRS))
        means = logs.cumsum(axis=1) / counts
        variances = ((logs**2).cumsum(axis=1) - counts * means**2) / np.maximum(counts - 1, 1)
        half_widths = np.maximum(slopes * np.sqrt(variances.clip(0)), floors)
        erred |= (np.abs(means) > half_widths).any(axis=1)
    return float(erred.mean())


def miss_rate_when_resumed(runs: int, seed: int = 0) -> float:
    """Return how often the final interval misses, when each of up to four commands adds a few pairs."""
    rng = np.random.default_rng(seed)
    risk = risk_of_case(1)
    missed = 0
    for _ in range(runs):
        pairs: list[LogRatio] = []
        for command in np.repeat(list("abcd"), rng.integers(1, 8, 4)):
            pairs.append(LogRatio(rng.normal(0, 0.03), 0, command))
            estimate = Statistics.of(pairs).estimate(risk)
            if Goal().is_met(estimate, _THRESHOLD):
                break
        missed += estimate.clears()
    return missed / runs


def main() -> None:
    runs = int(sys.argv[1]) if sys.argv[1:] else 20_000
    print("| Pairs | 1 case | 12 cases | 500 cases |\n|---|---|---|---|")
    for name, noise in NOISES.items():
        rates = [f"{error_rate(noise, cases, runs):.2%}" for cases in (1, 12, 500)]
        print(f"| {name} | {' | '.join(rates)} |")
    print(f"| resumed up to three times | {miss_rate_when_resumed(runs):.2%} | | |")


if __name__ == "__main__":
    main()
