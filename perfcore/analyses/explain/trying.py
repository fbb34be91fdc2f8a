"""The measured part of an explanation: which swaps move the time, and which remedies help."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from perfcore.analyses.explain import remedies
from perfcore.analyses.explain.causes import Cause
from perfcore.analyses.explain.collecting import Collected
from perfcore.analyses.explain.findings import Remedy
from perfcore.analyses.explain.swaps import Swaps
from perfcore.analyses.explain.trials import Base, Trial
from perfcore.results.modes import break_even
from perfcore.support.progress import say
from perfcore.support.units import format_interval, format_ratio
from perfcore.timing.summary import Row

# More packages than this are first put back all at once, which usually clears them all.
_FEW = 3
# A trial that takes this many times the side's own first call, and this many seconds, is given up.
_PATIENCE, _LEAST_PATIENCE = 10, 45


@dataclass
class Tried:
    causes: list[Cause] = field(default_factory=list)
    remedies: list[Remedy] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def try_out(base: Base, new: Collected, swaps: Swaps | None, ratio: float | None) -> Tried:
    """`ratio` is the new side's time over the old one's, if there is one. A gain needs no remedy."""
    gain, found = bool(ratio and ratio < 1), Tried()
    trials = [
        *remedies.switches(base.seat.side, new.profile, new.seconds),
        *remedies.other_modes(base.seat, base.entrant),
    ]
    trials = [] if gain else trials
    names = list(swaps.groups) if swaps else []
    singles = list({t.label: t for t in (swaps.trial([name]) for name in names)}.values()) if swaps else []
    together = [swaps.trial(names)] if swaps and len(singles) > _FEW else []
    patience = min(base.rules.timeout, max(_LEAST_PATIENCE, _PATIENCE * new.first_call))

    def screen(some: Sequence[Trial]) -> list[tuple[Trial, Row]]:
        if some:
            say(f"Trying {len(some)}: {'; '.join(trial.label[:60] for trial in some)}")
        return base.screen(some, patience, 1 if gain else -1)

    screened = screen([*trials, *(together or singles)])
    if any(trial in together for trial, _ in screened):
        screened = [each for each in screened if each[0] not in together] + screen(singles)
    failed = {trial.label: row for trial, row in screened if row.verdict == "failed"}
    finalists = [trial for trial, row in screened if row.ratio and trial.kind != "mode"]
    finalists += remedies.fastest_mode(screened, base.entrant)
    if finalists:
        say(f"Confirming {'; '.join(trial.label for trial in finalists)}")
    helped = set()
    for trial, row in base.confirm(finalists):
        if row.verdict == ("slower" if gain else "faster"):
            helped.add(trial.label)
            if trial.kind == "dependency" and ratio:
                found.causes.append(_dependency(trial, row, ratio))
            if not gain:
                found.remedies.append(_remedy(trial, row))
    found.remedies.sort(key=lambda remedy: remedy.ratio or 1)
    idle = [t.label for t in (*trials, *singles) if t.kind != "mode" and t.label not in {*helped, *failed}]
    found.notes += [f"Tried, with no effect shown: {', '.join(idle)}."] * bool(idle)
    found.notes += [
        f"Could not be tried: {label} ({str(row.reason).partition(': ')[2]})."
        for label, row in failed.items()
    ]
    if swaps and swaps.refused:
        reasons = "; ".join(f"{name} ({reason})" for name, reason in swaps.refused.items())
        found.notes.append(f"These differ too, and cannot be put back alone: {reasons}.")
    return found


def _dependency(trial: Trial, row: Row, ratio: float) -> Cause:
    assert row.ratio
    detail = (
        f"With {trial.label}, the new side takes {format_ratio(row.ratio)} of its time "
        f"({format_interval(row.low, row.high)}). This is the same time as the other causes', by package."
    )
    names = ", ".join(each.partition("==")[0] for each in trial.label.split())
    return Cause("dependency", names, (1 - row.ratio) / (1 - 1 / ratio), detail)


def _remedy(trial: Trial, row: Row) -> Remedy:
    calls = None
    if (
        trial.kind == "mode"
        and row.new_first_call
        and row.new_seconds
        and row.old_first_call
        and row.old_seconds
    ):
        calls = break_even(row.new_first_call, row.new_seconds, row.old_first_call, row.old_seconds)
    return Remedy(trial.label, row.ratio, row.low, row.high, calls, row.warnings)
