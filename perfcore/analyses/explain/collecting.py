"""The base class for profiling a case in workers. `call_profiles` and `program_profiles` subclass it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from perfcore.analyses.explain.profiles import Profile, averaged
from perfcore.analyses.explain.threads import ThreadUse
from perfcore.results.cases import CaseResult
from perfcore.support.progress import bar
from perfcore.support.suspension import SUSPENSIONS
from perfcore.timing.plans import Target
from perfcore.timing.pool import WorkerPool
from perfcore.worker.protocol import BuildResult, Function, Operators, RawProfile, Samples, Watch

# One entry for each executed line: the file, its function's first line, the line, and its seconds.
LineTimes = list[tuple[str, int, int, float]]
# Traced code gets this many times the usual timeout.
_TRACED_TIMEOUT_FACTOR = 20

# The first minor version of Python 3 that reports which class a method belongs to.
_FIRST_MINOR_WITH_CLASSES = 11

_Named = TypeVar("_Named", RawProfile, Samples)
_Found = TypeVar("_Found")


class ProfiledCase(WorkerPool, ABC):
    """A pool of workers that profiles one case on each side. A failing case raises CaseError.

    Each time that the case is profiled, `repeats` gains a list with one profile per side.
    `call_seconds`, `builds` and `thread_uses` are from the first time. `thread_uses` may be empty.

    `compared` is the result of an earlier timing comparison, whose conditions are reused for
    profiling. Memory growth is tracked only if the case's calls are short, or if `leaks` is true.
    """

    # Whether one repeat is enough, and the relative error of a call path's time in that case.
    is_long = False
    noise = 0.0

    def __init__(
        self,
        targets: Sequence[Target],
        timeout: float,
        leaks: bool = False,
        compared: CaseResult | None = None,
    ) -> None:
        super().__init__()
        self.targets = targets
        self.repeats: list[list[Profile]] = []
        self.call_seconds: dict[Target, float] = {}
        self.builds: dict[Target, BuildResult] = {}
        self.thread_uses: list[ThreadUse] = []
        self._timeout = timeout
        self._patient = _TRACED_TIMEOUT_FACTOR * timeout
        self._leaks = leaks
        self._compared = compared
        self._is_plain = bool(compared and compared.plain)

    def profiles(self) -> list[Profile]:
        """Return one profile per side, averaged over the times that the side was profiled."""
        return list(map(averaged, zip(*self.repeats, strict=True)))

    @abstractmethod
    def repeat(self, most: int = 1) -> None:
        """Profile each side once more in new processes, and append the profiles to `repeats`.

        If the case is slow to set up, the same processes are reused for up to `most` repeats.
        """

    @abstractmethod
    def line_times(self, target: Target, functions: Sequence[Function]) -> LineTimes: ...

    def native_work(self, slower: Target) -> tuple[list[Operators], str]:
        """Return the time per framework operator on each side, and a description of native stack frames.

        The description is a fallback for when operator times are not available. It names the native functions
        in which the `slower` side spends the most time.
        """
        return [], ""

    def default_variables(self) -> dict[str, str]:
        """Return variables that make CUDA synchronous, so that GPU time is charged to the right call.

        That slows the case. The result is therefore empty unless an earlier comparison has already
        measured the case's true times.
        """
        return {"CUDA_LAUNCH_BLOCKING": "1"} if self._compared else {}

    def _comparable(self, found: _Named) -> _Named:
        """Return a side's profile data, with class names removed unless every side's Python reports them."""
        if all(
            int(each.launcher.python_version.split(".")[1]) >= _FIRST_MINOR_WITH_CLASSES
            for each in self.targets
        ):
            return found
        return replace(found, functions=[replace(each, scope="") for each in found.functions])

    def _unbroken(self, what: str, work: Callable[[], _Found]) -> _Found:
        with bar:
            bar.show(f"Profiling {self.targets[0].case.name}", None, what)
            return SUSPENSIONS.repeat_until_unbroken(work)


def watch_of_lines(functions: Sequence[Function]) -> Watch:
    return Watch("lines", [(each.path, each.line) for each in functions])
