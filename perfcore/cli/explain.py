"""`perfcore explain`."""

from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from perfcore.cli import options
from perfcore.cli.application import command
from perfcore.reports.model import Report
from perfcore.support.errors import PerfcoreError

_EXAMPLES = """
  perfcore explain numpy==1.16.6 numpy==1.17.0 my_script.py --report bug.md
  perfcore explain tensorflow-2.18 train.py
"""
_BUDGET = (
    "The time for the comparison. Profiling gets the same time again. Default: 20 s, extended if needed "
    "to measure ten pairs."
)
_SWITCHES = (
    "Which variables and flags to try as speed-ups. `known` tries a built-in list. `found` tries those "
    "that the code reads, in a sandbox. `safe` does both. `all` does both without the sandbox."
)


class SwitchChoice(StrEnum):
    safe = "safe"
    all = "all"
    known = "known"
    found = "found"


@command("explain", _EXAMPLES)
def explain(
    context: typer.Context,
    words: Annotated[
        options.Texts, typer.Argument(metavar="[OLD] NEW [SCRIPT]", help="One side or two.")
    ] = None,
    patterns: options.Patterns = None,
    with_terms: options.WithTerms = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a bug report.")] = None,
    html: options.Html = None,
    trials: Annotated[bool, typer.Option(help="Try possible speed-ups, such as older dependencies.")] = True,
    switches: Annotated[SwitchChoice, typer.Option(help=_SWITCHES)] = SwitchChoice.safe,
    threshold: options.Threshold = "2%",
    budget: Annotated[str | None, typer.Option(metavar="TIME", help=_BUDGET)] = None,
    timeout: options.Timeout = "10m",
    jobs: options.Jobs = None,
    plain: options.Plain = False,
) -> Iterator[Report]:
    """Say why NEW is slower, and what helps.

    With one side, say where its time goes. With no argument, it has the defaults of `perfcore compare`.
    """
    from perfcore.analyses import explain as analysis
    from perfcore.analyses.bug_reports import of_explanation
    from perfcore.analyses.everyday import completed, with_suite
    from perfcore.sides.meanings import names_release
    from perfcore.sides.revisions import is_revision
    from perfcore.subjects.scripts import looks_like_script

    words = words or []
    has_script = len(words) == 3 or any(looks_like_script(w) and not names_release(w) for w in words[-1:])
    has_script = has_script and not (len(words) == 2 and words[1] == "." and is_revision(words[0]))
    sides, script = (words[:-1], words[-1]) if has_script else (words, None)
    if len(sides) > 2:
        raise PerfcoreError(
            "explain takes two sides and a script at most. Quote a side that has spaces, and put a "
            "program's arguments after --."
        )
    limits = options.limits(threshold, budget, timeout)
    policy = analysis.USUAL_POLICY.asked(*limits, jobs=jobs, plain=plain)
    question = options.question(context, sides, script, patterns, with_terms)
    if len(sides) == 1 or (question.script and not sides):
        question = with_suite(replace(question, sides=sides or ["current"]))
    else:
        question, _ = completed(question)
    options.require_writable(question, report, html)
    for found in analysis.explain(question, policy, switches.value if trials else None):
        yield found
    options.write_page(html, found, "explain")
    if report:
        options.write_file(report, of_explanation(found))
