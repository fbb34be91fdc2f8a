"""Runs a whole program as `__main__` of a fresh process. Little is imported first, so it pays for its own."""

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


class _Imports:
    """Times the loading of modules, wherever the program asks for it. The interpreter calls this by name."""

    def __init__(self, tracer: Any, clock: Callable[[], float]) -> None:
        self.seconds = 0.0
        self._clock = clock
        self._tracer = tracer
        self._busy = False
        self._thread = _thread.get_ident()
        machinery: Any = sys.modules["_frozen_importlib"]
        self._load, machinery._find_and_load = machinery._find_and_load, self.load

    def load(self, *arguments: Any) -> Any:
        if self._busy or _thread.get_ident() != self._thread:
            return self._load(*arguments)
        self._busy, start, hook = True, self._clock(), sys.getprofile()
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
    """Watches this process from now on, and leaves a report when it ends.

    `launch` is the file that `programs.running` has written, beside which the report goes. Our own work
    in this process `began` at that processor time.
    """

    def __init__(self, launch: str, began: float) -> None:
        # Built in, where `json` would have to be imported, and might be the user's own.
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

            self._stopwatch = vars(builtins)[STOPWATCH] = Stopwatch(
                **self.launch["stopwatch"], clock=self._clock
            )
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
        self._imports = _Imports(self._tracer, process_time if self.launch["shares_core"] else self._clock)
        self._process, self._start = os.getpid(), self._clock()
        self._own_seconds = process_time() - began
        self._clocks_at_start: dict[str, float] = _process_clocks() if self.shell else {}
        atexit.register(self._write_report)
        prelude.run()

    def _start_notebook(self, path: str, cells: bytes) -> None:
        prelude.add_lent_packages()
        import pickle

        from .programs.shell import Shell
        from .programs.stopwatch import STOPWATCH

        self.shell = Shell.start(path)
        self.cells = pickle.loads(cells)
        # As a global it goes along with a function that is pickled by value, which a builtin would not.
        self.shell.user_ns[STOPWATCH] = self._stopwatch

    def trace(self) -> None:
        """In a traced run, turns the tracer on: for the rest of the program, or for its one stretch."""
        if self._tracer and self._stopwatch:
            self._stopwatch.on_start, self._stopwatch.on_end = self._stretch_starts, self._stretch_ends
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
        # Whoever reads from a pipe may leave early.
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
        # By now `__main__` has lost its file. A command may run several, so each goes by its path.
        main = os.path.join(self._folder, sys.argv[0]) if sys.argv else ""
        files = {**prelude.module_files(), **({main: main} if main.endswith(".py") else {})}
        found.update(files=files, queued=system.queued_seconds() or 0, peak=system.memory()[1])
        found["own_seconds"] = 0 if self.shell else self._own_seconds + process_time() - began
        with open(self._report, "wb") as stream:
            marshal.dump(found, stream)


def _process_clocks() -> dict[str, float]:
    """Read the clocks of this process, with those of the children that it has waited for."""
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
        # What the interpreter itself calls for -m. The public function puts `__main__` back too early.
        vars(runpy)["_run_module_as_main"](launch["module"])
    else:
        watch.trace()
        prelude.execute(path, "__main__", codes.get(path))


def _load_in_place_of_files(codes: dict[str, CodeType]) -> None:
    """Has an import of one of these files run the code given for it."""
    usual = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        return codes.get(loader.path) or usual(loader, name)

    if codes:
        type.__setattr__(SourceFileLoader, "get_code", get_code)
