"""`perfcore site`."""

from pathlib import Path
from typing import Annotated

import typer

from perfcore.cli.application import command
from perfcore.reports.model import Paragraph, Report, SimpleReport

_RESULTS = "Anyone's asv results. Default: asv.conf.json's, or ./results."
_OUTPUT = "For the pages. Default: asv.conf.json's, or ./html."


@command("site", measures=False)
def site(
    results: Annotated[Path | None, typer.Argument(metavar="RESULTS_DIR", help=_RESULTS)] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="DIR", help=_OUTPUT)] = None,
) -> Report:
    """Build the pages from a folder of results.

    It needs no checkout and no framework.
    """
    from perfcore.site.command import site_from

    page, problems = site_from(results, output)
    blocks = [Paragraph("The site:", code=page.as_uri())]
    errors = problems and [*problems, "The site has everything else."]
    return SimpleReport(blocks, {"site": str(page), "problems": problems}, errors)
