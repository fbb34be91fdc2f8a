"""A shell command with the side's environment active, timed as a whole program. See `forms/program.py`."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sys
from contextlib import suppress
from functools import partial
from typing import Any

from .. import prelude
from ..cases import BuiltCase, Unusable
from ..programs import command_site
from ..programs.invocation import Invocation
from ..programs.running import ProgramRun, run_process, scratch_file
from ..protocol import BuildCase, CaseSpec
from .program import ProgramForm

# They run a command in an environment of their own choice.
_OTHER_ENVIRONMENTS = re.compile(
    r"(uv|poetry|pdm|pipenv|hatch|conda|mamba|micromamba|pixi|pipx) run|uvx|tox|nox"
)


class CommandForm(ProgramForm):
    outside = "processes"

    def build(self, request: BuildCase) -> BuiltCase:
        case = super().build(request)
        # No one process speaks for a command, so its memory is read as that of any step's children.
        case.peak_memory = 0
        return case

    def run_once(self, spec: CaseSpec, **how: Any) -> ProgramRun:
        invocation = Invocation.of(spec)
        variables = _activated()
        _require_side(invocation.command, variables["PATH"])
        # With more to do afterwards, the shell stays as the parent of all that the command starts.
        command = ["/bin/sh", "-ec", f"{invocation.command}\n\nexit"]
        return run_process(lambda _: command, invocation, how, variables)


def _activated() -> dict[str, str]:
    """The variables with which `python`, and the project's own programs, are the side's."""
    programs: dict[str, list[str]] = {}
    for name in ("python", "python3"):
        found = shutil.which(name)
        if not (found and _is_of_side(found) and os.path.samefile(found, sys.executable)):
            programs[name] = []
    for folder in (os.path.join(each, "bin") for each in prelude.first_paths()):
        files = (os.path.join(folder, name) for name in (os.listdir(folder) if os.path.isdir(folder) else ()))
        programs.update({os.path.basename(file): [file] for file in files if _interpreter_of(file)})
    folders = {os.path.dirname(scratch_file("bin", n, partial(_starter, programs[n]))) for n in programs}
    imports = [os.path.dirname(command_site.__file__), os.environ.get("PYTHONPATH")]
    variables = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
    variables["PATH"] = os.pathsep.join([*folders, os.environ["PATH"]])
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, imports))
    return {**variables, "VIRTUAL_ENV": sys.prefix} if sys.prefix != sys.base_prefix else variables


def _starter(arguments: list[str]) -> bytes:
    return os.fsencode(f'#!/bin/sh\nexec {" ".join(map(shlex.quote, [sys.executable, *arguments]))} "$@"\n')


def _require_side(command: str, path: str) -> None:
    """Refuses a command that would run the same Python on every side. A program's full path is obeyed."""
    if prelude.first_paths() and "PYTHONPATH=" in command and not re.search(r"\$\{?PYTHONPATH", command):
        raise Unusable(
            "setting PYTHONPATH would drop the side's project. Write PYTHONPATH=FOLDER:$PYTHONPATH"
        )
    unquoted = re.sub(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""", "''", command)
    for part in re.split(r"[;&|(\n]", unquoted):
        words = re.sub(r"^\s*((\w+=\S*|env|time|exec|nice)\s+)*", "", part).split()
        other = _OTHER_ENVIRONMENTS.fullmatch(" ".join(words[:2])) or _OTHER_ENVIRONMENTS.fullmatch(
            "".join(words[:1])
        )
        if other and not {"--active", "--no-project"}.intersection(words):
            raise Unusable(f"`{other[0]}` would choose an environment other than the side's. Leave it out")
        found = shutil.which(words[0], path=path) if words and "/" not in words[0] else None
        if found and not _is_of_side(found) and _runs_other_python(found):
            raise Unusable(
                f"the side has no `{words[0]}`, and {found} runs another Python. Add its package to the "
                "side, or write its full path if that is meant"
            )


def _is_of_side(program: str) -> bool:
    return program.startswith((os.path.dirname(sys.executable) + os.sep, os.environ["PERFCORE_SCRATCH"]))


def _runs_other_python(program: str) -> bool:
    if re.fullmatch(r"python[\d.]*", os.path.basename(program)) or "pyenv/shims/" in program:
        return True
    return _interpreter_of(program) not in ("", "env")


def _interpreter_of(program: str) -> str:
    """The Python that a script's first lines name, or `env` if they look it up, or nothing."""
    with suppress(OSError), open(program, "rb") as stream:
        # An installer puts a long path, or one with spaces, on a second line.
        named = re.match(rb"#!(?:/bin/sh\n'''exec' )?(.*python)", stream.read(4096))
        if named:
            return "env" if b"/env " in named[1] else os.fsdecode(named[1])
    return ""


FORM = CommandForm()
