"""From the call paths that grew to causes that a person would name."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from perfcore.analyses.explain import mechanisms
from perfcore.analyses.explain.contrast import Contrast
from perfcore.analyses.explain.profiles import CHILDREN, OPERATORS, OUTSIDE, THREADS, Profile, Stack
from perfcore.analyses.explain.tree import CallNode, PathTime, growth_of, tree_of
from perfcore.support.units import first_few, format_bytes, format_number, format_seconds
from perfcore.worker.protocol import Function

# Shares of the difference: from which a function is named apart from its caller, and a cause is listed.
_NAMED = 0.12
_LISTED = 0.06
# A callee that holds this much of its caller's growth is the same story.
_MOST = 2 / 3
# A native function with this share is a cause of its own, unless one cause holds nearly all of that.
_COMMON = 0.25
_NEARLY_ALL = 0.85
_MOST_CALLERS = 4
_RETAINED_BYTES = 100
_SUMS = ("fast", "slow", "native")


@dataclass(frozen=True)
class Paths:
    """The call paths of one `group` that start with a `prefix`, and do not go on to one of `others`.

    A group is a mechanism, a module that is imported, a native function that many paths end in,
    or None for all the rest.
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
class UserLine:
    """A line of the user's own code. If only its `function` is known, it has no `code`."""

    where: str
    function: str
    code: str


@dataclass(frozen=True)
class Cause:
    """Where a `share` of the difference, or of one side's time, goes. `path` leads there from the step.

    `low` and `high` are the ends of the share's interval, and `paths` are those whose time it has.
    Most of those start from the user's `line`.
    """

    kind: str
    where: str
    share: float
    detail: str
    path: list[str] = field(default_factory=list)
    low: float | None = None
    high: float | None = None
    paths: Paths | None = None
    line: UserLine | None = None

    def as_json(self) -> dict[str, Any]:
        found = {key: value for key, value in vars(self).items() if key != "paths"}
        return found | {"line": self.line and vars(self.line)}

    def headline(self) -> str:
        if not self.line:
            return self.where
        if self.line.function in self.where.removeprefix("the rest of ").partition(",")[0].split(" > "):
            return f"{self.line.where}, in {self.where}"
        return f"{self.line.where} leads to {self.where}"


class Causes:
    """A contrast's causes. Those `found` share no time, so what they leave of 1 is unexplained."""

    def __init__(self, contrast: Contrast) -> None:
        self._contrast = contrast
        self._mechanism_of = mechanisms.classifier(contrast.slow, contrast.fast)
        imports = tree_of(contrast.lines).children.get(OUTSIDE["imports"], CallNode())
        self._modules = {
            each.function for each in imports.largest_first() if each.growth >= _LISTED * contrast.whole
        }
        self._common: set[Function] = set()
        self._groups: dict[Stack, str | Function | None] = {}
        self.found = self._listed()
        if common := set(self._spread_natives()):
            self._common = common
            self._groups = {}
            self.found = self._listed()

    def lines_of(self, cause: Cause, lines: Sequence[PathTime]) -> list[PathTime]:
        """Return the lines that belong to the cause. They may be another profile's."""
        return [
            each for each in lines if cause.paths and cause.paths.holds(each.stack, self._group(each.stack))
        ]

    def _group(self, stack: Stack) -> str | Function | None:
        if stack[:1] == (OUTSIDE["imports"],) and self._modules.intersection(stack[1:2]):
            return stack[1]
        if stack not in self._groups:
            self._groups[stack] = self._mechanism_of(stack) or next(iter(self._common & {*stack[-1:]}), None)
        return self._groups[stack]

    def _listed(self) -> list[Cause]:
        """The largest first."""
        contrast = self._contrast
        groups = defaultdict[str | Function | None, list[PathTime]](list)
        for line in contrast.lines:
            groups[self._group(line.stack)].append(line)
        found = list(_branches([tree_of(groups.pop(None, []))], contrast, trunk=True))
        for group, lines in groups.items():
            if not isinstance(group, Function):
                found.append(_of_mechanism(str(group), lines, contrast))
            else:
                found.append((_of_import if group in self._modules else _of_native)(group, lines, contrast))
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


