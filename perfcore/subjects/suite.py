"""The script form that is a file or folder of asv benchmarks, or an asv.conf.json."""

import ast
import importlib.util
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from perfcore.subjects.script_file import LARGEST, ScriptFile, required_arguments
from perfcore.subjects.scripts import Script
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import read_configuration, read_limited
from perfcore.worker.protocol import CaseSpec


class SuiteScript(Script):
    form, usage, precedence, suffixes = "suite", "asv benchmarks", 20, (".py", ".json", ".jsonc")

    @classmethod
    def recognize(cls, file: ScriptFile) -> Self | None:
        if not file.entry and (file.path.is_dir() or file.path.suffix in cls.suffixes[1:]):
            return cls(_suite_folder(file.path))
        if file.entry or not (benchmarks := _benchmarks(file.statements)):
            return None
        file.require_not_called(benchmarks)
        return cls(file.path)

    @property
    def spec(self) -> CaseSpec:
        runner = importlib.util.find_spec("asv_runner")
        folders = tuple(runner.submodule_search_locations or ()) if runner else ()
        return CaseSpec("suite", self.name, str(self.path), folders)


class ModuleScript(Script):
    """Any other file. Importing it does no work, so the worker's `suite` form imports it and looks."""

    form, precedence, spec = "module", 99, SuiteScript.spec

    @classmethod
    def recognize(cls, file: ScriptFile) -> Self:
        return cls(file.path)


def _suite_folder(path: Path) -> Path:
    conf = path / "asv.conf.json" if path.is_dir() else path
    if conf.exists() or not path.is_dir():
        path = conf.parent / str(read_configuration(conf).get("benchmark_dir", "benchmarks"))
    files = (each for each in path.rglob("*.py") if each.is_file() and each.stat().st_size <= LARGEST)
    if not any(re.search(rb"def (time_|Time[A-Z_])|benchmark_name", read_limited(f, LARGEST)) for f in files):
        raise PerfcoreError(
            f"{path} holds no asv benchmarks named time_*. Give the folder that does, or one file: "
            "FILE:function, a file with a setup(), or a whole program."
        )
    return path.resolve()


def _benchmarks(statements: Sequence[ast.stmt]) -> list[str]:
    """The names of the timed functions and classes. A `time_step(state, dt)` that asv cannot call is none."""
    names = (getattr(node, "name", None) for each in statements for node in ast.walk(each))
    gives_arguments = any(map(_sets_parameters, statements)) or "setup_cache" in names

    def is_timed(each: ast.stmt, bound: int) -> bool:
        if not (isinstance(each, ast.FunctionDef) and re.fullmatch(r"time_.+|Time[A-Z_].+", each.name)):
            return False
        decorators = " ".join(map(ast.unparse, each.decorator_list))
        callable_ = gives_arguments or "param" in decorators or required_arguments(each) <= bound
        return callable_ and "property" not in decorators

    return [
        each.name
        for each in statements
        if (isinstance(each, ast.FunctionDef) and is_timed(each, 0))
        or (isinstance(each, ast.ClassDef) and any(is_timed(member, 1) for member in each.body))
    ]


def _sets_parameters(statement: ast.stmt) -> bool:
    """Whether it sets parameters in one of asv's ways. A program's own `params = {...}` does not."""
    if isinstance(statement, ast.ClassDef):
        return any(map(_sets_parameters, statement.body))
    if not isinstance(statement, ast.Assign) or isinstance(statement.value, ast.Dict):
        return False
    return bool(re.search(r"\b(params|param_names)$", ast.unparse(statement.targets[0])))
