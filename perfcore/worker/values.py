"""Inspects the value that a timed call returned: summarizes it for comparison, and detects lazy results."""

from __future__ import annotations

import itertools
import math
import numbers
from collections.abc import AsyncIterator, Awaitable, Iterator, Mapping
from typing import Any

from . import frameworks

_ASYNC_RESULT_TYPES = ("AsyncResult", "ApplyResult", "MapResult")
_MAX_ITEMS = 200
# The limit on the number of items in a whole value, across all levels of nesting.
_MAX_LEAVES = 10_000
_MAX_DEPTH = 4


def summary(value: Any, depth: int = 0, budget: int = _MAX_LEAVES) -> Any:
    """Reduce a value to JSON-compatible numbers, strings, lists and dicts that another process can compare.

    Large containers are subsampled to at most `budget` items in total. Unsupported values become None and are
    not compared.
    """
    if isinstance(value, numbers.Real):
        return float(value) if math.isfinite(value) else str(float(value))
    if isinstance(value, (str, bytes, complex)):
        return repr(value)[:_MAX_ITEMS]
    if depth > _MAX_DEPTH or laziness(value, _MAX_DEPTH):
        return None
    most = min(budget, _MAX_ITEMS)
    if isinstance(value, Mapping):
        items = list(itertools.islice(value.items(), most))
        return {str(key)[:_MAX_ITEMS]: summary(item, depth + 1, budget // len(items)) for key, item in items}
    if isinstance(value, (list, tuple)):
        items = _evenly_spaced(value, most)
        return [len(value), *(summary(item, depth + 1, budget // len(items)) for item in items)]
    value = _hooks_for(value).on_host(value)
    if hasattr(value, "detach") and hasattr(value, "numpy"):
        value = value.detach()
    if hasattr(value, "numpy"):
        value = value.numpy()
    if not (hasattr(value, "ravel") and hasattr(value, "tolist")):
        return None
    items = _evenly_spaced(value.ravel(), most).tolist()
    entries = [summary(item, depth + 1, budget // len(items)) for item in items]
    return [int(value.size), *entries] if value.ndim else entries[0]


def _hooks_for(value: Any) -> type[frameworks.FrameworkHooks]:
    package = type(value).__module__.partition(".")[0]
    owners = (hooks for hooks in frameworks.hook_classes() if package in hooks.packages)
    return next(owners, frameworks.FrameworkHooks)


def _evenly_spaced(items: Any, most: int) -> Any:
    """Return at most `most` evenly spaced items of a sequence."""
    return items[:: len(items) // most + 1]


def laziness(value: Any, depth: int = 0, budget: int = _MAX_LEAVES) -> str | None:
    """Describe `value` if it stands for work that may not have run yet, and otherwise return None.

    Examples are an unread iterator and a future. Timing a call that returns one would miss that work. Lists,
    tuples and mappings are searched recursively.
    """
    kind = type(value).__name__
    package = type(value).__module__.partition(".")[0]
    if isinstance(value, AsyncIterator):
        return "an asynchronous iterator that nothing has read"
    if isinstance(value, Iterator):
        return f"a {kind} that nothing has read"
    if isinstance(value, Awaitable) or "Future" in kind or kind in _ASYNC_RESULT_TYPES:
        return f"a {kind} that nothing has waited for"
    if package == "dask":
        return "a dask result, which is computed later"
    of_framework = _hooks_for(value).laziness(value)
    if of_framework:
        return of_framework
    if depth >= _MAX_DEPTH or not isinstance(value, (Mapping, list, tuple)):
        return None
    items = value.values() if isinstance(value, Mapping) else value
    checked = list(itertools.islice(items, min(budget, _MAX_ITEMS)))
    for item in checked:
        description = laziness(item, depth + 1, budget // len(checked))
        if description:
            return description
    return None
