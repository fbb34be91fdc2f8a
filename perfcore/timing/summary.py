"""From a comparison's samples to its result: the figures, the verdict and any warning."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import geometric_mean, median
from typing import Any

from perfcore.results.cases import CaseResult
from perfcore.stats.verdicts import smallest_visible
from perfcore.timing.plans import SIDES, PlannedComparison, skip_reason
from perfcore.timing.policy import SamplingPolicy, Tally


def known_result(comparison: PlannedComparison) -> CaseResult:
    """The result before anything is measured. It is final if a side is known to fail or to skip the case."""
    name, cases = comparison.name, [target.case for target in comparison.targets]
    for side, case in zip(SIDES, cases, strict=True):
        if case.failure:
            return CaseResult.of_problem(name, case.failure, side)
    if reason := skip_reason(*cases):
        return CaseResult(name=name, verdict="skipped", reason=reason)
    return CaseResult(name=name, verdict="inconclusive", reason="stopped before it was timed", final=False)


def result_of(tally: Tally, policy: SamplingPolicy) -> CaseResult:
    """The result if sampling ends here."""
    name, samples = tally.comparison.name, tally.samples
    if not samples:
        return CaseResult(name=name, verdict="inconclusive", reason="the budget ran out before it was timed")

    def judged(name: str, pairs: Sequence[Sequence[float]], cases: int) -> CaseResult:
        estimate, verdict = policy.judge([new / old for old, new in pairs], cases, tally.settled)
        # Geometric means, whose ratio is the ratio given.
        old, new = map(geometric_mean, zip(*pairs, strict=True))
        detectable = smallest_visible(estimate, policy.threshold) if verdict == "inconclusive" else None
        found = CaseResult(name=name, verdict=verdict, estimate=estimate, old_seconds=old, new_seconds=new)
        return replace(found, pairs=len(pairs), detectable=detectable)

    values = [sample.values for sample in samples]
    # A part counts only if every run reported it.
    parts = [part for part in values[0][0].parts if all(v.parts.get(part) for pair in values for v in pair)]
    old_first, new_first = (median(sample.builds[k].first_call for sample in samples) for k in (0, 1))
    return replace(
        judged(name, [[each.value for each in pair] for pair in values], tally.cases),
        old_first_call=old_first,
        new_first_call=new_first,
        warnings=list(_warnings(tally)),
        # The parts share a risk of their own, since no exit status hangs on them.
        part_results=[
            judged(part, [[each.parts[part] for each in pair] for pair in values], len(parts) * tally.cases)
            for part in parts
        ],
    )


def _warnings(tally: Tally) -> Iterator[str]:
    old, new = builds = tally.samples[0].builds
    if lazy := [side for side, build in zip(SIDES, builds, strict=True) if build.lazy]:
        where = "both sides" if len(lazy) == 2 else f"the {lazy[0]} side"
        yield (
            f"on {where} it returns a lazy result ({old.lazy or new.lazy}), so the work may not be in the "
            "time. Wait for the result inside the step."
        )
    same_seed = tally.comparison.old.launcher.seed == tally.comparison.new.launcher.seed
    if same_seed and (difference := _first_difference(old.value, new.value)):
        unsteady = any(_first_difference(old.value, later.builds[0].value) for later in tally.samples[1:])
        hint = "It also differs from run to run: seed it." if unsteady else "They may not do the same work."
        yield f"it returns different values on the two sides ({difference}). {hint}"


def _first_difference(old: Any, new: Any) -> str | None:
    """Where two of the worker's summaries differ beyond float32's rounding. None stands for anything."""
    if old is None or new is None:
        return None
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        return next(filter(None, (_first_difference(old[key], new[key]) for key in old)), None)
    if isinstance(old, list) and isinstance(new, list):
        if old[0] != new[0]:
            return f"{old[0]} items against {new[0]}"
        return next(filter(None, map(_first_difference, old[1:], new[1:])), None)
    if isinstance(old, float) and isinstance(new, float):
        return None if math.isclose(old, new, rel_tol=1e-4, abs_tol=1e-6) else f"{old:.7g} against {new:.7g}"
    return None if old == new else f"{str(old)[:40]} against {str(new)[:40]}"
