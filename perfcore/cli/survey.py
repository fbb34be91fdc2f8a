"""`perfcore survey`."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from perfcore.cli import options
from perfcore.cli.application import command
from perfcore.reports.model import Report
from perfcore.results.metrics import metric_named

_EXAMPLES = """
  perfcore survey variants.py --relative-to time_numpy
  perfcore survey -r tensorflow-all -b lac.act/tf_session
"""
_RELATIVE = "The case of your script to use as the baseline for the others."
_SETTLE = "Measure more pairs for the stored results that are inconclusive."
_RESULTS = "Where to store the ratios. Default: results/ in your clone of perfcore, or else ./results."


@command("survey", _EXAMPLES)
def survey(
    context: typer.Context,
    script: options.Script = None,
    patterns: options.Patterns = None,
    releases: options.Releases = None,
    with_terms: options.WithTerms = None,
    relative_to: Annotated[str | None, typer.Option(metavar="CASE", help=_RELATIVE)] = None,
    machine: options.Machine = None,
    results: Annotated[Path | None, typer.Option(metavar="DIR", help=_RESULTS)] = None,
    budget: Annotated[
        str, typer.Option(metavar="TIME", help="The time for each batch of 16 cases.")
    ] = "270s",
    pairs: Annotated[
        int, typer.Option(min=1, metavar="N", help="Pairs to measure even past the budget.")
    ] = 6,
    modes: Annotated[bool, typer.Option(help="Compare the modes of each release too.")] = True,
    timeout: options.Timeout = "10m",
    metric: options.MetricName = "time",
    jobs: options.Jobs = None,
    plain: options.Plain = False,
    shard: options.Shard = "1/1",
    scheduler: options.Scheduler = None,
    redo: options.Redo = False,
    settle: Annotated[bool, typer.Option("--settle", help=_SETTLE)] = False,
) -> Iterable[Report]:
    """Compare many framework releases, execution modes, or cases of one script.

    Without a script, it times a default set of built-in cases, and stores their ratios. It resumes after an
    interruption.
    """
    from perfcore.analyses import survey as analysis
    from perfcore.analyses.survey.plan import SurveyOptions
    from perfcore.timing.policy import SamplingPolicy

    place = options.share(shard)
    asked = SurveyOptions(
        patterns or (), relative_to, modes, redo, machine, results, place, scheduler, settle
    )
    policy = SamplingPolicy().asked(*options.limits("2%", budget, timeout), metric_named(metric), jobs, plain)
    policy = replace(policy, assured_pairs=pairs)
    return analysis.survey(options.question(context, releases, script, patterns, with_terms), asked, policy)
