"""`perfcore known`."""

from typing import Annotated

import typer

from perfcore.cli.application import command
from perfcore.reports.model import Report

_EXAMPLES = """
  perfcore known ./venv
  perfcore known uv.lock
  perfcore known jax==0.4.35
  perfcore known torch==2.1.2 torch==2.5.1   what an upgrade changes
  perfcore known main .                      the same, for your branch
"""
_SIDE = "A side, or the path of a lock file, a requirements file or a project."
_NEW = "A second side, to which SIDE is upgraded."


@command("known", _EXAMPLES, measures=False)
def known_command(
    side: Annotated[str, typer.Argument(metavar="[SIDE]", help=_SIDE)] = "current",
    new: Annotated[str | None, typer.Argument(metavar="[NEW]", help=_NEW)] = None,
) -> Report:
    """List the known slowdowns of a side's frameworks, or of an upgrade.

    Each slowdown comes with its remedy, and with the version that fixes it. With two sides, the command lists
    the slowdowns that the upgrade introduces or fixes, and the features that it removes. It works offline.
    """
    from perfcore.analyses.known import known, known_upgrade
    from perfcore.analyses.known.arguments import one_side, two_sides

    if new is None:
        return known(one_side(side))
    return known_upgrade(*two_sides(side, new))
