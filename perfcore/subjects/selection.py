"""Which cases and sides a command was asked for."""

import re
from collections.abc import Sequence

from perfcore.support.errors import PerfcoreError, nearest
from perfcore.workloads import cases
from perfcore.workloads.declaration import Case


def headline_cases() -> list[Case]:
    return [case for case in cases().values() if case.headline]


def select_cases(patterns: Sequence[str]) -> list[Case]:
    """The cases whose name any pattern is found in; with no pattern, the headline cases."""
    if not patterns:
        return headline_cases()
    return [cases()[name] for name in select_names(patterns, list(cases()))]


def select_names(patterns: Sequence[str], names: Sequence[str]) -> list[str]:
    chosen: set[str] = set()
    for pattern in patterns:
        found = names_matching(pattern, names)
        if not found:
            # A pattern is usually a part of a name, so its parts are offered too.
            parts = {part for name in names for part in (name, name.rpartition("/")[0], *name.split("/"))}
            raise PerfcoreError(
                f"No case matches {pattern!r}. {nearest(pattern, sorted(filter(None, parts)))} "
                "`perfcore list` shows them all."
            )
        chosen.update(found)
    return [name for name in names if name in chosen]


def names_matching(pattern: str, names: Sequence[str]) -> list[str]:
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise PerfcoreError(
            f"{pattern!r} is not a regular expression: {error}. Write .* for any text, and \\( for a bracket."
        ) from None
    return [name for name in names if expression.search(name)]


def asv_pattern(names: Sequence[str]) -> str:
    """For asv's -b, which sees `module.Class.method('case')`."""
    return rf"\('({'|'.join(map(re.escape, names))})'\)"
