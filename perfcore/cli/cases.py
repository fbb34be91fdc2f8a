"""`perfcore list` and `perfcore check`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated

import typer

from perfcore.cli import options
from perfcore.cli.application import command
from perfcore.reports.model import Report

_SKIPS = "Also say which cases this side would skip, and why."


@command("list", measures=False)
def list_command(
    context: typer.Context,
    script: options.Script = None,
    patterns: options.Patterns = None,
    release: Annotated[str, typer.Option("--release", "-r", metavar="SIDE", help=_SKIPS)] = "",
    with_terms: options.WithTerms = None,
) -> Report:
    """List the cases.

    A script is imported in the chosen environment, but its cases are not run. A notebook's cells are run only
    if it has %timeit in a loop.
    """
    from perfcore.analyses.listing import list_cases

    question = options.question(context, [release], script, patterns, with_terms)
    return list_cases(replace(question, stdin=None))


@command("check")
def check_command(
    context: typer.Context,
    script: options.Script = None,
    patterns: options.Patterns = None,
    releases: options.Releases = None,
    device: options.OnDevice = options.Device.cpu,
    with_terms: options.WithTerms = None,
    timeout: Annotated[
        float, typer.Option(min=0.001, max=1e6, metavar="SECONDS", help="The time limit of each case.")
    ] = 3600,
) -> Iterable[Report]:
    """Run each case once, without timing it.

    Without a script, it checks the default built-in cases against independent implementations.
    """
    from perfcore.analyses.check import check

    shared = [*(with_terms or ()), "device=gpu"] if device == "gpu" else with_terms
    return check(options.question(context, releases, script, patterns, shared), timeout)
