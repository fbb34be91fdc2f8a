"""`perfcore run`."""

from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

from perfcore.cli.options import Device, Json, Machine, OnDevice, Patterns, Releases, or_default_releases
from perfcore.reports.terminal import print_json, print_table, print_text
from perfcore.support.errors import PerfcoreError
from perfcore.support.units import format_number, format_seconds

if TYPE_CHECKING:
    from perfcore.analyses.history import Measured
    from perfcore.results.grid import Cell


def run(
    revisions: Annotated[str, typer.Argument(metavar="[RANGE]", help="A commit, or a range A..B.")] = "HEAD",
    patterns: Patterns = None,
    releases: Releases = None,
    device: OnDevice = Device.cpu,
    machine: Machine = None,
    as_json: Json = False,
) -> None:
    """Measure with asv, build the site, and print a summary. Default: the headline cases."""
    from perfcore.analyses.history import measure
    from perfcore.sides.terms import series_named
    from perfcore.subjects.selection import select_cases

    cases = select_cases(patterns or [])
    sides = [side for word in or_default_releases(releases) for side in series_named(word, device.value)]
    measured = measure(revisions, list(dict.fromkeys(sides)), cases, machine)
    if as_json:
        _print_object(measured)
    else:
        _print_summary(measured)
    if measured.problems:
        raise PerfcoreError("\n".join(measured.problems))


def _print_object(measured: "Measured") -> None:
    print_json(
        cases=[
            {
                "name": name,
                "release": result.release,
                "commit": result.commit,
                "status": reading.status,
                "reason": reading.reason or None,
                "seconds": reading.seconds,
                "metrics": reading.metrics,
            }
            for result in measured.results
            for name, reading in result.readings.items()
        ],
        site=measured.site and str(measured.site),
    )


def _print_summary(measured: "Measured") -> None:
    from perfcore.results.grid import grid_of

    for commit, results in groupby(measured.results, lambda result: result.commit):
        grid = grid_of(results)
        print_text(f"\nTime of a step at commit {commit[:8]}\n")
        rows = (
            [name, *(_text(row.get(release)) for release in grid.releases)] for name, row in grid.rows.items()
        )
        print_table(["case", *grid.releases], rows, right=range(1, len(grid.releases) + 1))
        print_text("\n-: skipped. `perfcore list -r RELEASE` says why.")
        for name, row in grid.rows.items():
            for release, cell in row.items():
                if cell.reading.status == "failed":
                    print_text(f"{name} failed on {release}: {cell.reading.reason}")
    if measured.site:
        from perfcore.site.building import front_page_of

        print_text(f"\nThe site is at {measured.site.as_uri()}")
        if (own := front_page_of(measured.site.parent, measured.results[0].machine)) != measured.site:
            print_text(f"This machine's pages are at {own.as_uri()}")
        print_text("asv's own graphs need a server: run `make preview`, and open the address shown.")


def _text(cell: "Cell | None") -> str:
    if cell is None or cell.reading.seconds is None:
        return "failed" if cell and cell.reading.status == "failed" else "-"
    rate = f" ({format_number(cell.examples_per_second)} examples/s)" if cell.examples_per_second else ""
    return format_seconds(cell.reading.seconds) + rate
