"""Decides whether running a file does work worth timing, or only imports, defines and configures."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .own_files import is_main_guard

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_ASSIGNMENTS = (ast.Assign, ast.AnnAssign, ast.AugAssign)
_WORK = (ast.Call, ast.For, ast.While, ast.With, ast.Raise, ast.comprehension, ast.BinOp, ast.Await)
# The names of calls that configure a library or the interpreter.
_SETTING = re.compile(
    r"seed|filter(warnings)?$|[cC]onfig|^(set|enable|disable|register|use|addHandler)|path\.(insert|append)"
    r"|environ|chdir|makedirs|mkdir|^get_ipython"
)
_WRAPPER = re.compile(r"\b(partial|n?jit|compile|function|script|(lru_)?cache|vectorize|vmap|grad)$")
_OUTPUT = re.compile(r"^(print|display|exit|save|dump|write|show|to_|info)")


@dataclass(frozen=True)
class Contents:
    """A summary of a file's top-level code.

    - `works` is true if running the file does something worth timing, beyond definitions and setup.
    - `only_imports` is true if the file has imports, but no definitions or assignments.
    - `unused` lists the functions and classes that the file defines but never uses.
    - `steps` lists the unused functions to suggest to the user as benchmarks, as in `bench.py:f`.
      It is empty if `works` is true and the file uses any of its own definitions.
    """

    works: bool
    only_imports: bool
    unused: list[str]
    steps: list[str]


def contents_of(tree: ast.Module) -> Contents:
    statements = list(_unnested(tree.body))
    functions = {each.name for each in statements if isinstance(each, _FUNCTIONS)}
    defined = {name: each for each in statements for name in _defined_by(each, functions)}
    others = [each for each in statements if not _defined_by(each, functions)]
    used = _reached(_names_in(others), defined)
    unused = [name for name in defined if name not in used]
    steps = [name for name in unused if _can_be_timed(defined[name])]
    imports = any(isinstance(each, (ast.Import, ast.ImportFrom)) for each in statements)
    only_imports = imports and not (defined or any(isinstance(each, _ASSIGNMENTS) for each in statements))
    busy = [
        each for each in others if is_main_guard(each) or any(isinstance(n, _WORK) for n in ast.walk(each))
    ]
    if unused:
        needed = _names_in(defined[name] for name in _reached(unused, defined) if name in defined)
        imported = [each for each in others if isinstance(each, (ast.Import, ast.ImportFrom))]
        modules = {alias.asname or alias.name for each in imported for alias in each.names}
        needed = needed - modules
        read = _names_in(others)
        runs = [each for each in busy if not _prepares(each, needed, read, defined)]
        if steps or len(unused) == len(defined):
            busy = runs
    if busy:
        # A decorator may have handed its function to whatever is run.
        plain = [name for name in steps if not getattr(defined[name], "decorator_list", None)]
        steps = plain if len(unused) == len(defined) else []
    return Contents(bool(busy), only_imports, unused, steps)


def refusal(file: str, contents: Contents) -> str:
    """Return the error message for a script that only defines things, and so has nothing to time."""
    choices = " or ".join(f"{file}:{name}" for name in contents.steps[:3] or ["FUNCTION"])
    called = f", and never calls {', '.join(contents.unused[:3])}" if contents.unused else ""
    return (
        f"{file} has nothing to time: it only defines things{called}. Write {choices} to time a function, or "
        f"{file}:__main__ for the whole file; or give it a setup() that returns the function to time, or "
        "functions named time_* or test_*"
    )


def _prepares(statement: ast.stmt, needed: set[str], read: set[str], defined: dict[str, ast.stmt]) -> bool:
    """Return whether a top-level statement is only preparation, and not work worth timing.

    Preparation configures a library, or computes data for functions that the file defines but never
    calls. `needed` holds the names that those functions read, and `read` holds the names that the
    top-level code reads.
    """
    if is_main_guard(statement):
        return False
    calls = [each for each in ast.walk(statement) if isinstance(each, ast.Call)]
    stored = _names_in([statement], ast.Store)
    if isinstance(statement, _ASSIGNMENTS):
        calls_own = any(name in defined for name in _names_in(each.func for each in calls))
        return not calls_own or any(name in needed or name in read for name in stored)
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        name = _dotted(statement.value.func)
        if name not in defined and (_SETTING.search(name) or _SETTING.search(name.rpartition(".")[2])):
            return True
        if name == "print" and all(map(_is_text, statement.value.args)):
            return True
    shows = any(_OUTPUT.match(_dotted(each.func).rpartition(".")[2]) for each in calls)
    if shows or any(name in defined for name in _names_in([statement])):
        return False
    called = _names_in(each.func for each in calls if isinstance(each.func, ast.Name))
    touched = _names_in([statement]) - called
    return isinstance(statement, (ast.Raise, ast.Assert)) or bool((stored | touched) & needed)


def _unnested(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    """Yield the statements of `body`, replacing each `if` and `try` with the statements inside it.

    An `if __name__ == "__main__"` block that contains a call is yielded as one statement.
    """
    for each in body:
        if is_main_guard(each) and any(isinstance(node, ast.Call) for node in ast.walk(each)):
            yield each
        elif isinstance(each, (ast.If, ast.Try)):
            yield from _branch_statements(each)
        else:
            yield each


def _branch_statements(statement: Any) -> Iterator[ast.stmt]:
    if isinstance(statement, ast.If):
        yield ast.Expr(statement.test)
    yield from _unnested([*statement.body, *statement.orelse, *getattr(statement, "finalbody", ())])


def _defined_by(statement: ast.stmt, functions: set[str]) -> list[str]:
    """Return the names of the functions or classes that a statement defines.

    Assigning a lambda counts as a definition. So does wrapping one of `functions`, as in `g = jit(f)`.
    """
    if not isinstance(statement, ast.Assign):
        return [statement.name] if isinstance(statement, (*_FUNCTIONS, ast.ClassDef)) else []
    value = statement.value
    # If the wrapped function is called at once, as in `jit(f)(x)`, the statement runs it.
    is_call = isinstance(value, ast.Call) and not isinstance(value.func, ast.Call)
    wraps = is_call and _WRAPPER.search(_dotted(value)) and _names_in([value]) & functions
    if not (wraps or isinstance(value, ast.Lambda)):
        return []
    return [each.id for each in statement.targets if isinstance(each, ast.Name)]


def _can_be_timed(definition: Any) -> bool:
    """Return whether a definition can be suggested to the user as a function to time.

    It must be a function that needs no arguments, or a wrapped function such as `g = jit(f)`.
    """
    function: Any = definition.value if isinstance(definition, ast.Assign) else definition
    if isinstance(function, (ast.ClassDef, ast.Call)):
        return isinstance(function, ast.Call)
    arguments = function.args
    if None in arguments.kw_defaults:
        return False
    return len(getattr(arguments, "posonlyargs", ())) + len(arguments.args) <= len(arguments.defaults)


def _is_text(node: ast.AST) -> bool:
    # Python 3.7 parses string literals as `ast.Str`.
    return type(node).__name__ == "Str" or (isinstance(node, ast.Constant) and isinstance(node.value, str))


def _reached(names: Iterable[str], defined: dict[str, ast.stmt]) -> set[str]:
    """Return `names` plus every name that their definitions use, directly or indirectly."""
    found = set()
    waiting = list(names)
    for name in waiting:
        if name not in found:
            found.add(name)
            if name in defined:
                waiting.extend(_names_in([defined[name]]))
    return found


def _names_in(nodes: Iterable[ast.AST], use: type = ast.Load) -> set[str]:
    inside = (each for node in nodes for each in ast.walk(node))
    return {each.id for each in inside if isinstance(each, ast.Name) and isinstance(each.ctx, use)}


def _dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return _dotted(node.func) if isinstance(node, ast.Call) else getattr(node, "id", "")
