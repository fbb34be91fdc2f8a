"""Choosing values to try for the environment variables and flags (switches) that a side reads.

The values are ranked by how likely they are to remove a slowdown, and are grouped to be tried together.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from perfcore.analyses.explain.switches.consulted import ConsultedSwitch

CHANGED_DEFAULT, NEW, AS_BEFORE = range(3)
# For each rank, the number of candidates that are tried at once.
_GROUP_SIZES = (2, 8, 16)
_OPPOSITES = {"1": "0", "true": "false", "True": "False", "TRUE": "FALSE", "on": "off", "yes": "no"}
_OPPOSITES |= {off: on for on, off in _OPPOSITES.items()}
# Turning these switches on only adds work and output.
_DEBUG_SWITCH = re.compile("(?i)debug|verbos|warn|print|show")
_GPU_SWITCH = re.compile("(?i)gpu|cud(a|nn)|cublas|rocm|hip_|tpu|triton|tensorrt|trt_|xpu|mps")


@dataclass(frozen=True)
class Candidate:
    """A value to try for an environment variable or a flag, in the hope of speeding up a case.

    `rank` says how likely the value is to help. From most to least likely, the ranks are:

    - CHANGED_DEFAULT: the variable or flag has a different default on each side.
    - NEW: only the new side reads it.
    - AS_BEFORE: neither of these applies.
    """

    switch: ConsultedSwitch
    value: str
    rank: int

    @property
    def assignment(self) -> tuple[str, str]:
        return self.switch.variable, f"{self.switch.flag}={self.value}" if self.switch.flag else self.value


def candidates(
    new: Mapping[str, ConsultedSwitch], old: Mapping[str, ConsultedSwitch] | None, device: str
) -> Iterator[Candidate]:
    for name, switch in new.items():
        before = switch if old is None else old.get(name)
        if not before:
            rank = NEW
        elif before.default == switch.default:
            rank = AS_BEFORE
        else:
            rank = CHANGED_DEFAULT
        old_default = before.default if before and rank == CHANGED_DEFAULT else None
        if switch.default in _OPPOSITES and (not old_default or old_default in _OPPOSITES):
            values = [_OPPOSITES[switch.default or ""]]
        elif old_default:
            values = [old_default]
        else:
            # With no known default, try both values. Any other default means that it is not a boolean.
            values = [] if switch.default else ["0", "1"]
        if _DEBUG_SWITCH.search(name) and not re.search("(?i)no|disable", name):
            values = [value for value in values if value in ("0", "false", "False", "FALSE", "off", "no")]
        if device == "gpu" or not _GPU_SWITCH.search(name):
            yield from (Candidate(switch, value, rank) for value in values)


def grouped(found: Sequence[Candidate]) -> list[list[Candidate]]:
    """Split candidate settings into groups, so that one run can try a whole group at once.

    The candidates in a group have the same `rank` (priority), and each sets a different variable
    or flag. Candidates with similar names are kept together.
    """
    groups: list[list[Candidate]] = []
    for each in sorted(
        found, key=lambda each: (each.rank, not each.switch.flag, each.value, each.switch.name)
    ):
        last = groups[-1] if groups else []
        fits = last and last[0].rank == each.rank and len(last) < _GROUP_SIZES[each.rank]
        if fits and all(other.switch != each.switch for other in last):
            last.append(each)
        else:
            groups.append([each])
    return groups
