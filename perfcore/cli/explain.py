"""`perfcore explain`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from perfcore.cli import options
from perfcore.reports.terminal import print_json
from perfcore.support.errors import PerfcoreError
from perfcore.support.progress import say


def explain(
    context: typer.Context,
    words: Annotated[
        list[str], typer.Argument(metavar="[OLD] NEW [SCRIPT]", help="One side or two, and your own code.")
    ],
    patterns: options.Patterns = None,
    with_terms: options.WithTerms = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a bug report in Markdown.")
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a differential flame graph.")
    ] = None,
    trials: Annotated[
        bool, typer.Option(help="Measure remedies, and swap the dependencies that differ.")
    ] = True,
    threshold: options.Threshold = "2%",
    budget: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="For the comparison. Default: 20 s, and six pairs at least."),
    ] = None,
    timeout: options.Timeout = "10m",
    as_json: options.Json = False,
) -> None:
    """Say why NEW is slower than OLD, or where its time goes, and what wins the time back."""
    from perfcore.analyses import explain as explaining
    from perfcore.analyses.explain.flame import flame_page
    from perfcore.analyses.explain.report import bug_report, print_explanation
    from perfcore.subjects.script import looks_like_script

    script = words[-1] if len(words) == 3 or looks_like_script(words[-1]) else None
    sides = words[:-1] if script else words
    if len(sides) > 2:
        raise PerfcoreError(
            "explain takes two sides and a script at most. Quote a side that has spaces, and put a "
            "program's arguments after --."
        )
    for path in filter(None, (report, html)):
        if path.is_dir() or not path.absolute().parent.is_dir():
            raise PerfcoreError(f"{path} cannot be written. Name a file in a folder that exists.")
    asked: dict[str, Any] = {
        "arguments": context.obj or (),
        "patterns": patterns or (),
        "with_terms": " ".join(with_terms or ()),
    }
    found = explaining.explain(
        sides or ["current"],
        script,
        **asked,
        **options.limits(threshold, budget, timeout),
        trials=trials,
    )
    if as_json:
        print_json(**found.as_json())
    else:
        print_explanation(found)
    if report:
        _write(report, bug_report(found, script, **asked))
    if html:
        _write(html, flame_page(found))
    raise typer.Exit(found.exit_status)


def _write(path: Path, text: str) -> None:
    from perfcore.support.files import write_whole

    write_whole(path, text)
    say(f"Wrote {path}")
