"""What a case is seen to do, and so which way of measuring it gives the answer of a plain run."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class Way(StrEnum):
    """How a case's pairs are measured, from the most shortcuts to none."""

    # Pinned to one core, beside other pairs, and timed by the processor as far as the code does not wait.
    ONE_CORE = "one core"
    # One pair at a time, on all of the user's cores, by the wall clock. The sides of a step take turns.
    ALL_CORES = "all cores"
    # One side at a time, in an interpreter of its own, from its start to its exit.
    PLAIN = "plain"


class WayChanged(Exception):
    """A pair has seen that its case does not allow the shortcuts that the pair was taking."""


class Reached(Exception):
    """A pair on marked sides has seen its case use the change. What is used `at_import` is used by all."""

    def __init__(self, use: str, at_import: bool = False) -> None:
        super().__init__(use)
        self.at_import = at_import


@dataclass(frozen=True)
class Conduct:
    """What was seen of one case on one side, or on several together.

    `width` is how many of its threads and children were ready to run at once. It `has_helpers` if any but
    its main thread worked at all. It `hands_over` if they passed work to each other, or to a GPU, so often
    that one core would change its time. It `cannot_be_stopped` if some of its time would pass meanwhile: a
    long wait, or the work of a GPU or of a child that has left its group.
    `conflict` says why two runs of it would get in each other's way.
    `written` and `read` are files outside the protected folders.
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


def combined(conducts: Iterable[Conduct]) -> Conduct:
    """Return the conduct of a case that does all that any of these does."""
    seen = list(conducts)
    return Conduct(
        width=max((each.width for each in seen), default=1),
        has_helpers=any(each.has_helpers for each in seen),
        hands_over=any(each.hands_over for each in seen),
        watches_clock=any(each.watches_clock for each in seen),
        cannot_be_stopped=any(each.cannot_be_stopped for each in seen),
        conflict=next((each.conflict for each in seen if each.conflict), ""),
        written=frozenset().union(*(each.written for each in seen)),
        read=frozenset().union(*(each.read for each in seen)),
    )
