"""An IPython shell that runs a notebook like Jupyter's "Run All" command.

Unlike Jupyter, it skips package installations and executes the statement of each %timeit only once.
"""

from __future__ import annotations

import ast
import os
import sys
from functools import partial
from types import FrameType
from typing import Any, Callable

from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import needs_local_scope, no_var_expand
from traitlets.config import Config

from .. import prelude
from . import magics
from .notebook_cells import Cell
from .statements import step_of

# A callback that receives a %timeit's line, its execution count, and a factory for the function to time.
OnTimeit = Callable[[int, int, Callable[[], Callable[[], Any]]], None]


class Shell(InteractiveShell):  # type: ignore[misc]
    """The IPython shell that runs the notebook at `path`.

    `timeits` maps the line number of each %timeit to how often that line has run.
    """

    # `system_raw` simply waits for a command, whereas the default polls for its output.
    system = InteractiveShell.system_raw

    @classmethod
    def start(cls, path: str) -> Shell:
        # An interactive plot window would block until someone closed it.
        os.environ["MPLBACKEND"] = "agg"
        os.environ["IPYTHONDIR"] = os.path.join(os.environ["PERFCORE_SCRATCH"], "ipython")
        # Disable the history: a thread writes it, and a process with threads cannot be forked safely.
        config = Config({"HistoryManager": {"enabled": False}})
        shell: Shell = cls.instance(config=config, user_module=prelude.new_module("__main__"))
        shell._take_over(path)
        return shell

    def _take_over(self, path: str) -> None:
        self.path = path
        self.timeits: dict[int, int] = {}
        self.on_timeit: OnTimeit | None = None
        self._cell: Cell | None = None
        self._wrappers = 0
        self._errors: list[BaseException] = []
        self._own_timeit = self.find_line_magic("timeit")

        def timeit(line: str, cell: str | None = None, local_ns: Any = None) -> Any:
            return self._timeit(line, cell, local_ns)

        self.register_magic_function(no_var_expand(needs_local_scope(timeit)), "line_cell", "timeit")
        for name in (*magics.INSTALLERS, "matplotlib"):
            self.register_magic_function(lambda line: None, "line", name)
        for name in magics.SHELLS:
            self.register_magic_function(_without_installs(self.find_cell_magic(name)), "cell", name)

    def run_own_cell(self, cell: Cell) -> None:
        """Run one of the notebook's cells, and raise the first error that IPython would have displayed."""
        self._cell = cell
        self._wrappers = 1 if cell.capture else 0
        source = f"%%capture {cell.capture.options}\n{cell.source}" if cell.capture else cell.source
        # A cell such as `ls` is valid Python, and only IPython knows whether it is a magic.
        if self.transform_cell(source) != self.input_transformer_manager.transform_cell(source):
            self._cell = None
        self.run_cell(source, store_history=True, silent=cell.goes_on)
        self._cell = None
        if self._errors:
            error = self._errors[0]
            self._errors = []
            raise error

    async def run_ast_nodes(self, nodelist: list[ast.stmt], cell_name: str, **options: Any) -> Any:
        """Run perfcore's statements for the current cell, instead of those that IPython parsed.

        They have the notebook's line numbers and the stopwatch calls.
        """
        if self._wrappers:
            self._wrappers -= 1
        elif self._cell:
            nodelist = self._cell.statements
            cell_name = self.path
            self._cell = None
        return await super().run_ast_nodes(nodelist, cell_name, **options)

    def showtraceback(self, exc_tuple: Any = None, *_: Any, **__: Any) -> None:
        """Store the current error instead of printing it, so that `run_own_cell` can raise it.

        IPython would otherwise carry on after an error inside %run or %%capture.
        """
        error: Any = (exc_tuple or sys.exc_info())[1]
        self._errors.append(error)

    def showsyntaxerror(self, *_: Any, **__: Any) -> None:
        self.showtraceback()

    showindentationerror = showsyntaxerror

    def show_usage_error(self, exc: BaseException) -> None:
        self._errors.append(exc)

    def var_expand(self, cmd: str, depth: int = 0, **options: Any) -> str:
        """Expand the variables in a shell command, and replace any `pip install` or similar by a no-op.

        IPython calls this for every `!command`.
        """
        return magics.without_installs(super().var_expand(cmd, depth + 1, **options))

    def init_virtualenv(self) -> None:
        """Do nothing, so that IPython does not add an activated virtual environment to the path."""

    def _timeit(self, line: str, cell: str | None, local_ns: Any) -> Any:
        caller = _caller_of_magic()
        # A %timeit in another notebook, which this one runs, is not a case.
        if caller.f_code.co_filename == self.path:
            count = self.timeits[caller.f_lineno] = self.timeits.get(caller.f_lineno, 0) + 1
            names = caller.f_globals
            if caller.f_locals is not names:
                names = {**names, **caller.f_locals}
            if self.on_timeit:
                make_step = partial(step_of, *magics.timeit_parts(line, cell), names, "%timeit")
                self.on_timeit(caller.f_lineno, count, make_step)
        return self._own_timeit(magics.run_only_once(line), cell, local_ns=local_ns)


def _without_installs(magic: Callable[[str, str], Any]) -> Callable[[str, str], Any]:
    return lambda line, cell: magic(line, magics.without_installs(cell))


def _caller_of_magic() -> FrameType:
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith((__name__, "IPython.")):
        frame = frame.f_back
    return frame
