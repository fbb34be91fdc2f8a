"""What a trial is, and the first guesses: the frameworks' known switches, and another number of threads."""

import os
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from perfcore.analyses.explain.profiles import Profile
from perfcore.releases.frameworks import FRAMEWORKS
from perfcore.sides.side import ResolvedSide
from perfcore.support.masking import without_secrets
from perfcore.timing.cores import CORES
from perfcore.timing.plans import CaseRef

# The share of a step that has to be native, or in hashing tensors, for a switch of that kind to matter.
_MUCH_NATIVE, _MUCH_HASHING = 0.3, 0.02
# Kernels that are threaded or replaced gain nothing on steps shorter than this.
_LONG_ENOUGH = 0.001


@dataclass(frozen=True)
class Trial:
    """A change to try against the new side: a side in the same environment, or for a mode another `case`."""

    kind: Literal["switch", "dependency", "mode"]
    label: str
    side: ResolvedSide
    case: CaseRef | None = None


def with_variables(side: ResolvedSide, assigned: Iterable[tuple[str, str]]) -> Trial:
    """The trial of some variables. A value that is a flag joins those that the variable has."""
    settings, values = side.spec.settings, dict[str, str]()
    for name, value in assigned:
        present = values.get(name, value_on(side, name))
        values[name] = f"{present} {value}".strip() if value.startswith("--") else value
    spec = replace(side.spec, settings=replace(settings, variables=(*settings.variables, *values.items())))
    label = " ".join(f"{name}={shlex.quote(without_secrets(value))}" for name, value in values.items())
    return Trial("switch", label, replace(side, spec=spec))


def value_on(side: ResolvedSide, variable: str) -> str:
    return dict(side.spec.settings.variables).get(variable, os.environ.get(variable, ""))


def known_switches(side: ResolvedSide, profile: Profile, seconds: float) -> Iterator[Trial]:
    """Yield the known switches that suit what the step loads and where its time goes, in any version."""
    settings = side.spec.settings

    def trial(label: str, **changes: Any) -> Trial:
        spec = replace(side.spec, settings=replace(settings, **changes))
        return Trial("switch", label, replace(side, spec=spec))

    native = profile.native_share >= _MUCH_NATIVE and settings.device == "cpu"
    long = native and seconds >= _LONG_ENOUGH
    hashing = sum(profile.shares[path] for path in profile.shares if any(f.role == "hashing" for f in path))
    holds = {"hashing": hashing >= _MUCH_HASHING, "xla": native and profile.notes.xla}
    holds["kernels"] = long and not profile.notes.xla
    offered = (each for name in FRAMEWORKS if name in profile.modules for each in FRAMEWORKS[name].switches)
    for switch in dict.fromkeys(each for each in offered if holds[each.when]):
        if not switch.variable:
            yield trial(switch.code.rpartition("\n")[2], prelude=switch.code)
        elif switch.variable[1] not in value_on(side, switch.variable[0]).split():
            yield with_variables(side, [switch.variable])
    if settings.thread_count > 1:
        yield trial("threads=1", threads=1)
    if long and settings.thread_count < (more := min(4, len(CORES.available()))):
        yield trial(f"threads={more}", threads=more)
