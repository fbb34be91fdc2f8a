"""Messages and the progress bar. Both go to standard error, which leaves standard output for results."""

import os
import shutil
import sys
import textwrap
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, Any, TextIO, cast

from perfcore.support.masking import without_secrets

if TYPE_CHECKING:
    from rich.progress import Progress

# Verbosity is an environment variable, so that it reaches the asv commands that perfcore starts.
VERBOSE = "PERFCORE_VERBOSE"
_PLAIN_INTERVAL = 15
_ERASE_LINE = b"\r\x1b[2K"
_SHOW_CURSOR = b"\x1b[?25h"


class _BarStream:
    """A wrapper of standard error that discards writes which would cover the shell's prompt after Ctrl-Z."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.withdrawn = False
        self.was_suspended = False

    def write(self, text: str) -> None:
        with self.lock:
            if not (self.withdrawn or (self.was_suspended and _in_background())):
                sys.stderr.write(text)
                sys.stderr.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr, name)


class ProgressBar(AbstractContextManager["ProgressBar"]):
    """The progress display: a live bar on a terminal, or else a plain line at most every 15 seconds.

    Leaving its `with` block removes the bar.
    """

    def __init__(self) -> None:
        self._live: Progress | None = None
        self._next_line = 0.0
        self._stream = _BarStream()

    def show(self, text: str, done: float | None = None, status: str = "") -> None:
        """Update the display. `done` is the completed fraction, or None if that is unknown.

        A long `text` is cut to fit the terminal, but `status` is always shown whole.
        """
        if is_styled(sys.stderr):
            self._live = self._live or _new_bar(cast(TextIO, self._stream))
            (task,) = self._live.tasks
            task.total = None if done is None else 1
            self._live.update(task.id, description=without_secrets(text), completed=done, status=status)
            self._live.start()
        elif time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + _PLAIN_INTERVAL
            say(", ".join(filter(None, [text, status])))

    def write_above(self, stream: TextIO, text: str) -> None:
        if self._live:
            self._live.stop()
        print(text, file=stream, flush=True)
        if self._live:
            self._live.start()

    @contextmanager
    def withdrawn(self) -> Iterator[None]:
        """Hide the bar until the block has ended and the command is in the foreground again.

        A signal handler calls this, possibly in the middle of a write. It therefore bypasses Rich and the
        stream's buffer.
        """
        try:
            with self._stream.lock, suppress(OSError):
                self._stream.withdrawn = True
                self._stream.was_suspended = True
                if self._live:
                    # Under `make`, the shell may own the terminal already. Do not erase its prompt.
                    erase = b"" if _in_background() else _ERASE_LINE
                    os.write(sys.stderr.fileno(), erase + _SHOW_CURSOR)
            yield
        finally:
            self._stream.withdrawn = False

    def __exit__(self, *error: object) -> None:
        if self._live:
            self._live.stop()
        self._live = None


bar = ProgressBar()
# The warnings given so far in the current run.
run_warnings: list[str] = []


def _new_bar(stream: TextIO) -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn
    from rich.table import Column

    text = TextColumn("{task.description}", markup=False, table_column=Column(ratio=1, no_wrap=True))
    live = Progress(
        BarColumn(12),
        text,
        TextColumn("{task.fields[status]}", "cyan"),
        # Leave room for the terminal to echo ^C, which would otherwise wrap and leave the bar on screen.
        console=Console(file=stream, width=max(20, Console(stderr=True).width - 3)),
        # Redraw rarely, because drawing takes CPU time from the code being measured.
        refresh_per_second=2,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        expand=True,
    )
    live.add_task("", status="")
    return live


def say(message: str) -> None:
    lines = without_secrets(message).split("\n")
    if sys.stderr.isatty():
        # Wrap at spaces, or the terminal might split a number. An indented line is code, and is not wrapped.
        width = shutil.get_terminal_size().columns
        wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
        lines = [line if line.startswith(" ") else wrapper.fill(line) for line in lines]
    write_line(sys.stderr, "\n".join(lines))


@cache
def say_once(message: str) -> None:
    """Print a message, unless this process has printed it before."""
    say(message)


def warn(message: str) -> None:
    """Print a warning about the whole run now, and keep it for the report. Repeats are ignored."""
    warning = without_secrets(message)
    if warning not in run_warnings:
        run_warnings.append(warning)
        say(f"warning: {warning}")


def detail(message: str) -> None:
    """Print a message only under --verbose."""
    if is_verbose():
        say(message)


def is_verbose() -> bool:
    return bool(os.environ.get(VERBOSE))


def is_styled(stream: TextIO) -> bool:
    """Return whether the stream is a terminal on which colour and animation should be used."""
    unwanted = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or _in_c_locale()
    return stream.isatty() and not unwanted


def write_line(stream: TextIO, text: str) -> None:
    """Write a line, replacing any characters that the stream cannot encode.

    A closed pipe, as with `| head`, is ignored and does not change the exit status.
    """
    encoding = stream.encoding or "utf-8"
    if not encoding.lower().startswith("utf") or _in_c_locale():
        text = text.replace("µ", "u").replace("×", "x").replace("…", "...")
    try:
        bar.write_above(stream, text.encode(encoding, "replace").decode(encoding))
    except OSError as error:
        # Otherwise Python would flush the buffer again at exit, fail, and change the exit status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):
            raise OSError(error.errno, error.strerror, "Standard output") from None


def _in_background() -> bool:
    """Return whether another process group owns the terminal."""
    try:
        return os.tcgetpgrp(sys.stderr.fileno()) != os.getpgrp()
    except OSError:
        return False


def _in_c_locale() -> bool:
    """Return whether the locale is C or POSIX, where ASCII is expected although Python writes UTF-8."""
    return (os.environ.get("LC_ALL") or os.environ.get("LANG")) in ("C", "POSIX")
