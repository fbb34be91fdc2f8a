"""A user's script, in the form that the host has told from its text."""

from __future__ import annotations

import marshal
import os
import subprocess
import sys
import tempfile
from functools import partial
from time import perf_counter
from typing import Any, Callable

from .. import prelude
from ..metrics.time import Subject
from ..protocol import Message
from . import suite as suites
from .suite import Found, Skipped

# Not the file's own name, which may be that of a module that it imports.
_MODULE = "_perfcore_script"

_loaded: list[str] = []


class Unusable(Exception):
    """The script cannot be timed as it is."""


def load(script: Message) -> str:
    """Imports it, once, and gives the name of its module."""
    if not _loaded:
        path, name = script["path"], None
        if script["form"] in ("suite", "module"):
            suites.load_runner(script["runner"])
            name = suites.module_in_package(path)
        prelude.enter(path, [], in_package=bool(name) and os.path.isfile(path))
        if name:
            suites.cases(name, "")
        else:
            prelude.execute(path, _MODULE)
        _loaded.append(name or _MODULE)
    return _loaded[0]


def cases(script: Message) -> dict[str, Found]:
    name, file = load(script), os.path.basename(script["path"])
    module = sys.modules[name]
    if script["form"] == "function":
        function: Any = module
        for part in script["function"].split("."):
            function = getattr(function, part, None)
        if not callable(function):
            own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == name]
            raise Unusable(f"{file} has no function {script['function']}. It has: {', '.join(own) or 'none'}")
        return {script["name"]: Found(partial(Subject, function))}
    if script["form"] != "setup":
        found = suites.cases(name, f"{script['name']}." if name == _MODULE else "")
        if found:
            return found
    if not callable(getattr(module, "setup", None)):
        raise Unusable(
            f"{file} has nothing to time: no asv benchmarks named time_*, no setup(), and no statement that "
            f"does any work. Write {file}:FUNCTION for a function, or {file}:__main__ for its imports alone"
        )
    return {script["name"]: Found(partial(_from_setup, module.setup))}


def subject(script: Message, name: str) -> Subject:
    found = cases(script)
    # A module that could not be imported stands for all its benchmarks.
    nearest = name if name in found else next((each for each in found if name.startswith(f"{each}.")), None)
    if nearest is None:
        raise Skipped("the script does not define it there")
    return found[nearest].make()


def _from_setup(setup: Callable[[], Any]) -> Subject:
    step = setup()
    if not callable(step):
        raise Unusable(
            f"setup() returned {type(step).__name__}. It must return the function to time; "
            "to time the whole program, write FILE:__main__"
        )
    return Subject(step)


def run_program(script: Message, profile: bool = False) -> Message:
    """Its time, from the start of its interpreter to the end, and whatever it reported of itself."""
    starter = os.path.join(os.path.dirname(os.path.dirname(__file__)), "start.py")
    with tempfile.NamedTemporaryFile("rb") as report:
        command = [sys.executable, starter, "--program", report.name, "profile" * profile, script["path"]]
        start = perf_counter()
        status = subprocess.call([*command, *script["arguments"]])
        seconds = perf_counter() - start
        if status:
            ending = f"exited with status {status}" if status > 0 else f"was ended by signal {-status}"
            raise Unusable(f"the program {ending}")
        # A program that ends with os._exit reports nothing.
        return {**marshal.loads(report.read() or marshal.dumps({})), "first_call": seconds}
