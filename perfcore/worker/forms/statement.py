"""Loads a `timeit`-style statement as a case.

`CaseSpec.arguments` holds the setup code and the statement.
"""

from __future__ import annotations

import inspect
from typing import Any

from .. import prelude
from ..cases import BuiltCase, FoundCase, Unusable
from ..programs.statements import import_ahead, step_of
from ..protocol import CaseSpec
from . import Form


class StatementForm(Form):
    def load(self, spec: CaseSpec) -> Any:
        if self._module is None:
            prelude.enter(spec.path, [])
            self._module = prelude.new_module("__main__")
            import_ahead(spec.arguments[0], vars(self._module))
        return self._module

    def cases(self, spec: CaseSpec) -> dict[str, FoundCase]:
        setup, statement = spec.arguments
        names = vars(self.load(spec))

        def make() -> BuiltCase:
            step = step_of(setup, statement, names, "--stmt")
            if statement.strip().isidentifier() and inspect.isroutine(step()):
                raise Unusable(f"--stmt only names a function. To call it, write {statement.strip()}(...)")
            return BuiltCase(step)

        return {spec.name: FoundCase(make)}


FORM = StatementForm()
