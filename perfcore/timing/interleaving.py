"""A pair that times a warm step: each side builds the case, warms up, and takes turns with the other."""

from collections.abc import Mapping
from dataclasses import replace

from perfcore.stats import turns
from perfcore.support.suspension import SUSPENSIONS
from perfcore.timing.conduct import Conduct, Way
from perfcore.timing.cores import CORES
from perfcore.timing.memory import growth
from perfcore.timing.observing import conduct_of_step, helpers_worked, watches_clock
from perfcore.timing.pairs import NO_WAITING, PairRun
from perfcore.timing.plans import Target
from perfcore.timing.pool import Forks, WorkerPool
from perfcore.timing.rounds import Rounds, calls_for
from perfcore.timing.samples import MemoryNote, Pace, Sample, SideRun, sample_of
from perfcore.timing.setups import drop_needless_setups
from perfcore.timing.windows import WATCHED_CALLS, Window
from perfcore.worker.protocol import BuildResult, MetricValue, Pin, ReadMemory, TakeTurn

# The calls of one attempt at warming up last this long.
_WARM_UP = 0.002
# From this length a step outlasts two of the kernel's time slices, which then interleave it more finely.
_TOGETHER = 0.008
# An observed pair counts if the observer has changed its ratio by less than this.
_NEGLIGIBLE_OBSERVER = 0.003


class InterleavedRun(PairRun):
    """The time of a warm step, from turns."""

    def samples(self) -> list[Sample]:
        with self.forked(self.targets) as forks:
            start = self.cores.clock()
            builds = self._built(forks)
            steps = self._warm_steps(forks, builds)
            if self.observes:
                self._observe(forks, steps)
            pin = Pin([])
            if self.way is Way.ONE_CORE:
                self.claim.keep(1)
                pin = Pin(self.claim.cores, settles=self.threads > 1 and not self.pace.conduct.has_helpers)
            beside = forks.ask_each(dict.fromkeys(builds, pin)).values()
            built = self.cores.clock()
            setup = (built - start) * len(forks.stages[0]) + self.start_seconds / self.plan.sharing

            rounds = Rounds(self, forks, steps, pauses=not all(each.alone for each in beside))
            with self.watching_cores(forks):
                # The time of a child that lives on shows only on the wall clock.
                if self.on_one_core and not any(each.has_children for each in beside):
                    rounds = self._finest(rounds)
                rounds = self._until_closed(rounds, Window(self.plan, self.pace, setup))
            self.measuring_seconds = self.cores.clock() - built
            self.counts = rounds.observers_effect() < _NEGLIGIBLE_OBSERVER
            runs = self._finished(forks, builds, rounds)
        return [
            sample_of(
                replace(runs[each.old], value=MetricValue(times.old)),
                replace(runs[each.new], value=MetricValue(times.new)),
                times.variance,
                rounds.contended and self.on_one_core,
            )
            for each, times in zip(self.comparisons, rounds.times(), strict=True)
        ]

    def _built(self, forks: Forks) -> dict[Target, BuildResult]:
        """Build each side with all of the user's cores, for which its thread pools then size themselves."""
        if self.observes or self.way is not Way.ONE_CORE:
            forks.stages = [[target] for stage in forks.stages for target in stage]
        builds: dict[Target, BuildResult] = {}
        orders = [self.cores.starting_with(cores) for cores in (self.claim.cores, self.claim.cores[::-1])]
        for stage in forks.stages:
            places = zip(stage, orders, strict=False)
            builds |= forks.ask_each({target: target.build(place) for target, place in places})
            self.check_reach(forks, stage)
            # The next side is built only if this one holds nothing that they would share.
            if self.observes:
                self.note(stage[0], forks.workers[stage[0]].probe.footprint())
        return builds

    def _warm_steps(self, forks: Forks, builds: Mapping[Target, BuildResult]) -> dict[Target, float]:
        """Return the seconds of each side's call. A short pair cannot afford to warm up a long one."""
        first_calls = {target: build.warm_call or build.first_call for target, build in builds.items()}
        if self.plan.is_screening and min(first_calls.values()) > self.plan.longest / 4:
            return first_calls
        drop_needless_setups(forks, builds, self.pace)
        return warm_up(forks, builds, self.pace)

    def _observe(self, forks: Forks, steps: dict[Target, float]) -> None:
        """See whether other threads or children work in the calls. Raises WayChanged if they need cores."""
        if self.way is Way.ONE_CORE and self.threads > 1:
            unpinned = forks.ask_all(Pin([], settles=True))
            if any(each.has_children or each.has_had_helpers for each in unpinned.values()):
                for target, step in steps.items():
                    self.pace.note(target, conduct_of_step(forks, target, step))
        for target in steps:
            self.note(target, Conduct())
        self.pace.is_observed = True
        self.on_observed()

    def _until_closed(self, rounds: Rounds, window: Window) -> Rounds:
        while not (rounds.taken and window.closes(rounds)):
            rounds.extend(look_at=WATCHED_CALLS if self.plan.first else 0)
            if rounds.miss_a_thread():
                rounds = Rounds(self, rounds.forks, rounds.steps, pauses=True, busy_thread=True)
            self._check_for_new_helpers(rounds)
        return rounds

    def _check_for_new_helpers(self, rounds: Rounds) -> None:
        """Raise WayChanged if a side that was pinned for using one thread turns out to use others too."""
        for target in rounds.steps if self.way is Way.ONE_CORE else ():
            known = self.pace.conducts.get(target, Conduct())
            if not known.has_helpers and helpers_worked(rounds.totals[target]):
                self.note(target, Conduct(width=target.launcher.threads, has_helpers=True))

    def _finished(
        self, forks: Forks, builds: Mapping[Target, BuildResult], rounds: Rounds
    ) -> dict[Target, SideRun]:
        """Read all else that each side has to tell, and tear it down."""
        runs = {}
        for target, build in builds.items():
            total = rounds.totals[target]
            runs[target] = SideRun(MetricValue(total.wall / total.calls), build, calls=rounds.calls[target])
        for target, code in self.code_digests(forks).items():
            runs[target].code = code
            peak = forks.ask(target, ReadMemory()).peak
            runs[target].memory = MemoryNote(peak, growth(rounds.resident[target]))
        for target, run in runs.items():
            if target.case.figures:
                run.figures = forks.ask(target, target.case.figures[not self.plan.first])
            self.check_whole_reach(forks, target, run)
            if self.observes:
                self.note(target, forks.workers[target].probe.footprint())
        for target, run in runs.items():
            run.error = forks.tear_down(target)
        return runs

    def _finest(self, in_turn: Rounds) -> Rounds:
        """Return rounds that the sides take together, if their steps are long and only compute."""
        # Sides of very unlike speed would overlap little, and need no such care.
        alike = len(in_turn.steps) > 1 and len(set(turns.paces(in_turn.steps).values())) == 1
        if self.plan.is_screening or not (
            alike and min(in_turn.steps.values()) >= _TOGETHER and self.pace.may_share
        ):
            return in_turn
        if self.pace.bears_sharing:
            return replace(in_turn, computing=True, together=True)
        in_turn.extend()
        for target, total in in_turn.totals.items():
            self.pace.note(target, Conduct(watches_clock=watches_clock(total)))
        if in_turn.waiting_share() > NO_WAITING or not self.pace.may_share:
            return in_turn
        if in_turn.hands_over_often():
            in_turn.computing = True
            return in_turn
        together = replace(in_turn, computing=True, together=True, taken=[], seconds=0)
        together.extend()
        if self.pace.check_sharing(together.processor_seconds(), in_turn.processor_seconds()):
            return together
        return replace(in_turn, taken=[], seconds=0)


