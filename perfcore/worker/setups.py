"""Turns of a case that is set up anew for every call, where the setup may cost far more than the call."""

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

# The seconds of setups after which a turn ends, and those from which a lead-in call would be cold again.
_SETUPS_A_TURN = 0.005
_COLD_AGAIN = 0.02
# Up to this length a call that follows a setup spends much of its time on refilling the caches.
_SHORT_CALL = 1e-3
# A setup of fewer times its call's length leaves them warm enough.
_COSTLY = 10
# Cold caches may double a call, by up to the first of these. They also add the second to any call, and the
# third for each line or call that it runs, up to the fourth. More than that is work that only it does.
_MOST_DOUBLED = 100e-6
_COLD_START = 20e-6
_COLD_EVENT = 0.3e-6
_MOST_FOR_EVENTS = 60e-6
_ATTEMPTS = 3
_REPEATS = 100
_REPEATING_SECONDS = 0.005


def take_turn(case: BuiltCase, calls: int, lead_in: int) -> Turn:
    """Times these calls, or fewer if their setups would take long."""
    if case.between is None:
        if case.many_steps is None:
            return time.turn(case, calls, lead_in)
        case.many_steps(lead_in)
        at_once = time.turn(replace(case, step=partial(case.many_steps, calls)), 1)
        return replace(at_once, calls=calls, lead_in=lead_in)
    calls = max(1, min(calls, int(_SETUPS_A_TURN / case.setup_seconds))) if case.setup_seconds else 1
    lead_in = lead_in if case.setup_seconds < _COLD_AGAIN else 0
    start = perf_counter()
    turn = time.turn(case, calls, lead_in)
    turn.untimed = max(perf_counter() - start - turn.wall * (1 + lead_in / calls), 0)
    case.setup_seconds = turn.untimed / (calls + lead_in)
    return turn


def make_calls(case: BuiltCase, calls: int, seconds: float) -> None:
    """Make so many untimed calls, or as many as fit in the time.

    Setups for which there is no time are left out, if the call leaves its inputs as they were.
    """
    deadline = perf_counter() + seconds
    between = case.between
    if between and case.inputs and case.setup_seconds * calls > seconds / 4:
        between()
        with suppress(Exception):
            before = _digest(case.inputs())
            case.step()
            between = None if _digest(case.inputs()) == before else between
    for _ in range(calls):
        if perf_counter() > deadline:
            break
        if between:
            between()
        case.step()
    case.pending.wait()


def can_drop_setup(case: BuiltCase) -> bool:
    """Whether the call is too short to time after its setup, and does the same work when it is repeated.

    It must leave its inputs as they were, run the same lines and calls, and take about as long.
    """
    if case.between is None or case.inputs is None:
        return False
    cold = _short_call_after_setup(case.between, case.step)
    if cold is None:
        return False
    case.between()
    try:
        before, first = _digest(case.inputs()), _events(case.step)
        if _digest(case.inputs()) != before:
            return False
        warm = min(_seconds(case.step) for _ in range(min(_REPEATS, int(_REPEATING_SECONDS / cold) + 1)))
        unchanged = _events(case.step) == first and _digest(case.inputs()) == before
    # Inputs that cannot be pickled cannot be checked, and a call that fails unprepared needs its setup.
    except Exception:
        return False
    allowed = warm + min(warm, _MOST_DOUBLED) + _COLD_START + min(len(first) * _COLD_EVENT, _MOST_FOR_EVENTS)
    # Another program may have made one attempt longer.
    for _ in range(_ATTEMPTS if unchanged else 0):
        if cold <= allowed:
            return True
        case.between()
        cold = _seconds(case.step)
    return False


def drop_setup(case: BuiltCase) -> None:
    """Sets the case up for the last time."""
    if case.between:
        case.between()
    case.between = None
    case.setup_seconds = 0


def inputs_of(function: Any, *arguments: Any) -> list[Any]:
    """The data that a function is seen to use: its arguments, its object's attributes, and its globals."""
    code = getattr(function, "__code__", None)
    names = getattr(function, "__globals__", {})
    used = [names[name] for name in getattr(code, "co_names", ()) if name in names]
    owner = getattr(getattr(function, "__self__", None), "__dict__", {})
    return [*arguments, *used, *owner.values()]


def _short_call_after_setup(between: Callable[[], Any], step: Callable[[], Any]) -> float | None:
    """The call's seconds, if it is short beside its setup. Another program may spoil one attempt."""
    for _ in range(_ATTEMPTS):
        setup = _seconds(between)
        call = _seconds(step)
        if call < min(_SHORT_CALL, setup / _COSTLY):
            return max(call, 1e-9)
        if call > 2 * min(_SHORT_CALL, setup / _COSTLY) + _COLD_START:
            break
    return None


def _seconds(function: Callable[[], Any]) -> float:
    start = perf_counter()
    function()
    return perf_counter() - start


def _digest(inputs: list[Any]) -> bytes:
    digest = hashlib.sha256()
    # Modules, functions and classes are code. Any other object may hold state, even one that can be called.
    data = [each for each in inputs if not isinstance(each, (ModuleType, FunctionType, type))]
    pickle.Pickler(SimpleNamespace(write=digest.update), protocol=4).dump(data)
    return digest.digest()


def _events(step: Callable[[], Any]) -> list[object]:
    """Each line that one call runs, and each function that it calls."""
    seen: list[object] = []

    def note(frame: FrameType, event: str, argument: Any) -> Any:
        seen.append((frame.f_code, frame.f_lineno, event))
        return note

    # A garbage collection would run finalizers and callbacks, which are no part of the call.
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
