"""The messages with which the host tells a worker how to start a program."""

from __future__ import annotations

import os
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO

from ..protocol import CaseSpec, Message, decode, encode

# A special value for `Invocation.stdin` that makes every read fail. A program that needs input then fails,
# instead of being timed on empty input.
UNREADABLE = "unreadable"
# A special case name that times the whole program and all its stretches in one run.
ALL_STRETCHES = "*"
# The reason given when a stretch or a %timeit is skipped.
NOT_REACHED = "the program's main process does not run these lines"


@dataclass(frozen=True)
class Timeit(Message):
    """One %timeit in a notebook: its `line` in the converted source, and the `name` of its case.

    `repeats` is true if the %timeit is inside a block, and so may run several times.
    """

    line: int
    name: str
    repeats: bool


@dataclass(frozen=True)
class Capture(Message):
    """A %%capture magic: the range of lines that it wraps in the notebook's text, and its options."""

    first_line: int
    last_line: int
    options: str


@dataclass(frozen=True)
class Notebook(Message):
    """A notebook, or a file with IPython magics, converted to Python source.

    `cells` holds the line of `text` at which each cell begins.
    """

    text: str
    cells: Sequence[int] = ()
    timeits: Sequence[Timeit] = ()
    captures: Sequence[Capture] = ()

    def place(self, line: int) -> str:
        """Convert a line number in `text` to a location for the user, such as `cell3:2`."""
        cell = bisect_right(self.cells, line)
        return f"cell{cell}:{line - self.cells[cell - 1] + 1}" if cell else str(line)


@dataclass(frozen=True)
class Invocation(Message):
    """A description of how to run a program.

    The program is the file at `CaseSpec.path`, unless `module`, `command` or `notebook` is set.
    `name` names the case that times the whole program, `folder` is the working directory, and
    `stdin` is the path of the input file. If `must_work` is true, a file is rejected if it only
    defines functions or classes and does no work worth timing.
    """

    name: str
    folder: str
    arguments: Sequence[str] = ()
    stdin: str = os.devnull
    module: str = ""
    command: str = ""
    notebook: Notebook | None = None
    must_work: bool = False

    def spec(self, form: str, path: str) -> CaseSpec:
        return CaseSpec(form, self.name, path, (encode(self),))

    @staticmethod
    def of(spec: CaseSpec) -> Invocation:
        invocation: Invocation = decode(spec.arguments[0])
        return invocation


def opened_input(path: str) -> IO[bytes]:
    return open(os.devnull, "wb") if path == UNREADABLE else open(path, "rb")
