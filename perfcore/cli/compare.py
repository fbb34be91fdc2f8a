"""`perfcore compare`."""

from collections.abc import Iterable
from typing import Annotated

import typer

from perfcore.cli import options
from perfcore.cli.application import command
from perfcore.reports.model import Report
from perfcore.results.metrics import metric_named

_EXAMPLES = """
  perfcore compare numpy==1.16.6 numpy==1.18.5 my_script.py:step
  perfcore compare ./old-venv ./new-venv train.py -- --epochs 1
  perfcore compare python=3.10 python=3.13 --stmt "sorted(data)" --setup "data = range(999)"
  perfcore compare "project=. commit=HEAD~1" project=. asv.conf.json
  perfcore compare tensorflow-1.15 tensorflow-2.3 -b lac.act/tf_session
"""
_BUDGET = "For sampling: 90, 90s or 10m. Default: 270 s, or as long as six pairs of each case take."


@command("compare", _EXAMPLES)
def compare(
    context: typer.Context,
    old: Annotated[str, typer.Argument(metavar="OLD", help="The side to compare against.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The side that may be slower.")],
    script: options.Script = None,
    patterns: options.Patterns = None,
    with_terms: options.WithTerms = None,
    threshold: options.Threshold = "2%",
    budget: Annotated[str | None, typer.Option(metavar="TIME", help=_BUDGET)] = None,
    timeout: options.Timeout = "10m",
    metric: options.MetricName = "time",
    first_call: options.FirstCall = False,
    jobs: options.Jobs = None,
    plain: options.Plain = False,
    strict: options.Strict = False,
) -> Iterable[Report]:
    """Say whether NEW is slower than OLD.

    It exits 1 if so. Without a script, it times the built-in cases that `perfcore list` marks as headline.
    """
    from perfcore.analyses.compare import compare_sides
    from perfcore.timing.policy import SamplingPolicy

    limits = options.limits(threshold, budget, timeout)
    policy = SamplingPolicy().asked(
        *limits, metric_named(metric, first_call), jobs, plain, keeps_to_budget=True
    )
    return compare_sides(options.question(context, [old, new], script, patterns, with_terms), policy, strict)
