"""What might win the time back: known switches, and for our own cases the other modes."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from perfcore.analyses.explain.profiles import Profile
from perfcore.analyses.explain.trials import Trial
from perfcore.results.modes import task_of
from perfcore.sides.batches import Seat
from perfcore.sides.side import Side
from perfcore.subjects.subject import case_entrant
from perfcore.timing.cores import available
from perfcore.timing.interleaving import Entrant
from perfcore.timing.summary import Row
from perfcore.workloads import cases

# The share of a step that has to be native, or in hashing tensors, for a switch of that kind to matter.
_MUCH_NATIVE, _MUCH_HASHING = 0.3, 0.02
# Kernels that are threaded or replaced gain nothing on steps shorter than this.
_LONG_ENOUGH = 0.001
# Screened ratios this near the best cannot be told from it.
_AS_GOOD = 1.25


def switches(side: Side, profile: Profile, seconds: float) -> Iterator[Trial]:
    """Those that apply, by what the step loads and where its time goes. No version is asked for."""
    tensorflow, torch = ("tensorflow" in profile.modules), ("torch" in profile.modules)
    native = profile.native_share >= _MUCH_NATIVE and side.device == "cpu"
    hashing = sum(
        share
        for stack, share in profile.shares.items()
        if any(each.name in ("__hash__", "__eq__") and each.owner.startswith("tensorflow") for each in stack)
    )
    if hashing >= _MUCH_HASHING:
        yield _with_code(side, "import tensorflow as tf", "tf.compat.v1.disable_tensor_equality()")
    if native and profile.xla:
        flags = _variable(side, "XLA_FLAGS")
        yield _with_variable(side, "XLA_FLAGS", f"{flags} --xla_cpu_use_thunk_runtime=false".strip())
    if side.threads > 1:
        yield Trial("switch", "threads=1", replace(side, threads=1))
    if native and seconds >= _LONG_ENOUGH:
        if side.threads < (more := min(4, len(available()))):
            yield Trial("switch", f"threads={more}", replace(side, threads=more))
        # Which of the two is the default depends on the release and the processor.
        for value in "01" if tensorflow and not profile.xla else "":
            if _variable(side, "TF_ENABLE_ONEDNN_OPTS") != value:
                yield _with_variable(side, "TF_ENABLE_ONEDNN_OPTS", value)
        if torch:
            yield _with_code(side, "import torch", "torch.backends.mkldnn.enabled = False")


def _variable(side: Side, name: str) -> str:
    return dict(side.assigned).get(name, os.environ.get(name, ""))


def _with_variable(side: Side, name: str, value: str) -> Trial:
    return Trial("switch", f"{name}={value}", replace(side, assigned=(*side.assigned, (name, value))))


def _with_code(side: Side, opening: str, statement: str) -> Trial:
    return Trial("switch", statement, replace(side, prelude=f"{opening}\n{statement}"))


def other_modes(seat: Seat, entrant: Entrant) -> Iterator[Trial]:
    """Of the same framework and task. A constant mode does its work while tracing, and a floor less work."""
    case = cases().get(entrant.build.get("case", ""))
    for other in cases().values() if case else ():
        assert case
        alike = task_of(other) == task_of(case) and other.mode.framework == case.mode.framework
        honest = not (other.mode.task or other.mode.name.endswith("_constant"))
        if (
            other != case
            and alike
            and honest
            and not other.why_skipped(seat.environment.packages, seat.side.device)
        ):
            yield Trial("mode", f"mode={other.mode.name}", seat.side, case_entrant(seat.side, other))


def fastest_mode(screened: Sequence[tuple[Trial, Row]], entrant: Entrant) -> list[Trial]:
    """Among equals, the one most like the present mode, which asks the least change."""
    ratios = [(trial, row.ratio) for trial, row in screened if trial.kind == "mode" and row.ratio]
    best = min((ratio for _, ratio in ratios), default=0)
    present = set(cases()[entrant.build["case"]].mode.name.split("_")) if ratios else set()
    equals = sorted((each for each in ratios if each[1] <= _AS_GOOD * best), key=lambda each: each[1])
    equals.sort(key=lambda each: -len(present.intersection(each[0].label.split("_")[1:])))
    return [trial for trial, _ in equals[:1]]
