"""Trials of switches whose meaning is not known. They run where they can do no harm."""

from collections.abc import Iterable
from dataclasses import replace

from perfcore.analyses.explain.remedies import Trial, label_of, values_of, with_settings
from perfcore.analyses.explain.screening import TrialBase
from perfcore.sides.batches import SideBatch
from perfcore.timing.cores import CORES

_CONFINE = "from _perfcore_worker.isolation.confinement import confine\nconfine()\n"


def importing_late(base: TrialBase) -> TrialBase:
    """Return the base with nothing imported ahead, so that all its code comes after the side's prelude."""
    return replace(base, case=replace(base.case, preload=False, libraries=()))


def confined(base: TrialBase) -> TrialBase:
    """Return the base without the network and real files. Raises CaseError unless it runs in that way."""
    found = replace(importing_late(base), side=with_settings(base.side, prelude=_CONFINE))
    with SideBatch(base.policy.timeout) as batch:
        target = batch.prepared(found.side).target(found.case)
        with batch.pool.forks([target], base.policy.timeout) as forks:
            forks.ask(target, target.build(CORES.available()))
            forks.tear_down(target)
    return found


def trial_of(base: TrialBase, assigned: Iterable[tuple[str, str]]) -> Trial:
    """Return the trial of some variables, which are set only once the process is confined."""
    values = values_of(base.side, assigned)
    prelude = f"{base.side.spec.settings.prelude}import os\nos.environ.update({values!r})"
    return Trial("switch", label_of(values), with_settings(base.side, prelude=prelude))
