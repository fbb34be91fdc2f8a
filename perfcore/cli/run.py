"""`perfcore run`."""

from collections.abc import Iterable
from typing import Annotated

import typer

from perfcore.cli import options
from perfcore.cli.application import command
from perfcore.releases.catalogue import default_releases
from perfcore.reports.model import Report
from perfcore.sides.terms import series_named


@command("run")
def run(
    revisions: Annotated[str, typer.Argument(metavar="RANGE", help="A commit, or a range A..B.")] = "HEAD",
    patterns: options.Patterns = None,
    releases: options.Releases = None,
    device: options.OnDevice = options.Device.cpu,
    machine: options.Machine = None,
) -> Iterable[Report]:
    """Measure this repository's commits with asv.

    It then builds the site. A side is a release or an environment of yours, with no other terms.
    """
    from perfcore.analyses.history import run_history

    words = releases or [release.name for release in default_releases()]
    sides = dict.fromkeys(side for word in words for side in series_named(word, device.value))
    return run_history(revisions, list(sides), patterns or (), machine)
