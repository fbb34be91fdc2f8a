"""Tests that pytest collects and sets up.

The arguments are the other side's script if it has its own, and the rest of a node id, such as `::test_a`.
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
    """Its module is the `Collection` of the tests."""

    def load(self, spec: CaseSpec) -> Any:
        if self._module is None:
            side_first = SideFirst.installed(spec.arguments[0])
            _require_pytest()
            # Only now, since it imports pytest.
            from ..pytest_plugin.collecting import Collection

            side_first.import_package_around(spec.path)
            collection = Collection(spec.path, spec.arguments[1])
            for package in side_first.hidden():
                raise Unusable(
                    f"pytest imported {package} from the folder of the tests, in place of the side's own. "
                    f"Give a folder of tests inside {package}, or set PYTEST_ADDOPTS=--import-mode=prepend"
                )
            self._module = collection
        return self._module

    def cases(self, spec: CaseSpec) -> dict[str, FoundCase]:
        cases: dict[str, FoundCase] = self.load(spec).cases
        return cases

    def run(self, request: BuildCase, measure: Measure) -> None:
        """A test is measured from inside pytest's call of it, so its `make` runs it to its end."""
        found = self.seeded(request)
        self.load(request.case).measure = measure
        found.make()


def _require_pytest() -> None:
    """The side's own pytest, which has its plugins, comes before the one that it has been lent."""
    prelude.add_lent_packages()
    version = importlib.import_module("pytest").__version__
    if int(version.partition(".")[0]) < _OLDEST_PYTEST:
        raise Unusable(
            f"it has pytest {version}, and needs {_OLDEST_PYTEST} or later: add 'pytest>=7' to the side"
        )


FORM = PytestForm()
