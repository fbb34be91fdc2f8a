"""Runs a shell command in the side's environment, and times it from start to exit.

The timing code is shared with `forms/program.py`.
"""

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

# These tools run a command in an environment that they choose themselves.
_OTHER_ENVIRONMENTS = re.compile(
    r"(uv|poetry|pdm|pipenv|hatch|conda|mamba|micromamba|pixi|pipx) run|uvx|tox|nox"
)


class CommandForm(ProgramForm):
    outside = "processes"

    def build(self, request: BuildCase) -> BuiltCase:
        case = super().build(request)
        # A command may run several processes, so its memory is measured as that of the fork's children.
        case.peak_memory = 0
        return case

    def run_once(self, spec: CaseSpec, **how: Any) -> ProgramRun:
        invocation = Invocation.of(spec)
        variables = _side_variables()
        _require_side(invocation.command, variables["PATH"])
        # The trailing `exit` keeps the shell from exec'ing, so it stays the parent of all the command's
        # processes.
        command = ["/bin/sh", "-ec", f"{invocation.command}\n\nexit"]
        return run_process(lambda _: command, invocation, how, variables)


def _side_variables() -> dict[str, str]:
    """Return the environment variables with which to run a shell command on this side.

    PATH is set so that `python` and the project's console scripts use the side's interpreter.
    """
    programs: dict[str, list[str]] = {}
    for name in ("python", "python3"):
        found = shutil.which(name)
        if not (found and _belongs_to_side(found) and os.path.samefile(found, sys.executable)):
            programs[name] = []
    for folder in (os.path.join(each, "bin") for each in prelude.first_paths()):
        if not os.path.isdir(folder):
            continue
        for name in os.listdir(folder):
            file = os.path.join(folder, name)
            if _interpreter_of(file):
                programs[name] = [file]
    wrappers = [scratch_file("bin", name, partial(_wrapper_script, programs[name])) for name in programs]
    folders = set(map(os.path.dirname, wrappers))
    imports = [os.path.dirname(command_site.__file__), os.environ.get("PYTHONPATH")]
    variables = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
    variables["PATH"] = os.pathsep.join([*folders, os.environ["PATH"]])
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, imports))
    if sys.prefix != sys.base_prefix:
        variables["VIRTUAL_ENV"] = sys.prefix
    return variables


def _wrapper_script(arguments: list[str]) -> bytes:
    """Return the text of a shell script that runs `python ARGUMENTS "$@"` with the side's interpreter."""
    return os.fsencode(f'#!/bin/sh\nexec {" ".join(map(shlex.quote, [sys.executable, *arguments]))} "$@"\n')


def _require_side(command: str, path: str) -> None:
    """Raise `Unusable` if the shell command would run outside the side's environment, as `uv run` does.

    `path` is the value of PATH for the command. A program whose name contains a slash is always accepted,
    since the user chose it explicitly.
    """
    if prelude.first_paths() and "PYTHONPATH=" in command and not re.search(r"\$\{?PYTHONPATH", command):
        raise Unusable(
            "setting PYTHONPATH would drop the side's project. Write PYTHONPATH=FOLDER:$PYTHONPATH"
        )
    unquoted = re.sub(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""", "''", command)
    for part in re.split(r"[;&|(\n]", unquoted):
        words = re.sub(r"^\s*((\w+=\S*|env|time|exec|nice)\s+)*", "", part).split()
        if not words:
            continue
        other = _OTHER_ENVIRONMENTS.fullmatch(" ".join(words[:2])) or _OTHER_ENVIRONMENTS.fullmatch(words[0])
        if other and not {"--active", "--no-project"}.intersection(words):
            raise Unusable(f"`{other[0]}` would choose an environment other than the side's. Leave it out")
        found = shutil.which(words[0], path=path) if "/" not in words[0] else None
        if found and not _belongs_to_side(found) and _runs_other_python(found):
            raise Unusable(
                f"the side has no `{words[0]}`, and {found} runs another Python. Add its package to the "
                "side, or write the full path if you do mean that program"
            )


def _belongs_to_side(program: str) -> bool:
    return program.startswith((os.path.dirname(sys.executable) + os.sep, os.environ["PERFCORE_SCRATCH"]))


def _runs_other_python(program: str) -> bool:
    if re.fullmatch(r"python[\d.]*", os.path.basename(program)) or "pyenv/shims/" in program:
        return True
    return _interpreter_of(program) not in ("", "env")


def _interpreter_of(program: str) -> str:
    """Return the Python named in a script's shebang, "env" if it uses `env`, or "" if it names none."""
    with suppress(OSError), open(program, "rb") as stream:
        # Installers put the path on a second line if it is long or contains spaces.
        named = re.match(rb"#!(?:/bin/sh\n'''exec' )?(.*python)", stream.read(4096))
        if named:
            return "env" if b"/env " in named[1] else os.fsdecode(named[1])
    return ""


FORM = CommandForm()
