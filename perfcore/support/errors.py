"""The exceptions that reach the user as a message, without a traceback."""

import errno
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Self

from perfcore.support.masking import without_secrets

_REMEDIES = {
    errno.ENOSPC: "Free some space: `perfcore releases prune --keep 0` empties the store.",
    errno.EDQUOT: "Free some space, or raise your quota.",
    errno.EROFS: "Choose a folder that you can write to. PERFCORE_HOME moves the store.",
    errno.EACCES: "Fix its permissions, or choose another folder. PERFCORE_HOME moves the store.",
}


class PerfcoreError(Exception):
    """An error for the user. Its text says what failed, why, and what to do."""

    def __init__(self, message: str = "") -> None:
        super().__init__(without_secrets(message))

    def with_context(self, before: str, after: str = "") -> Self:
        """Return an error of the same type, with text added before and after its message."""
        return type(self)(f"{before}{self}{after}")


class Outage(PerfcoreError):
    """A failure of the disk or the network, which is not the fault of the package or version involved."""


@contextmanager
def suppress_unless_outage() -> Iterator[list[PerfcoreError]]:
    """Suppress a PerfcoreError, and append it to the yielded list. An Outage is still raised.

    Use this around an attempt that has a fallback.
    """
    errors: list[PerfcoreError] = []
    try:
        yield errors
    except Outage:
        raise
    except PerfcoreError as error:
        errors.append(error)


@contextmanager
def system_errors(what: str = "") -> Iterator[None]:
    """Turn an OSError into an Outage that suggests a remedy. The message starts with `what`."""
    try:
        yield
    except OSError as error:
        if not what:
            what = f"{error.filename} cannot be used" if error.filename else "A system call failed"
        remedy = _REMEDIES.get(error.errno or 0, "Fix that.")
        raise Outage(f"{what}: {error.strerror or error}. {remedy} Then run the command again.") from error


def require_posix() -> None:
    if sys.platform == "win32":
        raise PerfcoreError(
            "Measuring needs Linux or macOS, since it forks and signals processes. Use WSL or a container. "
            "`perfcore list` and `perfcore site` work here."
        )


def nearest(word: str, names: Iterable[str]) -> str:
    """Return a sentence that suggests the three names most similar to `word`."""
    return f"Nearest: {', '.join(get_close_matches(word, list(names), n=3, cutoff=0))}."
