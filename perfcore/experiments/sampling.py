"""Fresh pairs of interpreters, one after another, until every verdict is settled or the budget is spent."""

import math
import random
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import groupby

from perfcore.experiments import verdicts
from perfcore.experiments.matches import Match
from perfcore.experiments.pairing import Pace, Pair, Sample
from perfcore.experiments.workers import Failed, Skipped, Worker
from perfcore.progress import say

# The fewest that can settle anything.
_FEWEST_PAIRS = 3
_USUAL_PAIRS = 6


@dataclass(frozen=True)
class Rules:
    """Each case gets its `assured_pairs` even if the budget is spent.

    Where the size of a change matters too, sampling goes on until the interval is `within` that factor.
    """

    threshold: float = 0.02
    budget: float = 270
    assured_pairs: int = _FEWEST_PAIRS
    timeout: float = 600
    first_call: bool = False
    within: float = math.inf


@dataclass
class Tally:
    match: Match
    samples: list[Sample] = field(default_factory=list)
    problem: Failed | Skipped | None = None
    settled: bool = False
    spent: float = 0
    pace: Pace = field(default_factory=Pace)

    @property
    def ratios(self) -> list[float]:
        return [new / old for old, new in (sample.seconds for sample in self.samples)]


def sample(matches: Sequence[Match], starters: Sequence[Callable[[], Worker]], rules: Rules) -> list[Tally]:
    tallies = [Tally(match) for match in matches]
    start, chance, reported = time.monotonic(), random.Random(), 0.0
    deadline = start + rules.budget

    def affordable(tally: Tally) -> bool:
        if len(tally.samples) < rules.assured_pairs:
            return True
        return time.monotonic() + tally.spent / max(1, len(tally.samples)) < deadline

    while waiting := [each for each in tallies if not (each.settled or each.problem) and affordable(each)]:
        if time.monotonic() > reported + 5:
            reported = time.monotonic()
            say(f"{reported - start:3.0f} s: {len(waiting)} of {len(tallies)} cases still to settle")
        due = sorted(_due(waiting), key=lambda tally: tally.match.families)
        for group in (list(each) for _, each in groupby(due, lambda tally: tally.match.families)):
            with ExitStack() as stack:
                workers: dict[int, Worker] = {}
                for tally in filter(affordable, group):
                    _start_missing(workers, starters, stack, chance)
                    pair = Pair([workers[0], workers[1]], tally.match.entrants, rules.timeout, chance)
                    _add_sample(tally, pair, rules, len(group))
                    # Very few pairs give a wide interval, which is not worth a few seconds saved.
                    if len(tally.samples) >= _USUAL_PAIRS or tally.spent > 10:
                        tally.settled = verdicts.settled(
                            tally.ratios, len(tallies), rules.threshold, rules.within
                        )
    return tallies


def _due(waiting: Sequence[Tally]) -> list[Tally]:
    """After their first pairs, cases get equal time, so that one slow case cannot starve the rest."""
    fair = 2 * min(tally.spent for tally in waiting) + 15
    return [tally for tally in waiting if len(tally.samples) < _FEWEST_PAIRS or tally.spent <= fair]


def _start_missing(
    workers: dict[int, Worker],
    starters: Sequence[Callable[[], Worker]],
    stack: ExitStack,
    chance: random.Random,
) -> None:
    for k in chance.sample([0, 1], 2):
        if k not in workers or not workers[k].alive:
            workers[k] = stack.enter_context(closing(starters[k]()))


def _add_sample(tally: Tally, pair: Pair, rules: Rules, cases: int) -> None:
    start = time.monotonic()
    try:
        tally.samples.append(pair.first_calls() if rules.first_call else pair.steady(tally.pace, cases))
    except (Failed, Skipped) as problem:
        tally.problem = problem
    tally.spent += time.monotonic() - start


def with_random_padding(variables: Mapping[str, str]) -> dict[str, str]:
    """The size of the environment moves the stack, and with it the speed. Sides differ in it by accident."""
    return {**variables, "PERFCORE_PADDING": "x" * random.randrange(4096)}
