"""Scripts that define a `setup()` which returns the function to time."""

import ast
from dataclasses import replace
from typing import Self

from perfcore.subjects.script_file import ScriptFile, required_arguments
from perfcore.subjects.scripts import Script
from perfcore.worker.protocol import CaseSpec


class SetupScript(Script):
    form = "setup"
    precedence = 30
    takes_input = True

    @classmethod
    def recognize(cls, file: ScriptFile) -> Self | None:
        if file.entry or not any(map(_is_returning_setup, file.statements)):
            return None
        file.require_not_called(["setup"])
        return cls(file.path)

    @property
    def spec(self) -> CaseSpec:
        return replace(super().spec, arguments=(self.input_path(),))

    def known_names(self) -> list[str]:
        return [self.name]


def _is_returning_setup(statement: ast.stmt) -> bool:
    if not (isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef) and statement.name == "setup"):
        return False
    returns = any(isinstance(node, ast.Return) and node.value for node in ast.walk(statement))
    return returns and not required_arguments(statement)
