"""The script form FILE:function."""

from dataclasses import replace
from typing import Self

from perfcore.subjects.script_file import ScriptFile
from perfcore.subjects.scripts import Script
from perfcore.worker.protocol import CaseSpec


class FunctionScript(Script):
    form, usage, precedence = "function", "FILE:function", 10

    @classmethod
    def recognize(cls, file: ScriptFile) -> Self | None:
        named = file.entry not in ("", "__main__") and file.source is not None
        return cls(file.path, file.entry) if named else None

    @property
    def spec(self) -> CaseSpec:
        return replace(super().spec, arguments=(self.function,))
