"""Loaders for each kind of input that perfcore can time, such as an asv suite, a function or a program.

Each kind is called a form. Each module here defines a `FORM` instance that loads one kind in a worker. The
matching code in the main perfcore process is in `perfcore.subjects`.
"""

from __future__ import annotations

import importlib
import random
import sys
from contextlib import suppress
from typing import Any

from .. import frameworks, prelude
from ..cases import BuiltCase, FoundCase, Measure, SkipCase, make_first_call
from ..protocol import BuildCase, CaseSpec

# The module name for a script. The script's own file name could clash with a module that it imports.
SCRIPT_MODULE = "_perfcore_script"


class Form:
    """The base class for loading a script and building its cases.

    A subclass defines `cases`, and may override `execute` to change how the script is imported.
    """

    _module: Any = None

    def preload(self, spec: CaseSpec) -> None:
        """Do the work that all forks have in common, once, before forking."""
        self.load(spec)

    def load(self, spec: CaseSpec) -> Any:
        """Import the script on first use, and return its module."""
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
        """Build the requested case, pass it to `measure`, and tear it down."""
        case = self.build(request)
        measure(case)
        if case.teardown:
            case.teardown()

    def build(self, request: BuildCase) -> BuiltCase:
        """Seed the random generators, set the case up, and make its first call."""
        case = self.seeded(request).make()
        try:
            make_first_call(case)
        except BaseException:
            # Report the call's error, not one from the teardown.
            with suppress(Exception):
                if case.teardown:
                    case.teardown()
            raise
        return case

    def seeded(self, request: BuildCase) -> FoundCase:
        """Import the script, seed the random generators, and return the requested case."""
        prelude.run()
        self.load(request.case)
        _seed(request.seed)
        found = self.cases(request.case)
        name = request.case.name
        if name not in found:
            # A module that failed to import is listed as one failing case, which covers all its benchmarks.
            modules = [each for each in found if name.startswith((f"{each}.", f"{each}::", f"{each}/"))]
            name = modules[0] if modules else ""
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
