"""The search for a switch (an environment variable or a framework's flag) that speeds up the new side."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from perfcore.analyses.explain.switches.candidates import Candidate

Group = Sequence[Candidate]
# Returns, for each group, the time with its switches set over the time without, or None if the case failed.
Screen = Callable[[Sequence[Group]], Sequence[float | None]]

# This many groups are measured at a time, so that they share the runs of the unchanged side.
_AT_ONCE = 3
# A group that is this much slower is split too, since a harmful switch may hide a helpful one.
_HARMFUL = 1.25


@dataclass
class SwitchSearch:
    """A search for a setting that makes a case faster, which tests candidate settings in groups.

    `screen` applies all of a group's settings together, and gives the time with them divided by the
    time without. A ratio of at most `promising` counts as faster. A group that is faster is split
    in half, and the halves are tested next. A group that fails or is slower is split too, since one
    bad setting may hide a good one. Its halves go into the `waiting` queue, which is ordered by how
    likely a group is to help.

    `settled` collects the candidates that need no further measurement.
    """

    waiting: list[Group]
    screen: Screen
    promising: float
    seconds: float = math.inf
    settled: list[Candidate] = field(default_factory=list)

    def winners(self) -> Iterator[Candidate]:
        """Yield each setting that seems to speed up the case when it is applied alone.

        The search ends when all the candidates have been tried or the time is up.
        """
        end = time.monotonic() + self.seconds
        urgent = list[Group]()
        while urgent or (self.waiting and time.monotonic() < end):
            source = urgent or self.waiting
            # Measure only groups of one rank together, so that likely groups do not wait for unlikely ones.
            groups = [each for each in source[:_AT_ONCE] if each[0].rank == source[0][0].rank]
            del source[: len(groups)]
            results = zip(groups, self.screen(groups), strict=True)
            for group, ratio in sorted(results, key=lambda result: result[1] or math.inf):
                if (ratio and self.promising < ratio < _HARMFUL) or len(group) == 1:
                    self.settled += group
                    if ratio and ratio <= self.promising:
                        yield from group
                else:
                    halves = [group[: len(group) // 2], group[len(group) // 2 :]]
                    queue = urgent if ratio and ratio < 1 else self.waiting
                    queue.extend(halves)
            self.waiting.sort(key=lambda group: group[0].rank)
