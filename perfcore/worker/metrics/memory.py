"""Measures peak resident memory, from the start of the interpreter to the end of a few calls.

perfcore's main process adds the memory of any child processes to this reading.
"""

from __future__ import annotations

from .. import system
from ..cases import BuiltCase
from ..protocol import MemoryUse, MetricValue

# Extra calls after the first. Only these may hold a new result and the previous result at the same time.
_CALLS = 2
# Below this many bytes, a part is not reported, because its ratio would be mostly rounding error.
_MIN_PART_BYTES = 2_000_000


class _ForkStart:
    """The sizes, in bytes, from which a forked process estimates the peak memory of its imports.

    The imports ran in the parent, so the child's own peak omits them. `resident` is the child's
    initial resident size. `excess` is how far the parent's peak exceeded its size at the fork. The
    estimate is their sum.
    """

    resident = 0
    excess = 0


def note_interpreter() -> None:
    resident, peak = system.memory()
    _ForkStart.excess = peak - resident


def note_fork() -> None:
    _ForkStart.resident = system.memory()[0]


def use(case: BuiltCase) -> MemoryUse:
    if case.peak_memory:
        return MemoryUse(case.peak_memory, case.peak_memory)
    resident, peak = system.memory()
    return MemoryUse(
        resident, max(peak, _ForkStart.resident + _ForkStart.excess), system.largest_ended_child()
    )


def read(case: BuiltCase) -> MetricValue:
    if case.peak_memory:
        return MetricValue(case.peak_memory)
    for _ in range(_CALLS):
        if case.between:
            case.between()
        case.step()
    peak = use(case).peak
    rest = peak - _ForkStart.resident
    if system.LINUX and not case.peak_memory and rest >= _MIN_PART_BYTES:
        return MetricValue(peak, {"imports": _ForkStart.resident, "the rest": rest})
    return MetricValue(peak)
