"""From the call paths that grew to causes that a person would name."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from perfcore.analyses.explain import mechanisms
from perfcore.analyses.explain.contrast import Contrast
from perfcore.analyses.explain.profiles import CHILDREN, OPERATORS, THREADS, Profile, Stack
from perfcore.analyses.explain.tree import CallNode, PathTime, growth_of, tree_of
from perfcore.support.units import first_few, format_bytes, format_number, format_seconds
from perfcore.worker.protocol import Function

# Shares of the difference: from which a function is named apart from its caller, and a cause is listed.
_NAMED = 0.12
_LISTED = 0.06
# A callee that holds this much of its caller's growth is the same story.
_MOST = 2 / 3
# A native function with this share is a cause of its own, unless one cause holds nearly all of that.
_COMMON, _NEARLY_ALL = 0.25, 0.85
_MOST_CALLERS = 4
_RETAINED_BYTES = 100
_SUMS = ("fast", "slow", "native")


@dataclass(frozen=True)
class Paths:
    """The call paths of one `group` that start with a `prefix`, and do not go on to one of `others`.

    A group is a mechanism, or a native function that many paths end in, or None for all the rest.
    """

    group: str | Function | None = None
    prefix: Stack = ()
    others: frozenset[Function] = frozenset()

    def holds(self, stack: Stack, group: str | Function | None) -> bool:
        depth = len(self.prefix)
        return (
            group == self.group and stack[:depth] == self.prefix and self.others.isdisjoint(stack[depth:][:1])
        )


@dataclass(frozen=True)
class Cause:
    """Where a `share` of the difference, or of one side's time, goes. `path` leads there from the step.

    `low` and `high` are the ends of the share's interval, and `paths` are those whose time it has.
    """

    kind: str
    where: str
    share: float
    detail: str
    path: list[str] = field(default_factory=list)
    low: float | None = None
    high: float | None = None
    paths: Paths | None = None

    def as_json(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "paths"}


class Causes:
    """A contrast's causes. Those `found` share no time, so what they leave of 1 is unexplained."""

    def __init__(self, contrast: Contrast) -> None:
        self._contrast, self._mechanism_of = contrast, mechanisms.classifier(contrast.slow, contrast.fast)
        self._common: set[Function] = set()
        self._groups: dict[Stack, str | Function | None] = {}
        self.found = self._listed()
        if common := set(self._spread_natives()):
            self._common, self._groups = common, {}
            self.found = self._listed()

    def lines_of(self, cause: Cause, lines: Sequence[PathTime]) -> list[PathTime]:
        """Return the lines that belong to the cause. They may be another profile's."""
        return [
            each for each in lines if cause.paths and cause.paths.holds(each.stack, self._group(each.stack))
        ]

    def _group(self, stack: Stack) -> str | Function | None:
        if stack not in self._groups:
            self._groups[stack] = self._mechanism_of(stack) or next(iter(self._common & {*stack[-1:]}), None)
        return self._groups[stack]

    def _listed(self) -> list[Cause]:
        """The largest first."""
        contrast, groups = self._contrast, defaultdict[str | Function | None, list[PathTime]](list)
        for line in contrast.lines:
            groups[self._group(line.stack)].append(line)
        found = list(_branches([tree_of(groups.pop(None, []))], contrast, trunk=True))
        for group, lines in groups.items():
            found.append(
                (_of_native if isinstance(group, Function) else _of_mechanism)(group, lines, contrast)
            )
        # A short program's imports would hide everything that it does itself.
        starting = sum(
            cause.share for cause in found if cause.kind in ("imports", "interpreter", "processes")
        )
        least = _LISTED * min(max(1 - starting, 0.2), 1)
        return sorted((cause for cause in found if cause.share >= least), key=lambda cause: -cause.share)

    def _spread_natives(self) -> Iterator[Function]:
        """The native functions whose growth is large, and is divided among causes."""
        ending: dict[Function, list[PathTime]] = defaultdict(list)
        for line in self._contrast.lines:
            if line.stack and line.stack[-1].native and line.stack[-1] != OPERATORS:
                ending[line.stack[-1]] += [] if self._group(line.stack) else [line]
        for function, lines in ending.items():
            whole = growth_of(lines)
            most = max((growth_of(self.lines_of(cause, lines)) for cause in self.found), default=0)
            if whole >= _COMMON * self._contrast.whole and most < _NEARLY_ALL * whole:
                yield function


def _of_mechanism(kind: Any, lines: Sequence[PathTime], contrast: Contrast) -> Cause:
    root, (where, detail) = tree_of(lines), mechanisms.described(kind, contrast.slow)
    path = [node.function.title for node in _stem(root) if node.function.owner == "user"]
    detail = f"{_times(root, contrast)}. {detail}".strip()
    return Cause(kind, where, root.growth / contrast.whole, detail, path, paths=Paths(kind))


def _of_native(function: Any, lines: Sequence[PathTime], contrast: Contrast) -> Cause:
    root, callers = tree_of(lines), defaultdict[str, float](float)
    for line in lines:
        callers[line.stack[-2].title if line.stack[1:] else "the step"] += line.slow - line.fast
    most = sorted(callers, key=lambda title: -callers[title])
    shares = [f"{each} ({callers[each] / contrast.whole:.0%})" for each in most]
    detail = [
        _times(root, contrast),
        _calls(function, contrast),
        function.place,
        f"called by {first_few(shares, _MOST_CALLERS)}",
    ]
    path = [node.function.title for node in _stem(root)[1:]]
    share = root.growth / contrast.whole
    return Cause(
        "native", function.title, share, "; ".join(filter(None, detail)), path, paths=Paths(function)
    )


