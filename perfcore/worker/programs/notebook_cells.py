"""Splits a notebook's syntax tree into the cells that IPython runs."""

from __future__ import annotations

import ast
from bisect import bisect_right
from dataclasses import dataclass

from .invocation import Capture, Notebook
from .magics import ELAPSED


@dataclass
class Cell:
    """A notebook cell that begins at `line` of the notebook's text.

    `goes_on` is true if this is only the first part of a cell that was split in two.
    """

    line: int
    source: str
    statements: list[ast.stmt]
    capture: Capture | None
    goes_on: bool


def cells_of(notebook: Notebook, tree: ast.Module, split_at: int = 0) -> list[Cell]:
    """Return the notebook's non-empty cells. If `split_at` is given, also start a new cell at that line."""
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
    """Rewrite a cell that ends with `%time EXPRESSION`, so that IPython still displays the result.

    IPython displays a value only if the cell's last statement is an expression. perfcore converts %time to
    code that ends with a clock reading, so the value is saved and repeated after that reading.
    """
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
