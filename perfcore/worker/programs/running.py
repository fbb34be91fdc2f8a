"""Runs a program once in a fresh process, and collects its timings and its report."""

from __future__ import annotations

import hashlib
import marshal
import os
import pickle
import resource
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, Callable

from .. import prelude, start, system
from ..clocks import running_clock
from ..isolation.private_files import PrivateFiles
from ..observer import Observer
from ..profiling.watch import variables_for
from ..protocol import CaseSpec, Turn
from ..reach import Unwatched
from .invocation import ALL_STRETCHES, UNREADABLE, Invocation, opened_input
from .marks import compiled, marked_tree, stopwatch_plan
from .notebook_cells import cells_of
from .own_files import parsed_notebook, read_own_files
from .stretches import MOST_STRETCHES, stretches_in

# The default launch settings for `program_main.ProcessWatch`.
_LAUNCH: dict[str, Any] = {
    "traced": False,
    "shares_core": False,
    "pause_log": "",
    "samples": "",
    "stopwatch": None,
    "cells": None,
}
_NO_INPUT = (
    ". It could not read standard input, since none was passed on to it. If it needs some, give that as a "
    "file: < FILE"
)


class RunFailed(Exception):
    """Raised when the program fails. The message says how it ended."""


@dataclass
class ProgramRun:
    """The timings of one run of a program, and the report that `program_main` wrote.

    If the program ended with `os._exit`, there is no report, and its fields keep their defaults.

    - `inside` is the wall time from the program's first line to its exit. `imports` is the part
      spent importing.
    - `overhead` is the time spent in the `Stopwatch` calls that perfcore inserted.
    - `own_seconds` is the CPU time that perfcore took to start the program and write the report.
    - `spans` holds the (start, end) times of the sections that the program times with its own clock
      calls, in the process `pid`. They are recorded only when the sampling profiler is on.
    - `raised` is the class name of the uncaught exception, if there was one.
    - `bad_descriptor` is true if that exception was EBADF, as when standard input cannot be read.
    """

    wall: float
    cpu: float
    waits: int
    in_kernel: float = 0
    peak: int = 0
    imports: float = 0
    inside: float = 0
    queued: float = 0
    overhead: float = 0
    own_seconds: float = 0
    pid: int = 0
    spans: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    clock_reads: int = 0
    raised: str = ""
    bad_descriptor: bool = False
    trace: str | None = None
    files: dict[str, str] = field(default_factory=dict)
    stretches: dict[str, Sequence[Any]] = field(default_factory=dict)
    timeits: dict[int, int] = field(default_factory=dict)

    @property
    def clocks(self) -> Turn:
        return Turn(1, self.wall, self.cpu, max(self.waits, 1), self.queued, clock_reads=self.clock_reads)


def run_python(spec: CaseSpec, **how: Any) -> ProgramRun:
    """Run a file, module or notebook once in a new process, and return its timings.

    If `spec` names a section that the program times itself, that section is measured as well. `how` overrides
    the default settings in `_LAUNCH`.
    """
    invocation = Invocation.of(spec)
    launch = {name: getattr(invocation, name) for name in ("folder", "arguments", "module")}
    launch.update(prepared(spec), path=spec.path, **how)
    return run_process(lambda file: [sys.executable, start.__file__, "--program", file], invocation, launch)


