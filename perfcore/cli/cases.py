"""`perfcore list` and `perfcore check`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated

import typer

from perfcore.cli.options import (
    Device,
    Json,
    OnDevice,
    Patterns,
    Releases,
    Script,
    WithTerms,
    or_default_releases,
)
from perfcore.reports.terminal import print_json, print_table, print_text
from perfcore.support.errors import PerfcoreError, require_linux


def list_cases(
    context: typer.Context,
    script: Script = None,
    patterns: Patterns = None,
    release: Annotated[
        str | None,
        typer.Option("--release", "-r", metavar="RELEASE", help="Say why any case is skipped there."),
    ] = None,
    with_terms: WithTerms = None,
    as_json: Json = False,
) -> None:
    """List the cases. Nothing is installed or run, except that a script is imported on its side."""
    terms = " ".join(with_terms or ())
    if script or "script=" in f"{release} {terms}":
        _list_script(
            side_terms=(release or "", terms),
            script=script,
            arguments=context.obj or (),
            patterns=patterns or (),
            as_json=as_json,
        )
        return

    from perfcore.subjects.selection import select_cases

    cases = select_cases(patterns or [""])
    skipped = {}
    if release:
        from perfcore.sides.terms import side_named

        side = side_named(release, terms)
        if side.custom:
            from perfcore.sides.resolving import resolve

            (side,) = resolve([side], for_cases=True)
        packages = side.packages()
        skipped = {case.name: case.why_skipped(packages, side.device) for case in cases}
    if as_json:
        print_json(
            cases=[
                {
                    "name": case.name,
                    "workload": case.workload,
                    "operation": case.operation.name,
                    "mode": case.mode.name,
                    "size": case.size,
                    "headline": case.headline,
                    **({"skipped": skipped[case.name]} if release else {}),
                }
                for case in cases
            ]
        )
        return
    header = ["case", "headline", *([f"skipped on {release}"] if release else [])]
    rows = ([case.name, "yes" if case.headline else "", skipped.get(case.name) or ""] for case in cases)
    print_table(header, (row[: len(header)] for row in rows))


def _list_script(
    side_terms: tuple[str, str],
    script: str | None,
    arguments: Sequence[str],
    patterns: Sequence[str],
    as_json: bool,
) -> None:
    require_linux()

    from perfcore.sides.terms import side_named
    from perfcore.subjects.subject import script_names

    side = side_named(*side_terms, script, arguments)
    names = script_names(side, patterns)
    if as_json:
        ours = dict.fromkeys(["workload", "operation", "mode", "size"])
        print_json(cases=[{"name": name, **ours, "headline": True} for name in names])
    else:
        print_table(["case"], ([name] for name in names))


def check(
    context: typer.Context,
    script: Script = None,
    patterns: Patterns = None,
    releases: Releases = None,
    device: OnDevice = Device.cpu,
    with_terms: WithTerms = None,
    timeout: Annotated[
        float, typer.Option(min=0.001, max=1e6, metavar="SECONDS", help="For each case.")
    ] = 3600,
    as_json: Json = False,
) -> None:
    """Check answers against the oracles, without timing. Default: the headline cases."""
    from perfcore.analyses import check as checking
    from perfcore.sides.terms import sides_named

    shared = " ".join([*(with_terms or ()), *(["device=gpu"] if device == Device.gpu else [])])
    words = or_default_releases(releases, script)
    sides = [side for word in words for side in sides_named(word, shared, script, context.obj or ())]
    checked = list(checking.check(list(dict.fromkeys(sides)), patterns or (), timeout))
    counts = Counter(each.status for each in checked)
    if as_json:
        print_json(cases=[asdict(each) for each in checked])
    else:
        rows = (
            [each.name, each.release, each.status, (each.reason or "").partition("\n")[0]] for each in checked
        )
        print_table(["case", "release", "status", "reason"], rows)
        print_text(f"\n{counts['ok']} ok, {counts['skipped']} skipped, {counts['failed']} failed")
    if counts["failed"]:
        raise typer.Exit(2)
    if not counts["ok"]:
        raise PerfcoreError("Every case was skipped. Choose a release that has what they need, with -r.")
