"""Runs a case with experimental environment variables, in a sandbox in case one does harm."""

from collections.abc import Iterable
from dataclasses import replace

from perfcore.analyses.explain.remedies import Trial, label_of, values_of, with_settings
from perfcore.analyses.explain.screening import TrialBase
from perfcore.sides.batches import SideBatch
from perfcore.timing.cores import CORES

_CONFINE = "from _perfcore_worker.isolation.confinement import confine\nconfine()\n"


def importing_late(base: TrialBase) -> TrialBase:
    """Return a copy of `base` that does not preload the modules of its case.

    Code that enters a sandbox or sets environment variables can then run before they are imported.
    """
    return replace(base, case=replace(base.case, preload=False, libraries=()))


def confined(base: TrialBase) -> TrialBase:
    """Return `base` set to run in a sandbox, cut off from the network and the user's real files.

    Raises CaseError if the case cannot run in the sandbox.
    """
    found = replace(importing_late(base), side=with_settings(base.side, prelude=_CONFINE))
    with SideBatch(base.policy.timeout) as batch:
        target = batch.prepared(found.side).target(found.case)
        with batch.pool.forks([target], base.policy.timeout) as forks:
            forks.ask(target, target.build(CORES.available()))
            forks.tear_down(target)
    return found


def trial_of(base: TrialBase, assigned: Iterable[tuple[str, str]]) -> Trial:
    """Return a candidate fix that runs the case with the environment variables in `assigned` set.

    The variables are set after the side's setup code has run. That code may start a sandbox, which
    must be active first in case a variable does harm.
    """
    values = values_of(base.side, assigned)
    prelude = f"{base.side.spec.settings.prelude}import os\nos.environ.update({values!r})"
    return Trial("switch", label_of(values), with_settings(base.side, prelude=prelude))
