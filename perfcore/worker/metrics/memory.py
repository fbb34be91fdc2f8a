"""Peak resident memory, from the interpreter's start to the end of a few calls. The host adds children's."""

from __future__ import annotations

from .. import system
from ..cases import BuiltCase
from ..protocol import MemoryUse, MetricValue

# After the first, which may not yet hold both its own result and the one before.
_CALLS = 2
# The ratio of smaller parts would be one of rounding.
_LEAST_PART = 2_000_000


class _Start:
    """What a fork holds as it begins, and by how much its interpreter's imports once exceeded that."""

    resident = excess = 0


def note_interpreter() -> None:
    resident, peak = system.memory()
    _Start.excess = peak - resident


def note_fork() -> None:
    _Start.resident = system.memory()[0]


def use(case: BuiltCase) -> MemoryUse:
    if case.peak_memory:
        return MemoryUse(case.peak_memory, case.peak_memory)
    resident, peak = system.memory()
    return MemoryUse(resident, max(peak, _Start.resident + _Start.excess), system.largest_ended_child())


def read(case: BuiltCase) -> MetricValue:
    for _ in range(0 if case.peak_memory else _CALLS):
        if case.between:
            case.between()
        case.step()
    peak = use(case).peak
    divisible = system.LINUX and not case.peak_memory and peak - _Start.resident >= _LEAST_PART
    return MetricValue(
        peak, {"imports": _Start.resident, "the rest": peak - _Start.resident} if divisible else {}
    )