def warm_up(
    forks: Forks, builds: Mapping[Target, BuildResult], pace: Pace | None = None
) -> dict[Target, float]:
    """Make equal numbers of calls until a turn is full and its time has settled. Return each step's time."""
    pace = pace or Pace()
    steps = {target: build.warm_call or build.first_call for target, build in builds.items()}
    if all(build.warm_call for build in builds.values()) and max(steps.values()) > _WARM_UP:
        return steps
    for attempt in range(12):
        calls = calls_for(_WARM_UP, pace.step if attempt == 0 and pace.step else max(steps.values()))
        before = steps
        taken = forks.ask_all(TakeTurn(calls))
        steps = {t: (turn.wall if turn.blocked else turn.cpu) / turn.calls for t, turn in taken.items()}
        steady = all(before[target] < 1.25 * steps[target] for target in steps)
        # Compilers commonly profile the first call or two. A step of seconds cannot afford to ask.
        if steady and (attempt > 0 or max(steps.values()) > 1):
            break
    pace.step = max(steps.values())
    return steps


def seconds_to_first_result(target: Target, timeout: float) -> float:
    """How long one side takes, alone, to build the case and make its first call."""
    return SUSPENSIONS.repeat_until_unbroken(lambda: _time_first_result(target, timeout))


def _time_first_result(target: Target, timeout: float) -> float:
    threads = target.launcher.threads
    with WorkerPool() as pool, pool.forks([target], timeout) as forks, CORES.claim(threads) as claim:
        start = CORES.clock()
        forks.ask(target, target.build(claim.cores))
        return CORES.clock() - start
