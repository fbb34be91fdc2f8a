"""Ranking the differences between two sides, such as upgraded packages, as possible causes of a slowdown.

The rank depends on whether the case loads a package, and on how much added time a profile finds in it.
"""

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

# A suspect is notable if it adds at least this fraction of the old time, and this fraction of the difference.
_MIN_FRACTION_OF_TIME = 0.08
_MIN_FRACTION_OF_DIFFERENCE = 0.2


def loaded_suspects(upgrade: Upgrade, result: CaseResult) -> Names:
    """Return the names of the differences between the sides that could have caused the slowdown.

    A difference is a changed package, or something else such as the Python version. Packages that
    the case never imports are left out.
    """
    if len(result.loaded) < 2:
        return frozenset(upgrade.suspects)
    sides = zip((upgrade.old, upgrade.new), result.loaded, strict=True)
    loaded = {side.suspect_in(file) for side, code in sides for file in code.files}
    return frozenset(name for name in upgrade.suspects if name in loaded or name not in upgrade.packages)


def suspicion_of(
    upgrade: Upgrade, planned: PlannedComparison, result: CaseResult, timeout: float
) -> dict[str, float]:
    """Profile each side once, and estimate how much of the slowdown each changed package causes.

    The result maps a name in `upgrade.suspects` to its added time, as a fraction of the old time.
    If a call path got slower, the added time is attributed to the innermost changed package on the
    path. If a package calls a function more often than before, the time of the extra calls is also
    attributed to that package.
    """
    found: dict[str, float] = defaultdict(float)

    def suspect_of(function: Function) -> str | None:
        name = upgrade.new.suspect_in(function.path) or upgrade.old.suspect_in(function.path)
        return name if name in upgrade.suspects else None

    if result.measured is TIME and not planned.own_metric and result.ratio:
        # A case may fail only under the profiler. The search also works without a profile.
        with suppress(CaseError), profiled_case(planned.targets, timeout) as profiled:
            profiled.repeat()
            contrast = Contrast.of(profiled.profiles(), [1, result.ratio], new_is_slower=True)
            grown = [(timed.stack, timed.slow - timed.fast) for timed in contrast.path_times]
            grown += [(call[:1], added) for call, added in added_seconds(contrast).items()]
            for stack, seconds in grown:
                if name := next(filter(None, map(suspect_of, reversed(stack))), None):
                    found[name] += seconds
    if PYTHON in upgrade.suspects:
        # Rank Python first, so that all mixtures use the new Python.
        found[PYTHON] = max([*found.values(), _least_notable(result)]) + 1e-6
    return dict(found)


def notable_in(suspicion: dict[str, float], result: CaseResult) -> Names:
    return frozenset(name for name, added in suspicion.items() if added >= _least_notable(result))


def _least_notable(result: CaseResult) -> float:
    return max(_MIN_FRACTION_OF_TIME, _MIN_FRACTION_OF_DIFFERENCE * ((result.ratio or 1) - 1))
