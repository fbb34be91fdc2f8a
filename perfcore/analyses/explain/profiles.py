"""Converting raw profiler data into the time spent on each call path, minus profiling overhead."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from perfcore.worker.protocol import FrameworkNotes, Function, RawProfile

# Bounds on the tracer's overhead between two events, as multiples of its overhead on a trivial function.
_MIN_OVERHEAD = 0.7
_MAX_OVERHEAD = 3.0
# A line of Python takes well under this many seconds. More than that went to operators or compiled code.
_MAX_LINE_SECONDS = 1e-6
_MANY_OPERATORS = 0.15
_MOST_MISPLACED = 0.1
_HIDDEN = ("ours", "builtin")


def _pseudo(name: str, kind: str = "python") -> Function:
    return Function("", name, name, kind=kind)


ROOT = _pseudo("the timed function")
# Placeholders for time that is outside any function, by kind of cause.
OUTSIDE = {
    "collection": _pseudo("garbage collection"),
    "imports": _pseudo("imports"),
    "interpreter": _pseudo("the interpreter's start and end"),
    "processes": _pseudo("the command's other processes, and its interpreter's start and end", "native"),
}
OPERATORS = _pseudo("operators and compiled calls", "native")
# These begin a stack that is not on the case's own thread.
THREADS = _pseudo("another thread")
CHILDREN = _pseudo("a child process")
# These begin a stack whose time is spent on coordinating threads or processes.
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
    """The distribution of a case's time over its call paths.

    `shares` gives the fraction of the time spent in each call path, excluding its callees. `calls`
    counts the calls of each function. `call_counts` counts them by caller and callee, and
    `call_lines` gives the calling lines.

    Three fields are set by the sampling profiler. `sample_count` is the number of samples.
    `user_lines` splits each path's fraction among the lines of user code that lead to that path.
    `leaf_lines` gives the seconds for which each line was at the top of the stack.
    """

    shares: dict[Stack, float]
    calls: dict[Function, float] = field(default_factory=dict)
    notes: FrameworkNotes = field(default_factory=FrameworkNotes)
    modules: frozenset[str] = frozenset()
    bytes_grown: float = 0
    objects_grown: float = 0
    # Whether this profiles a program, or a stretch of one, which has no warm-up.
    runs_once: bool = False
    call_counts: dict[Call, float] = field(default_factory=dict)
    call_lines: dict[Call, int] = field(default_factory=dict)
    kernel_share: float = 0
    sample_count: int = 0
    user_lines: dict[tuple[Stack, Place], float] = field(default_factory=dict)
    leaf_lines: dict[Place, float] = field(default_factory=dict)
    # Whether the times come from the sampler, so that a repeat needs only new samples.
    is_sampled: bool = False

    @property
    def may_use_xla(self) -> bool:
        """Whether the case may use the XLA compiler.

        XLA is detected only while function calls are traced, so this is true if no calls were traced.
        """
        return self.notes.xla or not self.calls

    @property
    def functions(self) -> list[Function]:
        """All the functions that were seen to run."""
        return list(dict.fromkeys([*self.calls, *(each for stack in self.shares for each in stack)]))

    def share_under(self, matches: Callable[[Function], bool]) -> float:
        """Return the fraction of the time spent in the matching functions and in their callees."""
        return sum(share for stack, share in self.shares.items() if any(map(matches, stack)))

    @property
    def native_share(self) -> float:
        return sum(share for stack, share in self.shares.items() if stack and stack[-1].native)


def averaged(profiles: Sequence[Profile]) -> Profile:
    """Return the mean of several profiles of one case. Fields that are not averaged come from the first."""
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
        if shown:
            stacks.append((*stacks[parent], functions[index]))
        else:
            stacks.append(stacks[parent] if stacks else ())
        lines = raw.lines[index] if shown and raw.lines else None
        outside = (
            1 - lines * _MAX_LINE_SECONDS / 4 / own[index]
            if lines and own[index] > lines * _MAX_LINE_SECONDS
            else 0
        )
        times[stacks[-1]] += time * (1 - outside)
        times[(*stacks[-1], OPERATORS)] += time * outside
    calls = _totals((f, count / steps) for f, count in zip(functions, raw.calls, strict=True) if is_shown(f))
    visible = list(map(is_shown, functions))
    sites = [
        ((functions[a], functions[b]), line, n)
        for a, b, line, n in raw.call_sites
        if visible[a] and visible[b]
    ]
    # From Python 3.10 on, the sampler charges a long operator to the next call or loop. So a case with many
    # operators keeps the tracer's times, which are accurate when calls are few and long.
    in_operators = sum(time for stack, time in times.items() if OPERATORS in stack)
    has_few_operators = in_operators <= _MANY_OPERATORS * sum(times.values())
    is_sampled = has_few_operators and any(time for _, time in raw.samples)
    if is_sampled:
        sampled = _resampled(times, raw)
        is_sampled = _is_plausible(sampled, zip(stacks, (node[2] for node in nodes), strict=True))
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
    """Return a copy of `first` whose times come from a new run of the sampling profiler, `raw`.

    Everything else, such as the call counts, is unchanged.
    """
    outside = {stack: share for stack, share in first.shares.items() if stack[:1] == (OUTSIDE["collection"],)}
    inside = {stack: share for stack, share in first.shares.items() if stack not in outside}
    return replace(first, shares=(_resampled(inside, raw) or inside) | outside)


def _resampled(traced: dict[Stack, float], raw: RawProfile) -> dict[Stack, float]:
    """Return the time of each call path as the sampler measured it, since tracing distorts times.

    The sampler cannot see native functions. Each sampled time is therefore divided between a Python function
    and its native callees in the proportions that the tracer measured.
    """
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


def _is_plausible(sampled: Mapping[Stack, float], traced: Iterable[tuple[Stack, float]]) -> bool:
    """Return whether the sampler's times for the call paths are consistent with the tracer's.

    Tracing only adds overhead, so a sampled time should not be much above the traced time. The check is
    needed because the sampler cannot interrupt a function that has no call and no loop. It wrongly charges
    such a function's time to the function that runs next.
    """
    found = _totals((_without_natives(stack), time) for stack, time in sampled.items())
    most = _totals((_without_natives(stack), time) for stack, time in traced)
    excess = sum(max(time - most.get(stack, 0), 0) for stack, time in found.items())
    return excess <= _MOST_MISPLACED * sum(found.values())


def _without_natives(stack: Stack) -> Stack:
    return tuple(each for each in stack if not each.native)


def native_splits(traced: Mapping[Stack, float]) -> dict[Stack, dict[Stack, float]]:
    """Return how to divide the time of each sampled call path among the traced call paths.

    The sampling profiler cannot see native functions, but the tracing profiler can. If `f` calls
    the native `sum` and `max`, the sampled path `f` maps to the traced paths `f`, `f > sum` and
    `f > max`, each with its fraction of their total time.
    """
    paths: dict[Stack, dict[Stack, float]] = defaultdict(dict)
    for stack, time in traced.items():
        if time > 0:
            paths[_without_natives(stack)][stack] = time
    return {
        seen: {stack: time / sum(own.values()) for stack, time in own.items()} for seen, own in paths.items()
    }


def corrected(
    nodes: Sequence[Sequence[float]], native: Sequence[bool], plain: float, cost: float
) -> list[float]:
    """Return the self time of each node of a call tree, without the tracing profiler's overhead.

    `plain` is the total time without tracing. `cost` is an estimate of the time that tracing adds
    to each call or return. An equal overhead is first subtracted for each such event. Tracing also
    slows the interpreter itself, so the times of Python functions are then scaled down. Finally,
    all times are scaled to add up to `plain`.
    """
    traced = sum(node[2] for node in nodes)
    gaps = sum(node[3] for node in nodes)
    overhead = min(max((traced - plain) / max(gaps, 1), _MIN_OVERHEAD * cost), _MAX_OVERHEAD * cost)
    seconds = [node[2] - overhead * node[3] for node in nodes]
    for at in reversed(range(len(nodes))):
        # Pass a negative time on to the caller. Clipping it to 0 would overstate every small function.
        deficit = min(seconds[at], 0)
        seconds[at] = max(seconds[at], 0)
        if at:
            seconds[int(nodes[at][0])] += deficit
    outside = sum(time for time, is_native in zip(seconds, native, strict=True) if is_native)
    python = sum(seconds) - outside
    if not python:
        return seconds if outside else [plain or 1e-9, *seconds[1:]]
    scale = min(max((plain - outside) / python, 0.4), 1)
    seconds = [time if is_native else scale * time for time, is_native in zip(seconds, native, strict=True)]
    return [time * (plain / sum(seconds) if plain else 1) for time in seconds]
