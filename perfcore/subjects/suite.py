"""Support for running asv benchmarks, given as a file, a folder or an asv.conf.json."""

import ast
import importlib.util
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from perfcore.environments.asv_settings import AsvSettings, read_asv_settings
from perfcore.environments.store import Environment
from perfcore.results.metrics import metric_of
from perfcore.subjects.script_file import LARGEST, ScriptFile, is_main_guard, required_arguments
from perfcore.subjects.scripts import Script
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import read_configuration, read_limited
from perfcore.timing.plans import CaseRef
from perfcore.worker.protocol import CaseSpec, Discovered

_TIMED = r"time_|Time[A-Z_]"
# Programs have helpers with such names too: `mem_usage`, `track_progress`.
_OTHER_KINDS = r"(timeraw|peakmem|mem|track)_|(Timeraw|PeakMem|Mem|Track)[A-Z_]"


@dataclass(frozen=True)
class SuiteBase:
    """A mixin for the scripts whose cases are discovered by asv's or pytest's runner.

    `other` is the path of the other side's script, or "" if both sides use the same script. A suite
    often lies in a checkout of the package under test. If both sides' suites lie in the same
    checkout, importing the package from there would make them measure the same code. The worker
    uses `other` to detect and avoid that.
    """

    other: str = field(default="", kw_only=True)

    def beside(self, other: Any) -> Self:
        mine = vars(self)["path"]
        theirs = vars(other).get("path")
        return replace(self, other="" if theirs in (None, mine) else str(theirs))

    def cases(self: Any, packages: Mapping[str, str], device: str, found: Discovered | None) -> list[CaseRef]:
        assert found
        metrics = {name: metric_of(each.name, each.unit) for name, each in found.metrics.items()}
        cases = Script.cases(self, packages, device, found)
        return [replace(case, metric=metrics.get(case.spec.name, case.metric)) for case in cases]


@dataclass(frozen=True)
class SuiteScript(SuiteBase, Script):
    form = "suite"
    precedence = 20
    suffixes = (".py", ".json", ".jsonc")

    configuration: AsvSettings | None = field(default=None, kw_only=True, repr=False)

    @classmethod
    def recognize(cls, file: ScriptFile) -> Self | None:
        if not file.entry and (file.path.is_dir() or file.path.suffix in cls.suffixes[1:]):
            configuration = file.path / "asv.conf.json" if file.path.is_dir() else file.path
            folder = _suite_folder(file.path)
            settings = read_asv_settings(configuration.resolve()) if configuration.exists() else None
            return cls(folder, configuration=settings)
        if file.entry or not (benchmarks := benchmarks_in(file)):
            return None
        file.require_not_called(benchmarks)
        return cls(file.path)

    @property
    def spec(self) -> CaseSpec:
        arguments = self.other, _folder_of("asv_runner"), _folder_of("pympler")
        return CaseSpec("suite", self.name, str(self.path), arguments)

    def asv_settings(self) -> AsvSettings | None:
        return self.configuration

    def variables_in(self, environment: Environment) -> AbstractContextManager[dict[str, str]]:
        """Provide the environment variables that asv sets, since benchmarks may read them."""
        own = self.configuration.asv_variables() if self.configuration else {"ASV": "true"}
        place = {"ASV_ENV_DIR": str(environment.python.parents[1]), "ASV_ENV_TYPE": "virtualenv"}
        return nullcontext(own | place | {"ASV_ENV_NAME": environment.python.parents[1].name})


@dataclass(frozen=True)
class ModuleScript(SuiteBase, Script):
    """A script that only defines things, and is not recognised as any more specific kind of script.

    A worker imports the file to find its cases.
    """

    form = "module"
    precedence = 99
    spec = SuiteScript.spec

    @classmethod
    def recognize(cls, file: ScriptFile) -> Self:
        return cls(file.path)


@cache
def _folder_of(package: str) -> str:
    found = importlib.util.find_spec(package)
    return os.path.dirname(found.origin or "") if found else ""


def _suite_folder(path: Path) -> Path:
    conf = path / "asv.conf.json" if path.is_dir() else path
    if conf.exists() or not path.is_dir():
        path = conf.parent / str(read_configuration(conf).get("benchmark_dir", "benchmarks"))
    if not any(mentioning_benchmarks(python_files(path))):
        raise PerfcoreError(
            f"{path} holds no asv benchmarks, such as time_*, and no pytest files named test_*.py. Give the "
            "folder that does, or one file: FILE:function, a file with a setup(), or a whole program."
        )
    return path.resolve()


def python_files(folder: Path) -> Iterator[Path]:
    """Yield the Python files under a folder, skipping hidden folders and virtual environments."""
    for place, folders, files in os.walk(folder):
        folders[:] = sorted(f for f in folders if f[0] != "." and not Path(place, f, "pyvenv.cfg").exists())
        yield from (Path(place, name) for name in sorted(files) if name.endswith(".py"))


