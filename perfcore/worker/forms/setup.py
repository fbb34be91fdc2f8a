"""Loads a script whose `setup()` returns the function to time.

For such a script, `CaseSpec.arguments` has one entry: the file to use as standard input.
"""

from __future__ import annotations

import os
from typing import Any

from ..cases import BuiltCase, FoundCase, Unusable
from ..coroutines import finished
from ..programs.invocation import opened_input
from ..protocol import CaseSpec
from . import Form


class StdinForm(Form):
    """A script loader that also redirects standard input from a file.

    The file is the last entry of `CaseSpec.arguments`. Each forked process reopens the file, and continues
    from the position that the script had read up to while it was imported.
    """

    _redirected_pid = 0

    def load(self, spec: CaseSpec) -> Any:
        if self._redirected_pid != os.getpid():
            position = os.lseek(0, 0, os.SEEK_CUR) if self._redirected_pid else 0
            with opened_input(spec.arguments[-1]) as stream:
                os.dup2(stream.fileno(), 0)
            os.lseek(0, position, os.SEEK_SET)
            self._redirected_pid = os.getpid()
        return super().load(spec)


class SetupForm(StdinForm):
    def cases(self, spec: CaseSpec) -> dict[str, FoundCase]:
        return {spec.name: case_from_setup(self.load(spec), spec.path)}


def case_from_setup(module: Any, path: str) -> FoundCase:
    file = os.path.basename(path)
    if not callable(getattr(module, "setup", None)):
        raise Unusable(_nothing_to_time(path))

    def make() -> BuiltCase:
        step = finished(module.setup())
        if not callable(step):
            raise Unusable(
                f"setup() returned {type(step).__name__}. It must return the function to time; "
                f"to time the whole program, write {file}:__main__"
            )
        return BuiltCase(step)

    return FoundCase(make)


def _nothing_to_time(path: str) -> str:
    # Imported lazily, to keep these modules out of every worker's startup.
    import ast

    from ..programs.definitions import contents_of, refusal

    with open(path if os.path.isfile(path) else os.devnull, "rb") as source:
        return refusal(os.path.basename(path), contents_of(ast.parse(source.read())))


FORM = SetupForm()
