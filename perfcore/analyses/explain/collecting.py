"""Taking a case's profiles from its workers: of calls, of other threads, of lines and of operators."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from perfcore.analyses.explain.elsewhere import may_work_elsewhere, with_work_elsewhere
from perfcore.analyses.explain.native_frames import native_frames
from perfcore.analyses.explain.profiles import Profile, averaged, profile_of, sampled_again
from perfcore.results.cases import CaseResult
from perfcore.support.progress import bar
from perfcore.support.suspension import SUSPENSIONS
from perfcore.timing.cores import CORES
from perfcore.timing.interleaving import warm_up
from perfcore.timing.plans import Target
from perfcore.timing.pool import Forks, WorkerPool
from perfcore.timing.samples import Pace
from perfcore.timing.setups import drop_needless_setups
from perfcore.worker import protocol
from perfcore.worker.protocol import BuildResult, Function, Operators, TakeTurn, Watch

# The sides are profiled in turn, in spells short enough for both to meet the same machine.
_SECONDS_EACH, _SPELL = 0.4, 0.02
_LONG_STEP = 0.2
# How much longer than usual traced code may take.
_SLOWED = 20
# Interpreters and forks have a luck of their own, so they are renewed after this many times their start.
_SERVICE = 4

_Found = TypeVar("_Found")


class ProfiledCase(WorkerPool):
    """One case on its sides, which stay ready until it is closed. Its methods raise CaseError.

    Each of the `repeats` has a profile of every side. `steps` and `builds` are the first's. If it may have
    `leaks`, its memory is watched even if its step is long. It runs in the way that its comparison has found
    it to allow: only sides that were `compared` on one core are alive together.
    """

    def __init__(
        self,
        targets: Sequence[Target],
        timeout: float,
        leaks: bool = False,
        compared: CaseResult | None = None,
    ) -> None:
        super().__init__()
        self._is_on_one_core = bool(compared and compared.cores == 1 and not compared.plain)
        self._is_plain = bool(compared and compared.plain)
        self._groups = [targets] if self._is_on_one_core else [[target] for target in targets]
        self._leaks, self._traced = leaks, list[Profile]()
        self.targets, self._timeout, self._patient = targets, timeout, _SLOWED * timeout
        self._runs_once, self._renewal = targets[0].case.runs_once, 0.0
        self.repeats: list[list[Profile]] = []
        self.steps: dict[Target, float] = {}
        self.builds: dict[Target, BuildResult] = {}

    def profiles(self) -> list[Profile]:
        """For each side, the average of its repeats."""
        return list(map(averaged, zip(*self.repeats, strict=True)))

    def repeat(self, most: int = 1) -> None:
        """Adds a repeat from new forks, and up to `most` if they are slow to build."""
        if self._renewal and time.monotonic() > self._renewal:
            self.close()
            self._renewal = 0
        repeats = self._unbroken(f"repeat {len(self.repeats) + 1}", lambda: self._profiled(most))
        self._traced = self._traced or repeats[0]
        for profiles in repeats:
            if any(map(may_work_elsewhere, profiles)):
                profiles = list(
                    map(with_work_elsewhere, profiles, self._unbroken("threads", self._elsewhere))
                )
            self.repeats.append(profiles)

    def line_times(self, target: Target, functions: Sequence[Function]) -> list[tuple[str, int, int, float]]:
        """For each line of these functions that runs: the file, the function's line, its own, and seconds."""

        def timed() -> list[tuple[str, int, int, float]]:
            with self._built(
                [target], Watch("lines", [(each.path, each.line) for each in functions])
            ) as forks:
                if not self._runs_once:
                    forks.ask(target, protocol.ReadLineTimes())
                    forks.ask(target, TakeTurn(self._calls(target, 0.03)), self._patient)
                return forks.ask(target, protocol.ReadLineTimes())

        return self._unbroken("lines", timed)

    def native_work(self, slower: Target) -> tuple[list[Operators], str]:
        """Each side's operators, or without those the native frames of the slower. Only a step has either."""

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

        return ([], "") if self._runs_once else self._unbroken("native code", profiled)

    def _profiled(self, most: int) -> list[list[Profile]]:
        """Return some repeats, each with a profile of every side."""
        by_group = [self._repeats_of(group, most) for group in self._groups]
        return [[profile for part in repeat for profile in part] for repeat in zip(*by_group, strict=False)]

    def _repeats_of(self, group: Sequence[Target], most: int) -> list[list[Profile]]:
        start = time.monotonic()
        repeats: list[list[Profile]] = []
        traced = [each for target, each in zip(self.targets, self._traced, strict=False) if target in group]
        with self._built(group, traced=self._runs_once) as forks:
            end = time.monotonic() + _SERVICE * (time.monotonic() - start)
            while not repeats or (len(repeats) < most and time.monotonic() < end and not self._runs_once):
                repeats.append(self._one_repeat(forks, group, traced or (repeats[0] if repeats else [])))
        return repeats

    def _one_repeat(self, forks: Forks, group: Sequence[Target], first: Sequence[Profile]) -> list[Profile]:
        """After the `first`, sides whose times are the sampler's need only that."""
        traced = not (first and all(each.is_sampled for each in self._traced or first))
        # Two traced calls can show which argument changes. A long step gets one.
        least = 2 if max(self.steps.values()) < _LONG_STEP and not first else 1
        spells, end = 0, time.monotonic() + _SECONDS_EACH * len(group) * (1 if first else 2)
        while not self._runs_once and (spells < least or time.monotonic() < end):
            spells += 1
            for target in group:
                forks.ask(target, protocol.ProfileFor(_SPELL, self.steps[target], traced), self._patient)
        memory = not first and (self._leaks or max(self.steps.values()) < _LONG_STEP / 4)
        raws = [forks.ask(target, protocol.GetProfile(memory), self._patient) for target in group]
        return list(map(profile_of, raws) if traced else map(sampled_again, first, raws))

    def _elsewhere(self) -> list[protocol.Elsewhere]:
        found, request = [], protocol.ReadElsewhere(self._runs_once)
        for target in self.targets:
            # One at a time, since a side's threads may be busy between its turns.
            with self._built([target], Watch("threads")) as forks:
                if not self._runs_once:
                    forks.ask(target, request)
                    forks.ask(target, TakeTurn(self._calls(target, _SECONDS_EACH)), self._patient)
                found.append(forks.ask(target, request))
        return found

    @contextmanager
    def _built(
        self, targets: Sequence[Target], watch: Watch | None = None, traced: bool = False
    ) -> Iterator[Forks]:
        """New forks that have built the case and are warm, or that have run the program."""
        start = time.monotonic()
        with self.forks(targets, self._timeout, plain=self._is_plain) as forks, CORES.claim(1) as claim:
            self._renewal = self._renewal or time.monotonic() + _SERVICE * (time.monotonic() - start)
            forks.stages, builds = [[target] for target in targets], {}
            cores = CORES.starting_with(claim.cores)
            for target in targets:
                if watch:
                    forks.ask(target, watch)
                patient = self._patient if traced or watch else None
                builds[target] = forks.ask(target, target.build(cores, traced), patient)
            if self._is_on_one_core:
                forks.ask_all(protocol.Pin(claim.cores))
            steps = {target: build.first_call for target, build in builds.items()}
            if not self._runs_once:
                drop_needless_setups(forks, builds, Pace(drops_setup=False if self._is_plain else None))
                steps = warm_up(forks, builds)
            for target in (each for each in targets if each not in self.steps):
                self.builds[target] = builds[target]
                step = steps[target]
                self.steps[target] = step if self._runs_once else _step_seconds(forks, target, step)
            yield forks
            for target in targets:
                forks.tear_down(target)

    def _calls(self, target: Target, seconds: float) -> int:
        return max(1, round(seconds / self.steps[target]))

    def _unbroken(self, what: str, work: Callable[[], _Found]) -> _Found:
        with bar:
            bar.show(f"Profiling {self.targets[0].case.name}", None, what)
            return SUSPENSIONS.repeat_until_unbroken(work)


def _step_seconds(forks: Forks, target: Target, roughly: float) -> float:
    """A warm step's time, from a turn that is longer than those of the warm-up."""
    calls = round(0.05 / max(roughly, 2e-8))
    return (turn := forks.ask(target, TakeTurn(calls))).wall / turn.calls if calls else roughly