def _of_mechanism(kind: str, lines: Sequence[PathTime], contrast: Contrast) -> Cause:
    root = tree_of(lines)
    (where, advice) = mechanisms.described(kind, contrast.slow)
    path = [node.function.title for node in _stem(root) if node.function.owner == "user"]
    if kind == "imports":
        modules = root.children[OUTSIDE[kind]].largest_first()
        where = f"importing {first_few([each.function.title for each in modules], 3)}" if modules else where
    detail = f"{_growth(root, contrast)} {advice}".strip()
    share = root.growth / contrast.whole
    return Cause(mechanisms.shown_kind(kind), where, share, detail, path, paths=Paths(kind))


def _of_import(module: Function, lines: Sequence[PathTime], contrast: Contrast) -> Cause:
    root = tree_of(lines)
    path = [node.function.title for node in _stem(root)[2:] if node.function != OPERATORS]
    detail = _growth(root, contrast) + (f" Most of that is the import of {path[-1]}." if path[1:] else "")
    where = f"importing {module.title}"
    return Cause("imports", where, root.growth / contrast.whole, detail, path, paths=Paths(module))


def _of_native(function: Function, lines: Sequence[PathTime], contrast: Contrast) -> Cause:
    root = tree_of(lines)
    callers = defaultdict[str, float](float)
    for line in lines:
        callers[line.stack[-2].title if line.stack[1:] else "the step"] += line.slow - line.fast
    most = sorted(callers, key=lambda title: -callers[title])
    shares = [f"{each} ({callers[each] / contrast.whole:.0%})" for each in most]
    detail = f"{_growth(replace(root, function=function), contrast)} It is compiled code of {function.place}"
    detail += f", called by {first_few(shares, _MOST_CALLERS)}."
    path = [node.function.title for node in _stem(root)[1:]]
    share = root.growth / contrast.whole
    return Cause("native", function.title, share, detail, path, paths=Paths(function))


def _stem(node: CallNode) -> list[CallNode]:
    """Down from a node, for as long as one callee holds most of the growth."""
    chain = [node]
    while (children := chain[-1].largest_first()) and children[0].growth >= _MOST * chain[-1].growth > 0:
        chain.append(children[0])
    return chain


def _branches(path: list[CallNode], contrast: Contrast, trunk: bool) -> Iterator[Cause]:
    """The causes under a path. On the `trunk`, where all grew, the last function is named; else the first."""
    chain = [path[-1]]
    while (
        len(large := _large_callees(chain[-1], contrast)) == 1 and large[0].growth >= _MOST * chain[-1].growth
    ):
        chain.append(large[0])
    # Work that is mostly new is one cause, unless it divides in the user's own code.
    trunk = trunk or any(_is_of_user(each, chain[-1], contrast) for each in large)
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


def _large_callees(node: CallNode, contrast: Contrast) -> list[CallNode]:
    """Return those that are named apart. That takes less in the user's own code, which they can change."""
    # A function's operators are its own work.
    callees = [each for each in node.largest_first() if each.function != OPERATORS]
    return [
        each
        for each in callees
        if each.growth >= _NAMED * contrast.whole or _is_of_user(each, node, contrast)
    ]


def _is_of_user(node: CallNode, caller: CallNode, contrast: Contrast) -> bool:
    """Whether it is large enough to list, and the user's code calls it, is it, or lies beneath it."""
    if node.growth < _LISTED * contrast.whole:
        return False
    beneath = (_is_of_user(each, node, contrast) for each in node.children.values())
    return "user" in (caller.function.owner, node.function.owner) or any(beneath)


