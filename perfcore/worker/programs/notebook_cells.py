"""A notebook's syntax tree, divided into the cells that IPython is given."""

from __future__ import annotations

import ast
from bisect import bisect_right
from dataclasses import dataclass

from .invocation import Capture, Notebook
from .magics import ELAPSED


@dataclass
class Cell:
    """A cell that begins at that `line`, or the first part of one that `goes_on` in the next."""

    line: int
    source: str
    statements: list[ast.stmt]
    capture: Capture | None
    goes_on: bool


def cells_of(notebook: Notebook, tree: ast.Module, split_at: int = 0) -> list[Cell]:
    """Return the cells that have statements. If a line is given to `split_at`, a cell begins there too."""
    lines = notebook.text.split("\n")
    edges = {line for each in notebook.captures for line in (each.first_line, each.last_line + 1)}
    starts = {1, *notebook.cells, *edges}
    ordered = sorted(starts | {split_at, len(lines) + 1})
    statements: dict[int, list[ast.stmt]] = {}
    for statement in tree.body:
        statements.setdefault(bisect_right(ordered, first_line(statement)) - 1, []).append(statement)
    cells = []
    for index, own in statements.items():
        start, end = ordered[index : index + 2]
        capture = next(
            (each for each in notebook.captures if each.first_line <= start <= each.last_line), None
        )
        goes_on = end == split_at and end not in starts
        cells.append(Cell(start, "\n".join(lines[start - 1 : end - 1]), _value_last(own), capture, goes_on))
    return cells


def first_line(statement: ast.stmt) -> int:
    return min(each.lineno for each in [statement, *getattr(statement, "decorator_list", ())])


def _value_last(statements: list[ast.stmt]) -> list[ast.stmt]:
    """IPython shows the value of a cell's last expression. Under %time, it reads the clock first."""
    if len(statements) < 2:
        return statements
    *before, value, end = statements
    is_timed = isinstance(end, ast.Assign) and getattr(end.targets[0], "id", "") == ELAPSED
    if not (is_timed and isinstance(value, ast.Expr)):
        return statements
    kept = ast.Assign([ast.Name("_perfcore_value", ast.Store())], value.value)
    shown = ast.Expr(ast.Name("_perfcore_value", ast.Load()))
    for each in (kept, shown):
        ast.fix_missing_locations(ast.copy_location(each, value))
    return [*before, kept, end, shown]
