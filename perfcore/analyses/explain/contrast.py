"""A comparison of two sides' profiles, scaled to the times that were measured without a profiler."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from perfcore.analyses.explain.profiles import Profile, Stack
from perfcore.analyses.explain.tree import PathTime, aligned, growth_of, renamed
from perfcore.worker.protocol import Function

# A function counts as called more often if its call count grew by more than this factor.
MORE_OFTEN = 1.1


@dataclass(frozen=True)
class Contrast:
    """The profiles of the slower and the faster side, matched by call path.

    If only one side was profiled, `fast` is None. `calls` maps each function to how often one call
    of the case calls it, as (old, new). `moved` is for functions that moved to another file: it
    maps each such function on the faster side to its counterpart on the slower side.
    """

    path_times: Sequence[PathTime]
    slow: Profile
    fast: Profile | None
    calls: Mapping[Function, tuple[float, float]]
    new_is_slower: bool = True
    moved: Mapping[Function, Function] = field(default_factory=dict)

    @classmethod
    def of(
        cls, profiles: Sequence[Profile], seconds: Sequence[float], new_is_slower: bool = False
    ) -> "Contrast":
        """Compare the old and the new side's profiles, scaling each to its measured `seconds`.

        A single side's profile is also accepted. With `new_is_slower`, the new side is treated as the
        slower one whatever the times are.
        """
        if len(profiles) == 1:
            path_times = [
                PathTime(stack, 0, time) for stack, time in _scaled(profiles[0], seconds[0]).items()
            ]
            return cls(
                path_times, profiles[0], None, {each: (0, count) for each, count in profiles[0].calls.items()}
            )
        new_is_slower = new_is_slower or seconds[1] >= seconds[0]
        fast, slow = profiles if new_is_slower else profiles[::-1]
        fast_seconds, slow_seconds = seconds if new_is_slower else seconds[::-1]
        moved = renamed(fast.functions, slow.functions)
        old_counts, new_counts = (
            {moved.get(each, each): count for each, count in side.calls.items()} for side in profiles
        )
        called = (*slow.calls, *(old_counts if new_is_slower else new_counts))
        calls = {each: (old_counts.get(each, 0), new_counts.get(each, 0)) for each in called}
        path_times = aligned(_scaled(fast, fast_seconds), _scaled(slow, slow_seconds))
        return cls(path_times, slow, fast, calls, new_is_slower, moved)

    @cached_property
    def whole(self) -> float:
        """The total seconds to explain: the difference between two sides, or a single side's time."""
        return growth_of(self.path_times)

    def counts(self, function: Function) -> Sequence[float]:
        """Return a function's call counts per call of the case, on the faster side and on the slower."""
        old, new = self.calls.get(function, (0, 0))
        return (old, new) if self.new_is_slower else (new, old)

    def divergence_index(self, stack: Stack) -> int:
        """Return the index of the last function in the call path `stack` that the sides call alike.

        That function runs on both sides, and the slower side does not call it noticeably more often.
        The index is 0 if there is no such function.
        """
        counts = enumerate(map(self.counts, stack))
        return max((at for at, (fast, slow) in counts if 0 < slow <= MORE_OFTEN * fast), default=0)


def _scaled(profile: Profile, seconds: float) -> dict[Stack, float]:
    """Return the seconds of each call path, scaled so that they add up to the measured `seconds`.

    The result then does not depend on how fast the machine was during profiling.
    """
    return {stack: share * seconds for stack, share in profile.shares.items()}
