"""Writing for people. Progress goes to standard error, which keeps standard output for results."""

import os
import sys
from typing import TextIO

from perfcore.support.masking import without_secrets


def say(message: str) -> None:
    write_line(sys.stderr, without_secrets(message))


def write_line(stream: TextIO, text: str) -> None:
    """In what the terminal can show. A reader that has left, as `head` does, changes no exit status."""
    encoding = stream.encoding or "utf-8"
    if not encoding.lower().startswith("utf") or (
        stream in (sys.__stdout__, sys.__stderr__) and _in_c_locale()
    ):
        text = text.replace("µ", "u").replace("×", "x").replace("…", "...")
    try:
        print(text.encode(encoding, "replace").decode(encoding), file=stream, flush=True)
    except OSError as error:
        # Or Python would try the rest of the buffer again as it exits, and fail with a status of its own.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):
            raise OSError(error.errno, error.strerror, "Standard output") from None


def _in_c_locale() -> bool:
    """Python writes UTF-8 there all the same."""
    return (os.environ.get("LC_ALL") or os.environ.get("LANG")) in ("C", "POSIX")
