"""Compiles a program's files with a call of the stopwatch at each point where a stretch begins or ends."""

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
    """A number for each point, and the arguments of a `Stopwatch` that knows what happens at each."""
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
    """Return the file's tree with its marks. Every line keeps its number."""
    marks = {(point.node, point.after): number for point, number in numbers.items() if point.file is file}
    if marks:
        _Marker(marks).visit(file.tree)
    return file.tree


def compiled(file: OwnFile, numbers: Mapping[SourcePoint, int]) -> CodeType:
    tree = marked_tree(file, numbers)
    start = (ast.get_docstring(tree) is not None) + sum(map(is_future, tree.body))
    # As a global it goes along with a function that is pickled by value, which a builtin would not.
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
            # After the whole statement, since a timer may wait for a device before it reads the clock.
            node.body.insert(0, _parsed_at(before, node))
            guarded.body = [node]
            return guarded
        start = int(ast.get_docstring(node) is not None)
        guarded.body = [_parsed_at(before, node), *node.body[start:]]
        node.body[start:] = [guarded]
        return node


def _parsed_at(statement: str, place: ast.AST) -> Any:
    parsed = ast.parse(statement).body[0]
    for node in ast.walk(parsed):
        ast.copy_location(node, place)
    return parsed
