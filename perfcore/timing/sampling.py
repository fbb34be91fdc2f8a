"""The main timing loop, which measures until all results are precise enough or time runs out."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from perfcore.results.cases import CaseResult
from perfcore.stats.intervals import pairs_for_small_changes
from perfcore.stats.verdicts import risk_of_case
from perfcore.support.progress import bar, say
from perfcore.support.units import format_duration, format_ratio, format_seconds
from perfcore.timing.behaviour import Reached, Way
from perfcore.timing.cores import CORES, Cores
from perfcore.timing.dispatching import Dispatcher
from perfcore.timing.ending import Ending, Spending
from perfcore.timing.jobs import PairJob
from perfcore.timing.judging import known_result
from perfcore.timing.plans import SIDES, PlannedComparison
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.pool import CaseError, WorkerPool
from perfcore.timing.samples import CaseKnowledge, Sample
from perfcore.timing.scheduling import OpenCase, Scheduler
from perfcore.timing.stored_pairs import StoredPairs
from perfcore.timing.stretches import pair_group_key
from perfcore.timing.tallies import Tally

Groups = Sequence[Sequence[PlannedComparison]]
Results = dict[PlannedComparison, CaseResult]

# The expected wait is announced if it may be this many seconds or more.
_SECONDS_TO_ANNOUNCE = 30


def measure(
    groups: Groups,
    policy: SamplingPolicy,
    pool: WorkerPool | None = None,
    cores: Cores = CORES,
    chance: random.Random | None = None,
) -> Iterator[Results]:
    """Measure the comparisons, and yield all results at the start, after each sample, and at the end.

    In the last yield, every result is final. The total time budget is `policy.budget` times the
    number of `groups`. The allowed probability of a false alarm applies to each group, and is
    divided among its cases. The first samples reuse the workers in `pool`, which is closed at the
    end.
    """
    sampling = _Sampling(groups, policy, cores)
    dispatcher = Dispatcher(
        policy, sampling.scheduler, cores, chance or random.Random(), pool or WorkerPool()
    )
    with bar:
        try:
            yield from sampling.run(dispatcher)
        finally:
            dispatcher.stop()


@dataclass
class _Sampling:
    """The state of one call of `measure`.

    Cases may be timed in background threads, but their results are updated only by this class, in
    the thread that called `measure`.
    """

    groups: Groups
    policy: SamplingPolicy
    cores: Cores

    def __post_init__(self) -> None:
        self._results = {each: known_result(each, self.policy.metric) for g in self.groups for each in g}
        self._ending = Ending(self.policy, self.cores)
        self._stored = StoredPairs(self.policy)
        unknown = [[each for each in group if not self._results[each].final] for group in self.groups]
        self.tallies = [
            Tally(each, self.policy.goal.risk_shares(len(group))) for group in unknown for each in group
        ]
        by_case = defaultdict(list)
        for tally in self.tallies:
            self._stored.load(tally)
            if tally.samples:
                self._results[tally.comparison] = self._ending.of_case(tally).so_far(tally)
            if not self._results[tally.comparison].final:
                by_case[pair_group_key(tally.comparison), tally.comparison.frameworks].append(tally)
        # A CPU quota stalls a parallel case in bursts, which may land in either side's turn.
        is_throttled = self.cores.quota < len(self.cores.available())
        self.open = [
            OpenCase(each, CaseKnowledge(self.policy.plain, is_throttled)) for each in by_case.values()
        ]
        self._budgets = sum(1 for group in unknown if group)
        budget = self.policy.budget * self._budgets
        self.scheduler = Scheduler(replace(self.policy, budget=budget), len(self.tallies))
        self._held_back: list[PairJob] = []
        self._start = self.cores.clock()
        self._deadline = self._start + budget

    def run(self, dispatcher: Dispatcher) -> Iterator[Results]:
        yield dict(self._results)
        while self.open:
            while self._start_a_pair(dispatcher):
                pass
            if not dispatcher.running:
                break
            if ended := dispatcher.next_ended():
                self._apply_outcome(ended)
                yield dict(self._results)
        work = sum(tally.spent for tally in self.tallies)
        spending = Spending(self.cores.clock() - self._start, work, self._budgets)
        left = [tally for case in self.open for tally in case.tallies]
        yield self._results | self._ending.at_the_end(left, spending)

    def _start_a_pair(self, dispatcher: Dispatcher) -> bool:
        for job in dispatcher.running:
            if job.observed.is_observed and not job.case.knowledge.is_observed:
                job.case.knowledge.learn(job.knowledge_before, job.observed)
        if not (started := dispatcher.start_next(self.open, self._seconds_left())):
            return False
        case = started.case
        case.running += 1
        case.started += 1
        case.first_running = case.first_running or started.plan.first
        self._show_progress(case)
        return True

    def _apply_outcome(self, ended: PairJob) -> None:
        """Record a finished job's measurements or error, and end the comparisons that need no more data."""
        ended.case.knowledge.learn(ended.knowledge_before, ended.knowledge)
        if ended.plan.first:
            ended.case.first_running = False
        if ended.suspended:
            self._deadline = max(self._deadline, self.cores.clock() + ended.seconds_left)
        # Hold back a case's other pairs until its first pair shows whether they were long enough.
        jobs = [ended, *self._held_back]
        self._held_back = [job for job in jobs if job.case.first_running]
        for job in jobs:
            if job in self._held_back:
                continue
            job.case.running -= 1
            if job.reached:
                self._end_screening(job.case, job.reached)
            elif job.error and not job.abandoned:
                self._fail(job, job.error)
            elif job.is_usable:
                job.case.knowledge.is_retrying = False
                self._drop_samples_of_another_way(job.case)
                self._add_samples(job)
            elif job.case.knowledge.way is not job.plan.way and not job.case.knowledge.is_retrying:
                self._drop_samples_of_another_way(job.case)
            self._drop_final(job.case)
        self.open = [case for case in self.open if case.tallies]

    def _drop_final(self, case: OpenCase) -> None:
        case.tallies = [tally for tally in case.tallies if not self._results[tally.comparison].final]

    def _end_screening(self, case: OpenCase, reached: Reached) -> None:
        """Record that a case has used code that differs between the sides, so it must be timed in full.

        If that code ran during import, do the same for every unfinished case that imports the same machine
        learning framework, such as torch.
        """
        candidates = self.open if reached.at_import else [case]
        for each in candidates:
            if each.frameworks == case.frameworks:
                for tally in each.tallies:
                    name = tally.comparison.name
                    self._results[tally.comparison] = CaseResult(name=name, verdict=None, reason=str(reached))
            self._drop_final(each)

    def _fail(self, job: PairJob, error: CaseError) -> None:
        """Handle a case's failure on one side, by failing the comparisons that involve that side.

        The case's other comparisons are measured again. However, perfcore may have caused the failure
        by forking the process, pinning it to a core or monitoring its threads. If that is possible,
        the case is first retried with each side running alone in its own interpreter.
        """
        case = job.case
        knowledge = case.knowledge
        took_shortcut = job.plan.way is not Way.PLAIN and (case.runs_users_code or job.crowded)
        was_observed = job.plan.first and case.runs_users_code and not knowledge.failure
        is_settled = error.problem.skipped or error.problem.timed_out or self.policy.is_screening
        if (took_shortcut or was_observed) and not is_settled:
            knowledge.failure = error
            knowledge.is_retrying = True
            return
        if knowledge.is_retrying:
            knowledge.failure = None
            knowledge.is_retrying = False
        for tally in case.tallies:
            each = tally.comparison
            if error.problems.keys().isdisjoint(each.targets):
                continue
            side = 0 if each.old in error.problems else 1
            failed = CaseResult.of_problem(each.name, error.problems[each.targets[side]], SIDES[side])
            self._results[each] = failed.in_metric(each.own_metric or self.policy.metric)

    def _drop_samples_of_another_way(self, case: OpenCase) -> None:
        """Discard the case's samples that were taken with a method now known to be unsuitable.

        For example, samples taken on one core are discarded once the case is seen to use threads.
        """
        for tally in case.tallies:
            if tally.way is not case.knowledge.way:
                tally.samples = []
                self._stored.forget(tally)
                self._results[tally.comparison] = known_result(tally.comparison, self.policy.metric)

    def _add_samples(self, job: PairJob) -> None:
        case = job.case
        own = job.seconds - job.import_seconds
        case.pair_seconds.append(own)
        case.start_seconds = job.start_seconds
        # A side's interpreter uses at most as much memory as its fork, so double the fork's peak.
        peaks = [note.peak for sample in job.samples for note in sample.memory]
        case.bytes_per_side = max(case.bytes_per_side, 2 * max(peaks, default=0))
        imports = job.start_seconds / job.plan.sharing if job.starts_interpreters else 0
        seconds = (own + imports) / len(job.tallies)
        for tally, sample in zip(job.tallies, job.samples, strict=True):
            if tally not in case.tallies:
                continue
            if job.plan.first:
                tally.first = sample
                tally.stored_warnings = None
            if job.counts:
                tally.spent += seconds
                tally.starting += seconds - job.measuring_seconds / len(job.tallies)
                self._count(tally, replace(sample, run=self._stored.run, seconds=seconds), job.seconds)
        if case.is_program and not job.counts:
            self._say_how_long(job.seconds)

    def _count(self, tally: Tally, sample: Sample, seconds_of_job: float) -> None:
        if sample.cores_lacking and not self.policy.is_screening:
            tally.starved.append(sample)
            tally.starved_seconds += seconds_of_job
        else:
            tally.samples.append(sample)
            tally.starved_seconds = 0
        result = self._ending.of_case(tally).so_far(tally)
        self._results[tally.comparison] = result
        if result.new_value is None:
            self._stored.forget(tally)
        elif not sample.cores_lacking:
            self._stored.save(tally, sample, self._ending.of_case(tally).judge.warnings_of(tally))

    def _seconds_left(self) -> float:
        return self._deadline - self.cores.clock()

    def _say_how_long(self, seconds_per_pair: float) -> None:
        """Tell the user how long a verdict will take, once a program has been run once on each side."""
        most = max(seconds_per_pair * self.policy.assured_pairs, self._seconds_left())
        if most < _SECONDS_TO_ANNOUNCE:
            return
        usual = seconds_per_pair * pairs_for_small_changes(risk_of_case(self.tallies[0].cases))
        wait = f"up to {format_duration(most)}"
        if 1.2 * usual < most and format_duration(usual) != format_duration(most):
            wait = f"about {format_duration(usual)} more, and at most {format_duration(most)}"
        say(f"A pair of runs takes {format_seconds(seconds_per_pair, 2)}, so a verdict will take {wait}.")

    def _show_progress(self, case: OpenCase) -> None:
        waiting = sum(len(each.tallies) for each in self.open)
        total = len(self.tallies)
        left = max(self._seconds_left(), sum(map(self.scheduler.seconds_owed, self.open)))
        spent = self.cores.clock() - self._start
        ratio = self._results[case.tallies[0].comparison].ratio
        status = [
            f"{format_ratio(ratio)}x so far" if ratio else "",
            f"{total - waiting}/{total} done" if total > 1 else "",
            f"up to {format_duration(left)} left" if left else "",
        ]
        done = max(1 - waiting / total, spent / (spent + left) if left else 0)
        bar.show(f"Timing {case.name}", done, ", ".join(filter(None, status)))
