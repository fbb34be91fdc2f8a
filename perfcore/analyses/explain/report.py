"""The result of `perfcore explain`, and its rendering as a report."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from perfcore.analyses.compare.report import Comparison, SideDescription
from perfcore.analyses.explain.answers import Answer
from perfcore.analyses.explain.calls import Calls, NewCall
from perfcore.analyses.explain.causes import Cause
from perfcore.analyses.explain.changes import SourceChange
from perfcore.analyses.explain.lines import CostlyLine, line_blocks
from perfcore.analyses.explain.operators import NativeTime
from perfcore.analyses.question import Question
from perfcore.reports.model import Block, FlameBox, Paragraph, RatioRow, Report, Table
from perfcore.results.cases import CaseResult
from perfcore.sides.upgrade import SideContents
from perfcore.stats.estimates import Estimate
from perfcore.support.progress import is_verbose
from perfcore.support.units import counted, format_number, format_ratio, format_seconds

_MOST_CAUSES = 3
_ANSWERS = {"same": "same answer", "different": "another answer", "unchecked": "no answer to check"}


@dataclass(frozen=True)
class Remedy:
    """A change, such as a setting, that makes the new side faster.

    `estimate` is the time with the change divided by the time without it. If the change slows the first call,
    `repaid_after` is the number of calls needed to make up for that.
    """

    change: str
    estimate: Estimate
    repaid_after: int | None
    warnings: list[str]
    answer: Answer

    def cells(self) -> list[str]:
        repaid = self.repaid_after
        notes = [f"repays its first call after {counted(repaid, 'call')}"] if repaid else []
        ratio = format_ratio(self.estimate.ratio)
        return [
            self.change,
            ratio,
            self.estimate.interval,
            "; ".join([*notes, *self.warnings, _ANSWERS[self.answer]]),
        ]


@dataclass(frozen=True)
class Explained:
    """The findings of `perfcore explain` for one case.

    `causes` lists the places in the code that account for the time difference between two sides.
    If only one side was profiled, they account for its total time instead, and `overhead` is the
    fraction of that time spent in the Python code of a framework such as PyTorch.
    """

    result: CaseResult
    causes: list[Cause] = field(default_factory=list)
    unexplained: float | None = None
    native_share: float | None = None
    overhead: float | None = None
    calls: list[Calls] = field(default_factory=list)
    remedies: list[Remedy] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    graph: FlameBox | None = None
    changes: list[SourceChange] = field(default_factory=list)
    new_calls: list[NewCall] = field(default_factory=list)
    lines: list[CostlyLine] = field(default_factory=list)
    native: NativeTime | None = None
    # For each package, the URL that compares its two versions.
    links: dict[str, str] = field(default_factory=dict)

    def as_json(self) -> dict[str, Any]:
        found = {
            key: getattr(self, key) for key in ("unexplained", "native_share", "overhead", "notes", "links")
        }
        lists = ("calls", "remedies", "changes", "new_calls", "lines")
        found |= {key: list(map(asdict, getattr(self, key))) for key in lists}
        found["causes"] = [cause.as_json() for cause in self.causes]
        found["operators"] = list(map(asdict, self.native.operators)) if self.native else []
        found["native_parts"] = self.native and self.native.parts
        for remedy in found["remedies"]:
            remedy |= remedy.pop("estimate")
        return self.result.as_json() | found

    def blocks(self, earlier: Sequence["Explained"] = ()) -> Iterator[Block]:
        """Yield the case's section of the report. Diffs shown for an `earlier` case are not repeated."""
        result = self.result
        yield Paragraph(result.name, "heading")
        if result.reason:
            yield Paragraph(result.verdict_cell(), code=result.traceback or "")
        if self.native_share is not None and self.unexplained is not None:
            yield Paragraph(self._summary(f"{min(max(self.native_share, 0), 1):.0%}"))
        timed = [cause for cause in self.causes if cause.kind != "memory"]
        smaller = [] if is_verbose() else timed[_MOST_CAUSES:]
        shown = [cause for cause in self.causes if cause not in smaller]
        for place, cause in enumerate(shown):
            yield from _cause_blocks(cause, is_quoted=cause.line in [each.line for each in shown[:place]])
        if self.unexplained is not None:
            listed = ", ".join(f"{cause.where} ({cause.share:.0%})" for cause in smaller)
            yield Paragraph(
                (f"Smaller causes: {listed}. " if smaller else "") + _unexplained(self.unexplained)
            )
        if self.native:
            yield from self.native.blocks()
        yield from self._in_the_source([change for case in earlier for change in case.changes])
        if rows := [[c.function, format_number(c.old), format_number(c.new), c.where] for c in self.calls]:
            yield Table(["number of calls", "old", "new", "where"], rows, ["old", "new"])
        if rows := [remedy.cells() for remedy in self.remedies]:
            yield Table(["what wins time back", "time with it", "interval", "note"], rows)
        yield from map(Paragraph, self.notes)

    def _in_the_source(self, shown: Sequence[SourceChange]) -> Iterator[Block]:
        if self.changes and all(change in shown for change in self.changes):
            yield Paragraph(f"Changed, as above: {', '.join(change.function for change in self.changes)}.")
        elif self.changes:
            yield Paragraph("What changed on those paths, the most to blame first", "strong")
            costly = {each.code for each in self.lines}
            for change in self.changes:
                yield from change.blocks(costly)
        if self.links:
            listed = (f"All changes of {name}: {link}" for name, link in self.links.items())
            yield Paragraph("\n".join(listed))
        side = "old" if (self.result.ratio or 1) < 1 else "new"
        if self.new_calls:
            yield Paragraph(f"Calls that the {side} side adds, and the lines that make them", "strong")
            yield from (block for call in self.new_calls for block in call.blocks())
        yield from line_blocks(self.lines, " on the old side" if side == "old" else "")

    def _summary(self, native: str) -> str:
        if self.overhead is None:
            return f"Each cause has its share of the added time. Native code accounts for {native} in all."
        duration = f"It takes {format_seconds(self.result.new_seconds or 0)}."
        overhead = (
            f" {self.overhead:.0%} is in a framework's own Python code." if self.overhead >= 0.005 else ""
        )
        return f"{duration} {native} of that is in native code.{overhead}"


