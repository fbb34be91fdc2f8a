"""What a script's step returned: a summary that another process can compare, and whether it is lazy."""

from __future__ import annotations

import itertools
import math
import numbers
from collections.abc import Awaitable, Iterator, Mapping
from typing import Any

_MOST_ITEMS = 200
_DEEPEST = 4


def summary(value: Any, depth: int = 0) -> Any:
    """Numbers, text, and lists and objects of them. None for anything else, which is then not compared."""
    if isinstance(value, numbers.Real):
        return float(value) if math.isfinite(value) else str(float(value))
    if isinstance(value, (str, bytes, complex)):
        return repr(value)[:_MOST_ITEMS]
    if depth > _DEEPEST or laziness(value, _DEEPEST):
        return None
    if isinstance(value, Mapping):
        items = itertools.islice(value.items(), _MOST_ITEMS)
        return {str(key): summary(item, depth + 1) for key, item in items}
    if isinstance(value, (list, tuple)):
        return [len(value), *(summary(item, depth + 1) for item in _spread(value))]
    value = value.detach() if hasattr(value, "detach") and hasattr(value, "numpy") else value
    value = value.numpy() if hasattr(value, "numpy") else value
    if not (hasattr(value, "ravel") and hasattr(value, "tolist")):
        return None
    entries = [summary(item, depth + 1) for item in _spread(value.ravel()).tolist()]
    return [int(value.size), *entries] if value.ndim else entries[0]


def _spread(items: Any) -> Any:
    return items[:: len(items) // _MOST_ITEMS + 1]


def laziness(value: Any, depth: int = 0) -> str | None:
    """What the value is, if its work may not have been done by the time that it was returned."""
    kind, package = type(value).__name__, type(value).__module__.partition(".")[0]
    if isinstance(value, Iterator):
        return f"a {kind} that nothing has read"
    if (
        isinstance(value, Awaitable)
        or "Future" in kind
        or kind in ("AsyncResult", "ApplyResult", "MapResult")
    ):
        return f"a {kind} that nothing has waited for"
    if package == "dask" or (package in ("jax", "jaxlib") and hasattr(value, "block_until_ready")):
        return f"a {package} result, which is computed later"
    if package == "tensorflow" and kind in ("Tensor", "SymbolicTensor", "Operation"):
        return "a node of a graph that nothing has run"
    if package in ("tensorflow", "torch") and any(
        word in str(getattr(value, "device", "")) for word in ("GPU", "cuda", "mps")
    ):
        return "a tensor that is still on the GPU"
    items = (
        value.values() if isinstance(value, Mapping) else value if isinstance(value, (list, tuple)) else ()
    )
    inner = (laziness(item, depth + 1) for item in itertools.islice(items, _MOST_ITEMS))
    return next(filter(None, inner), None) if depth < _DEEPEST else None
