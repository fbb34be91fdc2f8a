"""Grouping of the call paths that got slower into a few named causes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from perfcore.analyses.explain import mechanisms
from perfcore.analyses.explain.contrast import Contrast
from perfcore.analyses.explain.profiles import CHILDREN, OPERATORS, OUTSIDE, ROOT, THREADS, Profile, Stack
from perfcore.analyses.explain.tree import CallNode, PathTime, growth_of, tree_of
from perfcore.support.units import first_few, format_bytes, format_number, format_seconds
from perfcore.worker.protocol import Function

# The share of the difference at which a function is named separately from its caller.
_MIN_SEPARATE_SHARE = 0.12
# The share of the difference at which a cause is listed.
_MIN_LISTED_SHARE = 0.06
# A callee with this fraction of its caller's growth belongs to the same cause.
_DOMINANT_FRACTION = 2 / 3
# A native function with this share is a cause of its own, unless one cause has nearly all of its growth.
_MIN_NATIVE_SHARE = 0.25
_NEARLY_ALL = 0.85
_MOST_CALLERS = 4
_MIN_RETAINED_BYTES = 100


@dataclass(frozen=True)
class Paths:
    """A filter that selects the profiled call stacks whose time is attributed to one slowdown cause.

    A stack is selected if it is in the category `group` and starts with the functions in `prefix`,
    unless the function after the prefix is in `others`.

    Examples of categories are garbage collection, importing a module, and a native function with
    many callers. `group` is None for stacks that are in no category.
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
    """A line of the user's own code. `code` is empty if only the `function` is known."""

    where: str
    function: str
    code: str