def _cause(
    above: list[CallNode], chain: list[CallNode], contrast: Contrast, apart: Sequence[CallNode] = ()
) -> Cause:
    """The cause that is the first of the chain, less those of its callees that are named `apart`."""
    if chain[1:] and chain[0].function in (THREADS, CHILDREN):
        return _cause([*above, chain[0]], chain[1:], contrast)
    deeper = [*chain[:-1], *_stem(chain[-1])]
    if not (apart or any(map(_is_public, chain))) and any(map(_is_public, deeper)):
        chain = deeper[: [*map(_is_public, deeper)].index(True) + 1]
    # The function at which the chain enters the user's code says most, and a private wrapper least.
    own = [at for at, node in enumerate(chain) if node.function.owner == "user"]
    entries = [at for at in own if at - 1 not in own]
    first = entries[-1] if own else next((at for at, node in enumerate(chain) if _is_public(node)), 0)
    above = [*above, *chain[:first]]
    chain = chain[first:]
    head = chain[0]
    last = chain[-1]
    prefix = "the rest of " if apart else ""
    wrappers = {node.function for node in above if node.function.name.startswith("_")}
    ends = [head.function] if last.function in wrappers else [head.function, last.function]
    where = prefix + " > ".join(dict.fromkeys(each.title for each in ends))
    detail = [_growth(head, contrast)]
    if head.function.place and head.function.owner != "user":
        detail.append(f"It is in {head.function.place}.")
    if leaves := [] if apart or head.growth <= 0 else _heaviest_leaves(head, last.function):
        detail.append(f"Most of that is in {first_few(leaves, _MOST_CALLERS)}.")
    kind = "native" if head.native > head.growth / 2 else "python"
    path = [node.function.title for node in (*above, *chain)][1:]
    stack = tuple(node.function for node in (*above, head))[1:]
    if elsewhere := {THREADS, CHILDREN}.intersection(stack[:-1]):
        where += f", in {elsewhere.pop().title}"
    paths = Paths(None, stack, frozenset(node.function for node in apart))
    return Cause(kind, where, head.growth / contrast.whole, " ".join(detail), path, paths=paths)


def _is_public(node: CallNode) -> bool:
    return bool(node.function.line) and not node.function.name.startswith(("_", "<"))


def _heaviest_leaves(head: CallNode, named: Function) -> list[str]:
    """Return the functions beneath a node whose own time has grown most, if they have half of its growth."""
    own: dict[Function, float] = defaultdict(float)
    nodes = [each for each in head.children.values() if each.function != OPERATORS]
    for node in nodes:
        callees = [each for each in node.children.values() if each.function != OPERATORS]
        own[node.function] += node.growth - sum(each.growth for each in callees)
        nodes += callees
    most = [
        each for each in sorted(own, key=lambda each: -own[each])[:3] if own[each] >= _NAMED * head.growth
    ]
    if sum(own[each] for each in most) < head.growth / 2 or most == [named]:
        return []
    return [f"{each.title} ({own[each] / head.growth:.0%})" for each in most]


def _growth(node: CallNode, contrast: Contrast) -> str:
    """Return a sentence on a node's time and calls."""
    old_calls, new_calls = map(format_number, contrast.calls.get(node.function, (0, 0)))
    unit = "run" if contrast.slow.runs_once else "step"
    if contrast.fast is None:
        calls = f", in {new_calls} calls" if new_calls not in ("0", "1") else ""
        return f"It takes {format_seconds(node.slow)} of each {unit}{calls}."
    fast, slow = (format_seconds(each) if each > 0 else "nothing" for each in (node.fast, node.slow))
    fast_calls, slow_calls = contrast.counts(node.function)
    if node.fast > 0 and slow_calls and not fast_calls:
        return f"It takes {slow} of each {unit} on the slower side, in place of {fast} of other work."
    old, new = (fast, slow) if contrast.new_is_slower else (slow, fast)
    calls = f", and its calls from {old_calls} to {new_calls}" if old_calls != new_calls else ""
    return f"Its time in a {unit} went from {old} to {new}{calls}."


def memory_growth(profiles: Mapping[str, Profile]) -> Iterator[Cause]:
    """A cause for each side whose memory grows. Its cost cannot be told apart, so it has no share."""
    for side, profile in profiles.items():
        amounts = [format_bytes(profile.bytes_grown)] if profile.bytes_grown >= _RETAINED_BYTES else []
        if profile.objects_grown > 0.5:
            amounts.append(f"about {round(profile.objects_grown):,} of Python's objects")
        if amounts:
            detail = f"Every step keeps {' and '.join(amounts)}, so a long run will slow down or run out."
            yield Cause("memory", f"memory grows on {side}", 0.0, detail)
