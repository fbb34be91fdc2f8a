"""How a program is started, as the host tells it to a worker."""

from __future__ import annotations

import os
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO

from ..protocol import CaseSpec, Message, decode, encode

# In place of a file of input: every read fails, so that no program is timed on input that it did not get.
UNREADABLE = "unreadable"
# In place of a case's name: the whole program, and in the same run every stretch.
ALL_STRETCHES = "*"
# Why a stretch or a %timeit is skipped.
NOT_REACHED = "the program's main process does not run these lines"


@dataclass(frozen=True)
class Timeit(Message):
    """A %timeit: its line in the notebook's text, and its case's name. In a block it `repeats`."""

    line: int
    name: str
    repeats: bool


@dataclass(frozen=True)
class Capture(Message):
    """A %%capture: the lines of the notebook's text that it wraps, and what follows its name."""

    first_line: int
    last_line: int
    options: str


@dataclass(frozen=True)
class Notebook(Message):
    """A notebook, or a file with magics, as Python. `cells` are the lines at which its cells begin."""

    text: str
    cells: Sequence[int] = ()
    timeits: Sequence[Timeit] = ()
    captures: Sequence[Capture] = ()

    def place(self, line: int) -> str:
        """A line of the text, as the user would look for it."""
        cell = bisect_right(self.cells, line)
        return f"cell{cell}:{line - self.cells[cell - 1] + 1}" if cell else str(line)


@dataclass(frozen=True)
class Invocation(Message):
    """The program that is `name`d, and the `folder` that it runs in. `stdin` is a file.

    It is the file at its case's path, unless it is a `module`, a `command` or a `notebook`. One that
    `must_work` is refused if it only defines things.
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
