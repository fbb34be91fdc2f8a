"""A pair of plain runs of a step: each side alone, from its interpreter's start to its exit."""

from dataclasses import dataclass

from perfcore.stats.turns import calls_to_cover, pair_times
from perfcore.timing.interleaving import warm_up
from perfcore.timing.observing import conduct_of_step
from perfcore.timing.pairs import PairRun
from perfcore.timing.plans import Target
from perfcore.timing.pool import Forks
from perfcore.timing.rounds import calls_for
from perfcore.timing.samples import MemoryNote, Sample, SideRun, sample_of
from perfcore.timing.windows import WATCHED_CALLS
from perfcore.worker.protocol import MetricValue, ReadMemory, TakeTurn, Turn

# The slower side's calls last this long. The machine's speed drifts, so many short runs say more than few.
_USUAL_SECONDS = 0.1
# Both sides make equally many calls, unless those of one would then be over too soon or take too long.
_SHORTEST_SECONDS = 0.02
_LONGEST_SECONDS = 10.0
# The first pair makes its calls in stretches of this length, in which a rare cost stands out, for so long.
_WATCHED_STRETCH = 0.002
_WATCHING_SECONDS = 2.0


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
        return [sample_of(runs[each.old], runs[each.new]) for each in self.comparisons]

    def _run(self, forks: Forks, target: Target) -> SideRun:
        build = forks.ask(target, target.build(self.users_cores))
        step = warm_up(forks, {target: build})[target]
        if self.observes and target.launcher.threads > 1:
            self.pace.note(target, conduct_of_step(forks, target, step))
        with self.watching_cores(forks):
            turns = self._timed_calls(forks, target, step)
        if self.plan.first:
            spikes, _ = pair_times([(each, each) for each in turns], "wall").spikes
            # Every later run has to be long enough to meet a cost that recurs.
            self.pace.calls = max(self.pace.calls, calls_to_cover(spikes) if spikes[1:] else 0)
        calls = sum(each.calls for each in turns)
        run = SideRun(MetricValue(sum(each.wall for each in turns) / calls), build, calls=calls)
        if self.plan.first:
            run.memory = MemoryNote(forks.ask(target, ReadMemory()).peak)
            run.code = self.code_digests(forks)[target]
        if target.case.figures:
            run.figures = forks.ask(target, target.case.figures[not self.plan.first])
        self.check_whole_reach(forks, target, run)
        if self.observes:
            self.pace.note(target, forks.workers[target].probe.footprint())
        run.error = forks.tear_down(target)
        return run

    def _timed_calls(self, forks: Forks, target: Target, step: float) -> list[Turn]:
        wanted = max(
            calls_for(_USUAL_SECONDS, self.pace.step or step),
            calls_for(_SHORTEST_SECONDS, step),
            self.pace.calls,
        )
        stretch = _LONGEST_SECONDS
        if self.plan.first:
            # Twice the calls show whether a cost that one call in 200 pays comes back.
            wanted = max(
                wanted, min(2 * WATCHED_CALLS + 1, calls_for(min(self.plan.watch, _WATCHING_SECONDS), step))
            )
            stretch = _WATCHED_STRETCH
        turns: list[Turn] = []
        start = self.cores.clock()
        while wanted > 0 and (
            not turns or self.cores.clock() < start + min(self.plan.longest, _LONGEST_SECONDS)
        ):
            turns.append(forks.ask(target, TakeTurn(min(wanted, calls_for(stretch, step)))))
            wanted -= turns[-1].calls
        self.measuring_seconds += self.cores.clock() - start
        return turns
