"""A case's observed behaviour, which decides the shortcuts that can be taken without changing its result."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class Way(StrEnum):
    """The method by which a case's pairs are measured, from the most shortcuts to none."""

    # Pinned to one core while other pairs run. Timed by CPU time, except where the code blocks.
    ONE_CORE = "one core"
    # One pair at a time, on all of the user's cores, timed by wall time. The sides still take turns.
    ALL_CORES = "all cores"
    # One side at a time, in an interpreter of its own, from its start to its exit.
    PLAIN = "plain"


class WayChanged(Exception):
    """The signal to abandon a pair, because its case turns out not to allow the shortcuts in use."""


class Reached(Exception):
    """The signal that a case has used the changed code, raised while screening on instrumented sides.

    `at_import` is true if the use happened during import, in which case it applies to all cases.
    """

    def __init__(self, use: str, at_import: bool = False) -> None:
        super().__init__(use)
        self.at_import = at_import


@dataclass(frozen=True)
class Behaviour:
    """The observed behaviour of one case, on one side or combined over several.

    - `width`: how many of its threads and child processes were runnable at once.
    - `has_helpers`: a thread or process other than the main thread did some work.
    - `hands_over`: work passes between threads, or to a GPU, so often that pinning would change the time.
    - `watches_clock`: it reads the clock very often, as a loop that runs until a deadline does.
    - `cannot_be_stopped`: something would continue while it is paused, such as a long wait, GPU work, or a
      child that has left the process group.
    - `conflict`: why two simultaneous runs would interfere with each other, if they would.
    - `written`, `read`: the files that it used outside the protected folders.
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
