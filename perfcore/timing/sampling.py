"""The engine's loop: pairs on every free core, until every verdict is settled or the budget is spent."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from perfcore.results.cases import CaseResult
from perfcore.stats.verdicts import FEWEST_PAIRS
from perfcore.support.files import home
from perfcore.support.progress import bar, say
from perfcore.support.units import format_duration, format_ratio, format_seconds
from perfcore.timing.carrying import CarriedSamples
from perfcore.timing.conduct import Way
from perfcore.timing.cores import CORES, Cores
from perfcore.timing.dispatching import Dispatcher
from perfcore.timing.jobs import PairJob
from perfcore.timing.plans import SIDES, PlannedComparison
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.pool import CaseError, WorkerPool
from perfcore.timing.samples import Pace
from perfcore.timing.scheduling import OpenCase, Scheduler
from perfcore.timing.spreads import StoredSpreads
from perfcore.timing.stretches import measured_with
from perfcore.timing.summary import Spending, Summary, known_result
from perfcore.timing.tallies import RatioModels, Tally

Groups = Sequence[Sequence[PlannedComparison]]
Results = dict[PlannedComparison, CaseResult]

# A wait is announced if it may take this many seconds.
_WORTH_SAYING = 30


def measure(
    groups: Groups,
    policy: SamplingPolicy,
    pool: WorkerPool | None = None,
    carried: CarriedSamples | None = None,
    cores: Cores = CORES,
    chance: random.Random | None = None,
    spreads: StoredSpreads | None = None,
) -> Iterator[Results]:
    """Yields every comparison's result so far: at the start, after each pair, and at last all final.

    Each group adds a budget to the whole, and its cases share one risk of a false alarm. The first pairs
    use the interpreters of the `pool`, which is closed at the end.
    """
    models = RatioModels(policy.metric, spreads or StoredSpreads(home() / "spreads.json"))
    sampling = _Sampling(groups, policy, models, carried, cores)
    dispatcher = Dispatcher(
        policy, sampling.scheduler, cores, chance or random.Random(), pool or WorkerPool()
    )
    with bar:
        try:
            yield from sampling.run(dispatcher)
        finally:
            dispatcher.stop()
            if carried:
                carried.keep(sampling.tallies, unsettled=bool(sampling.open))


@dataclass
class _Sampling:
    """One call of `measure` under way. All of it runs in the caller's thread; only the jobs do not."""

    groups: Groups
    policy: SamplingPolicy
    models: RatioModels
    carried: CarriedSamples | None
    cores: Cores

    def __post_init__(self) -> None:
        self._results = {each: known_result(each, self.policy.metric) for g in self.groups for each in g}
        unknown = [[each for each in group if not self._results[each].final] for group in self.groups]
        self.tallies = [Tally(each, len(group)) for group in unknown for each in group]
        by_case = defaultdict(list)
        for tally in self.tallies:
            by_case[measured_with(tally.comparison), tally.comparison.frameworks].append(tally)
        # Under a quota the kernel stalls a parallel case in bursts, and a stall may fall into either side's
        # turn.
        is_throttled = self.cores.quota < len(self.cores.available())
        self.open = [OpenCase(each, Pace(self.policy.plain, is_throttled)) for each in by_case.values()]
        self._budgets = sum(1 for group in unknown if group)
        budget = self.policy.budget * self._budgets
        self.scheduler = Scheduler(replace(self.policy, budget=budget), self.models, len(self.tallies))
        self._summary = Summary(self.policy, self.models, self.cores)
        self._held_back: list[PairJob] = []
        self._start = self.cores.clock()
        self._deadline = self._start + budget

    def run(self, dispatcher: Dispatcher) -> Iterator[Results]:
        yield dict(self._results)
        while self.open:
            while started := dispatcher.start_next(self.open, self._seconds_left()):
                self._show_progress(started.case)
            if not dispatcher.running:
                break
            if ended := dispatcher.next_ended():
                self._take(ended)
                yield dict(self._results)
        self.models.store()
        seconds, work = self.cores.clock() - self._start, sum(tally.spent for tally in self.tallies)
        spending = Spending(seconds, work, self._budgets, resumes=bool(self.carried))
        yield self._results | self._summary.at_the_end([t for c in self.open for t in c.tallies], spending)

    def _take(self, ended: PairJob) -> None:
        """Until a case's first pair has ended, it is not known whether its others were long enough."""
        if ended.suspended:
            self._deadline = max(self._deadline, self.cores.clock() + ended.seconds_left)
        jobs = [ended, *self._held_back]
        self._held_back = [job for job in jobs if job.case.first_running]
        for job in (job for job in jobs if job not in self._held_back):
            job.case.running -= 1
            if job.error and not job.abandoned:
                self._fail(job, job.error)
            elif job.is_usable:
                job.case.pace.is_retrying = False
                self._drop_samples_of_another_way(job.case)
                self._add_samples(job)
            elif not job.case.pace.is_retrying:
                self._drop_samples_of_another_way(job.case)
            job.case.tallies = [t for t in job.case.tallies if not self._results[t.comparison].final]
        self.open = [case for case in self.open if case.tallies]

    def _fail(self, job: PairJob, error: CaseError) -> None:
        """End the comparisons of the side that failed. The others are measured again without it.

        A failure that a shortcut or the observer may have caused has to be confirmed by a plain run first.
        """
        case = job.case
        pace = case.pace
        took_shortcut = job.plan.way is not Way.PLAIN and (case.runs_users_code or job.crowded)
        was_observed = job.plan.first and case.runs_users_code and not pace.failure
        if (took_shortcut or was_observed) and not (error.problem.skipped or error.problem.timed_out):
            pace.failure = error
            pace.is_retrying = True
            return
        if pace.is_retrying:
            pace.failure = None
            pace.is_retrying = False
        for each in (t.comparison for t in case.tallies if error.problems.keys() & t.comparison.targets):
            side = int(each.old not in error.problems)
            failed = CaseResult.of_problem(each.name, error.problems[each.targets[side]], SIDES[side])
            self._results[each] = failed.in_metric(each.own_metric or self.policy.metric)

    def _drop_samples_of_another_way(self, case: OpenCase) -> None:
        """Drop what was measured with a shortcut that the case has since been seen not to allow."""
        for tally in case.tallies:
            if any(sample.way is not case.pace.way for sample in tally.samples):
                tally.samples = []
                tally.carried = 0
                self._results[tally.comparison] = known_result(tally.comparison, self.policy.metric)

    def _add_samples(self, job: PairJob) -> None:
        job.note_costs()
        for tally, sample in zip(job.tallies, job.samples, strict=True):
            if tally not in job.case.tallies:
                continue
            if job.plan.first:
                tally.first = sample
                tally.samples += self.carried.samples_for(tally) if self.carried else []
                tally.carried = len(tally.samples)
            if job.counts and sample.cores_lacking:
                tally.starved.append(sample)
                tally.starved_seconds += job.seconds
            elif job.counts:
                tally.samples.append(sample)
                tally.starved_seconds = 0
            if tally.samples:
                self.models.update(tally)
            if tally.samples or tally.starved:
                self._results[tally.comparison] = self._summary.so_far(tally)
        if job.case.is_program and not job.counts:
            self._say_how_long(job.seconds)

    def _seconds_left(self) -> float:
        return self._deadline - self.cores.clock()

    def _say_how_long(self, each: float) -> None:
        assured = max(self.policy.assured_pairs, 1)
        least, most = each * min(assured, FEWEST_PAIRS - 1), max(each * assured, self._seconds_left())
        if most < _WORTH_SAYING:
            return
        say(
            f"One run of each side takes {format_seconds(each, 2)} in all, so this will take "
            f"{format_seconds(least, 2)} to {format_seconds(most, 2)} more."
        )

    def _show_progress(self, case: OpenCase) -> None:
        waiting, total = sum(len(each.tallies) for each in self.open), len(self.tallies)
        left = max(self._seconds_left(), sum(map(self.scheduler.seconds_owed, self.open)))
        spent, ratio = self.cores.clock() - self._start, self._results[case.tallies[0].comparison].ratio
        status = [
            f"{format_ratio(ratio)}x so far" if ratio else "",
            f"{total - waiting}/{total} done" if total > 1 else "",
            f"up to {format_duration(left)} left" if left else "",
        ]
        done = max(1 - waiting / total, spent / (spent + left) if left else 0)
        bar.show(f"Timing {case.name}", done, ", ".join(filter(None, status)))
