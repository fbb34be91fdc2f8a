"""Inserts stopwatch calls into a program, around each section that the program times itself (`Stretch`)."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from types import CodeType
from typing import Any

from .clock_flow import SourcePoint
from .own_files import OwnFile, is_future
from .stopwatch import STOPWATCH
from .stretches import Stretch


def stopwatch_plan(stretches: Sequence[Stretch]) -> tuple[dict[SourcePoint, int], dict[str, Any]]:
    """Decide where a program must call the `Stopwatch` in order to time the given sections of its code.

    Return a number for each of those places, and the keyword arguments for `Stopwatch`. The arguments say
    which sections start or end at each numbered place.
    """
    events: dict[SourcePoint, list[tuple[str, int]]] = {}
    for index, stretch in enumerate(stretches):
        returns = [SourcePoint(each.node, True, each.file, each.line, each.scope) for each in stretch.within]
        kinds = {"end": stretch.ends, "start": stretch.starts, "enter": stretch.within, "leave": returns}
        for kind, points in kinds.items():
            for point in points:
                events.setdefault(point, []).append((kind, index))
    described = [(each.name, each.is_local, len(each.within), not each.ends) for each in stretches]
    numbers = {point: number for number, point in enumerate(events)}
    return numbers, {"stretches": described, "events": list(events.values())}


def marked_tree(file: OwnFile, numbers: Mapping[SourcePoint, int]) -> ast.Module:
    """Insert stopwatch calls into the file's syntax tree in place, and return it. Line numbers are kept."""
    marks = {(point.node, point.after): number for point, number in numbers.items() if point.file is file}
    if marks:
        _Marker(marks).visit(file.tree)
    return file.tree


def compiled(file: OwnFile, numbers: Mapping[SourcePoint, int]) -> CodeType:
    tree = marked_tree(file, numbers)
    start = sum(map(is_future, tree.body))
    if ast.get_docstring(tree) is not None:
        start += 1
    # Copy the builtin to a global, which is included when a function is pickled by value.
    tree.body.insert(start, _parsed_at(f"{STOPWATCH} = {STOPWATCH}", tree.body[-1]))
    return compile(tree, file.path, "exec", dont_inherit=True)


class _Marker(ast.NodeTransformer):
    def __init__(self, marks: Mapping[tuple[ast.AST, bool], int]) -> None:
        self._marks = marks

    def visit(self, node: Any) -> Any:
        self.generic_visit(node)
        numbers = [self._marks.get((node, after)) for after in (False, True)]
        if numbers == [None, None]:
            return node
        before, after = ("None" if number is None else f"{STOPWATCH}({number})" for number in numbers)
        if isinstance(node, ast.Call):
            marked = _parsed_at(f"({before}, None, {after})[1]", node).value
            marked.value.elts[1] = node
            return marked
        guarded = _parsed_at(f"try: pass\nfinally: {after}", node)
        if isinstance(node, (ast.With, ast.AsyncWith)):
            # Stop after the whole `with` statement, since a timer's `__exit__` may first wait for a device.
            node.body.insert(0, _parsed_at(before, node))
            guarded.body = [node]
            return guarded
        start = 0 if ast.get_docstring(node) is None else 1
        guarded.body = [_parsed_at(before, node), *node.body[start:]]
        node.body[start:] = [guarded]
        return node


def _parsed_at(statement: str, place: ast.AST) -> Any:
    parsed = ast.parse(statement).body[0]
    for node in ast.walk(parsed):
        ast.copy_location(node, place)
    return parsed
