"""Decides whether a case's setup runs before every call. The decision holds for all sides and pairs."""

from collections.abc import Mapping

from perfcore.timing.plans import Target
from perfcore.timing.pool import Forks
from perfcore.timing.samples import CaseKnowledge
from perfcore.worker.protocol import BuildResult, CanDropSetup, DropSetup


def drop_needless_setups(
    forks: Forks, builds: Mapping[Target, BuildResult], knowledge: CaseKnowledge
) -> None:
    """Stop running a case's setup before every call, if all sides find that the calls do not need it.

    A costly setup evicts the case's data from the CPU's caches. A very short call that follows the setup
    would spend most of its time refilling the caches, which would hide the call's own cost.
    """
    with_setup = [target for target, build in builds.items() if build.has_setup]
    if with_setup and knowledge.drops_setup is None:
        knowledge.drops_setup = all(forks.ask(target, CanDropSetup()) for target in with_setup)
    if knowledge.drops_setup:
        for target in with_setup:
            forks.ask(target, DropSetup())
