"""`perfcore blame`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from perfcore.cli import options
from perfcore.cli.application import VERDICT_HELP, command
from perfcore.reports.model import Report
from perfcore.results.metrics import metric_named

if TYPE_CHECKING:
    from perfcore.analyses.blame.report import Blame
    from perfcore.sides.mixtures import Mixtures

_EXAMPLES = """
  perfcore blame requirements=uv.lock@HEAD~1 requirements=uv.lock my_script.py
  perfcore blame main tests/benchmarks --report why.md
  perfcore blame ./old-venv ./new-venv train.py -- --epochs 1
"""
_BUDGET = "The time for comparing the two sides. Default: 20 s, extended if needed to measure ten pairs."
_VERSIONS = "Find the responsible package's first slow version, and any later version that fixes it."
_UNDO = "Find the functions responsible, by reverting their changes."


@command("blame", _EXAMPLES, legend=VERDICT_HELP)
def blame(
    context: typer.Context,
    old: options.Old = None,
    new: options.New = None,
    script: options.Script = None,
    patterns: options.Patterns = None,
    with_terms: options.WithTerms = None,
    report: options.StepsReport = None,
    versions: Annotated[bool, typer.Option(help=_VERSIONS)] = True,
    undo: Annotated[bool, typer.Option(help=_UNDO)] = True,
    threshold: options.ProjectThreshold = None,
    budget: Annotated[str | None, typer.Option(metavar="TIME", help=_BUDGET)] = None,
    timeout: options.Timeout = "10m",
    metric: options.MetricName = "time",
    first_call: options.FirstCall = False,
    jobs: options.Jobs = None,
    plain: options.Plain = False,
    all_cases: options.AllCases = False,
    strict: options.Strict = False,
    junit: options.Junit = None,
    html: options.Html = None,
) -> Iterable[Report]:
    """Say which package and which function made NEW slower, and how to make it fast again.

    It measures compatible combinations of old and new packages. It exits with 1 if NEW is slower.
    """
    from perfcore.analyses import bug_reports
    from perfcore.analyses.blame import USUAL_POLICY, blame_sides
    from perfcore.analyses.compare.junit import junit_text
    from perfcore.analyses.everyday import completed, policy_for_project, sides_and_script

    limits = options.limits(threshold, budget, timeout)
    policy = USUAL_POLICY.asked(*limits, metric_named(metric, first_call), jobs, plain)

    def write_report(found: "Blame", mixtures: "Mixtures") -> None:
        options.write_page(html, found, "blame")
        if report:
            options.write_file(report, bug_reports.of_blame(found, mixtures, policy))
        if junit:
            options.write_file(junit, junit_text(found.comparison))

    question = options.question(context, *sides_and_script([old, new, script]), patterns, with_terms)
    question, settings = completed(question)
    options.require_writable(question, report, junit, html)
    policy = policy_for_project(policy, settings, threshold is not None, all_cases)
    return blame_sides(question, policy, strict, versions, undo, write_report)
