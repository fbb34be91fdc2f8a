"""A comparison's samples so far, and what the model of their luck makes of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from perfcore.results.metrics import MEMORY, SIZE, TRACK, Metric
from perfcore.stats.levels import PairRatio, Posterior, Spread, SpreadModel
from perfcore.timing.conduct import Way
from perfcore.timing.plans import PlannedComparison
from perfcore.timing.samples import Pace, Sample
from perfcore.timing.spreads import StoredSpreads

# What is expected before anything is known, from recordings: see "The levels" in docs/method.md.
_IN_TURNS, _SINGLE_TIMES, _PEAKS = Spread(0.008, 0.007), Spread(0.025, 0.007), Spread(0.005, 0.003)
# A figure such as a first call is read once on each side, at different moments and on different cores.
_FIGURES = Spread(0.15, 0.02)


@dataclass(eq=False)
class Tally:
    """A comparison's samples, and the seconds `spent` on them, of which `starting` went to getting ready.

    `cases` share the risk of a false alarm. `carried` samples are an earlier command's. `first` is this
    command's first pair, which is not always among the samples. Nor are the pairs that were `starved` of
    their cores, which have taken `starved_seconds` since the last that was not. `pace` is its case's.
    """

    comparison: PlannedComparison
    cases: int
    samples: list[Sample] = field(default_factory=list)
    spent: float = 0
    starting: float = 0
    carried: int = 0
    first: Sample | None = None
    starved: list[Sample] = field(default_factory=list)
    starved_seconds: float = 0
    pace: Pace = field(default_factory=Pace)

    @property
    def has_ratio(self) -> bool:
        """Whether it has samples, and all are above 0. A tracked value need not be."""
        return bool(self.samples) and all(each.value > 0 for sample in self.samples for each in sample.values)

    @property
    def is_exact(self) -> bool:
        """Whether each side has given one and the same value in several pairs, as a count does."""
        distinct = {tuple(each.value for each in sample.values) for sample in self.samples}
        return len(self.samples) > 1 and len(distinct) == 1

    @property
    def seconds_a_pair(self) -> float:
        return self.spent / max(1, len(self.samples) - self.carried)


class RatioModels:
    """A spread model for each kind of sample in a run: by framework, and by whether it comes from turns."""

    def __init__(self, metric: Metric, stored: StoredSpreads) -> None:
        self._metric, self._stored = metric, stored
        self._models: dict[tuple[object, ...], SpreadModel] = {}
        self._members: dict[tuple[object, ...], list[Tally]] = {}

    def update(self, tally: Tally) -> None:
        if not tally.has_ratio:
            return
        kind = self._kind(tally)
        if kind not in self._models:
            stored = self._stored.usual(kind, tally.comparison)
            self._models[kind], self._members[kind] = SpreadModel(self._default(tally), stored), []
        self._members[kind].append(tally)
        ratios = [PairRatio(each.log_ratio, each.variance or 0, each.interpreters) for each in tally.samples]
        self._models[kind].update(tally, ratios)

    def posterior(self, tally: Tally) -> Posterior:
        return self._models[self._kind(tally)].posterior(tally)

    def spread(self, tally: Tally) -> Spread:
        if tally.has_ratio:
            return self.posterior(tally).spread
        return _IN_TURNS if tally.pace.way is Way.ONE_CORE else _SINGLE_TIMES

    def of_part(self, tally: Tally, part: str) -> Posterior:
        """A part of the value is modelled alone, since its spread may be nothing like the whole's."""
        readings = [[each.parts[part] for each in sample.values] for sample in tally.samples]
        return _alone(tally, readings, self._default(tally))

    def of_figure(self, tally: Tally, name: str) -> Posterior:
        return _alone(tally, [[each[name] for each in sample.figures] for sample in tally.samples], _FIGURES)

    def of_starved(self, tally: Tally) -> Posterior:
        readings = [[each.value for each in sample.values] for sample in tally.starved]
        return _alone(replace(tally, samples=tally.starved), readings, _FIGURES)

    def store(self) -> None:
        """Keeps what has been learnt, for later commands in the same environments."""
        for kind, model in self._models.items():
            self._stored.note(kind, _comparisons(self._members[kind]), model.usual())
        self._stored.save()

    def _kind(self, tally: Tally) -> tuple[object, ...]:
        case, in_turns = tally.comparison.old.case, tally.samples[0].variance is not None
        own = tally.comparison.own_metric
        # One tracked value may repeat exactly, and the next be a noisy time.
        name = (
            f"track {tally.comparison.name}" if own and own.name == TRACK.name else (own or self._metric).name
        )
        # A short stretch scatters far more than its program, or than a long one.
        alone = [case.name] if case.is_stretch else []
        return name, in_turns, tally.samples[0].way, case.runs_once, *tally.comparison.frameworks, *alone

    def _default(self, tally: Tally) -> Spread:
        if (tally.comparison.own_metric or self._metric) in (MEMORY, SIZE):
            return _PEAKS
        first = tally.samples[0]
        # Where the kernel puts a fork's threads adds luck of its own.
        return _IN_TURNS if first.variance is not None and first.way is Way.ONE_CORE else _SINGLE_TIMES


def _alone(tally: Tally, readings: Sequence[Sequence[float]], default: Spread) -> Posterior:
    """The ratio of something of which each sample has an old and a new reading."""
    model, rows = SpreadModel(default), zip(readings, tally.samples, strict=True)
    model.update(tally, [PairRatio(math.log(new / old), 0, each.interpreters) for (old, new), each in rows])
    return model.posterior(tally)


def _comparisons(tallies: Sequence[Tally]) -> set[PlannedComparison]:
    return {tally.comparison for tally in tallies}
