"""`perfcore bisect`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from perfcore.cli import options
from perfcore.cli.application import VERDICT_HELP, command
from perfcore.reports.model import Report
from perfcore.results.metrics import metric_named
from perfcore.support.errors import PerfcoreError

_EXAMPLES = """
  perfcore bisect numpy 1.16 latest my_script.py
  perfcore bisect keras 3.0 3.6 train.py --with tensorflow-2.18
  perfcore bisect python 3.10 3.13 my_script.py --with numpy
  perfcore bisect . v1.2 HEAD my_script.py
"""
_PACKAGE = (
    "The name of a package, or `python`, or the path of a git repository. A path must be `.` or contain a "
    "slash."
)
_FROM = "A version or a git revision. 2.3 means the newest 2.3.x."
_BUDGET = "The time for each comparison. Default: 5 s, extended if needed to measure ten pairs."
_MINORS = "Measure patch versions only where the speed changed between two minor versions."


@command("bisect", _EXAMPLES, legend=VERDICT_HELP)
def bisect(
    context: typer.Context,
    package: Annotated[str, typer.Argument(metavar="PACKAGE|DIR", help=_PACKAGE)],
    first: Annotated[str, typer.Argument(metavar="FROM", help=_FROM)],
    last: Annotated[str, typer.Argument(metavar="TO", help="A later version or revision, or `latest`.")],
    script: options.Script = None,
    patterns: options.Patterns = None,
    with_terms: options.WithTerms = None,
    report: options.StepsReport = None,
    every: Annotated[bool, typer.Option("--all", help="Measure every version or commit.")] = False,
    minors: Annotated[bool, typer.Option("--minors", help=_MINORS)] = False,
    binary: Annotated[bool, typer.Option("--first", help="Find only the first change in speed.")] = False,
    pre: Annotated[bool, typer.Option("--pre", help="Include pre-releases.")] = False,
    threshold: options.Threshold = "2%",
    budget: Annotated[str | None, typer.Option(metavar="TIME", help=_BUDGET)] = None,
    timeout: options.Timeout = "2m",
    metric: options.MetricName = "time",
    first_call: options.FirstCall = False,
    jobs: options.Jobs = None,
    plain: options.Plain = False,
) -> Iterator[Report]:
    """Find the versions or commits that made your code slower or faster.

    It measures every version if that needs little downloading. Otherwise it measures patch versions only
    between two minor versions that differ in speed. In a long range of commits it measures a few, and then
    the commits between any two that differ in speed.
    It exits with 1 if any version or commit made a case slower.
    """
    from perfcore.analyses.bisect import USUAL_POLICY, find_steps
    from perfcore.stats.search import Strategy

    flags: dict[Strategy, bool] = {"all": every, "minors": minors, "first": binary}
    chosen = [name for name in flags if flags[name]]
    if len(chosen) > 1:
        raise PerfcoreError(f"--{' and --'.join(chosen)} are different searches. Choose one.")
    limits = options.limits(threshold, budget, timeout)
    policy = USUAL_POLICY.asked(*limits, metric_named(metric, first_call), jobs, plain)
    question = options.question(context, [], script, patterns, with_terms)
    options.require_writable(question, report)
    for found in find_steps(package, (first, last), question, policy, chosen[0] if chosen else None, pre):
        yield found
    if report:
        from perfcore.analyses.bug_reports import of_bisection

        options.write_file(report, of_bisection(found, policy))
