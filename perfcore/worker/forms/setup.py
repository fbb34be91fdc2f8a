"""A script whose `setup()` returns the function to time."""

from __future__ import annotations

import os
from typing import Any

from ..protocol import CaseSpec
from . import BuiltCase, Form, FoundCase, Unusable


class SetupForm(Form):
    def cases(self, spec: CaseSpec) -> dict[str, FoundCase]:
        return {spec.name: case_from_setup(self.load(spec), spec.path)}


def case_from_setup(module: Any, path: str) -> FoundCase:
    file = os.path.basename(path)
    if not callable(getattr(module, "setup", None)):
        raise Unusable(
            f"{file} has nothing to time: no asv benchmarks named time_*, no setup(), and no statement that "
            f"does any work. Write {file}:FUNCTION for a function, or {file}:__main__ for its imports alone"
        )

    def make() -> BuiltCase:
        step = module.setup()
        if not callable(step):
            raise Unusable(
                f"setup() returned {type(step).__name__}. It must return the function to time; "
                f"to time the whole program, write {file}:__main__"
            )
        return BuiltCase(step)

    return FoundCase(make)


FORM = SetupForm()
