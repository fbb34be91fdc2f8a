"""A call tree with both sides' times for each function.

Where the sides' call paths differ, the tree uses those of the slower side.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from perfcore.analyses.explain.profiles import ROOT, Stack
from perfcore.worker.protocol import Function


@dataclass(frozen=True)
class PathTime:
    """The self time of the last function in `stack`, on the faster side and on the slower.

    Both times are in seconds per call of the case.
    """

    stack: Stack
    fast: float
    slow: float


@dataclass
class CallNode:
    """A function in the call tree, with the time spent in it and its callees.

    `fast` and `slow` are the seconds on the faster and the slower side. `native` is the part of
    their difference that is spent in native code.
    """

    function: Function = ROOT
    fast: float = 0
    slow: float = 0
    native: float = 0
    children: dict[Function, "CallNode"] = field(default_factory=dict)

    @property
    def growth(self) -> float:
        return self.slow - self.fast

    def largest_first(self) -> list["CallNode"]:
        return sorted(self.children.values(), key=lambda child: -child.growth)


def growth_of(path_times: Iterable[PathTime]) -> float:
    return sum(timed.slow - timed.fast for timed in path_times)


def tree_of(path_times: Iterable[PathTime]) -> CallNode:
    root = CallNode()
    for timed in path_times:
        path = [root]
        for function in timed.stack:
            path.append(path[-1].children.setdefault(function, CallNode(function)))
        for node in path:
            node.fast += timed.fast
            node.slow += timed.slow
            if path[-1].function.native:
                node.native += timed.slow - timed.fast
    return root


def renamed(fast: Iterable[Function], slow: Iterable[Function]) -> dict[Function, Function]:
    """Map the faster side's functions to their counterparts that moved to another file on the slower side.

    A function counts as moved if exactly one function of its name disappeared and one appeared.
    """
    before = set(fast)
    after = set(slow)
    gone = before - after
    added = after - before
    counts = Counter(function.name for function in (*gone, *added))
    homes = {function.name: function for function in added if counts[function.name] == 2}
    return {function: homes[function.name] for function in gone if function.name in homes}


def aligned(fast: Mapping[Stack, float], slow: Mapping[Stack, float]) -> list[PathTime]:
    """Map the faster side's times onto the slower side's call paths, and return both times per path.

    Each side's total is preserved. Releases add and remove wrapper functions, so paths are matched
    by the functions that both sides have. If only the faster side has a path, its time goes to the
    nearest caller that the slower side also has.
    """
    moved = renamed(_functions(fast), _functions(slow))
    shared = {moved.get(function, function) for function in _functions(fast)} & set(_functions(slow))

    def shared_part(stack: Stack) -> Stack:
        return tuple(function for function in stack if function in shared)

    placed: dict[Stack, float] = dict.fromkeys(slow, 0.0)
    unplaced: dict[Stack, float] = defaultdict(float)
    for stack, seconds in fast.items():
        stack = tuple(moved.get(function, function) for function in stack)
        exact = min(seconds, slow[stack] - placed[stack]) if stack in slow else 0
        if exact:
            placed[stack] += exact
        unplaced[shared_part(stack)] += seconds - exact
    alike: dict[Stack, list[Stack]] = defaultdict(list)
    callers: dict[Stack, Stack] = {(): ()}
    for stack in sorted(slow, key=slow.__getitem__):
        alike[shared_part(stack)].append(stack)
        prefix: Stack = ()
        for depth, function in enumerate(stack, 1):
            if function in shared:
                prefix = (*prefix, function)
                callers[prefix] = stack[:depth]
    for path, seconds in unplaced.items():
        room = {stack: slow[stack] - placed[stack] for stack in alike.get(path, ())}
        free = sum(room.values())
        if free > 0:
            for stack in room:
                placed[stack] += min(seconds, free) * room[stack] / free
        if seconds > free:
            remains = next(path[:depth] for depth in range(len(path), -1, -1) if path[:depth] in callers)
            home = max(room, key=slow.__getitem__, default=callers[remains])
            placed[home] = placed.get(home, 0) + seconds - max(free, 0)
    return [PathTime(stack, seconds, slow.get(stack, 0)) for stack, seconds in placed.items()]


def _functions(stacks: Iterable[Stack]) -> Iterator[Function]:
    return (function for stack in stacks for function in stack)
