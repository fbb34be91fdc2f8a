"""Selecting cases by the patterns of -b."""

import re
from collections.abc import Sequence

from perfcore.support.errors import PerfcoreError, nearest
from perfcore.support.patterns import is_found_in


def select_names(patterns: Sequence[str], names: Sequence[str]) -> list[str]:
    """Return the names that match any pattern. Raise an error if a pattern matches nothing."""
    chosen: set[str] = set()
    for pattern in patterns:
        found = names_matching(pattern, names)
        if not found:
            # A pattern is usually a part of a name, so its parts are offered too.
            parts = {part for name in names for part in (name, name.rpartition("/")[0], *name.split("/"))}
            raise PerfcoreError(
                f"No case matches {pattern!r}. {nearest(pattern, sorted(filter(None, parts)))} "
                "`perfcore list` shows them all, and `perfcore list SCRIPT` those of a script."
            )
        chosen.update(found)
    return [name for name in names if name in chosen]


def names_matching(pattern: str, names: Sequence[str]) -> list[str]:
    """Return the names that contain the pattern, as a regular expression or as text like `test_sum[100]`."""
    found = [name for name in names if is_found_in(pattern, name)]
    try:
        if not found:
            re.compile(pattern)
    except re.error as error:
        raise PerfcoreError(
            f"{pattern!r} is not a regular expression: {error}. Write .* for any text, and \\( for a bracket."
        ) from None
    return found


def asv_pattern(names: Sequence[str]) -> str:
    """Return a pattern for asv's -b that selects these cases. asv matches `module.Class.method('case')`."""
    return rf"\('({'|'.join(map(re.escape, names))})'\)"
