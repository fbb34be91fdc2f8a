"""`perfcore bisect`."""

from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

from perfcore.cli import options
from perfcore.reports.terminal import escaped, print_json, print_markdown_table, print_table, print_text
from perfcore.support.errors import PerfcoreError
from perfcore.support.units import format_interval, format_ratio, format_seconds

if TYPE_CHECKING:
    from perfcore.analyses.bisect.report import Bisection, Step


def bisect(
    context: typer.Context,
    package: Annotated[str, typer.Argument(metavar="PACKAGE", help="Any package on your index.")],
    first: Annotated[str, typer.Argument(metavar="FROM", help="A version. 2.3 means its last patch.")],
    last: Annotated[str, typer.Argument(metavar="TO", help="A later one, or latest.")],
    script: options.Script = None,
    patterns: options.Patterns = None,
    with_terms: options.WithTerms = None,
    every: Annotated[
        bool, typer.Option("--all", help="Measure every version, not every minor release.")
    ] = False,
    binary: Annotated[bool, typer.Option("--first", help="A binary search for the first step.")] = False,
    pre: Annotated[bool, typer.Option("--pre", help="Take in pre-releases.")] = False,
    threshold: options.Threshold = "2%",
    budget: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="For each comparison. Default: 5 s, and six pairs at least."),
    ] = None,
    timeout: options.Timeout = "2m",
    first_call: options.FirstCall = False,
    as_json: options.Json = False,
    markdown: options.Markdown = False,
) -> None:
    """Find every step up or down between two versions of a package, and exit 1 if one is up. It resumes."""
    options.require_one_format(as_json, markdown)
    if every and binary:
        raise PerfcoreError("--all measures every version, and --first as few as it can. Choose one.")

    from perfcore.analyses import bisect as bisecting

    found = bisecting.bisect(
        package,
        first,
        last,
        script,
        arguments=context.obj or (),
        bench=patterns or (),
        with_terms=" ".join(with_terms or ()),
        strategy="all" if every else "first" if binary else "minors",
        pre=pre,
        **options.limits(threshold, budget, timeout),
        first_call=first_call,
    )
    if as_json:
        print_json(**found.as_json())
    else:
        _print(found, markdown)
    raise typer.Exit(found.exit_status)


def _print(found: "Bisection", markdown: bool) -> None:
    table = print_markdown_table if markdown else print_table

    def paragraph(text: str) -> None:
        print_text(f"{escaped(text) if markdown else text}\n")

    count = len(found.steps)
    outcome = (
        f"{count or 'no'} step{'s' * (count != 1)}" if found.complete else "not everything could be measured"
    )
    paragraph(f"{found.package} {found.versions[0]} to {found.versions[-1]}: {outcome}")
    header = ["case", "from", "to", "ratio", "interval"]
    if found.steps:
        rows = ([*_cells(step), *_times(step), step.python or "", str(step.verdict)] for step in found.steps)
        table([*header, "old", "new", "Python", "verdict"], rows)
        print_text()
    for note in dict.fromkeys(note for step in found.steps for note in _notes(step)):
        paragraph(note)
    if found.doubts:
        paragraph("Not settled:")
        table([*header, "why"], ([*_cells(step), step.reason or ""] for step in found.doubts))
        print_text()
    if found.unmeasured:
        paragraph("Not measured:")
        reasons = (
            [each.version, each.name or "all", " ".join(each.reason.split())] for each in found.unmeasured
        )
        table(["version", "case", "why"], reasons)
        print_text()
    for warning in found.warnings:
        paragraph(f"warning: {warning}")
    if found.not_looked_at:
        paragraph(
            f"Not looked at: {', '.join(_stretches(found))}. A step that came and went among them is not "
            "seen; --all measures every version."
        )


def _stretches(found: "Bisection") -> Iterator[str]:
    for passed_over, versions in groupby(found.versions, lambda each: each in found.not_looked_at):
        first, *others = versions
        if passed_over:
            yield " to ".join([first, *others[-1:]])


def _cells(step: "Step") -> list[str]:
    bound = "" if not step.timed_out else "over " if step.verdict == "slower" else "under "
    ratio = bound + format_ratio(step.ratio) if step.ratio else ""
    return [step.name, step.old, step.new, ratio, format_interval(step.low, step.high)]


def _times(step: "Step") -> list[str]:
    return [format_seconds(each) if each else "timed out" for each in (step.old_seconds, step.new_seconds)]


def _notes(step: "Step") -> list[str]:
    span, notes = f"From {step.old} to {step.new}", []
    if step.gone_round:
        notes.append(
            f"{span}, the step may be in a version that could not be measured: {', '.join(step.gone_round)}."
        )
    if changed := [f"{name} {old} to {new}" for name, (old, new) in step.also_changed.items() if old and new]:
        notes.append(f"{span}, these changed too: {', '.join(changed)}. `perfcore explain` tells them apart.")
    return notes + [f"{span}, {step.name}: {warning}" for warning in step.warnings]
