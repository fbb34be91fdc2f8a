"""Loads perfcore's built-in benchmarks (`perfcore.workloads`) from the commit being measured.

For these cases, `CaseSpec.arguments` holds only the version number of the benchmark.
"""

from __future__ import annotations

import importlib
import math
import sys
from functools import partial
from typing import Any

from .. import prelude
from ..cases import BuiltCase, SkipCase
from ..protocol import BuildCase, BuildResult, CaseSpec
from ..start import load_package
from . import Form

_SUITE = "_perfcore_benchmarks"


class BuiltInForm(Form):
    def load(self, spec: CaseSpec) -> None:
        _workloads().preload(spec.name)

    def build(self, request: BuildCase) -> BuiltCase:
        prelude.run()
        try:
            built = _workloads().build(request.case.name, request.seed, *request.case.arguments)
        except NotImplementedError as skipped:
            raise SkipCase(str(skipped)) from None
        first = built.measure("first_call")
        warm = built.measure("warm_call")
        result = BuildResult(first, None if math.isnan(warm) else warm)
        return BuiltCase(built.step, first=result, figure=partial(_tracked, built, request.case.name))


def _tracked(built: Any, case: str, folder: str, benchmark: str) -> float:
    """Run an asv `track_` benchmark on a case that is already built, and return the benchmark's value.

    `benchmark` has the form `module.Class.method`, and belongs to the suite in `folder`. The class's `setup`
    would build the case again, so it is skipped and the instance is given `built` instead.
    """
    if _SUITE not in sys.modules:
        load_package(_SUITE, folder)
    module, owner, method = benchmark.rsplit(".", 2)
    instance = getattr(importlib.import_module(f"{_SUITE}.{module}"), owner)()
    instance.case = built
    instance.step = built.step
    value = getattr(instance, method)(case)
    return float(value["samples"][0] if isinstance(value, dict) else value)


def _workloads() -> Any:
    try:
        return importlib.import_module("perfcore.workloads")
    except ModuleNotFoundError as error:
        if error.name != "perfcore.workloads":
            raise
        raise SkipCase("this commit has no workloads") from None


FORM = BuiltInForm()
