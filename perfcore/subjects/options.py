"""Scripts that are given by a command-line option instead of a file: -m, --command and --stmt.

The classes here inherit two fields from `Script`, and use them differently. `function` holds the text of the
options, such as `-m json.tool`. `path` is a placeholder in the current directory, and need not exist.
"""

import re
import shlex
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from perfcore.subjects.program import ProgramScript
from perfcore.subjects.script_file import ScriptFile
from perfcore.subjects.scripts import Script, as_case_name
from perfcore.subjects.syntax import require_syntax
from perfcore.support.errors import PerfcoreError
from perfcore.worker.programs.invocation import Invocation
from perfcore.worker.protocol import CaseSpec


class ModuleProgram(ProgramScript):
    option = "-m"

    @classmethod
    def recognize(cls, file: ScriptFile) -> None:
        return None

    @classmethod
    def of_option(cls, text: str, arguments: Sequence[str]) -> Self:
        module = _values(text, "-m")
        if not all(part.isidentifier() or part.isalnum() for part in module.replace("-", "_").split(".")):
            raise PerfcoreError(
                f"-m {module} is not a module's name. Write it with dots, as in -m json.tool, and put its "
                "arguments after --."
            )
        program = cls(Path.cwd() / "-m", text, tuple(arguments))
        for main in (Path(*module.split("."), "__main__.py"), Path(f"{module.replace('.', '/')}.py")):
            if main.is_file():
                require_syntax(ScriptFile(main, "", ()).source, str(main))
        program.require_work()
        return program

    @property
    def name(self) -> str:
        return _values(self.function, "-m")

    def described(self) -> Invocation:
        return replace(super().described(), module=self.name)


class CommandProgram(ProgramScript):
    form = "command"
    run_form = "command"
    option = "--command"

    @classmethod
    def recognize(cls, file: ScriptFile) -> None:
        return None

    @classmethod
    def of_option(cls, text: str, arguments: Sequence[str]) -> Self:
        if arguments or not _values(text, "--command").strip():
            raise PerfcoreError(
                'Write the whole command in one pair of quotes: --command "tool --fast data".'
            )
        return cls(Path.cwd() / "--command", text)

    @property
    def name(self) -> str:
        return as_case_name(_values(self.function, "--command"))

    def described(self) -> Invocation:
        return replace(super().described(), command=_values(self.function, "--command"))


class StatementScript(Script):
    form = "statement"
    option = "--stmt"

    @classmethod
    def recognize(cls, file: ScriptFile) -> None:
        return None

    @classmethod
    def of_option(cls, text: str, arguments: Sequence[str]) -> Self:
        if arguments:
            raise PerfcoreError(
                "Only a whole program takes arguments, after -- or in args=. Put them in --setup."
            )
        script = cls(Path.cwd() / "--stmt", text)
        setup, statement = script.spec.arguments
        if not re.search(r"^\s*[^#\s]", statement, re.MULTILINE):
            raise PerfcoreError('--stmt has no code to time. Write it as for timeit: --stmt "sorted(data)".')
        require_syntax(setup, "--setup")
        require_syntax(statement, "--stmt")
        return script

    @property
    def name(self) -> str:
        return as_case_name(_values(self.function, "--stmt"))

    @property
    def spec(self) -> CaseSpec:
        parts = (textwrap.dedent(_values(self.function, each)) for each in ("--setup", "--stmt"))
        return replace(super().spec, arguments=tuple(parts))

    def known_names(self) -> list[str]:
        return [self.name]


def _values(text: str, option: str) -> str:
    """Return the option's values in `text`, joined with newlines if the option is repeated."""
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise PerfcoreError(f"The script {text!r} cannot be read: {error}.") from None
    given = words[::2]
    has_other_options = any(name not in (given[0], "--setup") for name in given)
    if len(words) % 2 or has_other_options:
        raise PerfcoreError(f"The script {text!r} is not one option with its value. Quote the value.")
    return "\n".join(value for name, value in zip(given, words[1::2], strict=True) if name == option)
