"""The base class of the user's scripts, and the functions that detect which kind of script was given.

Each kind, such as a pytest suite or a whole program, is called a form.
"""

import importlib
import os
import pkgutil
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import ClassVar, Self

from perfcore.subjects.script_file import ScriptFile
from perfcore.subjects.selection import select_names
from perfcore.subjects.standard_input import READS_INPUT, StandardInput
from perfcore.subjects.subject import CasePairs, Subject
from perfcore.subjects.syntax import require_syntax
from perfcore.support.errors import PerfcoreError
from perfcore.support.masking import without_secrets
from perfcore.timing.plans import CaseRef, case_named
from perfcore.worker.protocol import CaseSpec, Discovered, Problem

_LONGEST_CODE = 50


@dataclass(frozen=True)
class Script(Subject):
    """A user's script. Each form of script is a subclass, in its own module of this package."""

    # The form's name. Unless `spec` is overridden, it also names a module in `worker/forms/`.
    form: ClassVar[str]
    # Forms with a lower number are tried first. From 10 on, they treat any remaining file as Python.
    precedence: ClassVar[int] = 0
    # A word that ends in one of these is taken for a script, never for a side.
    suffixes: ClassVar[tuple[str, ...]] = (".py",)
    # The command-line option that gives this form instead of a file.
    option: ClassVar[str] = ""
    # Whether the script is timed from its start to its exit.
    is_whole_program: ClassVar[bool] = False
    # Whether Python can compile the script's file as it is.
    is_python: ClassVar[bool] = True
    # Whether the script gets the command's standard input, if its source appears to read that.
    takes_input: ClassVar[bool] = False

    path: Path
    function: str = ""
    arguments: tuple[str, ...] = ()
    stdin: StandardInput | None = None

    @classmethod
    @abstractmethod
    def recognize(cls, file: ScriptFile) -> Self | None:
        """Return an instance for `file` if it is the kind of script that this class handles, or else None.

        An implementation must not import the file, since importing a program would run it.
        """

    @classmethod
    def of_option(cls, text: str, arguments: Sequence[str]) -> Self:
        """Return the script for option text such as `-m json.tool`.

        A subclass that sets `option` must override this method.
        """
        raise NotImplementedError

    @property
    def name(self) -> str:
        return f"{self.path.stem}.{self.function}" if self.function else self.path.stem

    @property
    def spec(self) -> CaseSpec:
        """The description of the script that is sent to its worker."""
        return CaseSpec(self.form, self.name, str(self.path), self.arguments)

    def given(self, stdin: StandardInput) -> Self:
        return replace(self, stdin=stdin)

    def may_read_input(self) -> bool:
        return self.takes_input and bool(READS_INPUT.search(ScriptFile(self.path, "", ()).source))

    def input_path(self) -> str:
        """Return the path of the file to use as the script's standard input."""
        return self.stdin.path(True) if self.stdin and self.may_read_input() else os.devnull

    def input_digest(self) -> str:
        return self.stdin.digest if self.stdin and self.input_path() != os.devnull else ""

    def to_discover(self) -> CaseSpec | None:
        return self.spec

    def cases(self, packages: Mapping[str, str], device: str, found: Discovered | None) -> list[CaseRef]:
        assert found
        libraries = tuple(found.libraries) if found.can_fork else ()
        return [
            CaseRef(
                replace(self.spec, name=name), preload=found.can_fork, timeout=timeout, libraries=libraries
            )
            for name, timeout in found.timeouts.items()
        ]

    def files(self) -> list[Path]:
        if self.path.is_dir():
            return list(self.path.rglob("*.py"))
        return [self.path, *self.path.parent.glob("*.py")]

    def folders(self) -> list[Path]:
        return [self.path if self.path.is_dir() else self.path.parent]

    def pair(self, other: Self, old: list[CaseRef], new: list[CaseRef], patterns: Sequence[str]) -> CasePairs:
        """Pair the cases of two scripts by name, ignoring the script's name at the start of each case name.

        If each script has a single case, the two are paired whatever their names.
        """
        if old[0].runs_once != new[0].runs_once:
            raise PerfcoreError(
                "One script is a whole program and the other is not, so their times would not mean the same. "
                "Write FILE:__main__ for both, or FILE:function for both."
            )
        names = select_names(patterns or [""], list(dict.fromkeys(case.name for case in old + new)))
        if (self.path, self.function) == (other.path, other.function):
            olds, news = ({case.name: case for case in cases} for cases in (old, new))
            return {name: (case_named(name, olds), case_named(name, news)) for name in names}
        chosen = [[case for case in cases if case.name in names] for cases in (old, new)]
        old = chosen[0] or old
        new = chosen[1] or new
        if len(old) == len(new) == 1:
            return {":".join(dict.fromkeys([old[0].name, new[0].name])): (old[0], new[0])}
        first, second = (
            {case.name.removeprefix(f"{script.name}."): case for case in cases}
            for script, cases in zip((self, other), chosen, strict=True)
        )
        if not first.keys() & second.keys():
            old_names = ", ".join(case.name for case in old[:10])
            new_names = ", ".join(case.name for case in new[:10])
            raise PerfcoreError(
                f"The scripts have no case in common. One has {old_names}, and the other {new_names}. "
                "Give them the same names, or choose one of each with -b."
            )
        absent = CaseRef(self.spec, Problem("its script does not define it", skipped=True))
        return {name: (first.get(name, absent), second.get(name, absent)) for name in first | second}


