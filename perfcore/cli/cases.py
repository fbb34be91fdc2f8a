"""`perfcore list` and `perfcore check`."""

from collections import Counter
from dataclasses import asdict
from typing import Annotated

import typer

from perfcore.cli.options import Device, Json, OnDevice, Patterns, Releases, WithTerms, or_default_releases
from perfcore.cli.output import print_json, print_table, print_text
from perfcore.errors import PerfcoreError


def list_cases(
    patterns: Patterns = None,
    release: Annotated[
        str | None,
        typer.Option("--release", "-r", metavar="RELEASE", help="Say why any case is skipped there."),
    ] = None,
    as_json: Json = False,
) -> None:
    """List the cases. Nothing is installed or run."""
    from perfcore.experiments.selection import select_cases

    cases = select_cases(patterns or [""])
    skipped = {}
    if release:
        from perfcore.releases.terms import side_named

        side = side_named(release)
        if side.custom:
            from perfcore.releases.resolving import resolve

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


def check(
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
    from perfcore.experiments import checking
    from perfcore.experiments.selection import select_cases
    from perfcore.releases.terms import sides_named

    cases = select_cases(patterns or [])
    shared = " ".join([*(with_terms or ()), *(["device=gpu"] if device == Device.gpu else [])])
    sides = [side for word in or_default_releases(releases) for side in sides_named(word, shared)]
    checked = list(checking.check(list(dict.fromkeys(sides)), cases, timeout))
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
