"""Turns a `timeit`-style statement and its setup code into a function that can be timed."""

from __future__ import annotations

import ast
import linecache
from itertools import takewhile
from typing import Any, Callable

# In a generator, the setup's variables are fast locals of the statement, as they are under timeit.
_TEMPLATE = "def timed_statement():\n    yield\n    while True:\n        yield"


def step_of(setup: str, statement: str, names: dict[str, Any], file: str) -> Callable[[], Any]:
    """Run `setup` with `names` as its globals, and return a function that executes `statement` once.

    That function returns the value of the statement's final expression or simple assignment, if it has one.
    `file` is the name shown in tracebacks.
    """
    text = f"{setup}\n{statement}\n"
    linecache.cache[file] = len(text), None, text.splitlines(True), file
    # Check the syntax separately, because the template would accept a stray `return` or `break`.
    compile(text, file, "exec", dont_inherit=True)
    prepared = ast.parse(setup).body
    timed = ast.increment_lineno(ast.parse(statement), setup.count("\n") + 1).body
    module: Any = ast.parse(_TEMPLATE)
    for node in ast.walk(module):
        ast.copy_location(node, timed[-1])
    (function,) = module.body
    loop = function.body[-1]
    if isinstance(timed[-1], ast.Expr):
        loop.body[0].value.value = timed[-1].value
        timed.pop()
    elif isinstance(timed[-1], ast.Assign) and isinstance(timed[-1].targets[0], ast.Name):
        assigned = ast.Name(timed[-1].targets[0].id, ast.Load())
        loop.body[0].value.value = ast.copy_location(assigned, timed[-1])
    loop.body[:0] = timed
    function.body[:0] = [each for each in prepared if not _needs_module(each)]
    module.body[:0] = filter(_needs_module, prepared)
    exec(compile(module, file, "exec", dont_inherit=True), names)
    running = names.pop(function.name)()
    next(running)
    step: Callable[[], Any] = running.__next__
    return step


def import_ahead(setup: str, names: dict[str, Any]) -> None:
    """Run the import statements at the start of `setup` before forking, so that the forks share them."""
    tree = ast.parse(setup)
    tree.body = list(takewhile(lambda each: isinstance(each, (ast.Import, ast.ImportFrom)), tree.body))
    exec(compile(tree, "--setup", "exec", dont_inherit=True), names)


def _needs_module(statement: ast.stmt) -> bool:
    """Return whether a statement is a star or `__future__` import, which is not allowed in a function."""
    if not isinstance(statement, ast.ImportFrom):
        return False
    return statement.names[0].name == "*" or statement.module == "__future__"