@dataclass(frozen=True)
class Cause:
    """A place in the code, such as a function, that accounts for part of a case's time.

    - `share` is the fraction of the time difference between two sides that this place accounts for.
      If only one side was profiled, it is a fraction of that side's time.
    - `low` and `high` are the ends of the confidence interval of `share`.
    - `path` names the calls that lead to the place.
    - `paths` is a filter that selects the profiled call stacks whose time counts toward `share`.
    - `line` is the line of the user's code that leads to most of that time.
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
    """A breakdown of a slowdown, or of one side's total time, into causes found in the profiles.

    Each cause accounts for a fraction of that time. The causes do not overlap, so 1 minus the sum
    of their fractions is the part that is unexplained.
    """

    def __init__(self, contrast: Contrast) -> None:
        self._contrast = contrast
        self._mechanism_of = mechanisms.classifier(contrast.slow, contrast.fast)
        imports = tree_of(contrast.path_times).children.get(OUTSIDE["imports"], CallNode())
        self._modules = {
            each.function
            for each in imports.largest_first()
            if each.growth >= _MIN_LISTED_SHARE * contrast.whole
        }
        self._natives: set[Function] = set()
        self._groups: dict[Stack, str | Function | None] = {}
        self.found = self._listed()
        if common := set(self._spread_natives()):
            self._natives = common
            self._groups = {}
            self.found = self._listed()

    def times_of(self, cause: Cause, path_times: Sequence[PathTime]) -> list[PathTime]:
        """Return the entries of `path_times` whose time is attributed to `cause`.

        Each entry is the time spent in one call stack. The entries may come from a different profiling
        run than the one in which `cause` was found.
        """
        return [
            each
            for each in path_times
            if cause.paths and cause.paths.holds(each.stack, self._group(each.stack))
        ]

    def _group(self, stack: Stack) -> str | Function | None:
        if stack[:1] == (OUTSIDE["imports"],) and self._modules.intersection(stack[1:2]):
            return stack[1]
        if stack not in self._groups:
            native = stack[-1] if stack and stack[-1] in self._natives else None
            self._groups[stack] = self._mechanism_of(stack) or native
        return self._groups[stack]

    def _listed(self) -> list[Cause]:
        """Return the causes that are large enough to list, largest first."""
        contrast = self._contrast
        groups = defaultdict[str | Function | None, list[PathTime]](list)
        for timed in contrast.path_times:
            groups[self._group(timed.stack)].append(timed)
        found = list(_causes_under([tree_of(groups.pop(None, []))], contrast, is_top_level=True))
        for group, path_times in groups.items():
            if not isinstance(group, Function):
                found.append(_of_mechanism(str(group), path_times, contrast))
            elif group in self._modules:
                found.append(_of_import(group, path_times, contrast))
            else:
                found.append(_of_native(group, path_times, contrast))
        # Lower the bar if start-up dominates, or a short program's imports would hide its own work.
        starting = sum(
            cause.share for cause in found if cause.kind in ("imports", "interpreter", "processes")
        )
        least = _MIN_LISTED_SHARE * min(max(1 - starting, 0.2), 1)
        return sorted((cause for cause in found if cause.share >= least), key=lambda cause: -cause.share)

    def _spread_natives(self) -> Iterator[Function]:
        """Yield the native functions that add much time in total, but under several different callers.

        Each is then reported as one cause of the slowdown, instead of being split among its callers.
        """
        ending: dict[Function, list[PathTime]] = defaultdict(list)
        for timed in self._contrast.path_times:
            if timed.stack and timed.stack[-1].native and timed.stack[-1] != OPERATORS:
                ungrouped = ending[timed.stack[-1]]
                if not self._group(timed.stack):
                    ungrouped.append(timed)
        for function, path_times in ending.items():
            whole = growth_of(path_times)
            most = max((growth_of(self.times_of(cause, path_times)) for cause in self.found), default=0)
            if whole >= _MIN_NATIVE_SHARE * self._contrast.whole and most < _NEARLY_ALL * whole:
                yield function


def _of_mechanism(kind: str, path_times: Sequence[PathTime], contrast: Contrast) -> Cause:
    root = tree_of(path_times)
    (where, advice) = mechanisms.described(kind, contrast.slow)
    path = [node.function.title for node in _dominant_chain(root) if node.function.owner == "user"]
    if kind == "imports":
        modules = root.children[OUTSIDE[kind]].largest_first()
        where = f"importing {first_few([each.function.title for each in modules], 3)}" if modules else where
    detail = f"{_growth_sentence(root, contrast)} {advice}".strip()
    share = root.growth / contrast.whole
    return Cause(mechanisms.shown_kind(kind), where, share, detail, path, paths=Paths(kind))


def _of_import(module: Function, path_times: Sequence[PathTime], contrast: Contrast) -> Cause:
    root = tree_of(path_times)
    chain = [node for node in _dominant_chain(root)[2:] if node.function != OPERATORS]
    path = [node.function.title for node in chain]
    detail = _growth_sentence(root, contrast)
    if len(path) > 1:
        detail += f" Most of that is the import of {path[-1]}."
    elif chain and (parts := _large_callees(chain[0], contrast)):
        named = [f"{each.function.title} ({each.growth / root.growth:.0%})" for each in parts]
        detail += f" That includes the import of {first_few(named, _MOST_CALLERS)}."
    where = f"importing {module.title}"
    return Cause("imports", where, root.growth / contrast.whole, detail, path, paths=Paths(module))


def _of_native(function: Function, path_times: Sequence[PathTime], contrast: Contrast) -> Cause:
    root = tree_of(path_times)
    callers = defaultdict[str, float](float)
    for timed in path_times:
        caller = timed.stack[-2] if len(timed.stack) > 1 else ROOT
        callers[caller.title] += timed.slow - timed.fast
    most = sorted(callers, key=lambda title: -callers[title])
    shares = [f"{each} ({callers[each] / contrast.whole:.0%})" for each in most]
    detail = _growth_sentence(replace(root, function=function), contrast)
    detail += f" It is compiled code of {function.place}, called by {first_few(shares, _MOST_CALLERS)}."
    path = [node.function.title for node in _dominant_chain(root)[1:]]
    share = root.growth / contrast.whole
    return Cause("native", function.title, share, detail, path, paths=Paths(function))


def _dominant_chain(node: CallNode) -> list[CallNode]:
    """Follow the added time down the call tree from `node`, and return the nodes on the way.

    The chain starts with `node`. It ends where no single callee has most of its caller's added time.
    """
    chain = [node]
    while children := chain[-1].largest_first():
        if not children[0].growth >= _DOMINANT_FRACTION * chain[-1].growth > 0:
            break
        chain.append(children[0])
    return chain


def _causes_under(path: list[CallNode], contrast: Contrast, is_top_level: bool) -> Iterator[Cause]:
    """Yield the causes of the added time in the call tree below the last node of `path`.

    The search follows a chain of calls for as long as one callee has most of the added time. Where
    the added time splits among several callees, each of them is searched in turn.

    `is_top_level` is true until the first such split. A cause is named after the innermost function
    of its chain if `is_top_level` is true, and after the outermost function otherwise.
    """
    chain = [path[-1]]
    large = _large_callees(chain[-1], contrast)
    while len(large) == 1 and large[0].growth >= _DOMINANT_FRACTION * chain[-1].growth:
        chain.append(large[0])
        large = _large_callees(chain[-1], contrast)
    # Work that is mostly new is one cause, unless it branches in the user's own code.
    is_top_level = is_top_level or any(_is_of_user(each, chain[-1], contrast) for each in large)
    new = next((at for at, node in enumerate(chain) if node.growth >= _DOMINANT_FRACTION * node.slow), None)
    if new is not None and not is_top_level:
        yield _cause([*path[:-1], *chain[:new]], chain[new:], contrast)
    elif len(large) > 1 or (large and is_top_level):
        for child in large:
            yield from _causes_under([*path[:-1], *chain, child], contrast, is_top_level=False)
        fork = chain[-1]
        rest = CallNode(
            fork.function,
            fast=fork.fast - sum(each.fast for each in large),
            slow=fork.slow - sum(each.slow for each in large),
            native=fork.native - sum(each.native for each in large),
        )
        yield _cause([*path[:-1], *chain[:-1]], [rest], contrast, large)
    elif is_top_level:
        # A native function says little without the Python function that called it.
        named = len(chain) - 1
        if named > 1 and chain[-1].function.native:
            named -= 1
        yield _cause([*path[:-1], *chain[:named]], chain[named:], contrast)
    else:
        yield _cause(path[:-1], chain, contrast)


def _large_callees(node: CallNode, contrast: Contrast) -> list[CallNode]:
    """Return the callees of `node` that added enough time to be reported as separate causes.

    The threshold is lower for the user's own code, since the user can change it.
    """
    # Operators count as the function's own work.
    callees = [each for each in node.largest_first() if each.function != OPERATORS]
    return [
        each
        for each in callees
        if each.growth >= _MIN_SEPARATE_SHARE * contrast.whole or _is_of_user(each, node, contrast)
    ]


def _is_of_user(node: CallNode, caller: CallNode, contrast: Contrast) -> bool:
    """Return whether a call tree node slowed down enough to be reported, and involves user code.

    User code is involved if it is the node's function, its direct caller, or a callee that also
    slowed down enough.
    """
    if node.growth < _MIN_LISTED_SHARE * contrast.whole:
        return False
    beneath = (_is_of_user(each, node, contrast) for each in node.children.values())
    return "user" in (caller.function.owner, node.function.owner) or any(beneath)


def _cause(
    above: list[CallNode], chain: list[CallNode], contrast: Contrast, apart: Sequence[CallNode] = ()
) -> Cause:
    """Return a `Cause` that says how much of the slowdown is spent in the calls in `chain`.

    `chain` is a part of a call stack, outermost call first, and `above` holds the calls that lead
    to it. `apart` holds callees that are reported separately, and are excluded from this `Cause`.
    """
    if chain[1:] and chain[0].function in (THREADS, CHILDREN):
        return _cause([*above, chain[0]], chain[1:], contrast)
    deeper = [*chain[:-1], *_dominant_chain(chain[-1])]
    if not (apart or any(map(_is_public, chain))) and any(map(_is_public, deeper)):
        chain = deeper[: [*map(_is_public, deeper)].index(True) + 1]
    # Prefer to name the function at which the chain enters the user's code, or else a public one.
    own = [at for at, node in enumerate(chain) if node.function.owner == "user"]
    entries = [at for at in own if at - 1 not in own]
    first_public = next((at for at, node in enumerate(chain) if _is_public(node)), 0)
    first = entries[-1] if own else first_public
    above = [*above, *chain[:first]]
    chain = chain[first:]
    head = chain[0]
    last = chain[-1]
    prefix = "the rest of " if apart else ""
    wrappers = {node.function for node in above if node.function.name.startswith("_")}
    ends = [head.function] if last.function in wrappers else [head.function, last.function]
    where = prefix + " > ".join(dict.fromkeys(each.title for each in ends))
    detail = [_growth_sentence(head, contrast)]
    if head.function.place and head.function.owner != "user":
        detail.append(f"It is in {head.function.place}.")
    if not apart and head.growth > 0 and (leaves := _heaviest_leaves(head, last.function)):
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
    """Return labels for up to three functions called under `head` whose self time grew the most.

    The list is empty if together they explain less than half of the growth in the time of `head`.
    It is also empty if the only such function is `named`, which the report already mentions.
    """
    own: dict[Function, float] = defaultdict(float)
    nodes = [each for each in head.children.values() if each.function != OPERATORS]
    for node in nodes:
        callees = [each for each in node.children.values() if each.function != OPERATORS]
        own[node.function] += node.growth - sum(each.growth for each in callees)
        nodes += callees
    most = [
        each
        for each in sorted(own, key=lambda each: -own[each])[:3]
        if own[each] >= _MIN_SEPARATE_SHARE * head.growth
    ]
    if sum(own[each] for each in most) < head.growth / 2 or most == [named]:
        return []
    return [f"{each.title} ({own[each] / head.growth:.0%})" for each in most]


def _growth_sentence(node: CallNode, contrast: Contrast) -> str:
    """Return a sentence that gives a node's time and call count on each side."""
    old_calls, new_calls = map(format_number, contrast.calls.get(node.function, (0, 0)))
    unit = "run" if contrast.slow.runs_once else "call"
    if contrast.fast is None:
        calls = f", in {new_calls} calls" if new_calls not in ("0", "1") else ""
        return f"It takes {format_seconds(node.slow)} of each {unit}{calls}."
    fast, slow = (format_seconds(each) if each > 0 else "nothing" for each in (node.fast, node.slow))
    fast_calls, slow_calls = contrast.counts(node.function)
    if node.fast > 0 and slow_calls and not fast_calls:
        return f"It takes {slow} of each {unit} on the slower side. The code that it replaced took {fast}."
    old, new = (fast, slow) if contrast.new_is_slower else (slow, fast)
    calls = f", and its calls from {old_calls} to {new_calls}" if old_calls != new_calls else ""
    return f"Its time went from {old} to {new}{calls}."


def memory_growth(profiles: Mapping[str, Profile]) -> Iterator[Cause]:
    """Yield a `Cause` that reports a memory leak, for each side whose memory grows on every call.

    The leak is reported as costing no time, because its cost cannot be measured separately.
    """
    for side, profile in profiles.items():
        amounts = [format_bytes(profile.bytes_grown)] if profile.bytes_grown >= _MIN_RETAINED_BYTES else []
        if profile.objects_grown > 0.5:
            amounts.append(f"about {round(profile.objects_grown):,} of Python's objects")
        if amounts:
            kept = " and ".join(amounts)
            detail = f"Every call keeps {kept}, so a long run will slow down or run out of memory."
            yield Cause("memory", f"memory grows on {side}", 0.0, detail)
