"""`perfcore compare`."""

import json
import re
from typing import Annotated

import typer

from perfcore.cli.options import Json, Markdown, Patterns, Timeout, WithTerms, require_one_format, seconds
from perfcore.cli.output import print_text
from perfcore.errors import PerfcoreError

_SIDE = 'Terms such as tensorflow-2.3, numpy==1.17.0, ./venv, "torch-2.13 threads=2 mode=torch_script".'


def compare(
    old: Annotated[str, typer.Argument(metavar="OLD", help=_SIDE)],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The side that may be slower.")],
    script: Annotated[
        str | None,
        typer.Argument(metavar="[SCRIPT]", help="Your file, with a setup() or with asv benchmarks."),
    ] = None,
    patterns: Patterns = None,
    with_terms: WithTerms = None,
    threshold: Annotated[
        str, typer.Option(metavar="PERCENT", help="The least change to call slower or faster: 2% or 0.02.")
    ] = "2%",
    budget: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="For sampling: 90, 90s or 10m. Default: 270 s, and three pairs at least."
        ),
    ] = None,
    timeout: Timeout = "10m",
    first_call: Annotated[
        bool, typer.Option("--first-call", help="Compare first calls, not warm ones.")
    ] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 2 if any case is inconclusive.")] = False,
    as_json: Json = False,
    markdown: Markdown = False,
) -> None:
    """Say whether NEW is slower than OLD, and exit 1 if it is. Default: the headline cases."""
    require_one_format(as_json, markdown)

    from perfcore.cli.verdict_tables import print_markdown, print_plain
    from perfcore.experiments import comparing

    comparison = comparing.compare(
        old,
        new,
        script,
        bench=patterns or (),
        with_terms=" ".join(with_terms or ()),
        threshold=_fraction(threshold),
        budget=None if budget is None else seconds("--budget", budget),
        timeout=seconds("--timeout", timeout),
        first_call=first_call,
        strict=strict,
    )
    if as_json:
        print_text(json.dumps(comparison.as_json(), indent=1, allow_nan=False))
    else:
        (print_markdown if markdown else print_plain)(comparison)
    raise typer.Exit(comparison.exit_status)


def _fraction(text: str) -> float:
    """A bare number from 1 up is a percentage: nobody means a threshold of 200%."""
    match = re.fullmatch(r"(\d*\.?\d+) *(%?)", text)
    if not match:
        raise PerfcoreError(f"--threshold {text} is not a percentage. Write 2% or 0.02.")
    return float(match[1]) / (100 if match[2] or float(match[1]) >= 1 else 1)
