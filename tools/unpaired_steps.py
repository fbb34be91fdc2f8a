"""Simulates how well the site finds steps in unpaired results: `python -m tools.unpaired_steps`.

Each value of a simulated history has 3% noise. In the second half of the printed table, one value in fifty is
also a spike of up to twice the time. A step has at least five values on each side.
"""

import random
from collections.abc import Sequence

from perfcore.stats.change_points import change_points, usual_noise

_NOISE = 0.03
_BENCHMARKS = 1000


def noisy(levels: Sequence[float], rng: random.Random, spikes: float = 0) -> list[float]:
    """Return the levels with random noise. `spikes` is the probability that a value is a spike."""
    values = [level * rng.lognormvariate(0, _NOISE) for level in levels]
    return [value * rng.uniform(1.2, 2) if rng.random() < spikes else value for value in values]


def false_share(length: int, rng: random.Random, spikes: float = 0) -> float:
    """Return the fraction of unchanged benchmarks in which a step is reported."""
    suite = [noisy([1] * length, rng, spikes) for _ in range(_BENCHMARKS)]
    prior = usual_noise(suite)
    return sum(bool(change_points(series, prior)) for series in suite) / _BENCHMARKS


def found_share(length: int, ratio: float, rng: random.Random, spikes: float = 0) -> float:
    """Return the fraction of planted steps that are reported with a range that contains the right commit."""
    places = [rng.randint(5, length - 5) for _ in range(_BENCHMARKS)]
    suite = [noisy([1] * place + [ratio] * (length - place), rng, spikes) for place in places]
    prior = usual_noise(suite)
    found = 0
    for place, series in zip(places, suite, strict=True):
        steps = change_points(series, prior)
        found += any(step.earliest <= place <= step.latest and step.ratio > 1 for step in steps)
    return found / _BENCHMARKS


def main() -> None:
    rng = random.Random(0)
    print("| Commits | Spikes | Steps of 10% found | Of 20% | Benchmarks with a false step |")
    for spikes in (0, 0.02):
        for length in (20, 50, 200):
            shares = [found_share(length, ratio, rng, spikes) for ratio in (1.1, 1.2)]
            shares.append(false_share(length, rng, spikes))
            print(f"| {length} | {spikes:.0%} | {' | '.join(f'{share:.1%}' for share in shares)} |")


if __name__ == "__main__":
    main()
