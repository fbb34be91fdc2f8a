"""Which suspects a case loads, and which of those its profile points to."""

from collections import defaultdict
from contextlib import suppress

from perfcore.analyses.explain.calls import added_seconds
from perfcore.analyses.explain.contrast import Contrast
from perfcore.analyses.explain.repeating import profiled_case
from perfcore.results.cases import CaseResult
from perfcore.results.metrics import TIME
from perfcore.sides.upgrade import PYTHON, Upgrade
from perfcore.stats.implications import Names
from perfcore.timing.plans import PlannedComparison
from perfcore.timing.pool import CaseError
from perfcore.worker.protocol import Function

# A suspect is notable if it adds this part of the old time, and this part of the difference.
_OF_THE_TIME = 0.08
_OF_THE_DIFFERENCE = 0.2


def loaded_suspects(upgrade: Upgrade, result: CaseResult) -> Names:
    """All but the packages of which neither side loads a module."""
    if len(result.loaded) < 2:
        return frozenset(upgrade.suspects)
    sides = zip((upgrade.old, upgrade.new), result.loaded, strict=True)
    loaded = {side.suspect_in(file) for side, code in sides for file in code.files}
    return frozenset(name for name in upgrade.suspects if name in loaded or name not in upgrade.packages)


def suspicion_of(
    upgrade: Upgrade, planned: PlannedComparison, result: CaseResult, timeout: float
) -> dict[str, float]:
    """What each suspect adds, as a part of the old time, by one quick profile of each side.

    Time counts for the last suspect on its path, and also for one that has it spent by calling more often.
    """
    found: dict[str, float] = defaultdict(float)

    def suspect_of(function: Function) -> str | None:
        name = upgrade.new.suspect_in(function.path) or upgrade.old.suspect_in(function.path)
        return name if name in upgrade.suspects else None

    if result.measured is TIME and not planned.own_metric and result.ratio:
        # A case may fail under the profiler alone, and can be searched without it.
        with suppress(CaseError), profiled_case(planned.targets, timeout) as profiled:
            profiled.repeat()
            contrast = Contrast.of(profiled.profiles(), [1, result.ratio], new_is_slower=True)
            grown = [(line.stack, line.slow - line.fast) for line in contrast.lines]
            for stack, seconds in (
                *grown,
                *((call[:1], added) for call, added in added_seconds(contrast).items()),
            ):
                if name := next(filter(None, map(suspect_of, reversed(stack))), None):
                    found[name] += seconds
    if PYTHON in upgrade.suspects:
        # It comes first, so that all mixtures are on the new Python.
        found[PYTHON] = max([*found.values(), _least_notable(result)]) + 1e-6
    return dict(found)


def notable_in(suspicion: dict[str, float], result: CaseResult) -> Names:
    return frozenset(name for name, added in suspicion.items() if added >= _least_notable(result))


def _least_notable(result: CaseResult) -> float:
    return max(_OF_THE_TIME, _OF_THE_DIFFERENCE * ((result.ratio or 1) - 1))
