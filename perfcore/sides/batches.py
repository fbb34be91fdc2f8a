"""Sides with their environments in place, ready to start workers."""

import os
import random
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from perfcore.environments.store import Environment, Store
from perfcore.sides.side import Side
from perfcore.timing.workers import Worker

# An interruption loses the sitting under way, and the first and the last side take their turns far apart.
_MOST_SEATS = 8
# For a framework's interpreter and its fork, with room to spare.
_MEMORY_EACH = 2e9


@dataclass(frozen=True)
class Seat:
    side: Side
    environment: Environment
    package: Path
    scratch: str

    def start(self) -> Worker:
        # The size of the variables moves the stack, and with it the speed. Sides differ in it by accident.
        own = {"PERFCORE_PADDING": "x" * random.randrange(4096), "PERFCORE_SCRATCH": self.scratch}
        return Worker(self.environment.python, self.side.variables(self.environment) | own, self.package)


@contextmanager
def seated(side: Side) -> Iterator[Seat]:
    """`side` must have been resolved."""
    with (
        side.environment() as environment,
        side.package() as package,
        tempfile.TemporaryDirectory(prefix="perfcore-", ignore_cleanup_errors=True) as scratch,
    ):
        yield Seat(side, environment, package, scratch)


class Table:
    """Sides that are measured at one sitting. A case is then built once for a side, not for each pair."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self.seats: list[Seat] = []

    def seat(self, side: Side) -> int:
        taken = [seat.side for seat in self.seats]
        if side in taken:
            return taken.index(side)
        self.seats.append(self._stack.enter_context(seated(side)))
        return len(taken)

    def has_room(self) -> bool:
        """For another comparison, in memory and in the store's budget. It may bring two new sides."""
        store, used = Store(), {seat.environment.python for seat in self.seats}
        sizes = [entry.size for entry in store.contents() if entry.environment.python in used]
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        most = min(_MOST_SEATS, memory / _MEMORY_EACH - 1)
        fits = sum(sizes) + 2 * max(sizes, default=0) <= store.budget
        return not self.seats or (fits and len(self.seats) < most)
