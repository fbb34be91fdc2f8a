"""The engine's loop: pairs of fresh interpreters, until every verdict is settled or the budget is spent."""

import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from perfcore.results.cases import CaseResult
from perfcore.stats.verdicts import FEWEST_PAIRS
from perfcore.support.progress import bar, say
from perfcore.support.units import counted, format_duration, format_ratio, format_seconds
from perfcore.timing.cores import CORES, Cores
from perfcore.timing.interleaving import InterleavedRun, Pace
from perfcore.timing.metrics import FIRST_CALL
from perfcore.timing.plans import SIDES, PlannedComparison
from perfcore.timing.policy import SamplingPolicy, Tally
from perfcore.timing.pool import CaseError, WorkerPool
from perfcore.timing.summary import known_result, result_of

Groups = Sequence[Sequence[PlannedComparison]]
Results = dict[PlannedComparison, CaseResult]


def measure(
    groups: Groups, policy: SamplingPolicy, cores: Cores = CORES, chance: random.Random | None = None
) -> Iterator[Results]:
    """Yields every comparison's result so far: at the start, after each pair, and at last all final.

    Each group adds a budget to the whole, and its cases share one risk of a wrong verdict.
    """
    with bar:
        yield from _Sampling(groups, policy, cores, chance or random.Random()).run()


@dataclass
class _Sampling:
    """One call of `measure` under way."""

    groups: Groups
    policy: SamplingPolicy
    cores: Cores
    chance: random.Random

    def __post_init__(self) -> None:
        self._results = {each: known_result(each) for group in self.groups for each in group}
        unknown = [[each for each in group if not self._results[each].final] for group in self.groups]
        self._tallies = [Tally(each, len(group)) for group in unknown for each in group]
        self._paces: dict[str, Pace] = defaultdict(Pace)
        self._start = self.cores.clock()
        self._deadline = self._start + self.policy.budget * sum(1 for group in unknown if group)

    def run(self) -> Iterator[Results]:
        yield dict(self._results)
        while waiting := self._affordable(self._open()):
            # The cases that are due get one pair each, on new interpreters that those of a framework share.
            for family in _grouped(self.policy.due(waiting), lambda each: each.frameworks):
                cases = _grouped(family, lambda each: each.name)
                with WorkerPool() as pool:
                    for tallies in filter(None, map(self._affordable, cases)):
                        self._show_progress(tallies[0])
                        self._add_pair(tallies, pool, len(cases))
                        yield dict(self._results)
        yield self._results | {tally.comparison: result_of(tally, self.policy) for tally in self._open()}

    def _add_pair(self, tallies: Sequence[Tally], pool: WorkerPool, cases: int) -> None:
        """Measures one pair of a case, for each of its comparisons, and updates their results."""
        comparisons = [tally.comparison for tally in tallies]
        run = InterleavedRun(comparisons, pool, self.policy.timeout, self.cores, self.chance)
        pace, metric = self._paces[comparisons[0].name], self.policy.metric
        try:
            if comparisons[0].old.case.runs_once:
                metric = FIRST_CALL if metric.in_turns else metric
                pace.step = pace.step or self._uncounted_run(run)
            start = self.cores.clock()
            samples = run.take_turns(pace, cases) if metric.in_turns else run.read(metric)
        except CaseError as error:
            # The other sides are measured again without it.
            for each in comparisons:
                if error.target in each.targets:
                    side = SIDES[each.targets.index(error.target)]
                    self._results[each] = CaseResult.of_problem(each.name, error.problem, side)
            return
        share = (self.cores.clock() - start) / len(tallies)
        for tally, sample in zip(tallies, samples, strict=True):
            tally.samples.append(sample)
            tally.spent += share
            tally.settled = self.policy.settles(tally)
            result = result_of(tally, self.policy)
            if not tally.settled:
                # Only an interruption shows this, and the user chose its moment, so it has no verdict.
                reason = f"stopped after {counted(result.pairs, 'pair')}"
                result = replace(result, verdict="inconclusive", reason=reason, part_results=[], final=False)
            self._results[tally.comparison] = result

    def _uncounted_run(self, run: InterleavedRun) -> float:
        """Runs a program once on each side, to fill the disk's cache and to tell how long all will take."""
        start, assured = self.cores.clock(), max(self.policy.assured_pairs, 1)
        run.read(FIRST_CALL)
        each = self.cores.clock() - start
        least, most = each * min(assured, FEWEST_PAIRS), max(each * assured, self._seconds_left())
        say(
            f"One run of each side takes {format_seconds(each, 2)} in all, so this will take "
            f"{format_seconds(least, 2)} to {format_seconds(most, 2)} more."
        )
        return each

    def _open(self) -> list[Tally]:
        return [tally for tally in self._tallies if not self._results[tally.comparison].final]

    def _seconds_left(self) -> float:
        return self._deadline - self.cores.clock()

    def _affordable(self, tallies: Iterable[Tally]) -> list[Tally]:
        return [tally for tally in tallies if self.policy.affords(tally, self._seconds_left())]

    def _show_progress(self, tally: Tally) -> None:
        waiting, total = self._open(), len(self._tallies)
        left = max(self._seconds_left(), sum(map(self.policy.seconds_owed, waiting)))
        spent, ratio = self.cores.clock() - self._start, self._results[tally.comparison].ratio
        status = [
            f"{format_ratio(ratio)}x so far" if ratio else "",
            f"{total - len(waiting)}/{total} done" if total > 1 else "",
            f"up to {format_duration(left)} left" if left else "",
        ]
        done = max(1 - len(waiting) / total, spent / (spent + left) if left else 0)
        bar.show(f"Timing {tally.comparison.name}", done, ", ".join(filter(None, status)))


def _grouped(tallies: Iterable[Tally], key: Callable[[PlannedComparison], Hashable]) -> list[list[Tally]]:
    groups = defaultdict(list)
    for tally in tallies:
        groups[key(tally.comparison)].append(tally)
    return list(groups.values())
