"""The user's own code: which of its forms a word names. Nothing is imported, since a program would run."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from perfcore.support.errors import PerfcoreError
from perfcore.support.files import read_configuration, read_limited

# `module` shows nothing to time and does nothing when imported, so the worker imports it and looks.
Form = Literal["function", "suite", "setup", "module", "program"]

_TIMED = re.compile(r"time_.+|Time[A-Z_].+")
# Its syntax tree takes up to 500 times as much.
_LARGEST = 1_000_000


@dataclass(frozen=True)
class Script:
    path: Path
    form: Form
    function: str = ""
    arguments: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.path.stem}.{self.function}" if self.function else self.path.stem


def looks_like_script(word: str) -> bool:
    """Where a side could stand too."""
    path = Path(word).expanduser()
    if re.match(r"\w+=", word) or (" " in word and not Path(word.partition(":")[0]).exists()):
        return False
    if path.is_dir():
        return not (path / "bin" / "python").exists() and not re.fullmatch(
            r"current|baseline|(tensorflow|tf|torch|pytorch)-[\w.]+", word.lower()
        )
    return bool(re.search(r"\.(py|jsonc?)(:[\w.]+)?$", word))


def script_named(word: str | Path, arguments: Sequence[str] = ()) -> Script:
    path, function = Path(word).expanduser().absolute(), ""
    if not path.exists() and (named := re.fullmatch(r"(.+):([\w.]+)", str(path), re.DOTALL)):
        path, function = Path(named[1]), named[2]
    if function == "__main__":
        _source(path)
        return Script(path, "program", "", tuple(arguments))
    if function:
        _source(path)
        script = Script(path, "function", function)
    elif path.is_dir() or path.suffix in (".json", ".jsonc"):
        script = Script(_suite_folder(path), "suite")
    else:
        script = Script(path, _form_of(path))
    if arguments and script.form not in ("program", "module"):
        raise PerfcoreError(
            f"Only a whole program takes the arguments after --, and {word} has something else to time. "
            f"Leave them out, or write {script.path.name}:__main__ to time it as a program."
        )
    return Script(path, "program", "", tuple(arguments)) if arguments else script


def _source(path: Path) -> bytes:
    try:
        source = read_limited(path, _LARGEST)
    except OSError as error:
        raise PerfcoreError(
            f"The script {path} cannot be read: {error.strerror}. Give a Python file of ordinary size."
        ) from None
    if b"\0" in source:
        what = "in UTF-16 or UTF-32" if json.detect_encoding(source) != "utf-8" else "not text"
        raise PerfcoreError(f"{path} is {what}, so Python cannot run it. Give a Python file, saved as UTF-8.")
    return source


def _suite_folder(path: Path) -> Path:
    conf = path / "asv.conf.json" if path.is_dir() else path
    if conf.exists() or not path.is_dir():
        path = conf.parent / str(read_configuration(conf).get("benchmark_dir", "benchmarks"))
    files = (each for each in path.rglob("*.py") if each.is_file() and each.stat().st_size <= _LARGEST)
    if not any(
        re.search(rb"def (time_|Time[A-Z_])|benchmark_name", read_limited(each, _LARGEST)) for each in files
    ):
        raise PerfcoreError(
            f"{path} holds no asv benchmarks named time_*. Give the folder that does, or one file: "
            "FILE:function, a file with a setup(), or a whole program."
        )
    return path.resolve()


def _form_of(path: Path) -> Form:
    source = _source(path)
    try:
        with warnings.catch_warnings(action="ignore"):
            return _form_in(ast.parse(source).body, path)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # It may be for a later Python than this one. If it is simply wrong, its own Python says where.
        return "module" if re.search(rb"def (setup\(\)|time_)", source) else "program"


def _form_in(body: Sequence[ast.stmt], path: Path) -> Form:
    statements = list(_unnested(body))
    functions = [each for each in statements if isinstance(each, ast.FunctionDef)]
    benchmarks = _benchmarks(statements)
    setup = [each.name for each in functions if each.name == "setup" and _gives_a_step(each)]
    used = {
        node.id
        for each in statements
        if not isinstance(each, ast.FunctionDef | ast.ClassDef)
        for call in ast.walk(each)
        if isinstance(call, ast.Call) and isinstance(node := call.func, ast.Name)
    }
    if run_at_import := sorted(used.intersection(benchmarks or setup)):
        raise PerfcoreError(
            f"{path.name} has {run_at_import[0]} to time, and also calls it as a program would. Write "
            f"{path.name}:__main__ to time the whole program, or guard that call with `if __name__ == ...`."
        )
    if benchmarks or setup:
        return "suite" if benchmarks else "setup"
    return "program" if any(map(_is_main_guard, body)) or any(map(_does_work, statements)) else "module"


def _unnested(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements that an import runs."""
    for each in body:
        if isinstance(each, ast.If):
            yield from _unnested([*([] if _is_main_guard(each) else each.body), *each.orelse])
        elif isinstance(each, ast.Try):
            yield from _unnested([*each.body, *each.orelse, *each.finalbody])
        else:
            yield each


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and bool(
        re.search("__name__ == '__main__'", ast.unparse(statement.test))
    )


def _does_work(statement: ast.stmt) -> bool:
    definitions = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    acts = ast.Call | ast.For | ast.While | ast.With | ast.Raise | ast.comprehension | ast.BinOp
    return not isinstance(statement, definitions) and any(isinstance(n, acts) for n in ast.walk(statement))


def _benchmarks(statements: Sequence[ast.stmt]) -> list[str]:
    """The names of their functions and classes. A `time_step(state, dt)` that asv could not call is none."""
    names = (getattr(node, "name", None) for each in statements for node in ast.walk(each))
    gives_arguments = any(_sets_parameters(each) for each in statements) or "setup_cache" in names

    def is_timed(each: ast.stmt, bound: int) -> bool:
        if not (isinstance(each, ast.FunctionDef) and _TIMED.fullmatch(each.name)):
            return False
        decorators = " ".join(map(ast.unparse, each.decorator_list))
        return "property" not in decorators and (
            gives_arguments or "param" in decorators or _needs(each) <= bound
        )

    return [
        each.name
        for each in statements
        if (isinstance(each, ast.FunctionDef) and is_timed(each, 0))
        or (isinstance(each, ast.ClassDef) and any(is_timed(member, 1) for member in each.body))
    ]


def _sets_parameters(statement: ast.stmt) -> bool:
    """In one of asv's ways. A program's own `params = {...}` is not."""
    if isinstance(statement, ast.ClassDef):
        return any(map(_sets_parameters, statement.body))
    if not isinstance(statement, ast.Assign) or isinstance(statement.value, ast.Dict):
        return False
    return bool(re.search(r"\b(params|param_names)$", ast.unparse(statement.targets[0])))


def _needs(function: ast.FunctionDef) -> int:
    return len(function.args.posonlyargs) + len(function.args.args) - len(function.args.defaults)


def _gives_a_step(function: ast.FunctionDef) -> bool:
    return not _needs(function) and any(isinstance(n, ast.Return) and n.value for n in ast.walk(function))
