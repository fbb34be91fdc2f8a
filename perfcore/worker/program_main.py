"""Runs a whole program as `__main__` of a fresh process.

This module imports very little, so that the program pays for its own imports.
"""

from __future__ import annotations

import _thread
import atexit
import builtins
import errno
import marshal
import os
import sys
from importlib.machinery import SourceFileLoader
from time import process_time

from . import prelude, system
from .clocks import running_clock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Callable


class _ImportTimer:
    """A timer for all module imports on the main thread.

    It replaces importlib's `_find_and_load`, which the interpreter looks up by name for each new module.
    """

    def __init__(self, tracer: Any, clock: Callable[[], float]) -> None:
        self.seconds = 0.0
        self._clock = clock
        self._tracer = tracer
        self._busy = False
        self._thread = _thread.get_ident()
        machinery: Any = sys.modules["_frozen_importlib"]
        self._load = machinery._find_and_load
        machinery._find_and_load = self.load

    def load(self, *arguments: Any) -> Any:
        if self._busy or _thread.get_ident() != self._thread:
            return self._load(*arguments)
        self._busy = True
        start = self._clock()
        hook = sys.getprofile()
        if self._tracer and hook:
            sys.setprofile(None)
        try:
            return self._load(*arguments)
        finally:
            self._busy = False
            self.seconds += self._clock() - start
            if self._tracer and hook:
                self._tracer.resume()


class ProcessWatch:
    """A monitor that measures the current process and writes a report when it exits.

    `launch` is the path of the settings file that `programs.running` wrote. The report is written next to
    that file. `began` is the CPU time at which perfcore's own startup work began in this process.
    """

    def __init__(self, launch: str, began: float) -> None:
        # `marshal` is built in. `json` would have to be imported, and a user's module might shadow it.
        with open(launch, "rb") as stream:
            self.launch: dict[str, Any] = marshal.load(stream)
        self._report = f"{launch}.{os.getpid()}"
        self._folder = os.getcwd()
        self._clock = running_clock(self.launch["pause_log"])
        self._tracer: Any = None
        self._stopwatch: Any = None
        self.shell: Any = None
        if "PERFCORE_MARKS" in os.environ:
            from .reach import ReachWatch

            ReachWatch.start_if_asked(is_program=True)
        if self.launch["traced"]:
            from .profiling.tracer import Tracer

            self._tracer = Tracer()
            self._tracer.calls = 1
        if self.launch["stopwatch"]:
            from .programs.stopwatch import STOPWATCH, Stopwatch

            self._stopwatch = Stopwatch(**self.launch["stopwatch"], clock=self._clock)
            vars(builtins)[STOPWATCH] = self._stopwatch
            self._stopwatch.keeps_spans = bool(self.launch["samples"])
        if self.launch["cells"]:
            self._start_notebook(*self.launch["cells"])
        if "PERFCORE_MIRROR" in os.environ:
            from .isolation.links import Guard

            Guard.install()
        self._observer: Any = None
        if "PERFCORE_OBSERVED" in os.environ:
            from .observer import Observer

            self._observer = Observer.start(os.environ["PERFCORE_OBSERVED"])
        self._imports = _ImportTimer(
            self._tracer, process_time if self.launch["shares_core"] else self._clock
        )
        self._process = os.getpid()
        self._start = self._clock()
        self._own_seconds = process_time() - began
        self._clocks_at_start: dict[str, float] = _process_clocks() if self.shell else {}
        atexit.register(self._write_report)
        prelude.run()

    def _start_notebook(self, path: str, cells: bytes) -> None:
        prelude.add_fallback_packages()
        import pickle

        from .programs.shell import Shell
        from .programs.stopwatch import STOPWATCH

        self.shell = Shell.start(path)
        self.cells = pickle.loads(cells)
        # Unlike a builtin, a global is included when a function is pickled by value.
        self.shell.user_ns[STOPWATCH] = self._stopwatch

    def trace(self) -> None:
        """Start the tracing profiler, if this run is being profiled.

        If only one section of the program is measured, the profiler instead starts whenever that section
        begins.
        """
        if self._tracer and self._stopwatch:
            self._stopwatch.on_start = self._stretch_starts
            self._stopwatch.on_end = self._stretch_ends
        elif self._tracer:
            self._tracer.resume(at_top=True)

    def _stretch_starts(self) -> None:
        if not sys.getprofile():
            self._tracer.resume(at_top=True)

    def _stretch_ends(self, count: int) -> None:
        if count >= self.launch["last_end"] and sys.getprofile():
            sys.setprofile(None)

    def _write_report(self) -> None:
        seconds = self._clock() - self._start
        began = process_time()
        if os.getpid() != self._process:
            return
        found: Any = {"imports": self._imports.seconds, "inside": seconds, "pid": self._process}
        error = getattr(sys, "last_value", None)
        # A BrokenPipeError is not a failure, since the reader of a pipe may exit early.
        found["raised"] = type(error).__name__ if error and not isinstance(error, BrokenPipeError) else ""
        found["bad_descriptor"] = getattr(error, "errno", None) == errno.EBADF
        if self._tracer:
            sys.setprofile(None)
            found["trace"] = self._tracer.encoded_report()
        if self._stopwatch:
            found.update(stretches=self._stopwatch.totals(), overhead=self._stopwatch.own_seconds)
            found["spans"] = self._stopwatch.spans()
        if self._observer:
            found["clock_reads"] = self._observer.clock_reads
        if self.shell:
            clocks = {name: now - self._clocks_at_start[name] for name, now in _process_clocks().items()}
            found.update(timeits=self.shell.timeits, of_cells={**clocks, "wall": seconds})
        # `__main__.__file__` is gone by now. The key is the path, since a command may run several scripts.
        main = os.path.join(self._folder, sys.argv[0]) if sys.argv else ""
        files = prelude.module_files()
        if main.endswith(".py"):
            files[main] = main
        found.update(files=files, queued=system.queued_seconds() or 0, peak=system.memory()[1])
        found["own_seconds"] = 0 if self.shell else self._own_seconds + process_time() - began
        with open(self._report, "wb") as stream:
            marshal.dump(found, stream)


def _process_clocks() -> dict[str, float]:
    """Return this process's CPU time, voluntary context switches and run-queue time.

    The first two include child processes that have been waited for.
    """
    import resource

    usages = [resource.getrusage(each) for each in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return {
        "cpu": process_time() + system.children_seconds(),
        "waits": sum(each.ru_nvcsw for each in usages),
        "queued": system.queued_seconds() or 0,
    }


def main(launch_file: str, began: float) -> None:
    watch = ProcessWatch(launch_file, began)
    launch = watch.launch
    path = launch["path"]
    codes = launch["codes"]
    prelude.enter(path, launch["arguments"])
    os.chdir(launch["folder"])
    _load_in_place_of_files(codes)
    if watch.shell:
        watch.trace()
        for cell in watch.cells:
            watch.shell.run_own_cell(cell)
    elif launch["module"]:
        import runpy

        prelude.new_module("__main__")
        watch.trace()
        # The interpreter calls this private function for -m. `runpy.run_module` restores `__main__` too
        # early.
        vars(runpy)["_run_module_as_main"](launch["module"])
    else:
        watch.trace()
        prelude.execute(path, "__main__", codes.get(path))


def _load_in_place_of_files(codes: dict[str, CodeType]) -> None:
    """Patch the import system so that importing a file in `codes` runs the given code instead."""
    usual = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        return codes.get(loader.path) or usual(loader, name)

    if codes:
        type.__setattr__(SourceFileLoader, "get_code", get_code)