def _stem(node: CallNode) -> list[CallNode]:
    """Down from a node, for as long as one callee holds most of the growth."""
    chain = [node]
    while (children := chain[-1].largest_first()) and children[0].growth >= _MOST * chain[-1].growth > 0:
        chain.append(children[0])
    return chain


def _branches(path: list[CallNode], contrast: Contrast, trunk: bool) -> Iterator[Cause]:
    """The causes under a path. On the `trunk`, where all grew, the last function is named; else the first."""
    chain, least = [path[-1]], _NAMED * contrast.whole
    while True:
        large = [child for child in chain[-1].largest_first() if child.growth >= least]
        if len(large) != 1 or large[0].growth < _MOST * chain[-1].growth:
            break
        chain.append(large[0])
    # Work that is mostly new is one cause, however it divides further down.
    new = next((at for at, node in enumerate(chain) if node.growth >= _MOST * node.slow), None)
    if new is not None and not trunk:
        yield _cause([*path[:-1], *chain[:new]], chain[new:], contrast)
    elif len(large) > 1 or (large and trunk):
        for child in large:
            yield from _branches([*path[:-1], *chain, child], contrast, trunk=False)
        fork = chain[-1]
        left = (getattr(fork, key) - sum(getattr(each, key) for each in large) for key in _SUMS)
        rest = CallNode(fork.function, *left)
        yield _cause([*path[:-1], *chain[:-1]], [rest], contrast, large)
    elif trunk:
        # A native function says little without the Python function that called it.
        named = max(1, len(chain) - 1 - chain[-1].function.native) if len(chain) > 1 else 0
        yield _cause([*path[:-1], *chain[:named]], chain[named:], contrast)
    else:
        yield _cause(path[:-1], chain, contrast)


def _cause(
    above: list[CallNode], chain: list[CallNode], contrast: Contrast, apart: Sequence[CallNode] = ()
) -> Cause:
    """The cause that is the first of the chain, less those of its callees that are named `apart`."""
    if chain[1:] and chain[0].function in (THREADS, CHILDREN):
        return _cause([*above, chain[0]], chain[1:], contrast)
    head, last, prefix = chain[0], chain[-1], "the rest of " if apart else ""
    where = prefix + " > ".join(dict.fromkeys([head.function.title, last.function.title]))
    detail = [_times(head, contrast), *filter(None, [head.function.place])]
    # Its small leaves are not causes of their own, but they say what the time is spent on.
    beneath = [*chain[1:], *([] if prefix else _heaviest(last, contrast.whole))]
    if beneath:
        detail.append("beneath it: " + " > ".join(_with_calls(n.function, contrast) for n in beneath[:8]))
    if counted := _calls(head.function, contrast):
        detail.insert(1, counted)
    kind = "native" if head.native > head.growth / 2 else "python"
    path = [node.function.title for node in (*above, *chain)][1:]
    stack = tuple(node.function for node in (*above, head))[1:]
    if elsewhere := {THREADS, CHILDREN}.intersection(stack[:-1]):
        where += f", in {elsewhere.pop().title}"
    paths = Paths(None, stack, frozenset(node.function for node in apart))
    return Cause(kind, where, head.growth / contrast.whole, "; ".join(detail), path, paths=paths)


def _heaviest(node: CallNode, whole: float) -> Iterator[CallNode]:
    while (children := node.largest_first()) and children[0].growth >= _LISTED * whole:
        node = children[0]
        yield node


def _times(node: CallNode, contrast: Contrast) -> str:
    if contrast.fast is None:
        return f"{format_seconds(node.slow)} a step"
    old, new = (format_seconds(each) if each > 0 else "nothing" for each in (node.fast, node.slow))
    fast_calls, slow_calls = contrast.counts(node.function)
    if node.fast > 0 and slow_calls and not fast_calls:
        return f"{new} a step, in place of {old} of other work"
    return f"{old} to {new} a step" if contrast.new_is_slower else f"{new} to {old} a step"


def _calls(function: Function, contrast: Contrast) -> str:
    old, new = map(format_number, contrast.calls.get(function, (0, 0)))
    if contrast.fast is None:
        return f"{new} calls" if new not in ("0", "1") else ""
    return f"{old} to {new} calls" if old != new else ""


def _with_calls(function: Function, contrast: Contrast) -> str:
    counted = _calls(function, contrast)
    return f"{function.title} ({counted})" if counted else function.title


def memory_growth(profiles: Mapping[str, Profile]) -> Iterator[Cause]:
    """A cause for each side whose memory grows. Its cost cannot be told apart, so it has no share."""
    for side, profile in profiles.items():
        amounts = [format_bytes(profile.bytes_grown)] if profile.bytes_grown >= _RETAINED_BYTES else []
        if profile.objects_grown > 0.5:
            amounts.append(f"about {round(profile.objects_grown):,} of Python's objects")
        if amounts:
            detail = f"Every step keeps {' and '.join(amounts)}, so a long run will slow down or run out."
            yield Cause("memory", f"memory grows on {side}", 0.0, detail)
