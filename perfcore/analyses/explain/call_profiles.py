"""Profiling of a case that is called repeatedly: its function calls, threads, lines and operators."""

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
from perfcore.timing.samples import CaseKnowledge
from perfcore.timing.setups import drop_needless_setups
from perfcore.worker import protocol
from perfcore.worker.protocol import Function, Operators, ReadSamples, Samples, TakeTurn, Watch

# The sides are profiled in alternating turns, short enough for both to see the same machine load.
_SECONDS_EACH = 0.4
_TURN_SECONDS = 0.02
_LONG_CALL_SECONDS = 0.2
# Speed varies between processes, so each is replaced after this many times its start-up time.
_LIFETIME_FACTOR = 4
# All threads and child processes are sampled if the case waits for or uses them for this share of its time.
_WORTH_SAMPLING = 0.05


class ProfiledCalls(ProfiledCase):
    """The profiler of a case that is called repeatedly, as opposed to a program that runs once.

    If the sides were compared on one core, profiling alternates between them in short batches of
    calls. Otherwise one side is profiled completely, and then the other.
    """

    _traced: Sequence[Profile] = ()
    _restart_time = 0.0
    _needs_samples = False

    @property
    def _is_on_one_core(self) -> bool:
        return bool(self._compared and self._compared.cores == 1 and not self._is_plain)

    @property
    def _groups(self) -> list[Sequence[Target]]:
        return [self.targets] if self._is_on_one_core else [[target] for target in self.targets]

    def repeat(self, most: int = 1) -> None:
        if self._restart_time and time.monotonic() > self._restart_time:
            self.close()
            self._restart_time = 0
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
                    # A framework's profiler has a start-up cost, so a short case is profiled twice.
                    is_short = max(self.call_seconds.values()) < _LONG_CALL_SECONDS / 10
                    durations = [0, 0.05] if is_short else [0]
                    for seconds in durations:
                        for target in group:
                            request = protocol.ProfileOperators(self._calls(target, seconds))
                            found[target] = forks.ask(target, request, self._patient)
                    if slower in group and not all(found.values()):
                        frames = native_frames(forks, slower, self.call_seconds[slower])
            return list(filter(None, found.values())) if all(found.values()) else [], frames

        return self._unbroken("native code", profiled)

    def _profiled(self, most: int) -> list[list[Profile]]:
        """Profile the sides up to `most` times, and return the profiles as `result[repeat][side]`."""
        by_group = [self._repeats_of(group, most) for group in self._groups]
        return [[profile for part in repeat for profile in part] for repeat in zip(*by_group, strict=False)]

    def _repeats_of(self, group: Sequence[Target], most: int) -> list[list[Profile]]:
        start = time.monotonic()
        repeats: list[list[Profile]] = []
        traced = [each for target, each in zip(self.targets, self._traced, strict=False) if target in group]
        with self._built(group) as forks:
            end = time.monotonic() + _LIFETIME_FACTOR * (time.monotonic() - start)
            while not repeats or (len(repeats) < most and time.monotonic() < end):
                repeats.append(self._one_repeat(forks, group, traced or (repeats[0] if repeats else [])))
        return repeats

    def _one_repeat(self, forks: Forks, group: Sequence[Target], first: Sequence[Profile]) -> list[Profile]:
        """Profile each side in `group` once, and return the profiles.

        `first` holds the profiles from the first repeat, and is empty during that repeat. If their
        times came from the sampling profiler, later repeats do not run the tracing profiler.
        """
        traced = not (first and all(each.is_sampled for each in self._traced or first))
        # Two traced calls can show which argument changes. A long case gets only one.
        least = 2 if max(self.call_seconds.values()) < _LONG_CALL_SECONDS and not first else 1
        turns = 0
        end = time.monotonic() + _SECONDS_EACH * len(group) * (1 if first else 2)
        while turns < least or time.monotonic() < end:
            turns += 1
            for target in group:
                forks.ask(
                    target,
                    protocol.ProfileFor(_TURN_SECONDS, self.call_seconds[target], traced),
                    self._patient,
                )
        memory = not first and (self._leaks or max(self.call_seconds.values()) < _LONG_CALL_SECONDS / 4)
        raws = [forks.ask(target, protocol.GetProfile(memory), self._patient) for target in group]
        found = [self._comparable(raw) for raw in raws if raw]
        if not first and any(raw.shared > _WORTH_SAMPLING * raw.plain for raw in found):
            self._needs_samples = True
        return list(map(profile_of, found) if traced else map(sampled_again, first, found))

    def _samples(self) -> list[Samples]:
        """Sample the stacks of all threads on each side.

        The sides run one after the other. If they alternated, one side's background threads could run
        while the other side is being profiled.
        """
        found = []
        uses = []
        for target in self.targets:
            with self._built([target], Watch("threads")) as forks:
                forks.ask(target, ReadSamples())
                calls = 0
                end = time.monotonic() + _SECONDS_EACH
                while time.monotonic() < end:
                    turn = TakeTurn(self._calls(target, _SECONDS_EACH))
                    calls += forks.ask(target, turn, self._patient).calls
                found.append(self._comparable(forks.ask(target, ReadSamples())))
            uses.append(
                ThreadUse.of(found[-1], calls, 1 if self._is_on_one_core else target.launcher.threads)
            )
        self.thread_uses = self.thread_uses or uses
        return found

    @contextmanager
    def _built(self, targets: Sequence[Target], watch: Watch | None = None) -> Iterator[Forks]:
        """Fork a worker for each target, set up and warm up the case in it, and yield the forks."""
        start = time.monotonic()
        with self.forks(targets, self._timeout, plain=self._is_plain) as forks, CORES.claim(1) as claim:
            self._restart_time = self._restart_time or time.monotonic() + _LIFETIME_FACTOR * (
                time.monotonic() - start
            )
            forks.stages = [[target] for target in targets]
            builds = {}
            cores = CORES.starting_with(claim.cores)
            for target in targets:
                if watch:
                    forks.ask(target, watch)
                builds[target] = forks.ask(target, target.build(cores), self._patient if watch else None)
            if self._is_on_one_core:
                forks.ask_all(protocol.Pin(claim.cores))
            drop_needless_setups(forks, builds, CaseKnowledge(drops_setup=False if self._is_plain else None))
            rough_seconds = warm_up(forks, builds)
            for target in (each for each in targets if each not in self.call_seconds):
                self.builds[target] = builds[target]
                self.call_seconds[target] = _warm_call_seconds(forks, target, rough_seconds[target])
            yield forks
            for target in targets:
                forks.tear_down(target)

    def _calls(self, target: Target, seconds: float) -> int:
        return max(1, round(seconds / self.call_seconds[target]))


def _warm_call_seconds(forks: Forks, target: Target, roughly: float) -> float:
    """Measure and return the seconds per call of a case that has been warmed up.

    `roughly` is an earlier estimate, which decides how many calls to average. It is returned unchanged if a
    call is so long that no averaging is needed.
    """
    calls = round(0.05 / max(roughly, 2e-8))
    if not calls:
        return roughly
    turn = forks.ask(target, TakeTurn(calls))
    return turn.wall / turn.calls
