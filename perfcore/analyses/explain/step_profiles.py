"""The profiles of a step: of its calls, of other threads, of lines and of operators."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from perfcore.analyses.explain.collecting import LineTimes, ProfiledCase, watch_of_lines
from perfcore.analyses.explain.native_frames import native_frames
from perfcore.analyses.explain.profiles import Profile, profile_of, sampled_again
from perfcore.analyses.explain.sampled import is_shared_out, with_samples
from perfcore.analyses.explain.threads import ThreadUse
from perfcore.timing.cores import CORES
from perfcore.timing.interleaving import warm_up
from perfcore.timing.plans import Target
from perfcore.timing.pool import Forks
from perfcore.timing.samples import Pace
from perfcore.timing.setups import drop_needless_setups
from perfcore.worker import protocol
from perfcore.worker.protocol import Function, Operators, ReadSamples, Samples, TakeTurn, Watch

# The sides are profiled in turn, in spells short enough for both to meet the same machine.
_SECONDS_EACH = 0.4
_SPELL = 0.02
_LONG_STEP = 0.2
# Interpreters and forks have a luck of their own, so they are renewed after this many times their start.
_SERVICE = 4
# All threads and children are sampled if the step waits, or has their help, for this part of its time.
_WORTH_SAMPLING = 0.05


class ProfiledStep(ProfiledCase):
    """Only sides that were compared on one core are alive together."""

    _traced: Sequence[Profile] = ()
    _renewal = 0.0
    _needs_samples = False

    @property
    def _is_on_one_core(self) -> bool:
        return bool(self._compared and self._compared.cores == 1 and not self._is_plain)

    @property
    def _groups(self) -> list[Sequence[Target]]:
        return [self.targets] if self._is_on_one_core else [[target] for target in self.targets]

    def repeat(self, most: int = 1) -> None:
        if self._renewal and time.monotonic() > self._renewal:
            self.close()
            self._renewal = 0
        repeats = self._unbroken(f"repeat {len(self.repeats) + 1}", lambda: self._profiled(most))
        self._traced = self._traced or repeats[0]
        for profiles in repeats:
            if self._needs_samples:
                samples = self._unbroken("threads", self._samples)
                # Native threads have no stacks to sample, and once is enough to count them.
                self._needs_samples = any(is_shared_out(each, _WORTH_SAMPLING) for each in samples)
                if self._needs_samples:
                    profiles = list(map(with_samples, profiles, samples))
            self.repeats.append(profiles)

    def line_times(self, target: Target, functions: Sequence[Function]) -> LineTimes:
        def timed() -> LineTimes:
            with self._built([target], watch_of_lines(functions)) as forks:
                forks.ask(target, protocol.ReadLineTimes())
                forks.ask(target, TakeTurn(self._calls(target, 0.03)), self._patient)
                return forks.ask(target, protocol.ReadLineTimes())

        return self._unbroken("lines", timed)

    def native_work(self, slower: Target) -> tuple[list[Operators], str]:
        def profiled() -> tuple[list[Operators], str]:
            found: dict[Target, Operators | None] = {}
            frames = ""
            for group in self._groups:
                with self._built(group) as forks:
                    # The first use of a framework's profiler starts it, which a long step does not feel.
                    for seconds in (0, 0.05) if max(self.steps.values()) < _LONG_STEP / 10 else (0,):
                        for target in group:
                            request = protocol.ProfileOperators(self._calls(target, seconds))
                            found[target] = forks.ask(target, request, self._patient)
                    if slower in group and not all(found.values()):
                        frames = native_frames(forks, slower, self.steps[slower])
            return list(filter(None, found.values())) if all(found.values()) else [], frames

        return self._unbroken("native code", profiled)

    def _profiled(self, most: int) -> list[list[Profile]]:
        """Return some repeats, each with a profile of every side."""
        by_group = [self._repeats_of(group, most) for group in self._groups]
        return [[profile for part in repeat for profile in part] for repeat in zip(*by_group, strict=False)]

    def _repeats_of(self, group: Sequence[Target], most: int) -> list[list[Profile]]:
        start = time.monotonic()
        repeats: list[list[Profile]] = []
        traced = [each for target, each in zip(self.targets, self._traced, strict=False) if target in group]
        with self._built(group) as forks:
            end = time.monotonic() + _SERVICE * (time.monotonic() - start)
            while not repeats or (len(repeats) < most and time.monotonic() < end):
                repeats.append(self._one_repeat(forks, group, traced or (repeats[0] if repeats else [])))
        return repeats

    def _one_repeat(self, forks: Forks, group: Sequence[Target], first: Sequence[Profile]) -> list[Profile]:
        """After the `first`, sides whose times are the timer's need only that."""
        traced = not (first and all(each.is_sampled for each in self._traced or first))
        # Two traced calls can show which argument changes. A long step gets one.
        least = 2 if max(self.steps.values()) < _LONG_STEP and not first else 1
        spells = 0
        end = time.monotonic() + _SECONDS_EACH * len(group) * (1 if first else 2)
        while spells < least or time.monotonic() < end:
            spells += 1
            for target in group:
                forks.ask(target, protocol.ProfileFor(_SPELL, self.steps[target], traced), self._patient)
        memory = not first and (self._leaks or max(self.steps.values()) < _LONG_STEP / 4)
        raws = [forks.ask(target, protocol.GetProfile(memory), self._patient) for target in group]
        found = [self._comparable(raw) for raw in raws if raw]
        if not first and any(raw.shared > _WORTH_SAMPLING * raw.plain for raw in found):
            self._needs_samples = True
        return list(map(profile_of, found) if traced else map(sampled_again, first, found))

    def _samples(self) -> list[Samples]:
        """Sample one side at a time, since a side's threads may be busy between its turns."""
        found = []
        uses = []
        for target in self.targets:
            with self._built([target], Watch("threads")) as forks:
                forks.ask(target, ReadSamples())
                calls = 0
                end = time.monotonic() + _SECONDS_EACH
                while time.monotonic() < end:
                    calls += forks.ask(
                        target, TakeTurn(self._calls(target, _SECONDS_EACH)), self._patient
                    ).calls
                found.append(self._comparable(forks.ask(target, ReadSamples())))
            uses.append(
                ThreadUse.of(found[-1], calls, 1 if self._is_on_one_core else target.launcher.threads)
            )
        self.thread_uses = self.thread_uses or uses
        return found

    @contextmanager
    def _built(self, targets: Sequence[Target], watch: Watch | None = None) -> Iterator[Forks]:
        """Yield new forks that have built the case and are warm."""
        start = time.monotonic()
        with self.forks(targets, self._timeout, plain=self._is_plain) as forks, CORES.claim(1) as claim:
            self._renewal = self._renewal or time.monotonic() + _SERVICE * (time.monotonic() - start)
            forks.stages = [[target] for target in targets]
            builds = {}
            cores = CORES.starting_with(claim.cores)
            for target in targets:
                if watch:
                    forks.ask(target, watch)
                builds[target] = forks.ask(target, target.build(cores), self._patient if watch else None)
            if self._is_on_one_core:
                forks.ask_all(protocol.Pin(claim.cores))
            drop_needless_setups(forks, builds, Pace(drops_setup=False if self._is_plain else None))
            steps = warm_up(forks, builds)
            for target in (each for each in targets if each not in self.steps):
                self.builds[target] = builds[target]
                self.steps[target] = _step_seconds(forks, target, steps[target])
            yield forks
            for target in targets:
                forks.tear_down(target)

    def _calls(self, target: Target, seconds: float) -> int:
        return max(1, round(seconds / self.steps[target]))


def _step_seconds(forks: Forks, target: Target, roughly: float) -> float:
    """Return a warm step's time, from a turn that is longer than those of the warm-up."""
    calls = round(0.05 / max(roughly, 2e-8))
    return (turn := forks.ask(target, TakeTurn(calls))).wall / turn.calls if calls else roughly
