"""A notebook's %timeit, with all that comes before it as its setup. The one argument is the `Invocation`."""

from __future__ import annotations

import os
import sys
from functools import partial
from typing import Any, Callable

from .. import prelude
from ..cases import BuiltCase, FoundCase, SkipCase, Unusable
from ..isolation.private_files import PrivateFiles
from ..programs.clock_flow import last_line
from ..programs.invocation import NOT_REACHED, Invocation, Timeit
from ..programs.notebook_cells import Cell, cells_of, first_line
from ..programs.own_files import parsed_notebook
from ..programs.running import RunFailed, run_python, source_path
from ..protocol import CaseSpec
from . import Form

_MOST_REPEATS = 100


class _Reached(BaseException):
    """Ends the notebook at the %timeit that is wanted. No `except Exception` of its own stops that."""

    def __init__(self, step: Callable[[], Any]) -> None:
        self.step = step


class NotebookForm(Form):
    def load(self, spec: CaseSpec) -> Any:
        """Runs what comes before the first %timeit, which every fork would."""
        if self._module is None:
            invocation = Invocation.of(spec)
            assert invocation.notebook
            prelude.add_lent_packages()
            from ..programs.shell import Shell

            self._shell = Shell.start(source_path(spec))
            prelude.enter(spec.path, list(invocation.arguments))
            os.chdir(invocation.folder)
            tree = parsed_notebook(spec.path, invocation.notebook).tree
            first = invocation.notebook.timeits[0].line
            split = next(first_line(each) for each in tree.body if last_line(each) >= first)
            # The output of a %%capture must be captured in one piece.
            around = (each for each in invocation.notebook.captures if each.last_line >= split)
            split = min([split, *(each.first_line for each in around)])
            cells = cells_of(invocation.notebook, tree, split)
            self._rest = [cell for cell in cells if cell.line >= split]
            self._module = sys.modules["__main__"]
            self._run([cell for cell in cells if cell.line < split])
        return self._module

    def cases(self, spec: CaseSpec) -> dict[str, FoundCase]:
        """A %timeit that runs several times is as many cases. Only listing them takes a run to count them."""
        invocation = Invocation.of(spec)
        timeits = invocation.notebook.timeits if invocation.notebook else ()
        listing = spec.name == invocation.name
        counts = _counted(spec) if listing and any(each.repeats for each in timeits) else {}
        found = {}
        for each in timeits:
            most = counts.get(each.line, 0) if listing else _MOST_REPEATS
            names = [f"{each.name} #{k + 1}" for k in range(most)] if each.repeats else [each.name]
            found.update({n: FoundCase(partial(self._reach, spec, each, k + 1)) for k, n in enumerate(names)})
        return found

    def _reach(self, spec: CaseSpec, timeit: Timeit, number: int) -> BuiltCase:
        def stop_at(line: int, count: int, make_step: Callable[[], Callable[[], Any]]) -> None:
            if (line, count) == (timeit.line, number):
                raise _Reached(make_step())

        self._shell.on_timeit = stop_at
        try:
            self._run(self._rest)
        except _Reached as reached:
            return BuiltCase(reached.step, module_files={"__main__": spec.path})
        raise SkipCase(NOT_REACHED)

    def _run(self, cells: list[Cell]) -> None:
        for cell in cells:
            self._shell.run_own_cell(cell)


def _counted(spec: CaseSpec) -> dict[int, int]:
    """How often each %timeit runs, by its line."""
    files = PrivateFiles.current
    assert files
    # What the cells before the first %timeit wrote stays, and what this run writes does not.
    files.keep()
    try:
        counts = run_python(spec).timeits
    except RunFailed as error:
        raise Unusable(str(error)) from None
    finally:
        files.reset()
    most = max(counts.values(), default=0)
    if most > _MOST_REPEATS:
        raise Unusable(f"a %timeit runs {most:,} times, and the limit is {_MOST_REPEATS}. Shorten its loop")
    return counts


FORM = NotebookForm()