def _cause_blocks(cause: Cause, is_quoted: bool) -> Iterator[Block]:
    """Yield the paragraphs that describe one cause of a slowdown.

    They show the cause's line of code, unless `is_quoted` says that the report has already shown
    it.
    """
    share = "" if cause.kind == "memory" else f"{cause.share:.0%}"
    path = cause.path if len(cause.path) <= 12 else [*cause.path[:5], "...", *cause.path[-6:]]
    interval = "" if cause.low is None or cause.high is None else f" ({cause.low:.0%} to {cause.high:.0%})"
    yield Paragraph(f"{share:>5}{interval}  {cause.headline()}", "strong")
    detail = f"{cause.detail}\nCall path: {' > '.join(path)}" if path and is_verbose() else cause.detail
    yield Paragraph(detail, "detail", cause.line.code if cause.line and not is_quoted else "", "python")


def _unexplained(share: float) -> str:
    if abs(share) < 0.005:
        return "Unexplained: none."
    if share < 0:
        return f"Unexplained: none. Other functions win back {-share:.0%}."
    return f"Unexplained: {share:.0%}, in parts too small or too unsure to name."


@dataclass(frozen=True)
class Explanation(Report):
    """The report of `perfcore explain`.

    `finished` counts the entries at the start of `cases` whose explanation is complete.
    `comparison` is None if there is only one side.
    """

    question: Question
    new: SideDescription
    cases: list[Explained]
    comparison: Comparison | None
    sides: Sequence[SideContents]
    finished: int | None = None

    @property
    def exit_status(self) -> int:
        results = [case.result for case in self.cases]
        failed = any(r.verdict == "failed" for r in results)
        timed = any(r.new_seconds for r in results)
        return 2 if failed or not timed else 0

    def data(self) -> dict[str, Any]:
        alone: dict[str, Any] = {"old": None, "new": asdict(self.new), "confidence": Comparison.confidence}
        alone |= {"threshold": None, "first_call": False, "strict": False, "written": []}
        found = self.comparison.data() if self.comparison else alone
        return found | {"cases": [case.as_json() for case in self.cases]}

    def blocks(self) -> Iterator[Block]:
        return self._blocks(self.cases)

    def ratios(self) -> list[RatioRow]:
        return self.comparison.ratios() if self.comparison else []

    def graphs(self) -> dict[str, FlameBox]:
        return {case.result.name: case.graph for case in self.cases if case.graph}

    def settled_blocks(self) -> Iterable[Block]:
        if self.comparison and self.finished is None:
            return ()
        return self._blocks(self.cases[: self.finished])

    def _blocks(self, cases: Sequence[Explained]) -> Iterator[Block]:
        if self.comparison:
            yield from self.comparison.result_blocks()
        else:
            yield Paragraph(f"side: {self.new.name}")
        for place, case in enumerate(cases):
            if case.graph or case.notes or not (self.comparison and case.result in self.comparison.cases):
                yield from case.blocks(cases[:place])
