"""Two profiles in one call tree, that of the slower side."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from perfcore.analyses.explain.profiles import STEP, Stack
from perfcore.worker.protocol import Function


@dataclass(frozen=True)
class PathTime:
    """A call path's own seconds in a step, on the faster side and on the slower."""

    stack: Stack
    fast: float
    slow: float


@dataclass
class CallNode:
    """A function's seconds on each side, with its callees'. `native` is its growth outside Python."""

    function: Function = STEP
    fast: float = 0
    slow: float = 0
    native: float = 0
    children: dict[Function, "CallNode"] = field(default_factory=dict)

    @property
    def growth(self) -> float:
        return self.slow - self.fast

    def largest_first(self) -> list["CallNode"]:
        return sorted(self.children.values(), key=lambda child: -child.growth)


def growth_of(lines: Iterable[PathTime]) -> float:
    return sum(line.slow - line.fast for line in lines)


def tree_of(lines: Iterable[PathTime]) -> CallNode:
    root = CallNode()
    for line in lines:
        path = [root]
        for function in line.stack:
            path.append(path[-1].children.setdefault(function, CallNode(function)))
        for node in path:
            node.fast += line.fast
            node.slow += line.slow
            node.native += (line.slow - line.fast) * path[-1].function.native
    return root


def renamed(fast: Iterable[Function], slow: Iterable[Function]) -> dict[Function, Function]:
    """Functions that have moved to a file of another name, where only one of their name came and one went."""
    before = set(fast)
    after = set(slow)
    gone = before - after
    come = after - before
    counts = Counter(function.name for function in (*gone, *come))
    homes = {function.name: function for function in come if counts[function.name] == 2}
    return {function: homes[function.name] for function in gone if function.name in homes}


def aligned(fast: Mapping[Stack, float], slow: Mapping[Stack, float]) -> list[PathTime]:
    """The faster side's time, placed on the slower side's paths. No time is lost or made.

    Releases add and drop wrappers, so paths are matched by the functions that both sides have. Time whose
    path is gone is set against the growth of its nearest caller that remains.
    """
    moved = renamed(_functions(fast), _functions(slow))
    shared = {moved.get(function, function) for function in _functions(fast)} & set(_functions(slow))

    def outline(stack: Stack) -> Stack:
        return tuple(function for function in stack if function in shared)

    placed: dict[Stack, float] = dict.fromkeys(slow, 0.0)
    spare: dict[Stack, float] = defaultdict(float)
    for stack, seconds in fast.items():
        stack = tuple(moved.get(function, function) for function in stack)
        exact = min(seconds, slow[stack] - placed[stack]) if stack in slow else 0
        if exact:
            placed[stack] += exact
        spare[outline(stack)] += seconds - exact
    alike: dict[Stack, list[Stack]] = defaultdict(list)
    callers: dict[Stack, Stack] = {(): ()}
    for stack in sorted(slow, key=slow.__getitem__):
        alike[outline(stack)].append(stack)
        prefix: Stack = ()
        for depth, function in enumerate(stack, 1):
            if function in shared:
                prefix = (*prefix, function)
                callers[prefix] = stack[:depth]
    for path, seconds in spare.items():
        room = {stack: slow[stack] - placed[stack] for stack in alike.get(path, ())}
        free = sum(room.values())
        for stack in room if free > 0 else ():
            placed[stack] += min(seconds, free) * room[stack] / free
        if seconds > free:
            remains = next(path[:depth] for depth in range(len(path), -1, -1) if path[:depth] in callers)
            home = max(room, key=slow.__getitem__, default=callers[remains])
            placed[home] = placed.get(home, 0) + seconds - max(free, 0)
    return [PathTime(stack, seconds, slow.get(stack, 0)) for stack, seconds in placed.items()]


def _functions(stacks: Iterable[Stack]) -> Iterator[Function]:
    return (function for stack in stacks for function in stack)
