"""Candidate remedies: settings that are known to help when a profile shows a particular symptom."""

import os
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from perfcore.analyses.explain.profiles import OUTSIDE, Profile
from perfcore.releases.frameworks import FRAMEWORKS, Sign, Switch
from perfcore.sides.side import ResolvedSide
from perfcore.support.masking import without_secrets
from perfcore.timing.cores import CORES
from perfcore.timing.plans import CaseRef

# Switches that apply to any code. Each framework lists its own as well.
_SWITCHES = (
    Switch("threads", threads=1, label="threads=1"),
    Switch("collection", "import gc\ngc.set_threshold(50_000, 20, 20)"),
    # glibc returns large blocks to the kernel at once, and the kernel must zero them again for the next
    # array.
    Switch(
        "page faults",
        variables=(("MALLOC_MMAP_THRESHOLD_", "1000000000"), ("MALLOC_TRIM_THRESHOLD_", "4000000000")),
    ),
)
# The smallest share of the time that counts as each sign.
_MUCH_NATIVE = 0.3
_MUCH_HASHING = 0.02
_MUCH_COLLECTION = 0.05
_MUCH_IN_KERNEL = 0.15
_MUCH_LOADING = 0.1
_MUCH_IN_MODULES = 0.2
# Threaded or alternative kernels gain nothing on calls shorter than this many seconds.
_LONG_ENOUGH = 0.001
# Compiling a model pays off within one run only if the program spends this many seconds in the model.
_WORTH_COMPILING = 30
_MOST_THREADS = 4


@dataclass(frozen=True)
class Trial:
    """A change to try on the new side, to see whether it makes the case faster.

    A "switch" changes a setting, and a "dependency" reverts packages to their old versions. A
    "mode" runs another implementation of a built-in case, which is given in `case`.
    """

    kind: Literal["switch", "dependency", "mode"]
    label: str
    side: ResolvedSide
    case: CaseRef | None = None


def with_settings(side: ResolvedSide, **changes: Any) -> ResolvedSide:
    return replace(side, spec=replace(side.spec, settings=replace(side.spec.settings, **changes)))


def values_of(side: ResolvedSide, assigned: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Return the environment variables to set on a side, given the (name, value) pairs in `assigned`.

    A value that starts with `--` is a flag. It is appended to the variable's current value, instead of
    replacing it.
    """
    values: dict[str, str] = {}
    for name, value in assigned:
        present = values.get(name, _value_on(side, name))
        values[name] = f"{present} {value}".strip() if value.startswith("--") else value
    return values


def label_of(values: dict[str, str]) -> str:
    return " ".join(f"{name}={shlex.quote(without_secrets(value))}" for name, value in values.items())


def known_switches(side: ResolvedSide, profile: Profile, seconds: float, is_alone: bool) -> Iterator[Trial]:
    """Yield a candidate fix for each setting that is known to help with a symptom in the profile.

    `is_alone` is true if a single side is being explained, rather than a difference between two.
    Only then are changes to the user's own code suggested.
    """
    settings = side.spec.settings
    signs = _signs_in(profile, side, seconds, is_alone)
    cores = min(_MOST_THREADS, len(CORES.available()))
    offered = [*_SWITCHES, Switch("spare cores", threads=cores, label=f"threads={cores}")]
    offered += [each for name in FRAMEWORKS if name in profile.modules for each in FRAMEWORKS[name].switches]
    for switch in dict.fromkeys(each for each in offered if signs[each.when]):
        if switch.code:
            label = switch.label or switch.code.rpartition("\n")[2]
            yield Trial("switch", label, with_settings(side, prelude=switch.code))
        elif switch.threads:
            yield Trial("switch", switch.label, with_settings(side, threads=switch.threads))
        elif any(value not in _value_on(side, name).split() for name, value in switch.variables):
            values = values_of(side, switch.variables)
            variables = (*settings.variables, *values.items())
            yield Trial("switch", label_of(values), with_settings(side, variables=variables))


def _signs_in(profile: Profile, side: ResolvedSide, seconds: float, is_alone: bool) -> dict[Sign, bool]:
    share_under = profile.share_under
    settings = side.spec.settings
    is_native = profile.native_share >= _MUCH_NATIVE and settings.device == "cpu"
    is_long = is_native and seconds >= _LONG_ENOUGH
    is_users = is_alone and not side.spec.subject.publishable
    in_modules = share_under(lambda each: each.file == "torch/nn/modules/module.py")
    repays = in_modules * seconds > _WORTH_COMPILING if profile.runs_once else seconds >= _LONG_ENOUGH
    return {
        "hashing": share_under(lambda each: each.role == "hashing") >= _MUCH_HASHING,
        "xla": is_native and profile.may_use_xla,
        "kernels": is_long and not profile.notes.xla,
        "threads": settings.thread_count > 1,
        "spare cores": is_long and settings.thread_count < min(_MOST_THREADS, len(CORES.available())),
        "collection": share_under(OUTSIDE["collection"].__eq__) >= _MUCH_COLLECTION,
        "page faults": is_long and profile.kernel_share >= _MUCH_IN_KERNEL,
        "data loading": is_users and share_under(lambda each: each.name == "_next_data") >= _MUCH_LOADING,
        "modules": is_users and in_modules >= _MUCH_IN_MODULES and repays,
    }


def _value_on(side: ResolvedSide, variable: str) -> str:
    return dict(side.spec.settings.variables).get(variable, os.environ.get(variable, ""))
