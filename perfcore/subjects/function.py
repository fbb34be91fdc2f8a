"""Scripts given as FILE:function, for which a call of the named function is timed."""

from dataclasses import replace
from typing import Self

from perfcore.subjects.script_file import ScriptFile
from perfcore.subjects.scripts import Script
from perfcore.worker.protocol import CaseSpec


class FunctionScript(Script):
    form = "function"
    precedence = 10
    takes_input = True

    @classmethod
    def recognize(cls, file: ScriptFile) -> Self | None:
        if file.entry in ("", "__main__"):
            return None
        # Read the source now, so that an unreadable file is refused before anything is installed.
        _ = file.source
        return cls(file.path, file.entry)

    @property
    def spec(self) -> CaseSpec:
        return replace(super().spec, arguments=(self.function, self.input_path()))
