"""The search for a switch that wins time back, among those that the new side consults."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from perfcore.analyses.explain.switches.candidates import Candidate

Group = Sequence[Candidate]
# A time with a group set, over that without. It is None if the case failed.
Screen = Callable[[Sequence[Group]], Sequence[float | None]]

# Groups are measured this many at a time, so that they share the runs of the side itself.
_AT_ONCE = 3
# A group that is this much slower may be hiding a winner.
_HARMFUL = 1.25


@dataclass
class SwitchSearch:
    """Screens the groups that are `waiting`, and halves those that show an effect.

    A group whose ratio is `promising` or less is followed at once. One that fails or is slower waits until
    those of its rank are done. Those `settled` have no effect, fail alone, or help.
    """

    waiting: list[Group]
    screen: Screen
    promising: float
    seconds: float = math.inf
    settled: list[Candidate] = field(default_factory=list)

    def winners(self) -> Iterator[Candidate]:
        """Yields each that looks faster by itself, until all are tried or the time is up."""
        end = time.monotonic() + self.seconds
        urgent = list[Group]()
        while urgent or (self.waiting and time.monotonic() < end):
            source = urgent or self.waiting
            # The likelier are not to wait for the less likely.
            groups = [each for each in source[:_AT_ONCE] if each[0].rank == source[0][0].rank]
            del source[: len(groups)]
            results = zip(groups, self.screen(groups), strict=True)
            for group, ratio in sorted(results, key=lambda result: result[1] or math.inf):
                if (ratio and self.promising < ratio < _HARMFUL) or len(group) == 1:
                    self.settled += group
                    yield from group if ratio and ratio <= self.promising else ()
                else:
                    halves = [group[: len(group) // 2], group[len(group) // 2 :]]
                    (urgent if ratio and ratio < 1 else self.waiting).extend(halves)
            self.waiting.sort(key=lambda group: group[0].rank)
