"""Profiling of a whole program, or of a section that the program times itself.

Each side is run under the sampling profiler, once per repeat. Each side is also run once under
the tracing profiler, which counts calls, if any of these is true:

- The program is short.
- Two sides are compared, and they do little work apart from start-up and imports.
- A framework spends much of the time building computation graphs, which only the tracing
  profiler can explain.
"""

import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from perfcore.analyses.explain.collecting import LineTimes, ProfiledCase, watch_of_lines
from perfcore.analyses.explain.profiles import OUTSIDE, Profile, profile_of
from perfcore.analyses.explain.sampled import with_samples
from perfcore.analyses.explain.threads import ThreadUse
from perfcore.timing.alternating import run_in_turns
from perfcore.timing.cores import CORES
from perfcore.timing.plans import Target
from perfcore.timing.pool import CaseError
from perfcore.worker.protocol import BuildCase, Function, GetProfile, ReadLineTimes, ReadSamples, Samples

# A single run of this many seconds gives enough samples.
_LONG_RUN_SECONDS = 1.0
# Two sides of a long program are still traced if their work, apart from start-up, takes less than this.
_MAX_TRACED_SECONDS = 2.5
_LINES_TIMEOUT = 3
_MUCH_TRACING = 0.1
# The relative variation of a path's time between separate runs, and between two runs that take turns.
_NOISE = 0.05
_NOISE_IN_TURNS = 0.015


class ProfiledProgram(ProfiledCase):
    _runs = 0
    _traced: Sequence[Profile | None] = ()

    def repeat(self, most: int = 1) -> None:
        samples = self._unbroken(f"run {len(self.repeats) + 1}", self._sampled)
        if not self.repeats:
            profiles = [with_samples(None, each) for each in samples]
            self.is_long = max(each.run_seconds for each in samples) > _LONG_RUN_SECONDS
            work = max(map(self._seconds_of_work, self.targets, profiles))
            is_cheap = not self.is_long or (len(self.targets) > 1 and work < _MAX_TRACED_SECONDS)
            self._traced = [None] * len(self.targets)
            if is_cheap or max(map(_tracing_share, profiles)) > _MUCH_TRACING:
                self._traced = self._unbroken("calls", lambda: list(map(self._traced_run, self.targets)))
            # Repeat a short program's first run, which may have spent much of its time compiling bytecode.
            if not self.is_long:
                samples = self._unbroken("run 1", self._sampled)
            for target, each in zip(self.targets, samples, strict=True):
                clocks = self.builds[target].clocks
                passes = clocks.calls if clocks else 1
                self.thread_uses.append(ThreadUse.of(each, passes, target.launcher.threads))
        self.repeats.append(
            [replace(each, runs_once=True) for each in map(with_samples, self._traced, samples)]
        )

    def line_times(self, target: Target, functions: Sequence[Function]) -> LineTimes:
        def timed() -> LineTimes:
            with self.forks([target], self._timeout, plain=self._is_plain) as forks:
                forks.ask(target, watch_of_lines(functions))
                forks.ask(target, _request(target), _LINES_TIMEOUT)
                return forks.ask(target, ReadLineTimes())

        # Timing every line is exact, but makes a tight loop many times slower.
        if not self.is_long:
            with suppress(CaseError):
                return self._unbroken("lines", timed)
        sampled = self.repeats[0][self.targets.index(target)].leaf_lines
        return [(each.path, each.line, line, seconds) for (each, line), seconds in sampled.items()]

    def _sampled(self) -> list[Samples]:
        self._runs += 1
        takes_turns = bool(self._compared and self._compared.may_alternate)
        self.noise = _NOISE_IN_TURNS if takes_turns or not self.targets[1:] else _NOISE
        found = []
        groups = [self.targets] if takes_turns else [[target] for target in self.targets]
        for group in groups:
            requests = {target: replace(_request(target), sampled_run=self._runs) for target in group}
            with self.forks(group, self._timeout, plain=self._is_plain) as forks:
                self.builds |= run_in_turns(forks, requests, self._timeout, random.Random())
                for target in group:
                    found.append(self._comparable(forks.ask(target, ReadSamples())))
                    forks.tear_down(target)
        self.call_seconds = {target: build.first_call for target, build in self.builds.items()}
        return found

    def _traced_run(self, target: Target) -> Profile | None:
        with self.forks([target], self._patient, plain=self._is_plain) as forks:
            forks.ask(target, replace(_request(target), traced=True, sampled_run=self._runs), self._patient)
            raw = forks.ask(target, GetProfile())
        return profile_of(self._comparable(raw)) if raw else None

    def _seconds_of_work(self, target: Target, profile: Profile) -> float:
        clocks = self.builds[target].clocks
        own = sum(share for stack, share in profile.shares.items() if not {*stack[:1]} & {*OUTSIDE.values()})
        return own * (clocks.wall if clocks else 0)


def _request(target: Target) -> BuildCase:
    return target.build(CORES.available())


def _tracing_share(profile: Profile) -> float:
    return profile.share_under(lambda each: each.role == "tracing")