def run_process(
    command: Callable[[str], list[str]],
    invocation: Invocation,
    launch: Mapping[str, Any],
    variables: Mapping[str, str] | None = None,
) -> ProgramRun:
    """Write the `launch` settings to a file, run `command(file)`, and return the run's timings.

    If the command starts several interpreters, use the report of the longest-running one. Raise `RunFailed`
    if the command fails.
    """
    unreadable = invocation.stdin == UNREADABLE
    clock = running_clock(launch.get("pause_log", ""))
    if PrivateFiles.current:
        # Discard the writes of any earlier run in this fork. Profiling runs the program twice, for example.
        PrivateFiles.current.reset()
    with tempfile.TemporaryDirectory() as folder:
        file = os.path.join(folder, "launch")
        with open(file, "wb") as stream:
            marshal.dump({**_LAUNCH, **launch}, stream)
        environment = {**variables, "PERFCORE_LAUNCH": file} if variables else dict(os.environ)
        if launch.get("samples"):
            path = environment.get("PYTHONPATH", "")
            environment.update(variables_for("threads", launch["samples"], (), path, launch["pause_log"]))
        if Observer.current:
            # OpenBLAS's threads otherwise spin for 0.1 s after the import, which would look like parallel
            # work.
            environment["OPENBLAS_THREAD_TIMEOUT"] = "4"
        with opened_input(invocation.stdin) as stdin:
            usage = resource.getrusage(resource.RUSAGE_CHILDREN)
            before = system.children_seconds()
            began = clock()
            # A Python program runs its own `ReachWatch`, so starting it is not a use. A shell command has
            # none.
            with nullcontext() if invocation.command else Unwatched():
                process = subprocess.Popen(command(file), stdin=stdin, cwd=invocation.folder, env=environment)
            try:
                queued = system.queued_seconds_at_exit(process.pid)
            finally:
                # An interrupt also reaches the program, which may still be cleaning up.
                status = process.wait()
            wall = clock() - began
            after = system.children_seconds()
            usage_after = resource.getrusage(resource.RUSAGE_CHILDREN)
        reports = [_report_in(os.path.join(folder, name)) for name in os.listdir(folder) if name != "launch"]
    # A pipeline's exit status covers only its last command, so check the other commands' reports.
    hidden = [each["raised"] for each in reports if each.get("raised") and "|" in invocation.command]
    if status or (hidden and "||" not in invocation.command):
        if status > 0:
            ending = f"exited with status {status}"
        elif status < 0:
            ending = f"was ended by signal {-status}"
        else:
            ending = f"has a part that ended with {hidden[0]}"
        lacked = unreadable and (invocation.command or any(each.get("bad_descriptor") for each in reports))
        raise RunFailed(f"the program {ending}{_NO_INPUT if lacked else ''}")
    longest = max(reports, key=lambda each: each.get("inside", 0), default={})
    # The report is written before the interpreter frees its memory, which can be slow on a busy core. The
    # reported queue time may therefore be too low.
    clocks: dict[str, Any] = {
        "wall": wall,
        "cpu": after - before,
        "waits": usage_after.ru_nvcsw - usage.ru_nvcsw,
    }
    clocks["queued"] = max(longest.pop("queued", 0), queued)
    # A notebook reports its own clocks. They exclude IPython's startup and shutdown, as Run All does.
    clocks = longest.pop("of_cells", clocks)
    run = ProgramRun(**clocks, **longest)
    run.in_kernel = usage_after.ru_stime - usage.ru_stime
    run.peak = run.peak or system.largest_ended_child()
    run.files = {name: file for each in reports for name, file in each.get("files", {}).items()}
    return run


def prepared(spec: CaseSpec) -> dict[str, Any]:
    """Instrument the program so that the case `spec` can be timed, and return the settings for launching it.

    - `codes` and `cells` hold the instrumented code that runs in place of the files or notebook cells.
    - `stopwatch` holds the arguments for `Stopwatch`.
    - `averaged` names the timed sections that report their mean time per execution instead of their total.

    The result is cached for each side, because analyzing a program can take longer than running it.
    """
    invocation = Invocation.of(spec)
    if spec.name == invocation.name and not invocation.notebook:
        return {"codes": {}, "averaged": []}
    kept = scratch_file(repr(spec), "prepared", lambda: marshal.dumps(_marked(spec, invocation)))
    with open(kept, "rb") as stream:
        found: dict[str, Any] = marshal.load(stream)
    return found


def _marked(spec: CaseSpec, invocation: Invocation) -> dict[str, Any]:
    with Unwatched():
        files = read_own_files(spec.path, invocation, prelude.first_paths())
    found = [] if spec.name == invocation.name else stretches_in(files)[:MOST_STRETCHES]
    stretches = [each for each in found if spec.name in (each.name, ALL_STRETCHES)]
    numbers, plan = stopwatch_plan(stretches)
    marked = {point.file for point in numbers}
    codes = {each.path: compiled(each, numbers) for each in marked if not each.notebook}
    cells = None
    if invocation.notebook:
        main = files[0] if files else parsed_notebook(spec.path, invocation.notebook)
        cells = source_path(spec), pickle.dumps(cells_of(invocation.notebook, marked_tree(main, numbers)))
    averaged = [each.name for each in stretches if each.per_pass]
    return {"codes": codes, "cells": cells, "stopwatch": plan if stretches else None, "averaged": averaged}


def source_path(spec: CaseSpec) -> str:
    """Return the path of a file with the notebook's Python text, for tracebacks and JIT compilers to read."""
    notebook = Invocation.of(spec).notebook
    if not (notebook and notebook.cells):
        return spec.path
    return scratch_file(notebook.text, os.path.basename(spec.path), notebook.text.encode)


def scratch_file(key: str, name: str, contents: Callable[[], bytes]) -> str:
    """Return the path of a cached file that is shared by all the worker processes of one side.

    If no file exists yet for this `key` and `name`, create it from `contents()`.
    """
    digest = hashlib.sha256(key.encode(errors="replace")).hexdigest()[:16]
    path = os.path.join(os.environ["PERFCORE_SCRATCH"], digest, name)
    if not os.path.exists(path):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        made = contents()
        with open(f"{path}.{os.getpid()}.draft", "wb") as draft:
            draft.write(made)
        os.chmod(draft.name, 0o700)
        os.replace(draft.name, path)
    return path


def _report_in(path: str) -> dict[str, Any]:
    with open(path, "rb") as stream:
        try:
            found: dict[str, Any] = marshal.load(stream)
        # The report is incomplete if the command killed the interpreter or left it running.
        except (EOFError, ValueError):
            return {}
    return found
