"""Discovery of the switches that a side reads during a case: environment variables and framework flags."""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from perfcore.sides.upgrade import SideContents
from perfcore.support.files import PACKAGE
from perfcore.support.processes import output_of
from perfcore.support.scratch import scratch_folder
from perfcore.timing.plans import CaseRef, Target
from perfcore.timing.pool import WorkerPool
from perfcore.worker.profiling.watch import records_in, variables_for
from perfcore.worker.protocol import TakeTurn
from perfcore.worker.system import LINUX
from perfcore.workloads.needs import COMPILER

_RECORDER = PACKAGE / "worker/profiling/watching/variables.c"
# How XLA and gflags list a flag: its name and default, and its type.
_FLAG = re.compile(r"^\s*(--\w+)=(\S*)\s+(?:bool|int32|int64|float)\s", re.MULTILINE)
# Variables that perfcore itself sets in a worker.
_OURS = re.compile(r"PERFCORE_.*|TMPDIR|PYTHONPATH|LD_PRELOAD")


@dataclass(frozen=True)
class ConsultedSwitch:
    """A setting that the measured code reads, and its `default` if that is known.

    The setting is an environment `variable`, or one `flag` inside a variable such as XLA_FLAGS.
    """

    variable: str
    flag: str = ""
    default: str | None = None

    @property
    def name(self) -> str:
        return self.flag or self.variable


@dataclass(frozen=True)
class Consulted:
    """The environment variables and framework flags that each side read during a case, by name.

    `saw_native` says whether reads by native code were recorded as well as reads by Python code.
    """

    sides: list[dict[str, ConsultedSwitch]]
    saw_native: bool


def consulted_by(
    sides: Sequence[SideContents], cases: Sequence[CaseRef], flags: Mapping[str, str], timeout: float
) -> Consulted:
    """Run the case once on each side, and return the environment variables and flags that it read.

    `flags` maps a variable such as XLA_FLAGS to Python code that makes the framework parse it. That
    code is used to list the variable's flags. Raises CaseError if the case fails.
    """
    with scratch_folder() as folder, WorkerPool() as pool:
        recorder = _native_recorder(Path(folder))
        logs = [Path(folder, str(at)) for at in range(len(sides))]
        targets = [_watched(*each, recorder) for each in zip(sides, cases, logs, strict=True)]
        for target in targets:
            with pool.forks([target], timeout, plain=True) as forks:
                forks.ask(target, target.build([]))
                # Some switches are read only after the first call.
                if not target.case.runs_once:
                    forks.ask(target, TakeTurn(1))
                forks.tear_down(target)
        found = [_variables(side, log) for side, log in zip(sides, logs, strict=True)]
    asked = [(at, name) for at, own in enumerate(found) for name in flags if name in own or not recorder]
    with ThreadPoolExecutor(2) as threads:
        lists = list(
            threads.map(lambda each: _flags(sides[each[0]], each[1], flags[each[1]], timeout), asked)
        )
    for (at, variable), listed in zip(asked, lists, strict=True):
        found[at].pop(variable, None)
        found[at] |= {each.name: each for each in listed}
    return Consulted(found, bool(recorder))


def _native_recorder(folder: Path) -> Path | None:
    """Compile a C library that logs which environment variables native code reads.

    Return the library's path, or None if it cannot be compiled.
    """
    library = folder / "variables.so"
    compiler = COMPILER.path()
    if LINUX and compiler:
        output_of([compiler, "-x", "c", "-shared", "-fPIC", "-o", library, _RECORDER, "-ldl"])
    return library if library.exists() else None


def _watched(side: SideContents, case: CaseRef, log: Path, recorder: Path | None) -> Target:
    launcher = side.prepared.launcher
    native_log = log.with_suffix(".native")
    log.touch()
    native_log.touch()
    added = variables_for("variables", str(log), (), launcher.variables.get("PYTHONPATH", ""))
    if recorder:
        added["LD_PRELOAD"] = f"{recorder} {launcher.variables.get('LD_PRELOAD', '')}".strip()
        added["PERFCORE_NATIVE_LOG"] = str(native_log)
    return Target(replace(launcher, variables={**launcher.variables, **added}), case)


def _variables(side: SideContents, log: Path) -> dict[str, ConsultedSwitch]:
    """Return the environment variables that the side's packages read but that are not set.

    Variables that the script itself reads are left out, since setting them may change its result.
    """
    found: dict[str, ConsultedSwitch] = {}
    with log.open("rb") as stream:
        for name, default, file in records_in(stream):
            if side.suspect_in(file) and found.get(name, ConsultedSwitch(name)).default is None:
                found[name] = ConsultedSwitch(name, default=default)
    for name in _read_natively(side, log.with_suffix(".native").read_text(errors="replace").splitlines()):
        found.setdefault(name, ConsultedSwitch(name))
    unset = (
        name for name in found if name not in side.prepared.launcher.variables and not _OURS.fullmatch(name)
    )
    return {name: found[name] for name in unset if re.fullmatch(r"[A-Z_][A-Z0-9_]*", name)}


def _read_natively(side: SideContents, lines: Iterable[str]) -> Iterator[str]:
    folders = (*side.by_path.folders, *side.installed.folders)
    # A mixture's packages are symlinks, so its libraries may be in any site-packages folder.
    for name, _, library in (line.partition("\t") for line in dict.fromkeys(lines)):
        if "-packages/" in library or any(Path(os.path.normpath(library)).is_relative_to(f) for f in folders):
            yield name


def _flags(side: SideContents, variable: str, code: str, timeout: float) -> list[ConsultedSwitch]:
    launcher = side.prepared.launcher
    help_text = ""
    with suppress(subprocess.TimeoutExpired):
        variables = {**launcher.variables, variable: "--help"}
        command = [launcher.python, "-c", code]
        # The process aborts after listing its flags, which may leave a core file.
        help_text = output_of(
            command, timeout, env=variables, cwd=side.prepared.scratch, errors="replace"
        ).stderr
    given = launcher.variables.get(variable, "")
    listed = (each for each in _FLAG.findall(help_text) if each[0] not in given)
    return [ConsultedSwitch(variable, flag, default) for flag, default in listed]
