"""An explanation for people: on a terminal, and as a bug report in Markdown."""

import io
import shlex
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from importlib.util import decode_source
from pathlib import Path

from perfcore.analyses.compare import report as verdict_tables
from perfcore.analyses.explain.causes import Cause
from perfcore.analyses.explain.findings import Explained, Explanation, Remedy
from perfcore.reports.terminal import escaped, print_markdown_table, print_table, print_text
from perfcore.results.hardware import this_hardware
from perfcore.subjects.script import script_named
from perfcore.support.masking import publishable, without_secrets
from perfcore.support.units import format_interval, format_number, format_ratio, format_seconds

_LONGEST_QUOTED = 10_000
_DETAIL = textwrap.TextWrapper(100, " " * 7, " " * 9, break_long_words=False, break_on_hyphens=False)


def print_explanation(found: Explanation) -> None:
    if found.comparison:
        verdict_tables.print_plain(found.comparison)
    else:
        print_text(f"side: {found.new.name}")
    for case in found.cases:
        if _has_more_to_say(found, case):
            print_text(f"\n{case.row.name}: {_summary(case)}".rstrip())
            for cause in case.causes:
                print_text(f"\n{_share(cause):>5}  {cause.kind}: {cause.where}")
                for line in filter(None, [cause.detail, _path(cause)]):
                    print_text(_DETAIL.fill(line))
            _print_findings(case, markdown=False)


def _has_more_to_say(found: Explanation, case: Explained) -> bool:
    return not (found.comparison and case.row in found.comparison.cases and case.row.ratio is None)


def _print_findings(case: Explained, markdown: bool) -> None:
    table = print_markdown_table if markdown else print_table
    if case.unexplained is not None:
        print_text(f"\n{_unexplained(case.unexplained)}")
    if case.calls:
        print_text()
        rows = (
            [each.function, format_number(each.old), format_number(each.new), each.where]
            for each in case.calls
        )
        table(["calls in a step", "old", "new", "where"], rows)
    if case.remedies:
        print_text()
        table(["what wins time back", "time with it", "interval", "note"], map(_remedy_cells, case.remedies))
    for note in case.notes if case.tree else ():
        print_text(f"\n{escaped(note) if markdown else note}")
    if case.row.traceback:
        print_text(f"\n{textwrap.indent(case.row.traceback, '    ')}")


def _summary(case: Explained) -> str:
    if case.native_share is None:
        return f"{case.row.verdict}: {case.row.reason}" if case.row.reason else " ".join(case.notes)
    native = f"{min(max(case.native_share, 0), 1):.0%}"
    if case.overhead is None:
        return f"causes, by their share of the difference. {native} of it is native, outside Python."
    return (
        f"{format_seconds(case.row.new_seconds or 0)} a step. {case.overhead:.0%} is the framework's "
        f"overhead in Python, and {native} is native, its dispatch and kernels among it."
    )


def _share(cause: Cause) -> str:
    return "-" if cause.kind == "memory" else f"{cause.share:.0%}"


def _path(cause: Cause) -> str:
    shown = cause.path if len(cause.path) <= 12 else [*cause.path[:5], "...", *cause.path[-6:]]
    return f"path: {' > '.join(shown)}" if shown else ""


def _unexplained(share: float) -> str:
    if share <= -0.005:
        return f"Unexplained: none. Other functions win back {-share:.0%}."
    return f"Unexplained: {abs(share):.0%}, in parts too small to name."


def _remedy_cells(remedy: Remedy) -> list[str]:
    notes = [f"its first call is repaid after {remedy.repaid_after:,} calls"] if remedy.repaid_after else []
    notes = ["its first call costs no more"] if remedy.repaid_after == 1 else notes
    ratio, interval = format_ratio(remedy.ratio or 1), format_interval(remedy.low, remedy.high)
    return [remedy.change, ratio, interval, "; ".join([*notes, *remedy.warnings])]


def bug_report(
    found: Explanation, script: str | None, arguments: Sequence[str], patterns: Sequence[str], with_terms: str
) -> str:
    """It is meant to be published, so it holds no path of this machine and no password."""
    sides = [*([found.comparison.old] if found.comparison else []), found.new]
    shared = ["--with", without_secrets(with_terms)] if with_terms else []
    source = script_named(script, arguments) if script else None
    words = [*(side.name for side in sides), *([Path(script).name or script] if script else []), *shared]
    words += [word for pattern in patterns for word in ("-b", pattern)] + ["--", *arguments] * bool(arguments)
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")) as text:
        print_text(f"# {escaped(next(_titles(found)))}\n")
        if found.comparison:
            verdict_tables.print_markdown(found.comparison)
        for case in found.cases:
            if _has_more_to_say(found, case):
                summary = _summary(case)
                print_text(f"\n## {escaped(case.row.name)}\n\n{escaped(summary[:1].upper() + summary[1:])}\n")
                rows = [
                    [_share(each), each.kind, each.where, each.detail, _path(each)[6:]]
                    for each in case.causes
                ]
                if rows:
                    print_markdown_table(["share", "kind", "where", "detail", "path"], rows)
                _print_findings(case, markdown=True)
        print_text(
            f"\n## To reproduce\n\n    {shlex.join(['perfcore', 'explain', *map(publishable, words)])}"
        )
        if source and source.path.is_file() and source.path.stat().st_size < _LONGEST_QUOTED:
            code = _text_of(source.path)
            print_text(f"\n{escaped(source.path.name)}:\n\n{textwrap.indent(code.rstrip(), '    ')}")
        machine = this_hardware()
        print_text("\n## Versions\n\n{cpu}, {num_cpu} cores, {ram}, {os}.".format_map(machine))
        for side in sides:
            pins = "".join(f"    {name}=={version}\n" for name, version in sorted(side.packages.items()))
            print_text(
                f"\n<details><summary>Python {side.python}, packages of the {_role(found, side)}</summary>"
            )
            print_text(f"\n{pins}\n</details>")
    text.seek(0)
    return publishable(text.read())


def _text_of(script: Path) -> str:
    try:
        return decode_source(script.read_bytes())
    except (SyntaxError, ValueError):
        return script.read_text(encoding="utf-8", errors="replace")


def _role(found: Explanation, side: object) -> str:
    return "side" if not found.comparison else "new side" if side is found.new else "old side"


def _titles(found: Explanation) -> Iterator[str]:
    rows = sorted((case.row for case in found.cases), key=lambda row: -(row.ratio or 0))
    for row in rows if found.comparison else ():
        if found.comparison and row.verdict in ("slower", "faster"):
            times = format_number(row.ratio or 1)
            old, new = found.comparison.old.name, found.new.name
            yield f"{row.name} takes {times} times as long on {new} as on {old}"
    yield f"Where the time goes on {found.new.name}"
