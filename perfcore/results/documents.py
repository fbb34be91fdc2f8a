"""Reading a stored JSON file that may be damaged or come from a later perfcore."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from perfcore.support.errors import PerfcoreError
from perfcore.support.files import read_json, reason_for

_SIGNS_OF_DAMAGE = (
    OSError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    RecursionError,
    OverflowError,
)


@contextmanager
def document_at(path: Path, kind: str, remedy: str) -> Iterator[Any]:
    """Yield the parsed contents of a JSON file.

    Raise PerfcoreError if the file cannot be read, or if the `with` block fails on malformed contents. In the
    message, `kind` names the type of file, and `remedy` tells the user what to do.
    """
    try:
        yield read_json(path)
    except _SIGNS_OF_DAMAGE as error:
        raise PerfcoreError(f"{path} is not a whole {kind} ({reason_for(error)}). {remedy}") from None


def require_known_format(path: Path, stored: int, newest: int) -> None:
    if stored > newest:
        raise PerfcoreError(f"{path} was written by a later perfcore. Upgrade to read it.")
