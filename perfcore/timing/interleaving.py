"""Times a case on both sides by alternating short batches of calls, after a warm-up."""

from collections.abc import Mapping
from dataclasses import replace

from perfcore.stats import turns
from perfcore.support.suspension import SUSPENSIONS
from perfcore.timing.behaviour import Behaviour, Way
from perfcore.timing.cores import CORES
from perfcore.timing.memory import growth
from perfcore.timing.observing import behaviour_of_calls, helpers_worked, watches_clock
from perfcore.timing.pairs import NO_WAITING, PairRun
from perfcore.timing.plans import Target
from perfcore.timing.pool import Forks, WorkerPool
from perfcore.timing.rounds import Rounds, calls_for, seconds_per_call
from perfcore.timing.samples import CaseKnowledge, MemoryNote, Sample, SideRun, sample_of
from perfcore.timing.setups import drop_needless_setups
from perfcore.timing.windows import WATCHED_CALLS, Window
from perfcore.worker.protocol import BuildResult, MetricValue, Pin, ReadMemory, TakeTurn

# The duration of one attempt at warming up.
_WARM_UP_SECONDS = 0.002
# Calls of this length outlast two of the kernel's time slices. Running both sides at once on one core then
# interleaves them more finely than turns can.
_SIMULTANEOUS_SECONDS = 0.008
# An observed pair counts as a sample if the observer's overhead changed its ratio by less than this.
_NEGLIGIBLE_OBSERVER = 0.003


class InterleavedRun(PairRun):
    """A measurement in which one process per side warms up, and then they time the case alternately."""

    def samples(self) -> list[Sample]:
        with self.forked(self.targets) as forks:
            start = self.cores.clock()
            builds = self._built(forks)
            call_seconds = self._warm_up(forks, builds)
            if self.observes:
                self._observe(forks, call_seconds)
            pin = Pin([])
            if self.way is Way.ONE_CORE:
                self.claim.keep(1)
                pin = Pin(
                    self.claim.cores, settles=self.threads > 1 and not self.knowledge.behaviour.has_helpers
                )
            concurrency = forks.ask_each(dict.fromkeys(builds, pin)).values()
            built = self.cores.clock()
            setup = (built - start) * len(forks.stages[0]) + self.start_seconds / self.plan.sharing

            rounds = Rounds(self, forks, call_seconds, pauses=not all(each.alone for each in concurrency))
            with self.watching_cores(forks):
                # The work of a child process that stays alive shows only in wall time.
                if self.on_one_core and not any(each.has_children for each in concurrency):
                    rounds = self._choose_rounds(rounds)
                if self.on_one_core and not (rounds.together or self.plan.is_screening):
                    rounds = rounds.with_warm_turns()
                rounds = self._take_turns(rounds, Window(self.plan, self.knowledge, setup))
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
        """Build the case on each side, and return the results.

        The build is not pinned to one core, so that any thread pool that it creates gets its usual size.
        """
        if self.observes or self.way is not Way.ONE_CORE:
            forks.stages = [[target] for stage in forks.stages for target in stage]
        builds: dict[Target, BuildResult] = {}
        orders = [self.cores.starting_with(cores) for cores in (self.claim.cores, self.claim.cores[::-1])]
        for stage in forks.stages:
            places = zip(stage, orders, strict=False)
            builds |= forks.ask_each({target: target.build(place) for target, place in places})
            self.check_reach(forks, stage)
            # Build the next side only if this one holds no port or file that the two would share.
            if self.observes:
                self.note(stage[0], forks.workers[stage[0]].probe.footprint())
        return builds

    def _warm_up(self, forks: Forks, builds: Mapping[Target, BuildResult]) -> dict[Target, float]:
        """Warm up each side, and return its seconds per call.

        Slow calls get no warm-up during screening, the quick check of whether the case uses any changed
        code.
        """
        first_calls = {target: build.warm_call or build.first_call for target, build in builds.items()}
        if self.plan.is_screening and min(first_calls.values()) > self.plan.longest / 4:
            return first_calls
        drop_needless_setups(forks, builds, self.knowledge)
        return warm_up(forks, builds, self.knowledge)

    def _observe(self, forks: Forks, call_seconds: dict[Target, float]) -> None:
        """Record whether other threads or child processes do work during the case's calls.

        If the case turns out to need more than one core, raise WayChanged to abandon this measurement.
        """
        if self.way is Way.ONE_CORE and self.threads > 1:
            unpinned = forks.ask_all(Pin([], settles=True))
            if any(each.has_children or each.has_had_helpers for each in unpinned.values()):
                for target, seconds in call_seconds.items():
                    self.knowledge.note(target, behaviour_of_calls(forks, target, seconds))
        for target in call_seconds:
            self.note(target, Behaviour())
        self.knowledge.is_observed = True
        self.on_observed()

    def _take_turns(self, rounds: Rounds, window: Window) -> Rounds:
        while not (rounds.taken and window.closes(rounds)):
            rounds.extend(look_at=WATCHED_CALLS if self.plan.first else 0)
            if rounds.has_untimed_thread():
                rounds = Rounds(self, rounds.forks, rounds.call_seconds, pauses=True, busy_thread=True)
            self._check_for_new_helpers(rounds)
        return rounds

    def _check_for_new_helpers(self, rounds: Rounds) -> None:
        """Raise WayChanged if a side that was pinned to one core turns out to use several threads.

        The exception signals that the case must be measured in a different way.
        """
        if self.way is not Way.ONE_CORE:
            return
        for target in rounds.call_seconds:
            known = self.knowledge.behaviours.get(target, Behaviour())
            if not known.has_helpers and helpers_worked(rounds.totals[target]):
                self.note(target, Behaviour(width=target.launcher.threads, has_helpers=True))

    def _finished(
        self, forks: Forks, builds: Mapping[Target, BuildResult], rounds: Rounds
    ) -> dict[Target, SideRun]:
        """Collect each side's results, such as its time and memory use, and then tear the case down."""
        runs = {}
        for target, build in builds.items():
            total = rounds.totals[target]
            runs[target] = SideRun(MetricValue(total.wall / total.calls), build, calls=rounds.calls[target])
        for target, code in self.code_digests(forks).items():
            runs[target].code = code
            peak = forks.ask(target, ReadMemory()).peak
            runs[target].memory = MemoryNote(peak, growth(rounds.resident[target]))
        for target, run in runs.items():
            run.figures = self.read_figures(forks, target)
            self.check_whole_reach(forks, target, run)
            if self.observes:
                self.note(target, forks.workers[target].probe.footprint())
        for target, run in runs.items():
            run.error = forks.tear_down(target)
        return runs

    def _choose_rounds(self, in_turn: Rounds) -> Rounds:
        """Return the schedule on which to time the two sides: alternately, or both at once.

        `in_turn` is the alternating schedule, which is the default. The sides instead run at the same
        time on one core if their calls are long and CPU-bound. Deciding may require timing a few calls
        each way.
        """
        # Sides of very different speed would overlap little, and do not need the extra precision.
        alike = (
            len(in_turn.call_seconds) > 1
            and len(set(turns.sizing_seconds(in_turn.call_seconds).values())) == 1
        )
        are_long = min(in_turn.call_seconds.values()) >= _SIMULTANEOUS_SECONDS
        if self.plan.is_screening or not (alike and are_long and self.knowledge.may_share):
            return in_turn
        if self.knowledge.tolerates_sharing:
            return replace(in_turn, computing=True, together=True)
        in_turn.extend()
        for target, total in in_turn.totals.items():
            self.knowledge.note(target, Behaviour(watches_clock=watches_clock(total)))
        if in_turn.waiting_share() > NO_WAITING or not self.knowledge.may_share:
            return in_turn
        if in_turn.hands_over_often():
            in_turn.computing = True
            return in_turn
        together = replace(in_turn, computing=True, together=True, taken=[], seconds=0)
        together.extend()
        if self.knowledge.check_sharing(together.processor_seconds(), in_turn.processor_seconds()):
            return together
        return replace(in_turn, taken=[], seconds=0)


