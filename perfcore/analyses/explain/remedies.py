"""What might win the time back: the frameworks' switches, and another number of threads."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from perfcore.analyses.explain.profiles import Profile
from perfcore.releases.frameworks import FRAMEWORKS
from perfcore.sides.side import ResolvedSide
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


def switches(side: ResolvedSide, profile: Profile, seconds: float) -> Iterator[Trial]:
    """Those that apply, by what the step loads and where its time goes. No version is asked for."""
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
            continue
        name, value = switch.variable
        present = dict(settings.variables).get(name, os.environ.get(name, ""))
        value = f"{present} {value}".strip() if value.startswith("--") else value
        if value != present:
            yield trial(f"{name}={value}", variables=(*settings.variables, (name, value)))
    if settings.threads > 1:
        yield trial("threads=1", threads=1)
    if long and settings.threads < (more := min(4, len(CORES.available()))):
        yield trial(f"threads={more}", threads=more)
