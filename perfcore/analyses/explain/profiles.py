"""From a tracer's report to the time that an untraced step spends under each call path."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from perfcore.worker.protocol import FrameworkNotes, Function, RawProfile

# Bounds on what tracing adds between two events, in multiples of what it adds to the smallest function.
_LEAST_COST = 0.7
_MOST_COST = 3.0
# A line of Python takes well under this. Time beyond it went to operators and calls of compiled objects.
_LINE = 1e-6
_MANY_OPERATORS = 0.15
_MOST_MISPLACED = 0.1
_HIDDEN = ("ours", "builtin")


def _pseudo(name: str, kind: str = "python") -> Function:
    return Function("", name, name, kind=kind)


STEP = _pseudo("the step")
# Time that is in no function, by the kind of cause that it is.
OUTSIDE = {
    "collection": _pseudo("garbage collection"),
    "imports": _pseudo("imports"),
    "interpreter": _pseudo("the interpreter's start and end"),
    "processes": _pseudo("the command's other processes, and its interpreter's start and end", "native"),
}
OPERATORS = _pseudo("operators and compiled calls", "native")
# The first in a stack that is not of the step's own thread.
THREADS = _pseudo("another thread")
CHILDREN = _pseudo("a child process")
# The first in a stack whose time is lost between threads.
LOCK = _pseudo("waiting for a lock")
POOL = _pseudo("starting and ending workers")

Stack = tuple[Function, ...]
# A caller, and a function that it calls.
Call = tuple[Function, Function]
# A function, and a line of its file.
Place = tuple[Function, int]
_Key = TypeVar("_Key")


@dataclass(frozen=True)
class Profile:
    """Where a step's time goes: each call path's own share, adding up to 1, and each function's calls.

    `call_counts` are those of one function by another, and `call_lines` the lines at which they are made.
    A profile from a `sample_count` of all threads' stacks divides each path's share among the `user_lines`
    that lead to it, and has the `leaf_lines` at which functions spend their own time.
    """

    shares: dict[Stack, float]
    calls: dict[Function, float] = field(default_factory=dict)
    notes: FrameworkNotes = field(default_factory=FrameworkNotes)
    modules: frozenset[str] = frozenset()
    bytes_grown: float = 0
    objects_grown: float = 0
    # Whether it is of a program or a part of one, which has no warm-up.
    runs_once: bool = False
    call_counts: dict[Call, float] = field(default_factory=dict)
    call_lines: dict[Call, int] = field(default_factory=dict)
    kernel_share: float = 0
    sample_count: int = 0
    user_lines: dict[tuple[Stack, Place], float] = field(default_factory=dict)
    leaf_lines: dict[Place, float] = field(default_factory=dict)
    # Whether its times are the sampler's, so that further samples can repeat it.
    is_sampled: bool = False

    @property
    def may_use_xla(self) -> bool:
        """Only the tracer can tell, so a profile without any counts of calls may."""
        return self.notes.xla or not self.calls

    @property
    def functions(self) -> list[Function]:
        """All that were seen to run."""
        return list(dict.fromkeys([*self.calls, *(each for stack in self.shares for each in stack)]))

    def share_under(self, matches: Callable[[Function], bool]) -> float:
        """Return the share of the call paths that pass through a function that matches."""
        return sum(share for stack, share in self.shares.items() if any(map(matches, stack)))

    @property
    def native_share(self) -> float:
        return sum(share for stack, share in self.shares.items() if stack and stack[-1].native)


def averaged(profiles: Sequence[Profile]) -> Profile:
    """One profile from several of a step. What is not a figure of each is the first one's."""
    return replace(
        profiles[0],
        shares=_means([each.shares for each in profiles]),
        calls=_means([each.calls for each in profiles]),
        call_counts=_means([each.call_counts for each in profiles]),
        user_lines=_means([each.user_lines for each in profiles]),
        call_lines={call: line for each in profiles for call, line in each.call_lines.items()},
    )


def _means(mappings: Sequence[Mapping[_Key, float]]) -> dict[_Key, float]:
    totals = _totals(item for each in mappings for item in each.items())
    return {key: total / len(mappings) for key, total in totals.items()}


def _totals(items: Iterable[tuple[_Key, float]]) -> dict[_Key, float]:
    totals: dict[_Key, float] = defaultdict(float)
    for key, value in items:
        totals[key] += value
    return dict(totals)


def is_shown(function: Function) -> bool:
    return function.kind not in _HIDDEN


