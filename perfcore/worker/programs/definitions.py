"""Whether a file does work of its own when it is run, or only defines things and prepares for them."""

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
# Calls that set a library or the interpreter up.
_SETTING = re.compile(
    r"seed|filter(warnings)?$|[cC]onfig|^(set|enable|disable|register|use|addHandler)|path\.(insert|append)"
    r"|environ|chdir|makedirs|mkdir|^get_ipython"
)
_WRAPPER = re.compile(r"\b(partial|n?jit|compile|function|script|(lru_)?cache|vectorize|vmap|grad)$")
_OUTPUT = re.compile(r"^(print|display|exit|save|dump|write|show|to_|info)")


@dataclass(frozen=True)
class Contents:
    """What a file's top level holds: the definitions that running it leaves `unused`, and whether it `works`.

    `steps` are those of them that could be timed as FILE:function, if it uses none at all.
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
    steps = [name for name in unused if _is_step(defined[name])]
    imports = any(isinstance(each, (ast.Import, ast.ImportFrom)) for each in statements)
    only_imports = imports and not (defined or any(isinstance(each, _ASSIGNMENTS) for each in statements))
    busy = [
        each for each in others if is_main_guard(each) or any(isinstance(n, _WORK) for n in ast.walk(each))
    ]
    if unused:
        needed = _names_in(defined[name] for name in _reached(unused, defined) if name in defined)
        modules = {
            a.asname or a.name for each in others for a in getattr(each, "names", ()) if hasattr(a, "name")
        }
        needed = needed - modules
        read = _names_in(others)
        runs = [each for each in busy if not _prepares(each, needed, read, defined)]
        busy = runs if steps or len(unused) == len(defined) else busy
    if busy:
        # A decorator may have handed its function to whatever is run.
        plain = [name for name in steps if not getattr(defined[name], "decorator_list", None)]
        steps = plain if len(unused) == len(defined) else []
    return Contents(bool(busy), only_imports, unused, steps)


def refusal(file: str, contents: Contents) -> str:
    """Why a file that does no work is not timed as a program, and the forms that fit it."""
    choices = " or ".join(f"{file}:{name}" for name in contents.steps[:3] or ["FUNCTION"])
    called = f", and never calls {', '.join(contents.unused[:3])}" if contents.unused else ""
    return (
        f"{file} has nothing to time: it only defines things{called}. Write {choices} to time a function, or "
        f"{file}:__main__ for the whole file; or give it a setup() that returns the function to time, or "
        "functions named time_* or test_*"
    )


def _prepares(statement: ast.stmt, needed: set[str], read: set[str], defined: dict[str, ast.stmt]) -> bool:
    """Whether it only sets things up, or makes what is `needed` by the definitions that are never used."""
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
    touched = _names_in([statement]) - _names_in(
        each.func for each in calls if isinstance(each.func, ast.Name)
    )
    return isinstance(statement, (ast.Raise, ast.Assert)) or bool((stored | touched) & needed)


def _unnested(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    for each in body:
        if is_main_guard(each):
            yield from [each] if any(isinstance(n, ast.Call) for n in ast.walk(each)) else _of_branches(each)
        elif isinstance(each, (ast.If, ast.Try)):
            yield from _of_branches(each)
        else:
            yield each


def _of_branches(statement: Any) -> Iterator[ast.stmt]:
    if isinstance(statement, ast.If):
        yield ast.Expr(statement.test)
    yield from _unnested([*statement.body, *statement.orelse, *getattr(statement, "finalbody", ())])


def _defined_by(statement: ast.stmt, functions: set[str]) -> list[str]:
    """The names that it defines. A lambda counts, and so does one of the `functions` in a wrapper."""
    if not isinstance(statement, ast.Assign):
        return [statement.name] if isinstance(statement, (*_FUNCTIONS, ast.ClassDef)) else []
    value = statement.value
    # Where the wrapper is itself called, as in `jit(f)(x)`, the function has been run.
    is_call = isinstance(value, ast.Call) and not isinstance(value.func, ast.Call)
    wraps = is_call and _WRAPPER.search(_dotted(value)) and _names_in([value]) & functions
    is_function = wraps or isinstance(value, ast.Lambda)
    return [each.id for each in statement.targets if is_function and isinstance(each, ast.Name)]


def _is_step(definition: Any) -> bool:
    function: Any = definition.value if isinstance(definition, ast.Assign) else definition
    if isinstance(function, (ast.ClassDef, ast.Call)):
        return isinstance(function, ast.Call)
    arguments = function.args
    return len(getattr(arguments, "posonlyargs", ())) + len(arguments.args) <= len(arguments.defaults)


def _is_text(node: ast.AST) -> bool:
    # Python 3.7 has a class of its own for it.
    return type(node).__name__ == "Str" or (isinstance(node, ast.Constant) and isinstance(node.value, str))


def _reached(names: Iterable[str], defined: dict[str, ast.stmt]) -> set[str]:
    """These names, and all that their definitions use in turn."""
    found = set()
    waiting = list(names)
    for name in waiting:
        if name not in found:
            found.add(name)
            waiting.extend(_names_in([defined[name]]) if name in defined else ())
    return found


def _names_in(nodes: Iterable[ast.AST], use: type = ast.Load) -> set[str]:
    inside = (each for node in nodes for each in ast.walk(node))
    return {each.id for each in inside if isinstance(each, ast.Name) and isinstance(each.ctx, use)}


def _dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return _dotted(node.func) if isinstance(node, ast.Call) else getattr(node, "id", "")
