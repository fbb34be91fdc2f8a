"""`perfcore survey`."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from perfcore.cli import options
from perfcore.reports.terminal import print_json, print_text
from perfcore.support.errors import PerfcoreError
from perfcore.support.masking import without_secrets

if TYPE_CHECKING:
    from perfcore.sides.side import Side
    from perfcore.timing.sampling import Rules


def survey(
    context: typer.Context,
    script: options.Script = None,
    patterns: options.Patterns = None,
    releases: options.Releases = None,
    with_terms: options.WithTerms = None,
    relative_to: Annotated[
        str | None,
        typer.Option(metavar="CASE", help="The case of your script that the others are multiples of."),
    ] = None,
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

    from perfcore.analyses import survey as surveying
    from perfcore.analyses.survey.report import print_survey
    from perfcore.environments.git import checkout_here
    from perfcore.results.hardware import machine_name
    from perfcore.sides.terms import sides_named
    from perfcore.subjects.selection import select_cases
    from perfcore.timing.sampling import Rules

    shared = " ".join(with_terms or ())
    named: dict[str, Side] = {}
    for text in options.or_default_releases(releases, script):
        group = sides_named(text, shared, script, context.obj or ())
        named |= {side.name if group[1:] else without_secrets(text) or "current": side for side in group}
    rules = Rules(
        budget=options.seconds("--budget", budget),
        assured_pairs=pairs,
        timeout=options.seconds("--timeout", timeout),
        within=1.25,
    )
    if any(side.script for side in named.values()):
        if machine or results or scheduler or shard != "1/1":
            raise PerfcoreError(
                "A survey of a script is printed, not stored or shared out. Leave out --machine, --results, "
                "--shard and --scheduler; --json gives its figures."
            )
        _survey_script(named, patterns or (), relative_to, rules, as_json, markdown)
        return
    if relative_to:
        raise PerfcoreError(
            "--relative-to is for a script. perfcore's own modes are given against their baselines."
        )
    sides, cases = list(named.values()), select_cases(patterns or [])
    folder = (results or (checkout_here() or Path.cwd()) / "results") / "releases" / machine_name(machine)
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


def _survey_script(
    sides: dict[str, "Side"],
    patterns: Sequence[str],
    relative_to: str | None,
    rules: "Rules",
    as_json: bool,
    markdown: bool,
) -> None:
    from perfcore.analyses.survey.report import print_script_survey
    from perfcore.analyses.survey.scripts import survey_script

    ratios, problems = survey_script(sides, patterns, relative_to, rules)
    if as_json:
        flat = [asdict(each.row) | {k: v for k, v in vars(each).items() if k != "row"} for each in ratios]
        print_json(
            ratios=flat, measured=sum(each.row.pairs > 0 for each in ratios), problems=problems, folder=None
        )
    else:
        print_script_survey(ratios, markdown)
    if problems or not any(each.row.pairs for each in ratios):
        raise PerfcoreError(
            "\n".join(problems) or "Every case was skipped. `perfcore check` gives the reasons."
        )


def _share(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise PerfcoreError(f"--shard {text} is not a share. Write K/N with K from 1 to N, as in 2/4.")
    return int(match[1]), int(match[2])
