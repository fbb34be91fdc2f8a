"""A pair of plain runs of a step: each side alone, from its interpreter's start to its exit."""

from dataclasses import dataclass

from perfcore.timing.interleaving import warm_up
from perfcore.timing.observing import conduct_of_steps
from perfcore.timing.pairs import PairRun
from perfcore.timing.plans import Target
from perfcore.timing.pool import Forks
from perfcore.timing.rounds import calls_for
from perfcore.timing.samples import MemoryNote, Sample, SideRun, sample_of
from perfcore.timing.windows import WATCHED_CALLS
from perfcore.worker.protocol import MetricValue, ReadMemory, TakeTurn

# The slower side's calls last this long, or up to the second figure if that covers a rare cost.
_USUAL_SECONDS = 0.25
_WATCHING_SECONDS = 1.0
# Both sides make equally many calls, unless those of one would then be over too soon or take too long.
_SHORTEST_SECONDS = 0.03
_LONGEST_SECONDS = 3.0


@dataclass
class PlainRun(PairRun):
    """The time of a warm step by the wall clock, with no shortcut."""

    def samples(self) -> list[Sample]:
        # An observed pair has been slowed by that, and has compiled the bytecode.
        self.counts = not self.observes
        runs = {}
        for target in self.balanced_order():
            self.pool.close()
            with self.forked([target]) as forks:
                runs[target] = self._run(forks, target)
        self.pace.step = max(run.value.value for run in runs.values())
        self.pace.plain_calls = self.pace.plain_calls or _usual_calls(self.pace.step)
        return [sample_of(runs[each.old], runs[each.new]) for each in self.comparisons]

    def _run(self, forks: Forks, target: Target) -> SideRun:
        build = forks.ask(target, target.build(self.users_cores))
        step = warm_up(forks, {target: build})[target]
        if self.observes and target.launcher.threads > 1:
            self.pace.note(target, conduct_of_steps(forks, {target: step})[target])
        wanted = max(self.pace.plain_calls or _usual_calls(step), calls_for(_SHORTEST_SECONDS, step))
        calls = 0
        seconds = 0.0
        with self.watching_cores(forks):
            start = self.cores.clock()
            while calls < wanted and (not calls or self.cores.clock() < start + _LONGEST_SECONDS):
                turn = forks.ask(target, TakeTurn(min(wanted - calls, calls_for(_WATCHING_SECONDS, step))))
                calls += turn.calls
                seconds += turn.wall
            self.measuring_seconds += self.cores.clock() - start
        run = SideRun(MetricValue(seconds / calls), build, calls=calls)
        if self.plan.first:
            run.memory = MemoryNote(forks.ask(target, ReadMemory()).peak)
            run.code = self.code_digests(forks)[target]
        if target.case.figures:
            run.figures = forks.ask(target, target.case.figures[not self.plan.first])
        if self.observes:
            self.pace.note(target, forks.workers[target].probe.footprint())
        run.error = forks.tear_down(target)
        return run


def _usual_calls(step: float) -> int:
    calls = calls_for(_USUAL_SECONDS, step)
    return max(calls, WATCHED_CALLS) if WATCHED_CALLS * step <= _WATCHING_SECONDS else calls