@cache
def script_forms() -> list[type[Script]]:
    """Return every subclass of `Script` in this package, in the order in which they are tried on a file."""
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        importlib.import_module(f"{__package__}.{module.name}")
    forms = Script.__subclasses__()
    for form in forms:
        forms += form.__subclasses__()
    return sorted(forms, key=lambda form: form.precedence)


def option_form(word: str | Path | None) -> type[Script] | None:
    """Return the `Script` subclass that handles option text such as `-m json.tool`, or None if none does."""
    return next((f for f in script_forms() if f.option and str(word).startswith(f"{f.option} ")), None)


def script_named(word: str | Path, arguments: Sequence[str] = ()) -> Script:
    if given := option_form(word):
        return given.of_option(str(word), arguments)
    file = ScriptFile.named(word, arguments)
    script = next(filter(None, (form.recognize(file) for form in script_forms())))
    if script.is_python and script.path == file.path and file.path.is_file():
        require_syntax(file.source, file.path.name)
    if script.arguments != file.arguments:
        raise PerfcoreError(
            f"Only a whole program takes arguments, and {word} has something else to time. "
            f"Leave them out, or write {script.path.name}:__main__ to time it as a program."
        )
    return script


def as_case_name(code: str) -> str:
    """Shorten code to one line that can name a case, with secrets masked."""
    text = " ".join("; ".join(filter(None, map(str.strip, without_secrets(code).splitlines()))).split())
    return text if len(text) <= _LONGEST_CODE else f"{text[: _LONGEST_CODE - 3]}..."


def looks_like_script(word: str) -> bool:
    """Return whether a command-line word names a script rather than a side.

    Any folder other than a Python environment counts as a script. A word such as `jax-0.5` names a side, but
    could also be the name of a folder. The caller must check for that clash.
    """
    path = Path(os.path.expanduser(word))
    if re.match(r"\w+=", word) or (" " in word and not Path(word.partition(":")[0]).exists()):
        return False
    if path.is_dir():
        return not (path / "bin" / "python").exists()
    return has_script_suffix(word)


def has_script_suffix(word: str) -> bool:
    suffixes = tuple(suffix for form in script_forms() for suffix in form.suffixes)
    return re.sub(r"::.*|:[\w.]+$", "", word).endswith(suffixes)
