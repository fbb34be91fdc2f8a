"""`perfcore known`."""

import os
import shlex
from typing import Annotated

import typer

from perfcore.cli.application import command
from perfcore.reports.model import Report

_EXAMPLES = """
  perfcore known ./venv
  perfcore known uv.lock
  perfcore known jax==0.4.35
"""
_SIDE = "A side, or the path of a lock, a requirements file or a project."


@command("known", _EXAMPLES, measures=False)
def known_command(side: Annotated[str, typer.Argument(metavar="[SIDE]", help=_SIDE)] = "current") -> Report:
    """List the known slowdowns of a side's frameworks.

    For each, it gives the release that fixes it and the remedy. Nothing is measured or installed, and no
    index is asked.
    """
    from perfcore.analyses.known import known
    from perfcore.sides.terms import side_named

    return known(side_named(_as_term(side)))


def _as_term(word: str) -> str:
    """No script follows and no package is installed, so a path that exists can only be meant as one."""
    from perfcore.sides.meanings import is_environment, names_release

    if names_release(word) or not os.path.exists(word):
        return word
    if is_environment(word) or os.path.basename(word).startswith("python"):
        return shlex.quote(os.path.join(os.curdir, word))
    return f"{'project' if os.path.isdir(word) else 'requirements'}={shlex.quote(word)}"
