"""What a long command has finished, kept until it ends so that it can resume."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path

from perfcore.support.errors import system_errors
from perfcore.support.files import home

_KEPT_SECONDS = 7 * 24 * 3600
_FIRST_LINE = "format 1"


def digest(described: object) -> str:
    return hashlib.sha256(ascii(described).encode()).hexdigest()[:16]


def journal_file(question: object, suffix: str) -> Path:
    """Those of commands that nobody came back to are dropped on the way."""
    folder = home() / "journals"
    for path in folder.glob("*"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                path.unlink()
    return folder / f"{digest(question)}{suffix}"


class Checklist:
    """For work that is stored elsewhere. It grows by lines, and one cut short by a kill matches nothing."""

    # Through it, several asv commands share the list of the `perfcore run` that started them.
    VARIABLE = "PERFCORE_CHECKLIST"

    def __init__(self, question: object) -> None:
        self._path = journal_file(question, ".txt")
        self._ticked: set[str] = set()
        with suppress(OSError, ValueError):
            first, *others = self._path.read_text(encoding="ascii").splitlines()
            self._ticked = set(others) if first == _FIRST_LINE else set()

    def has(self, item: object) -> bool:
        """As of this command's start."""
        return digest(item) in self._ticked

    def tick(self, item: object) -> None:
        with system_errors(f"{self._path} could not be written"):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a", encoding="ascii") as stream:
                stream.write(f"{'' if stream.tell() else _FIRST_LINE}\n{digest(item)}")

    def close(self) -> None:
        with suppress(OSError):
            self._path.unlink()
