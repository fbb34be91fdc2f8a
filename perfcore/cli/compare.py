"""`perfcore compare`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from perfcore.cli import options
from perfcore.cli.application import VERDICT_HELP, command
from perfcore.reports.model import Report
from perfcore.results.metrics import metric_named
from perfcore.support.progress import say

_EXAMPLES = """
  perfcore compare                 your branch and its edits, on your suite
  perfcore compare main bench.py   the working tree against a revision
  perfcore compare v1.2 v1.3       two revisions
  perfcore compare last            the working tree against your previous comparison
  perfcore compare numpy==1.16.6 numpy==1.18.5 my_script.py:step
  perfcore compare ./old-venv ./new-venv train.py -- --epochs 1
  perfcore compare python=3.10 python=3.13 --stmt "sorted(data)" --setup "data = range(999)"
  perfcore compare tensorflow-1.15 tensorflow-2.3 -b lac.act/tf_session
"""
_BUDGET = (
    "The time for measuring, such as 90s or 10m. Default: 270 s, extended if needed to measure six pairs "
    "of each case."
)


@command("compare", _EXAMPLES, legend=VERDICT_HELP)
def compare(
    context: typer.Context,
    old: options.Old = None,
    new: options.New = None,
    script: options.Script = None,
    patterns: options.Patterns = None,
    with_terms: options.WithTerms = None,
    threshold: options.ProjectThreshold = None,
    budget: Annotated[str | None, typer.Option(metavar="TIME", help=_BUDGET)] = None,
    timeout: options.Timeout = "10m",
    metric: options.MetricName = "time",
    first_call: options.FirstCall = False,
    jobs: options.Jobs = None,
    plain: options.Plain = False,
    all_cases: options.AllCases = False,
    strict: options.Strict = False,
    shard: options.Shard = "1/1",
    junit: options.Junit = None,
    html: options.Html = None,
) -> Iterator[Report]:
    """Say whether NEW is slower than OLD, and exit 1 if so.

    Without sides, it compares the working tree with its branch's merge base with the default branch.
    Without a script, it times your project's suite: the `script` of [tool.perfcore] in pyproject.toml, an
    asv.conf.json, or pytest benchmarks. With no script and no project, it times perfcore's built-in cases.
    """
    # Loading the engine takes a moment, so the first line comes before it.
    say("Preparing both sides")
    from perfcore.analyses.compare import compare_sides
    from perfcore.analyses.everyday import completed, policy_for_project, sides_and_script
    from perfcore.timing.policy import SamplingPolicy

    limits = options.limits(threshold, budget, timeout)
    share = options.share(shard)
    policy = SamplingPolicy().asked(
        *limits, metric_named(metric, first_call), jobs, plain, keeps_to_budget=True
    )
    question = options.question(context, *sides_and_script([old, new, script]), patterns, with_terms)
    question, settings = completed(question)
    options.require_writable(question, junit, html)
    policy = policy_for_project(policy, settings, threshold is not None, all_cases)
    for report in compare_sides(question, policy, strict, share):
        yield report
    options.write_page(html, report, "compare")
    if junit:
        from perfcore.analyses.compare.junit import junit_text

        options.write_file(junit, junit_text(report))
