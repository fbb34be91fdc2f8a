"""Deciding, alike for every side and every pair, whether a case goes on being set up for each call."""

from collections.abc import Mapping

from perfcore.timing.plans import Target
from perfcore.timing.pool import Forks
from perfcore.timing.samples import Pace
from perfcore.worker.protocol import BuildResult, CanDropSetup, DropSetup


def drop_needless_setups(forks: Forks, builds: Mapping[Target, BuildResult], pace: Pace) -> None:
    """A call of a microsecond that follows a costly setup would show mostly the refilling of the caches.

    So it is repeated after one setup, if every side finds that this changes nothing in what it does.
    """
    with_setup = [target for target, build in builds.items() if build.has_setup]
    if with_setup and pace.drops_setup is None:
        pace.drops_setup = all(forks.ask(target, CanDropSetup()) for target in with_setup)
    for target in with_setup if pace.drops_setup else ():
        forks.ask(target, DropSetup())
