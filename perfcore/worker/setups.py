"""Times cases whose setup runs before every call, and may take far longer than the call itself."""

from __future__ import annotations

import gc
import hashlib
import pickle
import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import perf_counter
from types import FrameType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, Callable

from .cases import BuiltCase
from .metrics import time
from .protocol import Turn

# A turn makes only as many calls as fit in this many seconds of setups.
_SETUP_SECONDS_PER_TURN = 0.005
# After a setup this long the CPU caches are cold again, so lead-in calls would not help.
_LONG_SETUP_SECONDS = 0.02
# A call shorter than this spends much of its time refilling the CPU caches after a setup.
_SHORT_CALL_SECONDS = 1e-3
# A setup leaves the caches warm enough unless it takes at least this many times as long as the call.
_COSTLY_SETUP_RATIO = 10
# The extra time that cold caches can explain. They may double a call, adding at most `_MAX_DOUBLING_SECONDS`.
# They add `_COLD_START_SECONDS` to any call. They add `_COLD_EVENT_SECONDS` per executed line or function
# call, up to `_MAX_EVENT_SECONDS`. Anything more is real work that only the first call after a setup does.
_MAX_DOUBLING_SECONDS = 100e-6
_COLD_START_SECONDS = 20e-6
_COLD_EVENT_SECONDS = 0.3e-6
_MAX_EVENT_SECONDS = 60e-6
_ATTEMPTS = 3
_REPEATS = 100
_REPEATING_SECONDS = 0.005


def take_turn(case: BuiltCase, calls: int, lead_in: int) -> Turn:
    """Make `lead_in` untimed calls of the case, and then time `calls` calls.

    Fewer calls are made if the case has a slow setup that must run before every call.
    """
    if case.between is None:
        if case.many_steps is None:
            return time.turn(case, calls, lead_in)
        case.many_steps(lead_in)
        at_once = time.turn(replace(case, step=partial(case.many_steps, calls)), 1)
        return replace(at_once, calls=calls, lead_in=lead_in)
    affordable = int(_SETUP_SECONDS_PER_TURN / case.setup_seconds) if case.setup_seconds else 1
    calls = max(1, min(calls, affordable))
    if case.setup_seconds >= _LONG_SETUP_SECONDS:
        lead_in = 0
    start = perf_counter()
    turn = time.turn(case, calls, lead_in)
    turn.untimed = max(perf_counter() - start - turn.wall * (1 + lead_in / calls), 0)
    case.setup_seconds = turn.untimed / (calls + lead_in)
    return turn


def make_calls(case: BuiltCase, calls: int, seconds: float) -> None:
    """Call the case `calls` times without timing it, stopping early once `seconds` have passed.

    A case may have a setup that runs before every call. If repeating it would take too long, and a
    call does not modify its inputs, the setup runs only once.
    """
    deadline = perf_counter() + seconds
    between = case.between
    if between and case.inputs and case.setup_seconds * calls > seconds / 4:
        between()
        with suppress(Exception):
            before = _digest(case.inputs())
            case.step()
            if _digest(case.inputs()) == before:
                between = None
    for _ in range(calls):
        if perf_counter() > deadline:
            break
        if between:
            between()
        case.step()
    case.pending.wait()


def can_drop_setup(case: BuiltCase) -> bool:
    """Return whether the case's per-call setup should be skipped.

    A slow setup leaves the CPU caches cold, which distorts the timing of a very short call. The setup of such
    a call is skipped if the call does the same work when repeated without it. The call must leave its inputs
    unchanged, execute the same lines and function calls, and take about as long.
    """
    if case.between is None or case.inputs is None:
        return False
    cold = _short_call_after_setup(case.between, case.step)
    if cold is None:
        return False
    case.between()
    try:
        before = _digest(case.inputs())
        first = _events(case.step)
        if _digest(case.inputs()) != before:
            return False
        repeats = min(_REPEATS, int(_REPEATING_SECONDS / cold) + 1)
        warm = min(_seconds(case.step) for _ in range(repeats))
        unchanged = _events(case.step) == first and _digest(case.inputs()) == before
    # Unpicklable inputs cannot be checked, and a call that fails without its setup needs that setup.
    except Exception:
        return False
    if not unchanged:
        return False
    for_events = min(len(first) * _COLD_EVENT_SECONDS, _MAX_EVENT_SECONDS)
    allowed = warm + min(warm, _MAX_DOUBLING_SECONDS) + _COLD_START_SECONDS + for_events
    # Try several times, since another process may have slowed one attempt.
    for _ in range(_ATTEMPTS):
        if cold <= allowed:
            return True
        case.between()
        cold = _seconds(case.step)
    return False


def drop_setup(case: BuiltCase) -> None:
    """Run the case's per-call setup one last time, and disable it."""
    if case.between:
        case.between()
    case.between = None
    case.setup_seconds = 0


def inputs_of(function: Any, *arguments: Any) -> list[Any]:
    """Return the data that `function` probably reads.

    The list holds `arguments` and the globals that the function names. For a bound method, it also holds the
    attributes of the instance.
    """
    code = getattr(function, "__code__", None)
    names = getattr(function, "__globals__", {})
    used = [names[name] for name in getattr(code, "co_names", ()) if name in names]
    owner = getattr(getattr(function, "__self__", None), "__dict__", {})
    return [*arguments, *used, *owner.values()]


def _short_call_after_setup(between: Callable[[], Any], step: Callable[[], Any]) -> float | None:
    """Call the setup function `between`, then time one call of the benchmark function `step`.

    Return the call's duration if it is under `_SHORT_CALL_SECONDS` and much shorter than the
    setup. Otherwise return None. A call that narrowly misses these limits is timed again, since
    another process may have slowed it.
    """
    for _ in range(_ATTEMPTS):
        setup = _seconds(between)
        call = _seconds(step)
        if call < min(_SHORT_CALL_SECONDS, setup / _COSTLY_SETUP_RATIO):
            return max(call, 1e-9)
        if call > 2 * min(_SHORT_CALL_SECONDS, setup / _COSTLY_SETUP_RATIO) + _COLD_START_SECONDS:
            break
    return None


def _seconds(function: Callable[[], Any]) -> float:
    start = perf_counter()
    function()
    return perf_counter() - start


def _digest(inputs: list[Any]) -> bytes:
    digest = hashlib.sha256()
    # Skip modules, functions and classes. Any other object may hold state, even a callable one.
    data = [each for each in inputs if not isinstance(each, (ModuleType, FunctionType, type))]
    pickle.Pickler(SimpleNamespace(write=digest.update), protocol=4).dump(data)
    return digest.digest()


def _events(step: Callable[[], Any]) -> list[object]:
    """Call `step` once, and return a trace of every line and function call that it executes."""
    seen: list[object] = []

    def note(frame: FrameType, event: str, argument: Any) -> Any:
        seen.append((frame.f_code, frame.f_lineno, event))
        return note

    # A garbage collection would run finalizers and callbacks, which are not part of the call.
    was_collecting = gc.isenabled()
    gc.disable()
    sys.settrace(note)
    sys.setprofile(note)
    try:
        step()
    finally:
        sys.setprofile(None)
        sys.settrace(None)
        if was_collecting:
            gc.enable()
    return seen