def profile_of(raw: RawProfile) -> Profile:
    functions = raw.functions
    steps = raw.steps
    nodes = raw.nodes
    native = [index is not None and functions[index].native for _, index, _, _ in nodes]
    seconds = corrected(nodes, native, raw.plain, raw.gap_cost)

    own: dict[int, float] = defaultdict(float)
    for (_, index, _, _), time in zip(nodes, seconds, strict=True):
        own[index] += time / steps
    stacks: list[Stack] = []
    times: dict[Stack, float] = defaultdict(float)
    for (parent, index, _, _), time in zip(nodes, seconds, strict=True):
        shown = index is not None and is_shown(functions[index])
        stacks.append((*stacks[parent], functions[index]) if shown else stacks[parent] if stacks else ())
        lines = raw.lines[index] if shown and raw.lines else None
        outside = 1 - lines * _LINE / 4 / own[index] if lines and own[index] > lines * _LINE else 0
        times[stacks[-1]] += time * (1 - outside)
        times[(*stacks[-1], OPERATORS)] += time * outside
    calls = _totals((f, count / steps) for f, count in zip(functions, raw.calls, strict=True) if is_shown(f))
    visible = list(map(is_shown, functions))
    sites = [
        ((functions[a], functions[b]), line, n)
        for a, b, line, n in raw.call_sites
        if visible[a] and visible[b]
    ]
    # From Python 3.10 on, the sampler charges a long operator to the next call or loop. A step with many
    # keeps the tracer's times, which are good where there are few calls for the time.
    in_operators = sum(time for stack, time in times.items() if OPERATORS in stack)
    is_sampled = any(time for _, time in raw.samples) and in_operators <= _MANY_OPERATORS * sum(
        times.values()
    )
    if is_sampled:
        sampled = _resampled(times, raw)
        is_sampled = _is_possible(sampled, zip(stacks, (node[2] for node in nodes), strict=True))
        times = sampled if is_sampled else times
    times[OUTSIDE["collection"],] = raw.collection
    total = sum(times.values())
    shares = {stack: time / total for stack, time in times.items() if time > 0}
    grown = raw.bytes_grown, raw.objects_grown
    return replace(
        Profile(shares, calls, raw.notes, frozenset(raw.modules), *grown),
        call_counts=_totals((call, count / steps) for call, _, count in sites),
        call_lines={call: line for call, line, _ in sorted(sites, key=lambda site: site[2])},
        is_sampled=is_sampled,
        kernel_share=raw.kernel_share,
    )


def sampled_again(first: Profile, raw: RawProfile) -> Profile:
    """A profile from new samples, with all that only the tracer can tell taken from the first."""
    outside = {stack: share for stack, share in first.shares.items() if stack[:1] == (OUTSIDE["collection"],)}
    inside = {stack: share for stack, share in first.shares.items() if stack not in outside}
    return replace(first, shares=(_resampled(inside, raw) or inside) | outside)


def _resampled(traced: dict[Stack, float], raw: RawProfile) -> dict[Stack, float]:
    """Return the timer's undistorted times, split between Python and native as the tracer's are."""
    shown = [each if is_shown(each) else None for each in raw.functions]
    samples = [
        (tuple(filter(None, (shown[at] for at in stack))), time) for stack, time in raw.samples if time > 0
    ]
    total = sum(traced.values())
    sampled = sum(time for _, time in samples)
    splits = native_splits(traced)
    return _totals(
        (stack, time * total / sampled * part)
        for seen, time in samples
        for stack, part in splits.get(seen, {seen: 1}).items()
    )


def _is_possible(sampled: Mapping[Stack, float], traced: Iterable[tuple[Stack, float]]) -> bool:
    """Whether the timer has given the paths hardly more time than they took even under the tracer.

    It cannot interrupt a function that has no call and no loop, and charges that to the next one.
    """
    found, most = (
        _totals((tuple(each for each in stack if not each.native), time) for stack, time in times)
        for times in (sampled.items(), traced)
    )
    excess = sum(max(time - most.get(stack, 0), 0) for stack, time in found.items())
    return excess <= _MOST_MISPLACED * sum(found.values())


def native_splits(traced: Mapping[Stack, float]) -> dict[Stack, dict[Stack, float]]:
    """For each path as a sampler sees it, without native functions, return the traced paths' parts of it."""
    paths: dict[Stack, dict[Stack, float]] = defaultdict(dict)
    for stack, time in traced.items():
        if time > 0:
            paths[tuple(each for each in stack if not each.native)][stack] = time
    return {
        seen: {stack: time / sum(own.values()) for stack, time in own.items()} for seen, own in paths.items()
    }


def corrected(
    nodes: Sequence[Sequence[float]], native: Sequence[bool], plain: float, cost: float
) -> list[float]:
    """Each node's own time without the tracer, given `plain` for all of them and the `cost` of the least gap.

    Tracing adds about the same to every gap between two events. It also slows the interpreter's own
    instructions, so what is still too much afterwards comes out of the Python functions alone.
    """
    traced, gaps = (sum(node[k] for node in nodes) for k in (2, 3))
    each = min(max((traced - plain) / max(gaps, 1), _LEAST_COST * cost), _MOST_COST * cost)
    seconds = [node[2] - each * node[3] for node in nodes]
    for at in reversed(range(len(nodes))):
        # Clipping alone would make every small function a little too slow.
        debt, seconds[at] = min(seconds[at], 0), max(seconds[at], 0)
        seconds[int(nodes[at][0])] += debt if at else 0
    outside = sum(time for time, is_native in zip(seconds, native, strict=True) if is_native)
    python = sum(seconds) - outside
    if not python:
        return seconds if outside else [plain or 1e-9, *seconds[1:]]
    scale = min(max((plain - outside) / python, 0.4), 1)
    seconds = [time if is_native else scale * time for time, is_native in zip(seconds, native, strict=True)]
    return [time * (plain / sum(seconds) if plain else 1) for time in seconds]
