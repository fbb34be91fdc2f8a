"""A comparison for people: as plain text, and as Markdown."""

import textwrap
from collections.abc import Iterator
from dataclasses import replace

from perfcore.reports.terminal import escaped, print_markdown_table, print_table, print_text
from perfcore.stats.verdicts import RISK
from perfcore.support.units import format_interval, format_number, format_ratio, format_seconds
from perfcore.timing.summary import Comparison, Row

_HEADER = ["case", "old", "new", "ratio", "interval", "first calls", "verdict"]
_DIFFERENCES = ["what differs", "old", "new"]


def print_plain(comparison: Comparison) -> None:
    print_text(f"old: {comparison.old.name}\nnew: {comparison.new.name}\n")
    if differences := _differences(comparison):
        print_table(_DIFFERENCES, differences)
    else:
        print_text("The sides have the same Python, packages and settings.")
    print_text()
    print_table(_HEADER, map(_cells, _with_parts(comparison)), right=[1, 2, 3])
    print_text(f"\n{_legend(comparison)}")
    for row in comparison.cases:
        for warning in row.warnings:
            print_text(f"\nwarning: {row.name}: {warning}")
        if row.traceback:
            print_text(f"\n{row.name} failed on the {row.side} side:\n{textwrap.indent(row.traceback, '  ')}")


def print_markdown(comparison: Comparison) -> None:
    print_text(f"**old:** {escaped(comparison.old.name)}  \n**new:** {escaped(comparison.new.name)}\n")
    print_markdown_table(_HEADER, map(_cells, _with_parts(comparison)))
    print_text(f"\n{_legend(comparison)}")
    for row in comparison.cases:
        for warning in row.warnings:
            print_text(f"\n**Warning:** {escaped(f'{row.name}: {warning}')}")
        if row.traceback:
            print_text(f"\n{escaped(row.name)} failed on the {row.side} side:\n")
            print_text(textwrap.indent(row.traceback, "    "))
    if differences := _differences(comparison):
        print_text()
        print_markdown_table(_DIFFERENCES, differences)


def _with_parts(comparison: Comparison) -> Iterator[Row]:
    for row in comparison.cases:
        yield row
        yield from (replace(Row(**part), name=f"{row.name}: {part['name']}") for part in row.parts)


def _differences(comparison: Comparison) -> list[list[str]]:
    return [
        [name, *("-" if each is None else each for each in values)]
        for name, *values in comparison.differences()
    ]


def _legend(comparison: Comparison) -> str:
    what = "first calls" if comparison.first_call else "warm steps"
    what = "whole runs" if any(row.parts for row in comparison.cases) else what
    return (
        f"Times are of {what}; a ratio is new over old. The intervals hold together with "
        f"{1 - RISK:.0%} confidence. Threshold: {format_number(100 * comparison.threshold)}%."
    )


def _cells(row: Row) -> list[str]:
    if row.ratio is None or row.old_seconds is None or row.new_seconds is None:
        return [row.name, "", "", "", "", "", f"{row.verdict}: {row.reason}"]
    interval = format_interval(row.low, row.high)
    first_calls = ", ".join(format_seconds(each) for each in (row.old_first_call, row.new_first_call) if each)
    times = map(format_seconds, (row.old_seconds, row.new_seconds))
    return [row.name, *times, format_ratio(row.ratio), interval, first_calls, _verdict(row)]


def _verdict(row: Row) -> str:
    if row.verdict != "inconclusive":
        return str(row.verdict)
    if row.detectable is None or row.detectable > 1000:
        return "inconclusive: too few pairs to show any change; raise --budget"
    return f"inconclusive: could have shown {format_number(float(f'{100 * row.detectable:.2g}'))}% or more"
