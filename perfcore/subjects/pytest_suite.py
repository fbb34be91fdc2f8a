"""Support for using pytest tests as benchmarks, given as a file, a folder or a node id."""

import ast
import re
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from perfcore.environments.store import Environment
from perfcore.subjects.lending import lent
from perfcore.subjects.script_file import ScriptFile, is_main_guard
from perfcore.subjects.scripts import Script
from perfcore.subjects.suite import (
    SuiteBase,
    benchmarks_in,
    has_returning_setup,
    mentioning_benchmarks,
    names_used,
    python_files,
)
from perfcore.worker.protocol import CaseSpec

# The worker uses some of pytest's internals, and has been tested with these versions.
_PYTEST = "pytest>=7,<10"
# The files that pytest collects by default.
TEST_FILE = r"test_.*\.py|.*_test\.py"
# Written as FOLDER:benchmarks, this leaves out the tests that are not benchmarks.
ONLY_BENCHMARKS = "benchmarks"
_FIXTURES = {"benchmark", "codspeed_benchmark"}
_Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class PytestScript(SuiteBase, Script):
    """A set of pytest tests. `function` holds the rest of a node id, such as `::TestA::test_b[1]`."""

    form = "pytest_suite"
    precedence = 5

    @classmethod
    def recognize(cls, file: ScriptFile) -> Self | None:
        if file.entry.startswith("::"):
            _ = file.source
            return cls(file.path, file.entry.removesuffix("::"))
        if file.entry == ONLY_BENCHMARKS and file.path.is_dir():
            return cls(file.path.resolve(), file.entry)
        if file.entry or file.arguments:
            return None
        if file.path.is_dir():
            return cls(file.path.resolve()) if _is_folder_of_tests(file.path) else None
        return cls(file.path) if file.path.suffix == ".py" and _is_file_of_tests(file) else None

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def spec(self) -> CaseSpec:
        return replace(super().spec, arguments=(self.other, self.function))

    def files(self) -> list[Path]:
        own = list(python_files(self.path)) if self.path.is_dir() else super().files()
        return own + [file for folder in self.path.parents if (file := folder / "conftest.py").exists()]

    def variables_in(self, environment: Environment) -> AbstractContextManager[dict[str, str]]:
        return lent(environment, _PYTEST)


def _is_folder_of_tests(folder: Path) -> bool:
    """Return whether a folder has pytest files and no asv benchmarks, which would take precedence."""
    if (folder / "asv.conf.json").exists():
        return False
    files = list(python_files(folder))
    if not any(re.fullmatch(TEST_FILE, each.name) for each in files):
        return False
    others = (each for each in files if not re.fullmatch(f"{TEST_FILE}|conftest.py", each.name))
    return not any(benchmarks_in(ScriptFile.named(each, ())) for each in mentioning_benchmarks(others))


def _is_file_of_tests(file: ScriptFile) -> bool:
    """Return whether a file has tests that only a test runner would call.

    A function such as `test(model)`, which the file's own program calls, does not count.
    """
    named = re.fullmatch(TEST_FILE, file.path.name)
    if not re.search(rb"def test|class Test|TestCase|benchmark", file.source):
        return False
    if file.body is None:
        return bool(named)
    tests = [each for each in file.statements if _is_test(each)]
    if not tests:
        return False
    used = names_used(file)
    if used.intersection(getattr(each, "name", "") for each in tests):
        return False
    if set(benchmarks_in(file)) - used or (has_returning_setup(file) and not named):
        return False
    if named or re.search(rb"^\s*(import|from) (pytest|unittest)\b", file.source, re.MULTILINE):
        return True
    return not any(_runs_something(each) for each in file.body)


def _is_test(statement: ast.stmt) -> bool:
    if isinstance(statement, _Function):
        arguments = {each.arg for each in statement.args.args}
        fixture = any("fixture" in ast.unparse(each) for each in statement.decorator_list)
        return not fixture and (statement.name.startswith("test") or bool(arguments & _FIXTURES))
    if not isinstance(statement, ast.ClassDef):
        return False
    bases = " ".join(map(ast.unparse, statement.bases))
    has_tests = any(map(_is_test, statement.body))
    if statement.name.startswith("Test"):
        return has_tests or bool(re.search("Test|Mixin|Base", bases))
    return has_tests and bool(bases) and bool(re.search("Test", bases + statement.name))


def _runs_something(statement: ast.stmt) -> bool:
    """Return whether a top-level statement is typical of a program and rare in a test module."""
    is_call = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    return is_call or is_main_guard(statement) or isinstance(statement, ast.For | ast.While | ast.With)
