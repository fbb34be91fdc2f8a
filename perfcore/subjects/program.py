"""The script form that is a whole program."""

import ast
import re
from collections.abc import Mapping
from typing import Self

from perfcore.subjects.script_file import ScriptFile, is_main_guard
from perfcore.subjects.scripts import Script
from perfcore.timing.plans import CaseRef
from perfcore.worker.protocol import Discovered

_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_WORK = ast.Call | ast.For | ast.While | ast.With | ast.Raise | ast.comprehension | ast.BinOp


class ProgramScript(Script):
    form, usage, precedence = "program", "a whole program, with -- before its arguments", 40

    @classmethod
    def recognize(cls, file: ScriptFile) -> Self | None:
        if file.body is None:
            runs = not re.search(rb"def (setup\(\)|time_)", file.source)
        else:
            runs = any(map(is_main_guard, file.body)) or any(map(_does_work, file.statements))
        return cls(file.path, "", file.arguments) if runs or file.entry or file.arguments else None

    def known_names(self) -> list[str]:
        return [self.name]

    def to_discover(self) -> None:
        return None

    def cases(self, packages: Mapping[str, str], device: str, found: Discovered | None) -> list[CaseRef]:
        return [CaseRef(self.spec, preload=False, runs_once=True)]


def _does_work(statement: ast.stmt) -> bool:
    return not isinstance(statement, _DEFINITIONS) and any(isinstance(n, _WORK) for n in ast.walk(statement))
