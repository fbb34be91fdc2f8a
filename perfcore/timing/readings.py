"""Measures quantities that need a new process for every reading.

These are the time of a first call, the time of a whole program, and peak memory.
"""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from statistics import fmean

from perfcore.results.metrics import FIRST_CALL, MEMORY, Metric
from perfcore.stats.turns import hands_over_often, waiting_share
from perfcore.timing import stretches
from perfcore.timing.alternating import LEAST_SECONDS, run_in_turns
from perfcore.timing.behaviour import Way
from perfcore.timing.memory import children_watched
from perfcore.timing.observing import behaviour_in
from perfcore.timing.pairs import NO_WAITING, CoreWatch, PairRun
from perfcore.timing.plans import Target
from perfcore.timing.pool import CaseError, Forks
from perfcore.timing.samples import MemoryNote, Sample, SideRun, sample_of
from perfcore.worker.protocol import BuildResult, MetricValue, ReadMemory, ReadMetric, Turn

# Each build gives a single reading, so a quick build is repeated for this long.
_READING_SECONDS = 0.2
# Programs share a core only if each takes more CPU seconds than this. A shorter program is repeated anyway,
# and spans too few of the kernel's time slices.
_LEAST_TO_SHARE = 0.1
# Programs run at the same time only if their peaks add up to less than this fraction of the free memory.
_PART_OF_MEMORY = 0.7

# The outcome of one run of each target that is built.
_Runs = dict[Target, SideRun]


