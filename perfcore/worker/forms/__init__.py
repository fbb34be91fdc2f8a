"""How code offers its cases to a worker. Each module here has a `FORM`, and a twin in `perfcore.subjects`."""

from __future__ import annotations

import importlib
import random
import sys
from contextlib import suppress
from typing import Any

from .. import frameworks, prelude
from ..cases import BuiltCase, FoundCase, Measure, SkipCase, make_first_call
from ..protocol import BuildCase, CaseSpec

# Not the file's own name, which may be that of a module that it imports.
SCRIPT_MODULE = "_perfcore_script"


class Form:
    """A script that is imported and offers steps. A form defines `cases`, and may replace `execute`."""

    _module: Any = None

    def preload(self, spec: CaseSpec) -> None:
        """Does, before the fork, what every fork would."""
        self.load(spec)

    def load(self, spec: CaseSpec) -> Any:
        """Imports the script, once, and gives its module."""
        if self._module is None:
            prelude.enter(spec.path, [])
            self._module = self.execute(spec.path)
        return self._module

    def execute(self, path: str) -> Any:
        prelude.execute(path, SCRIPT_MODULE)
        return sys.modules[SCRIPT_MODULE]

    def cases(self, spec: CaseSpec) -> dict[str, FoundCase]:
        raise NotImplementedError

    def run(self, request: BuildCase, measure: Measure) -> None:
        """Builds the case, has it measured, and tears it down."""
        case = self.build(request)
        measure(case)
        if case.teardown:
            case.teardown()

    def build(self, request: BuildCase) -> BuiltCase:
        """Seeds, sets the case up, and makes its first call."""
        case = self.seeded(request).make()
        try:
            make_first_call(case)
        except BaseException:
            # The call's own error is the one to report.
            with suppress(Exception):
                if case.teardown:
                    case.teardown()
            raise
        return case

    def seeded(self, request: BuildCase) -> FoundCase:
        """Imports the script, seeds, and finds the case."""
        prelude.run()
        self.load(request.case)
        _seed(request.seed)
        found = self.cases(request.case)
        name = request.case.name
        # A module that could not be imported stands for all its benchmarks.
        modules = (each for each in found if name.startswith((f"{each}.", f"{each}::", f"{each}/")))
        name = name if name in found else next(modules, "")
        if not name:
            raise SkipCase("the script does not define it there")
        return found[name]


def form_of(spec: CaseSpec) -> Form:
    form: Form = importlib.import_module(f"{__name__}.{spec.form}").FORM
    return form


def _seed(seed: int) -> None:
    random.seed(seed)
    if hasattr(sys.modules.get("numpy"), "random"):
        sys.modules["numpy"].random.seed(seed)
    for hooks, module in frameworks.imported():
        hooks.seed(module, seed)
