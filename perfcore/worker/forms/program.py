"""A whole program, timed from the start of its interpreter to the end. The arguments are the program's."""

from __future__ import annotations

import marshal
import subprocess
import sys
import tempfile
from time import perf_counter
from typing import Any

from .. import start
from ..protocol import BuildCase, BuildResult, CaseSpec, decode
from . import BuiltCase, Form, Unusable


class ProgramForm(Form):
    def build(self, request: BuildCase) -> BuiltCase:
        # The traced run comes first, and fills the disk's cache for the one that gives the times.
        trace = _run(request.case, traced=True)[3] if request.traced else None
        if request.traced and not trace:
            raise Unusable("the program ends with os._exit, which loses its profile. Use sys.exit")
        whole, imports, inside, _ = _run(request.case)
        case = BuiltCase(lambda: _run(request.case), first=BuildResult(whole))
        case.parts = {"imports": imports, "the rest": whole - imports} if imports else {}
        if trace:
            case.profile = profile = decode(trace)
            profile.plain = max(inside - imports, 0)
            profile.outside = {"imports": imports, "interpreter": whole - inside}
        return case


def _run(spec: CaseSpec, traced: bool = False) -> tuple[Any, ...]:
    """The run's seconds, and what `program_main` reports: those of imports and of the file, and a profile."""
    with tempfile.NamedTemporaryFile("rb") as report:
        mode = "traced" if traced else ""
        command = [sys.executable, start.__file__, "--program", report.name, mode, spec.path]
        began = perf_counter()
        status = subprocess.call([*command, *spec.arguments])
        seconds = perf_counter() - began
        if status:
            ending = f"exited with status {status}" if status > 0 else f"was ended by signal {-status}"
            raise Unusable(f"the program {ending}")
        # A program that ends with os._exit reports nothing.
        return (seconds, *marshal.loads(report.read() or marshal.dumps((0, 0, None))))


FORM = ProgramForm()
