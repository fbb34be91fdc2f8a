"""Opening a stored JSON file, which may be damaged or come from a later perfcore."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from perfcore.support.errors import PerfcoreError
from perfcore.support.files import read_json, why

_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)


@contextmanager
def document_at(path: Path, kind: str, remedy: str) -> Iterator[Any]:
    """A file's contents. If the block cannot make sense of them, the error names the file as damaged."""
    try:
        yield read_json(path)
    except _DAMAGE as error:
        raise PerfcoreError(f"{path} is not a whole {kind} ({why(error)}). {remedy}") from None


def require_known_format(path: Path, stored: int, newest: int) -> None:
    if stored > newest:
        raise PerfcoreError(f"{path} was written by a later perfcore. Upgrade to read it.")
