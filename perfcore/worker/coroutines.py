"""Support for timing coroutines. Setups and timed calls share one event loop per process."""

from __future__ import annotations

import warnings
from functools import lru_cache
from itertools import repeat
from types import CoroutineType
from typing import Any, Callable


@lru_cache(maxsize=None)
def event_loop() -> Any:
    """Return the event loop that the user's code has set or used, or create a new loop."""
    # Imported lazily: most scripts never need asyncio, and it loads more slowly than the whole worker.
    import asyncio

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        try:
            loop = asyncio.get_event_loop()
        except RuntimeError:
            loop = None
    if loop is None or loop.is_closed():
        loop = asyncio.new_event_loop()
        asyncio.set_event_loop(loop)
    return loop


def finished(returned: Any) -> Any:
    """Run `returned` to completion and return its result if it is a coroutine. Otherwise return it as is."""
    return event_loop().run_until_complete(returned) if isinstance(returned, CoroutineType) else returned


def awaiting(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a function so that any coroutine it returns is run to completion."""
    return lambda *arguments: finished(function(*arguments))


def awaiting_many(step: Callable[[], Any]) -> Callable[[int], None]:
    """Return a function that awaits `step` a given number of times within one task.

    Entering the event loop takes many microseconds, which is too much to pay for every call.
    """

    async def in_a_row(calls: int) -> None:
        for _ in repeat(None, calls):
            await step()

    return lambda calls: finished(in_a_row(calls))