def warm_up(
    forks: Forks, builds: Mapping[Target, BuildResult], knowledge: CaseKnowledge | None = None
) -> dict[Target, float]:
    """Call the case equally often on each side until its time settles, and return the seconds per call."""
    knowledge = knowledge or CaseKnowledge()
    call_seconds = {target: build.warm_call or build.first_call for target, build in builds.items()}
    if all(build.warm_call for build in builds.values()) and max(call_seconds.values()) > _WARM_UP_SECONDS:
        return call_seconds
    for attempt in range(12):
        expected = (
            knowledge.call_seconds if attempt == 0 and knowledge.call_seconds else max(call_seconds.values())
        )
        calls = calls_for(_WARM_UP_SECONDS, expected)
        before = call_seconds
        taken = forks.ask_all(TakeTurn(calls))
        call_seconds = {target: seconds_per_call(turn) for target, turn in taken.items()}
        steady = all(before[target] < 1.25 * call_seconds[target] for target in call_seconds)
        # JIT compilers often profile the first call or two, so try twice, unless a call takes over a second.
        if steady and (attempt > 0 or max(call_seconds.values()) > 1):
            break
    knowledge.call_seconds = max(call_seconds.values())
    return call_seconds


def seconds_to_first_result(target: Target, timeout: float) -> float:
    """Return how long one side, running alone, takes to build the case and make its first call."""
    return SUSPENSIONS.repeat_until_unbroken(lambda: _time_first_result(target, timeout))


def _time_first_result(target: Target, timeout: float) -> float:
    threads = target.launcher.threads
    with WorkerPool() as pool, pool.forks([target], timeout) as forks, CORES.claim(threads) as claim:
        start = CORES.clock()
        forks.ask(target, target.build(claim.cores))
        return CORES.clock() - start
