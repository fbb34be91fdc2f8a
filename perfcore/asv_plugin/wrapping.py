"""Replacing a function of asv by one that is handed the original."""

import inspect
from collections.abc import Callable
from typing import Any


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """`owner.name(...)` becomes `wrapper(original, ...)`. A class method arrives bound."""
    original = getattr(owner, name)
    if getattr(original, "wrapped_by", None) is wrapper:
        return

    def wrapped(*arguments: Any, **options: Any) -> Any:
        return wrapper(original, *arguments, **options)

    vars(wrapped)["wrapped_by"] = wrapper
    setattr(owner, name, staticmethod(wrapped) if inspect.ismethod(original) else wrapped)
