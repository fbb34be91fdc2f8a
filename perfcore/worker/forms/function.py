"""Loads one function of a script as a case. The function is called without arguments.

`CaseSpec.arguments` holds the function's dotted name and the file for standard input.
"""

from __future__ import annotations

import os
from functools import partial

from ..cases import BuiltCase, FoundCase, Unusable
from ..protocol import CaseSpec
from . import SCRIPT_MODULE
from .setup import StdinForm


class FunctionForm(StdinForm):
    def cases(self, spec: CaseSpec) -> dict[str, FoundCase]:
        function = module = self.load(spec)
        for part in spec.arguments[0].split("."):
            function = getattr(function, part, None)
        if not callable(function):
            own = [k for k, each in vars(module).items() if getattr(each, "__module__", "") == SCRIPT_MODULE]
            file = os.path.basename(spec.path)
            listed = ", ".join(own) or "none"
            raise Unusable(f"{file} has no function {spec.arguments[0]}. It has: {listed}")
        return {spec.name: FoundCase(partial(BuiltCase, function))}


FORM = FunctionForm()
