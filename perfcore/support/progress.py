"""Messages and the one progress bar. They go to standard error, which keeps standard output for results."""

import os
import shutil
import sys
import textwrap
import time
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, TextIO

from perfcore.support.masking import without_secrets

if TYPE_CHECKING:
    from rich.progress import Progress

# A variable, so that it reaches the asv commands that perfcore starts.
VERBOSE = "PERFCORE_VERBOSE"
_PLAIN_INTERVAL = 15


class ProgressBar(AbstractContextManager["ProgressBar"]):
    """A live bar on a terminal, and otherwise a line at most every 15 s. Leaving its block removes it."""

    def __init__(self) -> None:
        self._live: Progress | None = None
        self._next_line = 0.0

    def show(self, text: str, done: float | None = None, status: str = "") -> None:
        """`done` is a fraction, where it is known. A long `text` is cut to fit, and `status` never is."""
        if is_styled(sys.stderr):
            self._live = self._live or _new_bar()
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

    def __exit__(self, *error: object) -> None:
        if self._live:
            self._live.stop()
        self._live = None


bar = ProgressBar()


def _new_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn
    from rich.table import Column

    text = TextColumn("{task.description}", markup=False, table_column=Column(ratio=1, no_wrap=True))
    live = Progress(
        *(BarColumn(12), text, TextColumn("{task.fields[status]}", "cyan")),
        # With room for the terminal to echo ^C, which would otherwise start a line and leave the bar behind.
        console=Console(stderr=True, width=max(20, Console(stderr=True).width - 3)),
        # Seldom, since drawing takes time from what is being measured.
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
        # Or the terminal would break a number in two. An indented line is code, and stays as it is.
        width = shutil.get_terminal_size().columns
        wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
        lines = [line if line.startswith(" ") else wrapper.fill(line) for line in lines]
    write_line(sys.stderr, "\n".join(lines))


def detail(message: str) -> None:
    """Says it only under --verbose."""
    if os.environ.get(VERBOSE):
        say(message)


def is_styled(stream: TextIO) -> bool:
    """Whether it is a terminal on which colour and movement are welcome."""
    unwanted = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or _in_c_locale()
    return stream.isatty() and not unwanted


def write_line(stream: TextIO, text: str) -> None:
    """Writes what the stream can encode. A reader that has left, as `head` does, changes no exit status."""
    encoding = stream.encoding or "utf-8"
    if not encoding.lower().startswith("utf") or _in_c_locale():
        text = text.replace("µ", "u").replace("×", "x").replace("…", "...")
    try:
        bar.write_above(stream, text.encode(encoding, "replace").decode(encoding))
    except OSError as error:
        # Or Python would try the rest of the buffer again as it exits, and fail with a status of its own.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):
            raise OSError(error.errno, error.strerror, "Standard output") from None


def _in_c_locale() -> bool:
    """Whether only ASCII is expected. Python writes UTF-8 there all the same."""
    return (os.environ.get("LC_ALL") or os.environ.get("LANG")) in ("C", "POSIX")
