"""A case's observed behaviour, which decides which shortcuts are safe in measuring it.

A shortcut makes measuring faster or less noisy than running each side alone from start to exit. Examples are
forking from a shared interpreter, pinning to one core, and running several pairs at once.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class Way(StrEnum):
    """How a case is timed: pinned to one core, on all cores, or each side in a new interpreter."""

    # Pinned to one core while other pairs run. Timed by CPU time, except where the code blocks.
    ONE_CORE = "one core"
    # One pair at a time, on all of the user's cores, timed by wall time. The sides still take turns.
    ALL_CORES = "all cores"
    # One side at a time, in an interpreter of its own, from its start to its exit.
    PLAIN = "plain"


class WayChanged(Exception):
    """Raised to abandon a measurement when its case turns out to need a different `Way` of running.

    For example, a case that was pinned to one core may turn out to need all the cores.
    """


class Reached(Exception):
    """Raised when a case uses code that differs between the sides, so that the case must be timed in full.

    Only screening, the quick check for cases that a change cannot affect, raises this. `at_import` is true if
    the changed code ran during import, and therefore affects all cases.
    """

    def __init__(self, use: str, at_import: bool = False) -> None:
        super().__init__(use)
        self.at_import = at_import


@dataclass(frozen=True)
class Behaviour:
    """The observed behaviour of one case, on one side or combined over several.

    - `width`: how many of the case's threads and child processes were runnable at once.
    - `has_helpers`: a thread or process other than the main thread did some work.
    - `hands_over`: work passes between threads, or to a GPU, so often that pinning the case to one core would
      change its time.
    - `watches_clock`: the case reads the clock very often, as a loop that runs until a deadline does.
    - `cannot_be_stopped`: pausing the case would not pause all its work. For example, a long wait, GPU work
      or a child outside the process group would continue.
    - `conflict`: why two simultaneous runs would interfere with each other, or "" if they would not.
    - `written`, `read`: the files that the case wrote and read. Files in a run's private copies of the user's
      folders are left out.
    """

    width: int = 1
    has_helpers: bool = False
    hands_over: bool = False
    watches_clock: bool = False
    cannot_be_stopped: bool = False
    conflict: str = ""
    written: frozenset[str] = frozenset()
    read: frozenset[str] = frozenset()

    @property
    def needs_cores(self) -> bool:
        return self.width > 1 or self.hands_over

    @property
    def way(self) -> Way:
        if self.conflict:
            return Way.PLAIN
        return Way.ALL_CORES if self.needs_cores else Way.ONE_CORE


def combined(behaviours: Iterable[Behaviour]) -> Behaviour:
    """Merge several observations into one that has every behaviour seen in any of them."""
    seen = list(behaviours)
    return Behaviour(
        width=max((each.width for each in seen), default=1),
        has_helpers=any(each.has_helpers for each in seen),
        hands_over=any(each.hands_over for each in seen),
        watches_clock=any(each.watches_clock for each in seen),
        cannot_be_stopped=any(each.cannot_be_stopped for each in seen),
        conflict=next((each.conflict for each in seen if each.conflict), ""),
        written=frozenset().union(*(each.written for each in seen)),
        read=frozenset().union(*(each.read for each in seen)),
    )
