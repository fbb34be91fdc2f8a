"""What was piped into the command, kept in a file so that every run of a program can read it."""

import hashlib
import os
import re
import select
import stat
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from perfcore.support.errors import PerfcoreError
from perfcore.support.progress import warn
from perfcore.support.scratch import scratch_root
from perfcore.support.units import format_bytes
from perfcore.worker.programs.invocation import UNREADABLE

_LARGEST = 500_000_000
# For how long a pipe may be silent: before its first byte, which may never come, and after that.
_FIRST_SECONDS = 5
_LATER_SECONDS = 60
_CHUNK = 1 << 20

# In a file's source: it reads standard input; or it may, through a program or a library.
READS_INPUT = re.compile(rb"\bstdin\b|(?<![\w.])input\(|\bfileinput\b|\b(open|fdopen|read)\(0\b")
MAY_READ_INPUT = re.compile(rb"\b(subprocess|os\.system|os\.popen|os\.exec\w+|FileType|click|typer)\b")
NO_INPUT = "it may read standard input, and was given none. Pipe that in, or write < FILE."


class StandardInput:
    """A descriptor that is read at most once, and only when a program turns out to need it.

    A pipe may be one that nobody will close, or hold the next lines of the shell loop that runs perfcore.
    """

    def __init__(self, descriptor: int = 0) -> None:
        self._descriptor = descriptor
        self._path = ""
        self._copy: IO[bytes] | None = None
        self._digest = hashlib.sha256()

    def path(self, wanted: bool) -> str:
        """The file for a run's standard input. A pipe is left alone unless its contents are `wanted`."""
        if self._path:
            return self._path
        if self._is_none():
            self._path = os.devnull
        elif stat.S_ISREG(os.fstat(self._descriptor).st_mode):
            self._path = self._kept(self._of_file())
        elif not wanted:
            return UNREADABLE
        elif self._has_more(_FIRST_SECONDS):
            self._path = self._kept(self._of_pipe())
        else:
            warn(f"standard input has been silent for {_FIRST_SECONDS} s, so the program gets none.")
            self._path = UNREADABLE
        return self._path

    @property
    def digest(self) -> str:
        """Of what has been kept. It tells one input from another, and is empty where there is none."""
        return self._digest.hexdigest() if self._copy else ""

    def _is_none(self) -> bool:
        """Whether it is a terminal, or the null device, or closed or unreadable as under nohup."""
        with suppress(OSError):
            null = os.path.samestat(os.fstat(self._descriptor), os.stat(os.devnull))
            return null or os.isatty(self._descriptor) or bool(os.read(self._descriptor, 0))
        return True

    def _has_more(self, seconds: float) -> bool:
        return bool(select.select([self._descriptor], [], [], seconds)[0])

    def _of_file(self) -> Iterator[bytes]:
        """Its position stays, for whoever reads on."""
        position = os.lseek(self._descriptor, 0, os.SEEK_CUR)
        while chunk := os.pread(self._descriptor, _CHUNK, position):
            position += len(chunk)
            yield chunk

    def _of_pipe(self) -> Iterator[bytes]:
        while self._has_more(_LATER_SECONDS):
            if not (chunk := os.read(self._descriptor, _CHUNK)):
                return
            yield chunk
        raise PerfcoreError(
            f"Standard input has been silent for {_LATER_SECONDS} s, and has not ended. Every run needs all "
            "of it: save it, and write < FILE."
        )

    def _kept(self, chunks: Iterator[bytes]) -> str:
        for chunk in chunks:
            self._copy = self._copy or tempfile.NamedTemporaryFile(dir=scratch_root().path)  # noqa: SIM115
            self._digest.update(chunk)
            self._copy.write(chunk)
            if self._copy.tell() > _LARGEST:
                raise PerfcoreError(
                    f"Standard input is past the limit of {format_bytes(_LARGEST)}. Give less, or have the "
                    "program open the file itself."
                )
        if not self._copy:
            return os.devnull
        self._copy.flush()
        return self._copy.name
