"""`perfcore site`."""

import gc
from pathlib import Path
from typing import Annotated

import typer

from perfcore.cli.application import command
from perfcore.reports.model import Paragraph, Report, SimpleReport

_RESULTS = "Any folder of asv results. Default: the folder that `perfcore run` uses here, or else ./results."
_OUTPUT = "The output folder. Default: the folder that `perfcore run` uses here, or else ./html."
_ADDRESS = (
    "The URL of the published site, which its badge and news feed need. Default: the GitHub Pages URL of "
    "the `origin` remote."
)


@command("site", measures=False)
def site(
    results: Annotated[Path | None, typer.Argument(metavar="RESULTS_DIR", help=_RESULTS)] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="DIR", help=_OUTPUT)] = None,
    address: Annotated[str | None, typer.Option("--url", metavar="ADDRESS", help=_ADDRESS)] = None,
) -> Report:
    """Build the pages from a folder of results.

    It needs no checkout and no framework.
    """
    from perfcore.site.command import site_from

    # A long history is millions of objects, none of them garbage. Collecting took a third of the time.
    gc.disable()
    try:
        page, problems = site_from(results, output, address)
    finally:
        gc.freeze()
        gc.enable()
    blocks = [Paragraph("The site:", code=page.as_uri())]
    errors = problems and [*problems, "The site has everything else."]
    return SimpleReport(blocks, {"site": str(page), "problems": problems}, errors)
