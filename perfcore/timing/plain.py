"""Times warm calls in the simplest way: each side runs alone, in an interpreter of its own."""

from dataclasses import dataclass

from perfcore.stats.turns import calls_to_cover, pair_times
from perfcore.timing.interleaving import warm_up
from perfcore.timing.observing import behaviour_of_calls
from perfcore.timing.pairs import PairRun
from perfcore.timing.plans import Target
from perfcore.timing.pool import Forks
from perfcore.timing.rounds import calls_for
from perfcore.timing.samples import MemoryNote, Sample, SideRun, sample_of
from perfcore.timing.windows import WATCHED_CALLS
from perfcore.worker.protocol import MetricValue, ReadMemory, TakeTurn, Turn

# The total duration of the slower side's calls. The machine's speed drifts, so many short runs are better
# than a few long ones.
_USUAL_SECONDS = 0.1
# Both sides make the same number of calls, unless one side's total would fall outside this range.
_SHORTEST_SECONDS = 0.02
_LONGEST_SECONDS = 10.0
# The first pair times its calls in batches of this length, so that a rare cost stands out.
_BATCH_SECONDS = 0.002
# The most seconds that the first pair spends looking for such a cost.
_WATCHING_SECONDS = 2.0


@dataclass
class PlainRun(PairRun):
    """One measurement of both sides that runs them one at a time, each in a fresh interpreter.

    It measures the wall time per call, after warm-up.
    """

    def samples(self) -> list[Sample]:
        # An observed pair does not count. The observer slows it down, and it has to compile the bytecode.
        self.counts = not self.observes
        runs = {}
        for target in self.balanced_order():
            self.pool.close()
            with self.forked([target]) as forks:
                runs[target] = self._run(forks, target)
        self.knowledge.call_seconds = max(run.value.value for run in runs.values())
        return [sample_of(runs[each.old], runs[each.new]) for each in self.comparisons]

    def _run(self, forks: Forks, target: Target) -> SideRun:
        build = forks.ask(target, target.build(self.users_cores))
        call_seconds = warm_up(forks, {target: build})[target]
        if self.observes and target.launcher.threads > 1:
            self.knowledge.note(target, behaviour_of_calls(forks, target, call_seconds))
        with self.watching_cores(forks):
            turns = self._timed_calls(forks, target, call_seconds)
        if self.plan.first:
            spikes, _ = pair_times([(each, each) for each in turns], "wall").spikes
            # Every later run must make enough calls to include a cost that recurs.
            if len(spikes) > 1:
                self.knowledge.calls = max(self.knowledge.calls, calls_to_cover(spikes))
        calls = sum(each.calls for each in turns)
        run = SideRun(MetricValue(sum(each.wall for each in turns) / calls), build, calls=calls)
        if self.plan.first:
            run.memory = MemoryNote(forks.ask(target, ReadMemory()).peak)
            run.code = self.code_digests(forks)[target]
        run.figures = self.read_figures(forks, target)
        self.check_whole_reach(forks, target, run)
        if self.observes:
            self.knowledge.note(target, forks.workers[target].probe.footprint())
        run.error = forks.tear_down(target)
        return run

    def _timed_calls(self, forks: Forks, target: Target, call_seconds: float) -> list[Turn]:
        wanted = max(
            calls_for(_USUAL_SECONDS, self.knowledge.call_seconds or call_seconds),
            calls_for(_SHORTEST_SECONDS, call_seconds),
            self.knowledge.calls,
        )
        batch_seconds = _LONGEST_SECONDS
        if self.plan.first:
            # Make twice the usual calls, to see whether a cost that one call in 200 pays recurs.
            affordable = calls_for(min(self.plan.watch, _WATCHING_SECONDS), call_seconds)
            wanted = max(wanted, min(2 * WATCHED_CALLS + 1, affordable))
            batch_seconds = _BATCH_SECONDS
        turns: list[Turn] = []
        start = self.cores.clock()
        deadline = start + min(self.plan.longest, _LONGEST_SECONDS)
        while wanted > 0 and (not turns or self.cores.clock() < deadline):
            turns.append(forks.ask(target, TakeTurn(min(wanted, calls_for(batch_seconds, call_seconds)))))
            wanted -= turns[-1].calls
        self.measuring_seconds += self.cores.clock() - start
        return turns
