"""The form for tests that pytest collects and sets up.

`CaseSpec.arguments` holds the other side's script, if it has a different one, and the suffix of a node id,
such as `::test_a`.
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
    """The form for pytest tests. `load` returns the `Collection` of tests instead of a module."""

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
        """Run the test through pytest, which calls `measure` from inside the test and then tears it down."""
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
