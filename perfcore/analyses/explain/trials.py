"""The measured part of an explanation: each candidate is screened with one pair, and then confirmed."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from perfcore.analyses.explain.causes import Cause
from perfcore.analyses.explain.collecting import Collected
from perfcore.analyses.explain.remedies import Trial, switches
from perfcore.analyses.explain.report import Explained, Remedy
from perfcore.analyses.explain.swaps import Swaps
from perfcore.results.cases import CaseResult
from perfcore.results.modes import break_even
from perfcore.sides.batches import SideBatch, measure_in_batches
from perfcore.sides.side import ResolvedSide
from perfcore.support.progress import say
from perfcore.timing.plans import CaseRef, PlannedComparison
from perfcore.timing.policy import SamplingPolicy

# More packages than this are first put back all at once, which usually clears them all.
_FEW = 3
# A trial that takes this many times the side's own first call, and this many seconds, is given up.
_PATIENCE, _LEAST_PATIENCE = 10, 45
# A single pair is off by a few percent, so less than this is not worth a second look.
_WORTH_CONFIRMING = 1.05
# Screened ratios this near the best cannot be told from it.
_AS_GOOD = 1.25


def with_trials(
    found: Explained,
    side: ResolvedSide,
    case: CaseRef,
    new: Collected,
    swaps: Swaps | None,
    policy: SamplingPolicy,
) -> Explained:
    """The explanation with the remedies that help the new side, and the dependencies that move its time."""
    ratio = found.result.ratio
    # A gain needs no remedy, but a dependency may account for it.
    gain, trials = bool(ratio and ratio < 1), list[Trial]()
    if not gain:
        modes = side.spec.subject.other_modes(case, side.packages(), side.spec.settings.device)
        trials = [
            *switches(side, new.profile, new.seconds),
            *(Trial("mode", k, side, v) for k, v in modes.items()),
        ]
    singles = (
        list({t.label: t for t in (swaps.trial([name]) for name in swaps.groups)}.values()) if swaps else []
    )
    together = [swaps.trial(swaps.groups)] if swaps and len(singles) > _FEW else []
    patience = min(policy.timeout, max(_LEAST_PATIENCE, _PATIENCE * new.first_call))

    def screen(some: Sequence[Trial]) -> dict[Trial, CaseResult]:
        """Those that failed, or moved the time the wanted way."""
        results = _measured(
            "Trying", side, case, some, replace(policy, budget=0, assured_pairs=1, timeout=patience)
        )
        moves = {
            trial: (1 if gain else -1) * math.log(result.ratio or 1) for trial, result in results.items()
        }
        return {
            t: r
            for t, r in results.items()
            if r.verdict == "failed" or moves[t] > math.log(_WORTH_CONFIRMING)
        }

    screened = screen([*trials, *(together or singles)])
    if together and together[0] in screened:
        del screened[together[0]]
        screened |= screen(singles)
    finalists = [t for t, result in screened.items() if result.ratio and not t.case] + _fastest_mode(
        screened, case
    )
    # With fresh pairs, so that having been picked for a lucky one cannot count in their favour.
    confirmed = _measured("Confirming", side, case, finalists, replace(policy, budget=policy.budget / 4))
    helped = {
        t: result for t, result in confirmed.items() if result.verdict == ("slower" if gain else "faster")
    }

    causes = [
        _dependency(t, result, ratio) for t, result in helped.items() if t.kind == "dependency" and ratio
    ]
    remedies = (
        [] if gain else sorted(map(_remedy, helped, helped.values()), key=lambda each: each.estimate.ratio)
    )
    failed = {trial: result.cause for trial, result in screened.items() if result.verdict == "failed"}
    idle = [t.label for t in (*trials, *singles) if not t.case and t not in helped and t not in failed]
    notes = [f"Tried, with no effect shown: {', '.join(idle)}."] * bool(idle)
    notes += [f"Could not be tried: {trial.label} ({reason})." for trial, reason in failed.items()]
    if swaps and swaps.refused:
        reasons = "; ".join(f"{name} ({reason})" for name, reason in swaps.refused.items())
        notes.append(f"These differ too, and cannot be put back alone: {reasons}.")
    ranked = sorted([*causes, *found.causes], key=lambda cause: -cause.share)
    return replace(found, causes=ranked, remedies=remedies, notes=[*notes, *found.notes])


def _measured(
    doing: str, side: ResolvedSide, case: CaseRef, trials: Sequence[Trial], policy: SamplingPolicy
) -> dict[Trial, CaseResult]:
    """Each trial against the side that it changes."""
    several_modes = sum(bool(trial.case) for trial in trials) > 1

    def plan(trial: Trial, batch: SideBatch) -> list[PlannedComparison]:
        # Under one name they take their turns together, and share one build of that side.
        apart = trial.side.spec.settings.threads != side.spec.settings.threads or (
            trial.case and several_modes
        )
        return batch.planned(
            side, trial.side, {trial.label if apart else case.name: (case, trial.case or case)}
        )

    if trials:
        say(f"{doing} {'; '.join(trial.label[:60] for trial in trials)}")
    return {trial: result for trial, (result,) in measure_in_batches(trials, plan, policy)}


def _fastest_mode(screened: dict[Trial, CaseResult], present: CaseRef) -> list[Trial]:
    """Among equals, the one that is named most like the present mode, which asks the least change."""
    ratios = {trial: result.ratio for trial, result in screened.items() if trial.case and result.ratio}
    equals = [trial for trial in ratios if ratios[trial] <= _AS_GOOD * min(ratios.values())]
    words = set(re.split("[/_]", present.name))
    return sorted(equals, key=lambda t: (-len(words.intersection(t.label.split("_")[1:])), ratios[t]))[:1]


def _dependency(trial: Trial, result: CaseResult, ratio: float) -> Cause:
    part, interval = result.ratio_cells()
    detail = f"With {trial.label}, the new side takes {part} of its time ({interval}). This overlaps the other causes."
    names = ", ".join(each.partition("==")[0] for each in trial.label.split())
    return Cause("dependency", names, (1 - (result.ratio or 1)) / (1 - 1 / ratio), detail)


def _remedy(trial: Trial, result: CaseResult) -> Remedy:
    assert result.estimate
    times = [result.new_first_call, result.new_seconds, result.old_first_call, result.old_seconds]
    calls = break_even(*(each or 0 for each in times)) if trial.case else None
    return Remedy(trial.label, result.estimate, calls, result.warnings)