def mentioning_benchmarks(files: Iterable[Path]) -> Iterator[Path]:
    """Yield the files whose text defines a function named like an asv benchmark."""
    sign = re.compile(f"def ({_TIMED}|{_OTHER_KINDS})|benchmark_name".encode())
    readable = (each for each in files if each.is_file() and each.stat().st_size <= LARGEST)
    return (each for each in readable if sign.search(read_limited(each, LARGEST)))


def benchmarks_in(file: ScriptFile) -> list[str]:
    """Return the names of the file's functions and classes that asv would run."""
    if timed := _defined(file, _TIMED, with_async=False):
        return [] if _gives_values_to_a_program(file, timed) else timed
    others = _defined(file, f"{_TIMED}|{_OTHER_KINDS}", with_async=True)
    return [] if not others or _is_program_with_helpers(file, others) else others


def names_used(file: ScriptFile) -> set[str]:
    """Return the variable names that the file reads.

    Setting an attribute (`name.x = 1`) and subclassing (`class A(name)`) do not count as reads.
    """
    nodes = [node for each in file.body or () for node in ast.walk(each)]
    set_on = (n.value for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store))
    passive = {*set_on, *(base for n in nodes if isinstance(n, ast.ClassDef) for base in n.bases)}
    return {
        n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load) and n not in passive
    }


def has_returning_setup(file: ScriptFile) -> bool:
    """Return whether the file has a `setup()` that returns a value. An asv or pytest setup does not."""
    setups = (each for each in file.statements if isinstance(each, ast.FunctionDef) and each.name == "setup")
    return any(isinstance(node, ast.Return) and node.value for each in setups for node in ast.walk(each))


def _gives_values_to_a_program(file: ScriptFile, names: list[str]) -> bool:
    """Return whether the file itself calls every function in `names` and uses its return value.

    If so, they are ordinary helpers, even if a name such as `time_stamp` looks like that of an asv
    benchmark.
    """
    nodes = [node for each in file.body or () for node in ast.walk(each)]
    dropped = {node.value for node in nodes if isinstance(node, ast.Expr)}
    used = {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call) and node not in dropped}
    functions = (each for each in file.statements if isinstance(each, ast.FunctionDef))
    giving = {f.name for f in functions if any(isinstance(n, ast.Return) and n.value for n in ast.walk(f))}
    return set(names) <= used & giving


def _is_program_with_helpers(file: ScriptFile, names: list[str]) -> bool:
    """Return whether the functions in `names` are probably a program's helpers, and not asv benchmarks.

    They are taken for helpers if the file uses any of them itself, runs as a program, or has a `setup()` that
    returns a value.
    """
    own = {each.name for each in file.statements if isinstance(each, ast.FunctionDef)} | {"print"}
    calls = (each.value for each in file.statements if isinstance(each, ast.Expr))
    return (
        any(map(is_main_guard, file.body or ()))
        or any(isinstance(each, ast.Call) and ast.unparse(each.func) in own for each in calls)
        or has_returning_setup(file)
        or not names_used(file).isdisjoint(names)
    )


def _defined(file: ScriptFile, kinds: str, with_async: bool) -> list[str]:
    """Return the names of the benchmark functions and classes that match the pattern `kinds`.

    A function such as `time_step(state, dt)` does not count, since asv could not supply its arguments.
    """
    if not re.search(f"def ({kinds})".encode(), file.source):
        return []
    gives_arguments = b"def setup_cache" in file.source or any(map(_sets_parameters, file.statements))

    def is_benchmark(function: Any, bound: int) -> bool:
        is_async = isinstance(function, ast.AsyncFunctionDef)
        is_function = isinstance(function, ast.FunctionDef) or (is_async and with_async)
        if not (is_function and re.match(f"({kinds}).", function.name)):
            return False
        decorators = " ".join(map(ast.unparse, function.decorator_list))
        callable_ = gives_arguments or "param" in decorators or required_arguments(function) <= bound
        return callable_ and not re.search("property|fixture", decorators)

    return [
        each.name
        for each in file.statements
        if (isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef) and is_benchmark(each, 0))
        or (isinstance(each, ast.ClassDef) and any(is_benchmark(member, 1) for member in each.body))
    ]


def _sets_parameters(statement: ast.stmt) -> bool:
    """Return whether a statement sets asv's `params` or `param_names`.

    Assigning a dict, as in `params = {...}`, does not count, since asv's parameters are lists.
    """
    if isinstance(statement, ast.ClassDef):
        return any(map(_sets_parameters, statement.body))
    if not isinstance(statement, ast.Assign) or isinstance(statement.value, ast.Dict):
        return False
    return bool(re.search(r"\b(params|param_names)$", ast.unparse(statement.targets[0])))
