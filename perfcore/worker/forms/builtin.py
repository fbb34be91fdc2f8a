"""perfcore's own workloads, as the measured commit has them. The one argument is the task's version."""

from __future__ import annotations

import importlib
import math
from typing import Any

from .. import prelude
from ..protocol import BuildCase, BuildResult, CaseSpec
from . import BuiltCase, Form, SkipCase


class BuiltInForm(Form):
    def load(self, spec: CaseSpec) -> None:
        _workloads().preload(spec.name)

    def build(self, request: BuildCase) -> BuiltCase:
        prelude.run()
        try:
            built = _workloads().build(request.case.name, request.seed, *request.case.arguments)
        except NotImplementedError as skipped:
            raise SkipCase(str(skipped)) from None
        first, warm = built.measure("first_call"), built.measure("warm_call")
        return BuiltCase(built.step, first=BuildResult(first, None if math.isnan(warm) else warm))


def _workloads() -> Any:
    try:
        return importlib.import_module("perfcore.workloads")
    except ModuleNotFoundError as error:
        if error.name != "perfcore.workloads":
            raise
        raise SkipCase("this commit has no workloads") from None


FORM = BuiltInForm()
