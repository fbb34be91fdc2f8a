"""Fresh pairs of interpreters, one after another, until every verdict is settled or the budget is spent."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from typing import Any

from perfcore.sides.batches import Seat
from perfcore.stats import verdicts
from perfcore.stats.verdicts import FEWEST_PAIRS
from perfcore.subjects.matching import Match
from perfcore.support.errors import PerfcoreError
from perfcore.support.progress import say
from perfcore.support.units import format_seconds
from perfcore.timing import cores
from perfcore.timing.interleaving import Heat, Pace, Sample
from perfcore.timing.workers import Failed, Skipped, Worker

_USUAL_PAIRS = 6


@dataclass(frozen=True)
class Rules:
    """Each case gets its `assured_pairs` even if the budget is spent. The budget is for each two sides.

    Where the size of a change matters too, sampling goes on until the interval is `within` that factor.
    With `clear`, a change is settled only once its whole interval is past the threshold.
    """

    threshold: float = 0.02
    budget: float = 270
    assured_pairs: int = FEWEST_PAIRS
    timeout: float = 600
    first_call: bool = False
    within: float = math.inf
    clear: bool = False


def rules_from(
    usual: Rules, threshold: float, budget: float | None, timeout: float, first_call: bool, assured: int = 0
) -> Rules:
    """A budget that the user gives is kept to, beyond the `assured` pairs."""
    for name, value in {"threshold": threshold, "budget": budget, "timeout": timeout}.items():
        if value is not None and not (0 < value < math.inf or (name, value) == ("threshold", 0)):
            raise PerfcoreError(f"The {name} is {value}. Give a number above 0.")
    rules = replace(usual, threshold=threshold, timeout=timeout, first_call=first_call)
    return rules if budget is None else replace(rules, budget=budget, assured_pairs=assured)


@dataclass
class Tally:
    """`cases` is the number between the same two sides, which share the risk of a wrong verdict."""

    match: Match
    cases: int
    samples: list[Sample] = field(default_factory=list)
    problem: Failed | Skipped | None = None
    settled: bool = False
    spent: float = 0

    @property
    def ratios(self) -> list[float]:
        return [new / old for old, new in (sample.seconds for sample in self.samples)]


def sample(matches: Sequence[Match], seats: Sequence[Seat], rules: Rules) -> list[Tally]:
    cases = Counter(match.seats for match in matches)
    tallies = [Tally(match, cases[match.seats]) for match in matches]
    paces: dict[str, Pace] = defaultdict(Pace)
    start, chance, reported = cores.clock(), random.Random(), 0.0
    deadline = start + rules.budget * len(cases)

    def affordable(tally: Tally) -> bool:
        if len(tally.samples) < rules.assured_pairs:
            return True
        return cores.clock() + tally.spent / max(1, len(tally.samples)) < deadline

    while waiting := [each for each in tallies if not (each.settled or each.problem) and affordable(each)]:
        if cores.clock() > reported + 5:
            reported = cores.clock()
            say(f"{reported - start:3.0f} s: {len(waiting)} of {len(tallies)} cases still to settle")
        for family in _grouped(_due(waiting, rules), lambda match: match.families):
            with ExitStack() as stack:
                workers: dict[int, Worker] = {}
                together = _grouped(family, lambda match: match.name)
                for group in filter(None, (list(filter(affordable, each)) for each in together)):
                    entrants = {
                        k: entrant
                        for tally in group
                        for k, entrant in zip(tally.match.seats, tally.match.entrants, strict=True)
                    }
                    for k in chance.sample(list(entrants), len(entrants)):
                        if k not in workers or not workers[k].alive:
                            workers[k] = stack.enter_context(closing(seats[k].start()))
                    pairs = [tally.match.seats for tally in group]
                    heat = Heat(workers, entrants, pairs, rules.timeout, chance)
                    _add_samples(group, heat, rules, paces[group[0].match.name], len(together))
    return tallies


def _grouped(tallies: Iterable[Tally], key: Callable[[Match], Any]) -> list[list[Tally]]:
    groups = defaultdict(list)
    for tally in tallies:
        groups[key(tally.match)].append(tally)
    return list(groups.values())


def _due(waiting: Sequence[Tally], rules: Rules) -> list[Tally]:
    """After their first pairs, cases get equal time, so that one slow case cannot starve the rest."""
    fair, first = 2 * min(tally.spent for tally in waiting) + 15, max(FEWEST_PAIRS, rules.assured_pairs)
    return [tally for tally in waiting if len(tally.samples) < first or tally.spent <= fair]


def _add_samples(group: Sequence[Tally], heat: Heat, rules: Rules, pace: Pace, cases: int) -> None:
    start, whole = cores.clock(), any(entrant.whole for entrant in heat.entrants.values())
    try:
        if whole and pace.step is None:
            pace.step = _rehearse(heat, rules)
            start = cores.clock()
        samples = heat.first_calls() if rules.first_call or whole else heat.steady(pace, cases)
    except (Failed, Skipped) as problem:
        # The other sides meet again without it.
        for tally in group:
            tally.problem = problem if problem.seat in tally.match.seats else None
        return
    share = (cores.clock() - start) / len(group)
    for tally, taken in zip(group, samples, strict=True):
        tally.samples.append(taken)
        tally.spent += share
        # Very few pairs give a wide interval, which is not worth a few seconds saved.
        if len(tally.samples) >= _USUAL_PAIRS or tally.spent > 10:
            tally.settled = verdicts.settled(
                tally.ratios, tally.cases, rules.threshold, rules.within, rules.clear
            )


def _rehearse(heat: Heat, rules: Rules) -> float:
    """A program's first run fills the disk's cache, and only tells how long the rest will take."""
    start = cores.clock()
    heat.first_calls()
    each = cores.clock() - start
    least = each * min(max(rules.assured_pairs, 1), FEWEST_PAIRS)
    most = max(least, each * rules.assured_pairs, rules.budget * len(heat.pairs) - each)
    say(
        f"One run of each side takes {format_seconds(each, 2)} in all, so this will take "
        f"{format_seconds(least, 2)} to {format_seconds(most, 2)} more."
    )
    return each
