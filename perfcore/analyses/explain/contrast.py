"""Two sides' profiles set against each other, at the times that their comparison gave."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from perfcore.analyses.explain.profiles import Profile, Stack
from perfcore.analyses.explain.tree import PathTime, aligned, growth_of, renamed
from perfcore.worker.protocol import Function

# A function's calls have grown from this many times as many.
MORE_OFTEN = 1.1


@dataclass(frozen=True)
class Contrast:
    """Two profiles side by side, or one without `fast`. `calls` gives calls per step, old and new.

    `moved` has the faster side's functions that the slower has in another file.
    """

    lines: Sequence[PathTime]
    slow: Profile
    fast: Profile | None
    calls: Mapping[Function, tuple[float, float]]
    new_is_slower: bool = True
    moved: Mapping[Function, Function] = field(default_factory=dict)

    @classmethod
    def of(
        cls, profiles: Sequence[Profile], seconds: Sequence[float], new_is_slower: bool = False
    ) -> "Contrast":
        """From the old side's profile and time and the new side's, or from those of one side.

        With `new_is_slower`, it is taken to be, whatever the times.
        """
        if len(profiles) == 1:
            lines = [PathTime(stack, 0, time) for stack, time in _scaled(profiles[0], seconds[0]).items()]
            return cls(
                lines, profiles[0], None, {each: (0, count) for each, count in profiles[0].calls.items()}
            )
        # The step of a slice that turns old and new into faster and slower, or back.
        way = 1 if new_is_slower or seconds[1] >= seconds[0] else -1
        fast, slow = profiles[::way]
        moved = renamed(fast.functions, slow.functions)
        counts = [{moved.get(each, each): count for each, count in side.calls.items()} for side in profiles]
        called = (*slow.calls, *counts[::way][0])
        calls = {each: (counts[0].get(each, 0), counts[1].get(each, 0)) for each in called}
        lines = aligned(*map(_scaled, (fast, slow), seconds[::way]))
        return cls(lines, slow, fast, calls, way == 1, moved)

    @cached_property
    def whole(self) -> float:
        return growth_of(self.lines)

    def counts(self, function: Function) -> Sequence[float]:
        """Return how often a step calls the function, on the faster side and on the slower."""
        return self.calls.get(function, (0, 0))[:: 1 if self.new_is_slower else -1]

    def parting(self, stack: Stack) -> int:
        """Where on a path the sides part: at the last function that the slower calls no more often."""
        counts = enumerate(map(self.counts, stack))
        return max((at for at, (fast, slow) in counts if 0 < slow <= MORE_OFTEN * fast), default=0)


def _scaled(profile: Profile, seconds: float) -> dict[Stack, float]:
    """Seconds by call path. The time is the comparison's, so that the machine's speed cancels."""
    return {stack: share * seconds for stack, share in profile.shares.items()}
