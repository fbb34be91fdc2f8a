"""`perfcore site`."""

from pathlib import Path
from typing import Annotated

import typer

from perfcore.cli.options import Json
from perfcore.reports.terminal import print_json, print_text
from perfcore.support.errors import PerfcoreError


def site(
    results: Annotated[
        Path | None,
        typer.Argument(
            metavar="[RESULTS_DIR]", help="Anyone's asv results. Default: asv.conf.json's, or ./results."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", help="For the pages. Default: asv.conf.json's, or ./html."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Build the pages from a folder of results. It needs no checkout and no framework."""
    from perfcore.site.command import site_from

    front_page, problems = site_from(results, output)
    if as_json:
        print_json(site=str(front_page), problems=problems)
    else:
        print_text(f"The site is at {front_page.as_uri()}")
    if problems:
        raise PerfcoreError("\n".join([*problems, "The site has everything else."]))
