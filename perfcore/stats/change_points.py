"""Change-point detection in a series of values that were each measured separately.

The method is binary segmentation of the values' logarithms. At each candidate index, the mean
of the n values before it is compared with the mean of the n values after it. Several n are
tried, so the method finds a brief slowdown as well as a lasting one.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

_Array = NDArray[np.float64]

# A machine's own drift often reaches this ratio, so a smaller change says little about the code.
LEAST_STEP = 1.05
# A step that rests on one value at an end of the series may be a spike. To count, the step must exceed the
# series' largest spike, clipped to this range of ratios.
_LONE_STEP_RANGE = (1.1, 2)
# The chance of a false step in a series whose noise is normal.
_RISK = 0.005
_WIDTHS = np.array([1, 2, 4, 8, 16, 32])
# The prior estimate of the noise has the weight of this many observed differences.
_PRIOR_WEIGHT = 6
_PRIOR_RANGE = (0.01, 0.1)
# A difference of more standard deviations than this is a step or a spike, and does not count as noise.
_OUTLIER = 3.5
# A step may lie at any index whose likelihood is at least this fraction of the maximum.
_PLAUSIBLE = 0.02


@dataclass(frozen=True)
class ChangePoint:
    """A lasting jump or drop in a series of values, by a factor of `ratio`.

    `index` is the most likely position of the first value after the change. The true position may
    be anywhere from `earliest` to `latest`.
    """

    index: int
    earliest: int
    latest: int
    ratio: float


def usual_noise(suite: Iterable[Sequence[float]]) -> float:
    """Return the typical relative noise of the benchmarks in `suite`, each a series of values.

    This serves as a prior for a series that is too short to estimate its own noise.
    """
    differences = [np.diff(np.log(series)) for series in suite if len(series) > 1]
    if not differences:
        return _PRIOR_RANGE[1]
    median = np.median(np.abs(np.concatenate(differences)))
    return float(np.clip(median / (math.sqrt(2) * NormalDist().inv_cdf(0.75)), *_PRIOR_RANGE))


def change_points(values: Sequence[float], prior_noise: float) -> list[ChangePoint]:
    """Return the lasting jumps and drops in a series of positive values, in order.

    Isolated outliers are ignored. `prior_noise` is a first guess at the standard deviation of the
    logarithm of one value.
    """
    if len(values) < 2 or max(values) < LEAST_STEP * min(values):
        return []
    logs = np.log(values)
    noise, degrees_of_freedom = _noise(logs, prior_noise)
    smoothed = _without_spikes(logs, noise)
    limit = noise * _critical_value(len(logs), degrees_of_freedom)
    largest_spike = np.abs(logs - smoothed).max()
    least_lone = np.clip(largest_spike, *np.log(_LONE_STEP_RANGE))

    edges = [0, *_splits(smoothed, 0, len(logs), limit), len(logs)]
    found = []
    start = 0
    for index, next_index in pairwise(edges[1:]):
        start = max(start, index - _WIDTHS[-1])
        stop = min(next_index, index + _WIDTHS[-1])
        step = _best_step(smoothed, start, stop, noise)
        is_lone = step.index in (1, len(logs) - 1)
        least = least_lone if is_lone else math.log(LEAST_STEP)
        if abs(math.log(step.ratio)) >= least:
            found.append(step)
            start = step.index
    return found


def _noise(logs: _Array, prior: float) -> tuple[float, float]:
    """Return the standard deviation of one value, and the degrees of freedom of that estimate."""
    squares = np.diff(logs) ** 2 / 2
    # A short series starts from the prior. Otherwise a few large steps would be mistaken for noise.
    variance = prior**2
    if len(squares) >= _PRIOR_WEIGHT:
        variance = max(variance, np.median(squares) / NormalDist().inv_cdf(0.75) ** 2)
    kept = squares[:0]
    for _ in range(8):
        kept = squares[squares <= _OUTLIER**2 * variance]
        variance = (_PRIOR_WEIGHT * prior**2 + kept.sum()) / (_PRIOR_WEIGHT + len(kept))
    # Neighbouring differences share a value, so each adds less than one degree of freedom.
    return math.sqrt(variance), _PRIOR_WEIGHT + 2 * len(kept) / 3


def _without_spikes(logs: _Array, noise: float) -> _Array:
    """Return a copy in which each value far beyond both neighbours is replaced by the nearer neighbour."""
    neighbours = np.stack([logs[:-2], logs[2:]])
    between = np.clip(logs[1:-1], neighbours.min(axis=0), neighbours.max(axis=0))
    smoothed = logs.copy()
    smoothed[1:-1] = np.where(np.abs(logs[1:-1] - between) > _OUTLIER * noise, between, logs[1:-1])
    return smoothed


def _critical_value(count: int, degrees_of_freedom: float) -> float:
    """Return the critical value of Student's t for a series of `count` values.

    The quantile is approximated by a first-order correction to the normal one, to avoid importing SciPy.
    """
    # Windows overlap, so the number of independent tests was fitted by simulation.
    tests = max(10, count**1.5 / 4)
    normal = NormalDist().inv_cdf(1 - _RISK / (2 * tests))
    return normal * (1 + (normal**2 + 1) / (4 * degrees_of_freedom))


def _splits(logs: _Array, start: int, stop: int, limit: float) -> list[int]:
    """Return the indices of the steps in `logs[start:stop]`, found by binary segmentation.

    Each index is scored by the difference between the means before and after it, scaled for the numbers of
    values in those means. The range is split at the best index if its score exceeds `limit`. Each part is
    then searched in the same way.
    """
    sums = np.concatenate([[0], np.cumsum(logs)])
    found = []
    waiting = [(start, stop)]
    while waiting:
        first, last = waiting.pop()
        places = np.arange(first + 1, last)
        before = np.minimum(_WIDTHS[:, None, None], places - first)
        after = np.minimum(_WIDTHS[None, :, None], last - places)
        mean_after = (sums[places + after] - sums[places]) / after
        mean_before = (sums[places] - sums[places - before]) / before
        change = mean_after - mean_before
        scores = (np.abs(change) / np.sqrt(1 / before + 1 / after)).max(axis=(0, 1))
        if scores.size and scores.max() > limit:
            found.append(int(places[scores.argmax()]))
            waiting += [(first, found[-1]), (found[-1], last)]
    return sorted(found)


def _best_step(logs: _Array, start: int, stop: int, noise: float) -> ChangePoint:
    """Return the most likely position of a single change point in `logs[start:stop]`."""
    part = logs[start:stop] - logs[start:stop].mean()
    counts = np.arange(1, len(part))
    log_likelihoods = np.cumsum(part)[:-1] ** 2 * len(part) / (counts * (len(part) - counts)) / (2 * noise**2)
    best = int(counts[log_likelihoods.argmax()])
    plausible = counts[log_likelihoods >= log_likelihoods.max() + math.log(_PLAUSIBLE)]
    ratio = math.exp(np.median(part[best:]) - np.median(part[:best]))
    return ChangePoint(int(start + best), int(start + plausible[0]), int(start + plausible[-1]), ratio)
