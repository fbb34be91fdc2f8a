"""Finds the stretches (sections of code) that a program times itself, and names them by their line ranges."""

from __future__ import annotations

import ast
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from .clock_flow import ClockFlow, SourcePoint, Span, is_context_manager, last_line
from .own_files import OwnFile

MOST_STRETCHES = 50
_IMPORTS_CLOCK = re.compile(rb"\b(?:import|from)\b.*\b(?:time|timeit|datetime)\b")


@dataclass(frozen=True)
class Stretch:
    """A section of code that a program times with its own timer, as between two `time.time()` calls.

    It runs from any point in `starts` to any point in `ends`, and counts only while all the call
    sites in `within` are on the stack. If `starts` and `ends` are empty, `within` includes a call
    of `timeit`, and the section is the statement that `timeit` runs.

    If `per_pass` is true, perfcore reports the mean time of one execution instead of the total.
    This is needed where faster code may run more often, as in a loop that runs until a deadline.
    """

    name: str
    starts: Collection[SourcePoint] = ()
    ends: Collection[SourcePoint] = ()
    within: Sequence[SourcePoint] = ()
    per_pass: bool = False

    @property
    def is_local(self) -> bool:
        """Whether this timed part of the user's program starts and ends in the same function.

        If so, each execution can be timed separately even when several overlap, as in recursion or threads.
        """
        return len({each.scope for each in (*self.starts, *self.ends)}) == 1

    @property
    def is_paced(self) -> bool:
        """True if the program repeats this section until a deadline.

        Faster code then runs more often, and the program's total time does not change.
        """
        return self.per_pass and bool(self.ends or "'autorange'" in ast.dump(self.within[0].node))

    @property
    def last(self) -> SourcePoint:
        return max(self.ends or self.within[:1], key=lambda each: each.line)


def stretches_in(files: Sequence[OwnFile]) -> list[Stretch]:
    """Return the sections of code that a program times itself, ordered by file and then by line."""
    stems = [_module_name(file).encode() for file in files if _IMPORTS_CLOCK.search(file.source)]
    if not stems:
        return []
    using = [
        file
        for file in files[1:]
        if _IMPORTS_CLOCK.search(file.source) or any(stem in file.source for stem in stems)
    ]
    try:
        flow = ClockFlow([files[0], *using])
    except RecursionError:
        return []
    functions = [node for file in files for node in file.tree.body if _is_plain_function(node)]
    unused = {function for function in functions if not flow.mentions[function]}
    timed = [each for each in _timed(flow) if each.last.scope not in unused]

    def order(stretch: Stretch) -> tuple[int, int, bool, str]:
        return files.index(stretch.last.file), stretch.last.line, not stretch.per_pass, stretch.name

    # Twice the limit is enough to tell that there are too many.
    first = sorted(timed, key=order)[: 2 * MOST_STRETCHES]
    found = sorted((each for stretch in first for each in _split_by_use(stretch, flow)), key=order)
    named = {each.name: each for each in found[::-1]}
    return [each for each in found if named[each.name] is each]


def _timed(flow: ClockFlow) -> Iterator[Stretch]:
    for node, span in flow.spans.items():
        if span.loop_end or node not in flow.only_compared:
            yield _span_stretch(span)
    for call in flow.timeits:
        yield Stretch(_name(call, call), within=[call], per_pass=True)
    # Pair up consecutive readings that the program prints or stores, but never subtracts.
    paired = flow.stamps.union(*(span.starts | span.ends for span in flow.spans.values()))
    unpaired: dict[ast.AST, list[SourcePoint]] = defaultdict(list)
    for reading in flow.readings:
        in_scope = unpaired[reading.scope]
        if reading not in paired:
            in_scope.append(reading)
    for readings in unpaired.values():
        readings.sort(key=lambda each: each.line)
        for start, end in zip(readings, readings[1:]):
            if start.line < end.line:
                yield Stretch(_name(start, end), [start], [end])


def _span_stretch(span: Span) -> Stretch:
    starts, ends = (sorted(each, key=lambda p: (p.line, p.file.path)) for each in (span.starts, span.ends))
    if not span.in_loop and starts[0].scope is ends[-1].scope and ends[-1].line < starts[0].line:
        starts, ends = ends, starts
    last = replace(ends[-1], line=max(ends[-1].line, span.loop_end))
    return Stretch(_name(starts[0], last), starts, ends, per_pass=bool(span.loop_end))


def _split_by_use(stretch: Stretch, flow: ClockFlow) -> Iterator[Stretch]:
    """Yield the timed section `stretch`, plus one section for each use of the helper that it is in.

    A program may time several things with one helper function, decorator or context manager, as in
    `timed(load)` and `timed(train)`. The helper's total time could hide a slowdown in just one use.
    For a context manager, only its `with` blocks are yielded, and `stretch` itself is not.
    """
    function: Any = stretch.last.scope

    @lru_cache(maxsize=None)
    def contains_function(definition: Any) -> bool:
        return isinstance(definition, ast.AST) and function in ast.walk(definition)

    blocks = [start for start, managers in flow.blocks.items() if any(map(contains_function, managers))]
    yield from map(_block_stretch, blocks)
    if blocks and (
        getattr(function, "name", "") in ("__exit__", "__aexit__") or is_context_manager(function)
    ):
        return
    yield stretch
    decorated = [
        start
        for decorator in flow.decorated
        if contains_function(decorator)
        for start in flow.decorated[decorator]
    ]
    if len(decorated) > 1:
        yield from map(_block_stretch, decorated)
    calls = list(flow.calls[function])
    if len({ast.dump(each.node) for each in calls}) > 1 and _runs_within(function, calls, stretch):
        for call in calls:
            in_same_file = call.file is stretch.last.file and not call.file.notebook
            file = "line " if in_same_file else f"{call.file.name}:"
            name = f"{stretch.name} from {file}{call.file.place(call.line)}"
            yield replace(stretch, name=name, within=[*stretch.within, call])


def _runs_within(function: ast.AST, calls: Sequence[SourcePoint], stretch: Stretch) -> bool:
    """Return whether every execution of the timed section starts and ends within one call of `function`.

    Only then can the section's time be split among the call sites `calls`. Generators, coroutines and
    recursive functions do not qualify.
    """
    pauses = any(isinstance(each, (ast.Yield, ast.YieldFrom)) for each in ast.walk(function))
    recurs = any(each.scope is function for each in calls)
    inside = stretch.is_local or not stretch.ends
    return inside and isinstance(function, ast.FunctionDef) and not (pauses or recurs)


def _block_stretch(start: SourcePoint) -> Stretch:
    end = replace(start, after=True, line=last_line(start.node))
    return Stretch(_name(start, end), [start], [end])


def _name(start: SourcePoint, end: SourcePoint) -> str:
    if start.file is not end.file:
        return "-".join(f"{each.file.name}:{each.file.place(each.line)}" for each in (start, end))
    first, last = map(start.file.place, sorted([start.line, end.line]))
    cell = first[: first.find(":") + 1]
    return f"{start.file.name}:{first}-{last[len(cell) :] if last.startswith(cell) else last}"


def _module_name(file: OwnFile) -> str:
    return os.path.basename(re.sub(r"(/__init__)?\.py$", "", file.path))


def _is_plain_function(node: ast.AST) -> bool:
    return isinstance(node, ast.FunctionDef) and not node.decorator_list
