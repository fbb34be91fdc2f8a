"""`perfcore compare`."""

from typing import Annotated

import typer

from perfcore.cli import options
from perfcore.reports.terminal import print_json

_SIDE = 'Terms such as tensorflow-2.3, numpy==1.17.0, ./venv, "torch-2.13 threads=2 mode=torch_script".'


def compare(
    context: typer.Context,
    old: Annotated[str, typer.Argument(metavar="OLD", help=_SIDE)],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The side that may be slower.")],
    script: options.Script = None,
    patterns: options.Patterns = None,
    with_terms: options.WithTerms = None,
    threshold: options.Threshold = "2%",
    budget: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="For sampling: 90, 90s or 10m. Default: 270 s, and three pairs at least."
        ),
    ] = None,
    timeout: options.Timeout = "10m",
    first_call: options.FirstCall = False,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 2 if any case is inconclusive.")] = False,
    as_json: options.Json = False,
    markdown: options.Markdown = False,
) -> None:
    """Say whether NEW is slower than OLD, and exit 1 if it is. Default: the headline cases."""
    options.require_one_format(as_json, markdown)

    from perfcore.analyses import compare as comparing
    from perfcore.analyses.compare.report import print_markdown, print_plain

    comparison = comparing.compare(
        old,
        new,
        script,
        arguments=context.obj or (),
        bench=patterns or (),
        with_terms=" ".join(with_terms or ()),
        **options.limits(threshold, budget, timeout),
        first_call=first_call,
        strict=strict,
    )
    if as_json:
        print_json(**comparison.as_json())
    else:
        (print_markdown if markdown else print_plain)(comparison)
    raise typer.Exit(comparison.exit_status)
