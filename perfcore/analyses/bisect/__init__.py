"""`perfcore bisect`: every step up or down between two versions of a package."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from perfcore.analyses.bisect.measuring import EVERY, Bench
from perfcore.analyses.bisect.report import Bisection, Step, Unmeasured
from perfcore.releases.catalogue import package_named
from perfcore.sides.versions import Line, common_side
from perfcore.stats import verdicts
from perfcore.stats.search import Outlook, Search, Span, Strategy, change
from perfcore.subjects.selection import select_cases
from perfcore.support.errors import PerfcoreError, system_errors
from perfcore.support.progress import say
from perfcore.timing.journal import Journal
from perfcore.timing.sampling import Rules, rules_from
from perfcore.timing.summary import Row

# A ratio whose whole interval is past this needs no second run to be believed.
_BEYOND_DOUBT = 0.25
_USUAL = Rules(budget=5, assured_pairs=6)


@system_errors()
def bisect(
    package: str,
    first: str,
    last: str,
    script: str | Path | None = None,
    *,
    arguments: Sequence[str] = (),
    bench: str | Sequence[str] = (),
    with_terms: str = "",
    strategy: Strategy = "minors",
    pre: bool = False,
    threshold: float = 0.02,
    budget: float | None = None,
    timeout: float = 120,
    first_call: bool = False,
) -> Bisection:
    """The arguments are those of `perfcore bisect`; times are in seconds. `strategy`: minors, all or first.

    Raises PerfcoreError if nothing could be started.
    """
    if strategy not in ("minors", "all", "first"):
        raise PerfcoreError(f"There is no strategy {strategy!r}. Choose minors, all or first.")
    rules = rules_from(_USUAL, threshold, budget, timeout, first_call, verdicts.FEWEST_PAIRS)
    patterns = [bench] if isinstance(bench, str) else list(bench)
    package = package_named(package)
    common = common_side(with_terms, script, arguments, package)
    if not common.script:
        # A slip in -b is refused before anything is installed.
        select_cases(patterns)
    line = Line(package, (first, last), pre, common)
    say(f"{line.package}: {len(line.versions)} versions, from {line.versions[0]} to {line.versions[-1]}")
    journal = Journal((line.package, line.versions, patterns, rules), [common])
    table = Bench(line, patterns, journal)
    strict = replace(rules, budget=3 * rules.budget, within=1.25, clear=True)
    while True:
        outlooks = {name: _search(table, name, strategy).outlook() for name in table.names or [EVERY]}
        scans = _by_span({name: outlook.due for name, outlook in outlooks.items()})
        checks = _by_span({name: _unchecked(table, name, outlook) for name, outlook in outlooks.items()})
        if not (scans or checks):
            break
        table.measure(*(("scan", scans, rules) if scans else ("check", checks, strict)))
    found = _outcome(table, outlooks, rules.threshold)
    journal.close()
    return found


def _search(table: Bench, name: str, strategy: Strategy) -> Search:
    line = table.line
    known, broken = table.known("scan", name), table.broken(name)
    return Search(line.versions, known, broken, lambda *span: bool(line.pythons(*span)), strategy)


def _by_span(spans: dict[str, list[Span]]) -> dict[Span, list[str]]:
    every = sorted({span for each in spans.values() for span in each})
    return {span: [name for name in spans if span in spans[name]] for span in every}


def _unchecked(table: Bench, name: str, outlook: Outlook) -> list[Span]:
    scanned, checked = table.known("scan", name), table.known("check", name)
    return [
        span
        for span in outlook.located
        if span not in checked and (scanned[span].timed_out or not _clears(scanned[span], _BEYOND_DOUBT))
    ]


def _clears(row: Row, margin: float) -> bool:
    return verdicts.clears(verdicts.Estimate(row.ratio or 1, row.low, row.high), margin)


def _outcome(table: Bench, outlooks: dict[str, Outlook], threshold: float) -> Bisection:
    line = table.line
    found = [step for name, each in outlooks.items() for step in _findings(table, name, each, threshold)]
    compared = {name: table.known("scan", name) for name in outlooks}
    seen = {version for spans in compared.values() for span in spans for version in span}
    seen |= {version for version, _ in table.troubles}
    failing = {name for (_, name), trouble in table.troubles.items() if not trouble.skipped}
    return Bisection(
        line.package,
        list(map(str, line.versions)),
        [step for step in found if not step.reason],
        [step for step in found if step.reason],
        [
            Unmeasured(str(version), trouble.reason, name or None)
            for (version, name), trouble in sorted(table.troubles.items(), key=lambda item: item[0])
        ],
        [str(version) for version in line.versions if version not in seen],
        _moved_extras(table, sorted({span for spans in compared.values() for span in spans})),
        threshold,
        complete=any(row.ratio or row.pairs for rows in compared.values() for row in rows.values())
        and all(compared[name] for name in failing if name in compared),
    )


def _findings(table: Bench, name: str, outlook: Outlook, threshold: float) -> Iterator[Step]:
    scanned, checked = table.known("scan", name), table.known("check", name)
    for span in outlook.located:
        row = checked.get(span, scanned[span])
        agree = change(row) * change(scanned[span]) > 0
        if agree and _clears(row, threshold):
            yield _step(table, span, row)
        elif row.verdict != "same":
            yield _step(table, span, row, "a second run did not confirm that it is past the threshold")
    for span in outlook.diffuse:
        if scanned[span].verdict != "inconclusive":
            yield _step(table, span, scanned[span], "it moved, but no part of it was shown to")
    for span in outlook.quiet:
        if (row := scanned[span]).verdict != "same":
            passed_over = (
                "--first passed over it" if change(row) else "a change within the interval may hide here"
            )
            yield _step(table, span, row, row.reason or passed_over)
    for old, new in outlook.apart:
        yield Step(
            name, str(old), str(new), "skipped", reason="no Python suits both, so they were not compared"
        )


def _step(table: Bench, span: Span, row: Row, reason: str | None = None) -> Step:
    sides = table.sides(span)
    old, new = (side.packages() for side in sides) if sides else ({}, {})
    return Step(
        *(row.name, str(span[0]), str(span[1]), row.verdict),
        **{name: getattr(row, name) for name in ("ratio", "low", "high", "old_seconds", "new_seconds")},
        python=sides and (sides[1].python or table.line.pythons(*span)[0]),
        timed_out=row.timed_out,
        gone_round=[str(each) for each in sorted(table.broken(row.name)) if span[0] < each < span[1]],
        also_changed={
            name: (old.get(name), new.get(name))
            for name in sorted(old | new)
            if old.get(name) != new.get(name) and name.removesuffix("-cpu") != table.line.package
        },
        warnings=row.warnings,
        reason=reason,
    )


def _moved_extras(table: Bench, spans: Sequence[Span]) -> list[str]:
    """Where a package of --with could not be held at the version that it had on the first."""
    used = [
        (version, side.packages())
        for s in spans
        for version, side in zip(s, table.sides(s) or (), strict=False)
    ]
    warnings = []
    for name in (canonicalize_name(Requirement(each).name) for each in table.line.common.requirements):
        first = used[0][1].get(name) if used else None
        moved = dict.fromkeys(
            f"{pins.get(name)} on {version}" for version, pins in used if pins.get(name) != first
        )
        if moved:
            warnings.append(f"{name} could not be held at {first}. It was {', '.join(moved)}.")
    return warnings
