"""Saving the command's standard input to a file, so that every run of a program can read it."""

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
# The timeouts for a silent pipe: before its first byte, which may never come, and between later reads.
_FIRST_SECONDS = 5
_LATER_SECONDS = 60
_CHUNK = 1 << 20

# Signs in a file's source that it reads standard input, or may do so through a subprocess or a library.
READS_INPUT = re.compile(rb"\bstdin\b|(?<![\w.])input\(|\bfileinput\b|\b(open|fdopen|read)\(0\b")
MAY_READ_INPUT = re.compile(rb"\b(subprocess|os\.system|os\.popen|os\.exec\w+|FileType|click|typer)\b")
NO_INPUT = "it may read standard input, and was given none. Pipe that in, or write < FILE."


class StandardInput:
    """The command's standard input, which is read at most once and only if a program needs it.

    Reading a pipe needlessly is harmful. It may never be closed, or it may hold the next lines of a shell
    loop that runs perfcore.
    """

    def __init__(self, descriptor: int = 0) -> None:
        self._descriptor = descriptor
        self._path = ""
        self._copy: IO[bytes] | None = None
        self._digest = hashlib.sha256()

    def path(self, wanted: bool) -> str:
        """Return the path of the file to use as a measured program's standard input.

        If perfcore's own input is a pipe, it is read and saved to that file only if `wanted` is true.
        """
        if self._path:
            return self._path
        if self._is_absent():
            self._path = os.devnull
        elif stat.S_ISREG(os.fstat(self._descriptor).st_mode):
            self._path = self._save(self._file_chunks())
        elif not wanted:
            return UNREADABLE
        elif self._has_more(_FIRST_SECONDS):
            self._path = self._save(self._pipe_chunks())
        else:
            warn(f"standard input has been silent for {_FIRST_SECONDS} s, so the program gets none.")
            self._path = UNREADABLE
        return self._path

    @property
    def digest(self) -> str:
        """A hash of the saved input, or an empty string if there is none."""
        return self._digest.hexdigest() if self._copy else ""

    def _is_absent(self) -> bool:
        """Return whether the input is a terminal, the null device, closed, or unreadable as under nohup."""
        with suppress(OSError):
            null = os.path.samestat(os.fstat(self._descriptor), os.stat(os.devnull))
            return null or os.isatty(self._descriptor) or bool(os.read(self._descriptor, 0))
        return True

    def _has_more(self, seconds: float) -> bool:
        return bool(select.select([self._descriptor], [], [], seconds)[0])

    def _file_chunks(self) -> Iterator[bytes]:
        """Yield the rest of a regular file without moving its position, which other readers share."""
        position = os.lseek(self._descriptor, 0, os.SEEK_CUR)
        while chunk := os.pread(self._descriptor, _CHUNK, position):
            position += len(chunk)
            yield chunk

    def _pipe_chunks(self) -> Iterator[bytes]:
        while self._has_more(_LATER_SECONDS):
            if not (chunk := os.read(self._descriptor, _CHUNK)):
                return
            yield chunk
        raise PerfcoreError(
            f"Standard input has been silent for {_LATER_SECONDS} s, and has not ended. Every run needs all "
            "of it: save it, and write < FILE."
        )

    def _save(self, chunks: Iterator[bytes]) -> str:
        """Save the chunks to a temporary file and return its path, or the null device if there are none."""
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
