"""`perfcore survey`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from perfcore.cli import options
from perfcore.cli.output import print_json, print_text
from perfcore.errors import PerfcoreError


def survey(
    patterns: options.Patterns = None,
    releases: options.Releases = None,
    with_terms: options.WithTerms = None,
    machine: options.Machine = None,
    results: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Where ratios are kept. Default: the checkout's results, or ./results."
        ),
    ] = None,
    budget: Annotated[
        str,
        typer.Option(metavar="TIME", help="For each batch of up to 16 cases, beyond their --pairs."),
    ] = "270s",
    pairs: Annotated[
        int, typer.Option(min=1, metavar="N", help="What an unsettled case gets even if the budget is spent.")
    ] = 3,
    modes: Annotated[bool, typer.Option(help="Compare the modes of each release too.")] = True,
    timeout: options.Timeout = "10m",
    shard: Annotated[
        str, typer.Option(metavar="K/N", help="Do only the Kth of N shares of the work.")
    ] = "1/1",
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Measure on the workers of this Dask scheduler.")
    ] = None,
    redo: Annotated[bool, typer.Option("--redo", help="Measure again what is already stored.")] = False,
    as_json: options.Json = False,
    markdown: options.Markdown = False,
) -> None:
    """Paired ratios along releases, and between modes. It resumes. Default: the headline cases."""
    options.require_one_format(as_json, markdown)

    from perfcore.cli.survey_tables import print_survey
    from perfcore.experiments import survey as surveying
    from perfcore.experiments.sampling import Rules
    from perfcore.experiments.selection import select_cases
    from perfcore.releases.commits import checkout_here
    from perfcore.releases.terms import sides_named
    from perfcore.results.hardware import machine_name

    cases, shared = select_cases(patterns or []), " ".join(with_terms or ())
    sides = [side for text in options.or_default_releases(releases) for side in sides_named(text, shared)]
    folder = (results or (checkout_here() or Path.cwd()) / "results") / "releases" / machine_name(machine)
    rules = Rules(
        budget=options.seconds("--budget", budget),
        assured_pairs=pairs,
        timeout=options.seconds("--timeout", timeout),
        within=1.25,
    )
    found = surveying.survey(
        sides, cases, folder, rules, shard=_share(shard), scheduler=scheduler, redo=redo, modes=modes
    )
    if as_json:
        print_json(
            ratios=[link.flat() for link in found.links],
            measured=found.measured,
            problems=found.problems,
            folder=str(folder),
        )
    else:
        print_survey(found.links, markdown)
        if found.links and not markdown:
            print_text(f"The ratios are kept in {folder}. `perfcore site` draws them.")
    if found.problems:
        raise PerfcoreError("\n".join(found.problems))


def _share(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise PerfcoreError(f"--shard {text} is not a share. Write K/N with K from 1 to N, as in 2/4.")
    return int(match[1]), int(match[2])
