"""The one exception that reaches the user as a message, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class PerfcoreError(Exception):
    """Says what failed, why, and what to do."""


def nearest(word: str, names: Iterable[str]) -> str:
    """A sentence that offers the three names most like `word`."""
    return f"Nearest: {', '.join(get_close_matches(word, list(names), n=3, cutoff=0))}."