@dataclass
class ReadingRun(PairRun):
    """A measurement that reads `metric` once per process, such as a first call's time or peak memory.

    The sides normally run one after the other. If the case allows it, CPU-bound programs instead
    run simultaneously on one core, and other long programs alternate in short time slices.
    """

    metric: Metric = FIRST_CALL
    _serving: dict[Target, Target] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._serving = stretches.serving_runs(self.targets)
        self.targets = list(dict.fromkeys(self._serving.values()))
        self._is_program = self.targets[0].case.runs_once
        self._is_timed = self.metric.unit == FIRST_CALL.unit

    def samples(self) -> list[Sample]:
        if self.metric is MEMORY:
            stretches.skip_for_memory(self._serving)
        try:
            return self._samples()
        except CaseError as error:
            raise stretches.for_cases(error, self._serving) from None

    def _samples(self) -> list[Sample]:
        # An observed run's time does not count. The observer slows it down, and it has to compile the
        # bytecode and fill the disk cache.
        self.counts = not (self.observes and (self._is_timed or self._is_program))
        if self.way is Way.ONE_CORE:
            self.claim.keep(1)
        watch = CoreWatch(self.cores, self.claim.cores[0])
        repeats: list[_Runs] = []
        readings = defaultdict(list)
        while not repeats or (self.counts and self.metric is not MEMORY and watch.elapsed < _READING_SECONDS):
            shares = self._may_share()
            if shares:
                runs = self._together()
            elif self.knowledge.may_alternate and self.plan.programs_at_once:
                runs = self._alternating()
            else:
                runs = self._in_turn(len(repeats))
            if runs:
                repeats.append(runs)
                for target, value in self._by_case(runs, shares).items():
                    readings[target].append(value)
        if self.observes:
            self.knowledge.is_observed = True
            self.way = self.knowledge.way
        builds = [run.build for runs in repeats for run in runs.values()]
        self.measuring_seconds = sum(build.first_call for build in builds)
        ours = sum(build.clocks.cpu if build.clocks else watch.elapsed for build in builds)
        disturbed = self.on_one_core and watch.contended(ours)
        sides = {target: self._side(target, repeats[0], readings[target]) for target in self._serving}
        return [sample_of(sides[each.old], sides[each.new], None, disturbed) for each in self.comparisons]

    def _by_case(self, runs: _Runs, shared: bool) -> dict[Target, MetricValue]:
        """Return each case's measured value.

        For a section that a program times itself, the value comes from the run of the whole program.
        """
        clocks = stretches.stretch_clocks(self._serving, {target: run.build for target, run in runs.items()})
        if self.plan.first:
            stretches.skip_too_short(self.comparisons, clocks)
        own = {t: MetricValue((each.cpu if shared else each.wall) / each.calls) for t, each in clocks.items()}
        return {target: own.get(target, runs[served].value) for target, served in self._serving.items()}

    def _side(self, target: Target, first: _Runs, readings: list[MetricValue]) -> SideRun:
        run = replace(first[self._serving[target]], value=_mean(readings))
        if target.case.is_stretch:
            return replace(run, build=BuildResult(readings[0].value), memory=None)
        return run

    def _may_share(self) -> bool:
        return (
            bool(self.knowledge.solo_cpu_seconds) and self.knowledge.may_share and self.plan.programs_at_once
        )

    def _in_turn(self, repeat: int) -> _Runs:
        """Run the sides one after the other, each from start to exit, and return each side's results.

        These runs may show that a less noisy method is possible: running both sides at once on one core
        and comparing CPU times. If so, discard the results and return an empty dict, unless this is the
        first measurement of the case.
        """
        if self.way is not Way.PLAIN:
            self.pool.start_shared(self.targets, self.timeout)
        runs = {}
        computing = {}
        for target in self.balanced_order(repeat):
            # A program starts its own interpreter anyway, so it needs a new worker only after a failure,
            # which the worker's overlay may have caused.
            if self.way is Way.PLAIN and (self.knowledge.failure or not self._is_program):
                self.pool.close()
            with self.forked([target]) as forks:
                watch = CoreWatch(self.cores, self.claim.cores[0])
                run = self._observed(forks, target) if self.observes else self._read(forks, target)
                runs[target] = run
                if clocks := run.build.clocks:
                    # An observed run was not pinned, so assume that it shared cores with other programs.
                    contended = self.observes or watch.contended(clocks.cpu)
                    # Check each stretch too: one may only wait, yet be too short to show in the total.
                    all_clocks = (clocks, *run.build.stretches.values())
                    if all(_only_computes(each, contended) for each in all_clocks):
                        computing[target] = clocks.cpu
                self._finish(forks, target, run)
        all_compute = len(computing) == len(runs) and min(computing.values()) > _LEAST_TO_SHARE
        peaks = sum(run.memory.peak for run in runs.values() if run.memory)
        if self._is_program and self._is_timed and peaks < _PART_OF_MEMORY * self.cores.free_bytes():
            if all_compute and self.cores.can_pin:
                self.knowledge.solo_cpu_seconds = computing
            if self.plan.first:
                self.knowledge.is_worth_turns = (
                    min(run.build.first_call for run in runs.values()) > LEAST_SECONDS
                )
        # These wall times are far noisier than the CPU times that will follow, and would only add variance.
        return {} if self._may_share() and not self.plan.first else runs

    def _together(self) -> _Runs:
        """Run the sides' programs simultaneously on one core, and return each side's results.

        Return an empty dict if a program used far less CPU time than it does alone. Such a program
        probably loops until a deadline, so on a shared core it does less work and cannot be timed.
        """
        with self.forked(self.targets) as forks:
            order = self.order()
            requests = {target: target.build(self.claim.cores, shares_core=True) for target in order}
            builds = forks.ask_each(requests, self.timeout * len(order))
            runs = self._all_finished(forks, builds)
        shared = [builds[target].first_call for target in order]
        alone = [self.knowledge.solo_cpu_seconds.get(target, 0) for target in order]
        return runs if self.knowledge.tolerates_sharing or self.knowledge.check_sharing(shared, alone) else {}

    def _alternating(self) -> _Runs:
        """Run the sides' programs alternately, pausing each one while another runs for a short time.

        Each program gets the cores that it would use if it ran alone.
        """
        cores = self.claim.cores if self.way is Way.ONE_CORE else self.users_cores
        with self.forked(self.targets) as forks:
            requests = {target: target.build(cores) for target in self.balanced_order()}
            with self.watching_cores(forks):
                builds = run_in_turns(forks, requests, self.timeout, self.chance)
            return self._all_finished(forks, builds)

    def _all_finished(self, forks: Forks, builds: Mapping[Target, BuildResult]) -> _Runs:
        values = forks.ask_all(ReadMetric(self.metric.name))
        runs = {target: SideRun(value, builds[target]) for target, value in values.items()}
        for target, run in runs.items():
            self._finish(forks, target, run)
        return runs

    def _observed(self, forks: Forks, target: Target) -> SideRun:
        probe = forks.workers[target].probe
        with probe.polling(ignored=forks.pids[target] if self._is_program else 0) as activity:
            run = self._read(forks, target)
        parts = [each.wall for each in run.build.stretches.values()]
        self.knowledge.note(target, behaviour_in(activity, run.build.clocks, min(parts, default=0)))
        self.knowledge.note(target, probe.footprint())
        return run

    def _read(self, forks: Forks, target: Target) -> SideRun:
        # Pin only to time a program. The memory of thread pools depends on how many cores the code sees.
        is_pinned = self.way is Way.ONE_CORE and self._is_program and self._is_timed and not self.observes
        request = target.build(self.claim.cores if is_pinned else self.users_cores)
        if self.metric is not MEMORY:
            with self._watching_cores_if_timed(forks):
                build = forks.ask(target, request)
            return SideRun(forks.ask(target, ReadMetric(self.metric.name)), build)
        with children_watched(forks.pids[target], self._is_program) as children:
            build = forks.ask(target, request)
            own = forks.ask(target, ReadMetric(MEMORY.name))
        # Polling can miss the peak of a child that exits soon after, so also use the peak of ended children.
        whole = max(own.value + children.most, forks.ask(target, ReadMemory()).largest_child)
        parts = own.parts | {"the rest": whole - own.parts["imports"]} if own.parts else {}
        return SideRun(MetricValue(whole, parts), build)

    def _watching_cores_if_timed(self, forks: Forks) -> AbstractContextManager[None]:
        return self.watching_cores(forks) if self._is_timed else nullcontext()

    def _finish(self, forks: Forks, target: Target, run: SideRun) -> None:
        self.check_whole_reach(forks, target, run)
        if self.plan.first:
            run.code = self.code_digests(forks)[target]
        if self.plan.first or self._is_program:
            run.memory = MemoryNote(forks.ask(target, ReadMemory()).peak)
        run.error = forks.tear_down(target, self.knowledge.behaviour.has_helpers)


def _only_computes(clocks: Turn, contended: bool) -> bool:
    return waiting_share(clocks, contended) <= NO_WAITING and not hands_over_often(clocks)


def _mean(readings: list[MetricValue]) -> MetricValue:
    parts = {name: fmean(each.parts.get(name, 0) for each in readings) for name in readings[0].parts}
    return MetricValue(fmean(each.value for each in readings), parts)
