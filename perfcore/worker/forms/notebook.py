"""Loads each %timeit of a notebook as a case, with all the code before it as the setup.

`CaseSpec.arguments` has one entry: a serialized `Invocation`, which says how to run the file.
"""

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

_MAX_REPEATS = 100


class _Reached(BaseException):
    """Raised to stop the notebook at the requested %timeit.

    It derives from BaseException so that an `except Exception` in the notebook does not catch it.
    """

    def __init__(self, step: Callable[[], Any]) -> None:
        self.step = step


class NotebookForm(Form):
    def load(self, spec: CaseSpec) -> Any:
        """Run the notebook's code before its first %timeit, which is setup that all its cases share.

        Only the first call of this method runs the code.
        """
        if self._module is None:
            invocation = Invocation.of(spec)
            assert invocation.notebook
            prelude.add_fallback_packages()
            from ..programs.shell import Shell

            self._shell = Shell.start(source_path(spec))
            prelude.enter(spec.path, list(invocation.arguments))
            os.chdir(invocation.folder)
            tree = parsed_notebook(spec.path, invocation.notebook).tree
            first = invocation.notebook.timeits[0].line
            split = next(first_line(each) for each in tree.body if last_line(each) >= first)
            # Never split a %%capture block, since its output must be captured in one piece.
            around = (each for each in invocation.notebook.captures if each.last_line >= split)
            split = min([split, *(each.first_line for each in around)])
            cells = cells_of(invocation.notebook, tree, split)
            self._rest = [cell for cell in cells if cell.line >= split]
            self._module = sys.modules["__main__"]
            self._run([cell for cell in cells if cell.line < split])
        return self._module

    def cases(self, spec: CaseSpec) -> dict[str, FoundCase]:
        """Return one case for each execution of each %timeit.

        A %timeit in a loop, for example, executes several times. To list such cases, this method runs
        the notebook once and counts the executions. That run is skipped if `spec` names one %timeit.
        """
        invocation = Invocation.of(spec)
        timeits = invocation.notebook.timeits if invocation.notebook else ()
        listing = spec.name == invocation.name
        counts = _count_timeits(spec) if listing and any(each.repeats for each in timeits) else {}
        found = {}
        for each in timeits:
            most = counts.get(each.line, 0) if listing else _MAX_REPEATS
            names = [f"{each.name} #{k + 1}" for k in range(most)] if each.repeats else [each.name]
            for number, name in enumerate(names, start=1):
                found[name] = FoundCase(partial(self._run_until, spec, each, number))
        return found

    def _run_until(self, spec: CaseSpec, timeit: Timeit, number: int) -> BuiltCase:
        """Run the notebook until it reaches `timeit` for the `number`-th time, and stop there.

        Return a case that runs the statement of that %timeit.
        """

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


def _count_timeits(spec: CaseSpec) -> dict[int, int]:
    """Run the notebook, and return how often each %timeit was executed, keyed by its line."""
    files = PrivateFiles.current
    assert files
    # Keep the files written before the first %timeit, and discard those that this run writes.
    files.keep()
    try:
        counts = run_python(spec).timeits
    except RunFailed as error:
        raise Unusable(str(error)) from None
    finally:
        files.reset()
    most = max(counts.values(), default=0)
    if most > _MAX_REPEATS:
        raise Unusable(f"a %timeit runs {most:,} times, and the limit is {_MAX_REPEATS}. Shorten its loop")
    return counts


FORM = NotebookForm()
