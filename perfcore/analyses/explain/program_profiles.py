"""The profiles of a whole program or of one of its stretches: a sampled run of each side for each repeat.

A short program is also traced once, which counts its calls. So are two sides that do little besides their
imports, and a program that spends long on building graphs, since only the tracer can tell why it does.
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

# From this many seconds one run gives enough samples. Two sides are traced up to so many seconds of work.
_LONG = 1.0
_WORTH_TRACING = 2.5
_LINES_TIMEOUT = 3
_MUCH_TRACING = 0.1
# By what part a path's time varies from one run to the next, and between two runs that took turns.
_NOISE = 0.05
_NOISE_IN_TURNS = 0.015


class ProfiledProgram(ProfiledCase):
    _runs = 0
    _traced: Sequence[Profile | None] = ()

    def repeat(self, most: int = 1) -> None:
        samples = self._unbroken(f"run {len(self.repeats) + 1}", self._sampled)
        if not self.repeats:
            profiles = [with_samples(None, each) for each in samples]
            self.is_long = max(each.run_seconds for each in samples) > _LONG
            work = max(map(self._seconds_of_work, self.targets, profiles))
            is_cheap = not self.is_long or (len(self.targets) > 1 and work < _WORTH_TRACING)
            self._traced = [None] * len(self.targets)
            if is_cheap or max(map(_tracing_share, profiles)) > _MUCH_TRACING:
                self._traced = self._unbroken("calls", lambda: list(map(self._traced_run, self.targets)))
            # The first run of a short one may have spent much of its time on compiling its bytecode.
            if not self.is_long:
                samples = self._unbroken("run 1", self._sampled)
            for target, each in zip(self.targets, samples, strict=True):
                passes = clocks.calls if (clocks := self.builds[target].clocks) else 1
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

        # A stopwatch for each line is exact, but makes a tight loop many times slower.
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
        for group in [self.targets] if takes_turns else [[target] for target in self.targets]:
            requests = {target: replace(_request(target), sampled_run=self._runs) for target in group}
            with self.forks(group, self._timeout, plain=self._is_plain) as forks:
                self.builds |= run_in_turns(forks, requests, self._timeout, random.Random())
                for target in group:
                    found.append(self._comparable(forks.ask(target, ReadSamples())))
                    forks.tear_down(target)
        self.steps = {target: build.first_call for target, build in self.builds.items()}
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
