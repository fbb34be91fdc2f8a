"""What a script's step returned: a summary that another process can compare, and whether it is lazy."""

from __future__ import annotations

import itertools
import math
import numbers
from collections.abc import AsyncIterator, Awaitable, Iterator, Mapping
from typing import Any

from . import frameworks

_PENDING = ("AsyncResult", "ApplyResult", "MapResult")
_MOST_ITEMS = 200
# In a whole value, however it is nested.
_MOST_LEAVES = 10_000
_DEEPEST = 4


def summary(value: Any, depth: int = 0, room: int = _MOST_LEAVES) -> Any:
    """Numbers, text, and lists and objects of them. None for anything else, which is then not compared."""
    if isinstance(value, numbers.Real):
        return float(value) if math.isfinite(value) else str(float(value))
    if isinstance(value, (str, bytes, complex)):
        return repr(value)[:_MOST_ITEMS]
    if depth > _DEEPEST or laziness(value, _DEEPEST):
        return None
    most = min(room, _MOST_ITEMS)
    if isinstance(value, Mapping):
        items = list(itertools.islice(value.items(), most))
        return {str(key)[:_MOST_ITEMS]: summary(item, depth + 1, room // len(items)) for key, item in items}
    if isinstance(value, (list, tuple)):
        items = _spread(value, most)
        return [len(value), *(summary(item, depth + 1, room // len(items)) for item in items)]
    value = _hooks_for(value).on_host(value)
    value = value.detach() if hasattr(value, "detach") and hasattr(value, "numpy") else value
    value = value.numpy() if hasattr(value, "numpy") else value
    if not (hasattr(value, "ravel") and hasattr(value, "tolist")):
        return None
    items = _spread(value.ravel(), most).tolist()
    entries = [summary(item, depth + 1, room // len(items)) for item in items]
    return [int(value.size), *entries] if value.ndim else entries[0]


def _hooks_for(value: Any) -> type[frameworks.FrameworkHooks]:
    package = type(value).__module__.partition(".")[0]
    owners = (hooks for hooks in frameworks.hook_classes() if package in hooks.packages)
    return next(owners, frameworks.FrameworkHooks)


def _spread(items: Any, most: int) -> Any:
    return items[:: len(items) // most + 1]


def laziness(value: Any, depth: int = 0, room: int = _MOST_LEAVES) -> str | None:
    """What the value is, if its work may not have been done by the time that the clock stopped."""
    kind = type(value).__name__
    package = type(value).__module__.partition(".")[0]
    if isinstance(value, AsyncIterator):
        return "an asynchronous iterator that nothing has read"
    if isinstance(value, Iterator):
        return f"a {kind} that nothing has read"
    if isinstance(value, Awaitable) or "Future" in kind or kind in _PENDING:
        return f"a {kind} that nothing has waited for"
    if package == "dask":
        return "a dask result, which is computed later"
    of_framework = _hooks_for(value).laziness(value)
    if of_framework:
        return of_framework
    items = (
        value.values() if isinstance(value, Mapping) else value if isinstance(value, (list, tuple)) else ()
    )
    some = list(itertools.islice(items, min(room, _MOST_ITEMS)))
    inner = (laziness(item, depth + 1, room // len(some)) for item in some)
    return next(filter(None, inner), None) if depth < _DEEPEST else None
