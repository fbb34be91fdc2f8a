"""Loads pytest tests as cases. pytest itself collects the tests and sets them up.

`CaseSpec.arguments` has two entries. The first is the path of the other side's tests, if the sides run
different files. The second is a node id suffix that selects tests, such as `::test_a`.
"""

from __future__ import annotations

import importlib
from typing import Any

from .. import prelude
from ..cases import FoundCase, Measure, Unusable
from ..protocol import BuildCase, CaseSpec
from ..shadowing import SideFirst
from . import Form

_OLDEST_PYTEST = 7


class PytestForm(Form):
    """The loader for pytest tests. Its `load` method returns a `Collection` of tests instead of a module."""

    def load(self, spec: CaseSpec) -> Any:
        if self._module is None:
            side_first = SideFirst.installed(spec.arguments[0])
            _require_pytest()
            # Imported late, because this module imports pytest.
            from ..pytest_plugin.collecting import Collection

            side_first.import_package_around(spec.path)
            collection = Collection(spec.path, spec.arguments[1])
            hidden = side_first.hidden()
            if hidden:
                package = hidden[0]
                raise Unusable(
                    f"pytest imported {package} from the folder of the tests, instead of the side's copy. "
                    f"Give a folder of tests inside {package}, or set PYTEST_ADDOPTS=--import-mode=prepend"
                )
            self._module = collection
        return self._module

    def cases(self, spec: CaseSpec) -> dict[str, FoundCase]:
        cases: dict[str, FoundCase] = self.load(spec).cases
        return cases

    def run(self, request: BuildCase, measure: Measure) -> None:
        """Run the requested test through pytest, including its setup and teardown.

        `measure` is called from inside the test, while the test's fixtures are active.
        """
        found = self.seeded(request)
        self.load(request.case).measure = measure
        found.make()


def _require_pytest() -> None:
    """Import pytest, and raise `Unusable` if it is too old.

    The side's own pytest comes with its plugins, so it is preferred to perfcore's fallback copy.
    """
    prelude.add_fallback_packages()
    version = importlib.import_module("pytest").__version__
    if int(version.partition(".")[0]) < _OLDEST_PYTEST:
        raise Unusable(
            f"it has pytest {version}, and needs {_OLDEST_PYTEST} or later: add 'pytest>=7' to the side"
        )


FORM = PytestForm()
