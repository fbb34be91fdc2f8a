"""The engine's loop: pairs of fresh interpreters, until every verdict is settled or the budget is spent."""

import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from perfcore.results.cases import CaseResult
from perfcore.support.progress import bar, say
from perfcore.support.units import counted, format_duration, format_ratio, format_seconds
from perfcore.timing.cores import CORES, Cores
from perfcore.timing.interleaving import InterleavedRun, Pace
from perfcore.timing.metrics import FIRST_CALL
from perfcore.timing.plans import SIDES, PlannedComparison
from perfcore.timing.policy import SamplingPolicy, Tally
from perfcore.timing.pool import CaseError, WorkerPool
from perfcore.timing.summary import known_result, result_of

Results = dict[PlannedComparison, CaseResult]


def measure(
    groups: Sequence[Sequence[PlannedComparison]],
    policy: SamplingPolicy,
    cores: Cores = CORES,
    chance: random.Random | None = None,
) -> Iterator[Results]:
    """Yields every comparison's result so far: at the start, after each pair, and at last all final.

    Each group adds a budget to the whole, and its cases share one risk of a wrong verdict.
    """
    with bar:
        yield from _Sampling(groups, policy, cores, chance or random.Random()).run()


class _Sampling:
    """One call of `measure` under way."""

    def __init__(
        self,
        groups: Sequence[Sequence[PlannedComparison]],
        policy: SamplingPolicy,
        cores: Cores,
        chance: random.Random,
    ) -> None:
        self._policy, self._cores, self._chance = policy, cores, chance
        self._results = {each: known_result(each) for group in groups for each in group}
        unknown = [[each for each in group if not self._results[each].final] for group in groups]
        self._tallies = [Tally(each, len(group)) for group in unknown for each in group]
        self._paces: dict[str, Pace] = defaultdict(Pace)
        self._start, self._budget = cores.clock(), policy.budget * sum(map(bool, unknown))

    def run(self) -> Iterator[Results]:
        yield dict(self._results)
        while waiting := self._affordable(self._open()):
            # Each round has new interpreters, which its cases of one framework share.
            for family in _grouped(
                self._policy.due(waiting), lambda c: (c.old.case.framework, c.new.case.framework)
            ):
                cases = _grouped(family, lambda comparison: comparison.name)
                with WorkerPool() as pool:
                    for tallies in filter(None, map(self._affordable, cases)):
                        self._show_progress(tallies[0])
                        self._add_pair(tallies, pool, len(cases))
                        yield dict(self._results)
        yield self._results | {each.comparison: result_of(each, self._policy) for each in self._open()}

    def _add_pair(self, tallies: Sequence[Tally], pool: WorkerPool, cases: int) -> None:
        policy, comparisons = self._policy, [tally.comparison for tally in tallies]
        run = InterleavedRun(comparisons, pool, policy.timeout, self._cores, self._chance)
        pace, metric = self._paces[comparisons[0].name], policy.metric
        try:
            if comparisons[0].old.case.runs_once:
                metric = FIRST_CALL if metric.in_turns else metric
                pace.step = pace.step or self._trial_run(run)
            start = self._cores.clock()
            samples = run.take_turns(pace, cases) if metric.in_turns else run.read(metric)
        except CaseError as error:
            # The other sides are measured again without it.
            for each in comparisons:
                if error.target in each.targets:
                    side = SIDES[each.targets.index(error.target)]
                    self._results[each] = CaseResult.of_problem(each.name, error.problem, side)
            return
        share = (self._cores.clock() - start) / len(tallies)
        for tally, sample in zip(tallies, samples, strict=True):
            tally.samples.append(sample)
            tally.spent += share
            tally.settled = policy.settles(tally)
            result = result_of(tally, policy)
            if not tally.settled:
                reason = f"stopped after {counted(result.pairs, 'pair')}"
                result = replace(result, verdict="inconclusive", reason=reason, part_results=[], final=False)
            self._results[tally.comparison] = result

    def _trial_run(self, run: InterleavedRun) -> float:
        """Runs a program once on each side, to fill the disk's cache and to tell how long the rest will take."""
        start, assured = self._cores.clock(), self._policy.assured_pairs
        run.read(FIRST_CALL)
        each = self._cores.clock() - start
        least, most = each * min(max(assured, 1), 3), max(each * max(assured, 1), self._left())
        say(
            f"One run of each side takes {format_seconds(each, 2)} in all, so this will take "
            f"{format_seconds(least, 2)} to {format_seconds(most, 2)} more."
        )
        return each

    def _open(self) -> list[Tally]:
        return [tally for tally in self._tallies if not self._results[tally.comparison].final]

    def _left(self) -> float:
        return self._start + self._budget - self._cores.clock()

    def _affordable(self, tallies: Iterable[Tally]) -> list[Tally]:
        return [tally for tally in tallies if self._policy.affords(tally, self._left())]

    def _show_progress(self, tally: Tally) -> None:
        waiting, total, so_far = self._open(), len(self._tallies), self._results[tally.comparison]
        owed = (
            each.spent * (self._policy.assured_pairs / len(each.samples) - 1)
            for each in waiting
            if each.samples
        )
        left, spent = max(self._left(), sum(max(each, 0) for each in owed)), self._cores.clock() - self._start
        status = [f"{format_ratio(so_far.ratio)}x so far"] if so_far.ratio else []
        status += [f"{total - len(waiting)}/{total} done"] * (total > 1)
        status += [f"up to {format_duration(left)} left"] * (left > 0)
        done = max(1 - len(waiting) / total, spent / (spent + left) if left > 0 else 0)
        bar.show(f"Timing {tally.comparison.name}".strip(), done, ", ".join(status))


def _grouped(tallies: Iterable[Tally], key: Callable[[PlannedComparison], Hashable]) -> list[list[Tally]]:
    groups = defaultdict(list)
    for tally in tallies:
        groups[key(tally.comparison)].append(tally)
    return list(groups.values())
