"""The result of an explanation, and how it is shown."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from perfcore.analyses.compare.report import Comparison, SideDescription
from perfcore.analyses.explain.causes import Cause
from perfcore.analyses.explain.tree import CallNode
from perfcore.analyses.question import Question
from perfcore.reports.model import Block, Paragraph, Report, Table
from perfcore.results.cases import CaseResult
from perfcore.stats.estimates import Estimate
from perfcore.support.units import counted, format_number, format_ratio, format_seconds


@dataclass(frozen=True)
class Remedy:
    """A change that helps: the new side's time with it over that without. `repaid_after` is in calls."""

    change: str
    estimate: Estimate
    repaid_after: int | None
    warnings: list[str]

    def cells(self) -> list[str]:
        repaid = self.repaid_after
        notes = [f"repays its first call after {counted(repaid, 'call')}"] if repaid else []
        ratio = format_ratio(self.estimate.ratio)
        return [self.change, ratio, self.estimate.interval, "; ".join(notes + self.warnings)]


@dataclass(frozen=True)
class Calls:
    """A function's calls per step."""

    function: str
    where: str
    old: float
    new: float


@dataclass(frozen=True)
class Explained:
    """One case. Shares are of the difference, or with one side of its time, which alone has an `overhead`."""

    result: CaseResult
    causes: list[Cause] = field(default_factory=list)
    unexplained: float | None = None
    native_share: float | None = None
    overhead: float | None = None
    calls: list[Calls] = field(default_factory=list)
    remedies: list[Remedy] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    tree: CallNode | None = None

    def as_json(self) -> dict[str, Any]:
        found = {key: getattr(self, key) for key in ("unexplained", "native_share", "overhead", "notes")}
        found |= {key: list(map(asdict, getattr(self, key))) for key in ("causes", "calls", "remedies")}
        for remedy in found["remedies"]:
            remedy |= remedy.pop("estimate")
        return self.result.as_json() | found

    def blocks(self) -> Iterator[Block]:
        result = self.result
        yield Paragraph(result.name, "heading")
        if result.reason:
            yield Paragraph(result.verdict_cell(), code=result.traceback or "")
        if self.native_share is not None and self.unexplained is not None:
            yield Paragraph(self._summary(f"{min(max(self.native_share, 0), 1):.0%}"))
            yield from (block for cause in self.causes for block in _cause_blocks(cause))
            yield Paragraph(_unexplained(self.unexplained))
        if rows := [[c.function, format_number(c.old), format_number(c.new), c.where] for c in self.calls]:
            yield Table(["calls in a step", "old", "new", "where"], rows, ["old", "new"])
        if rows := [remedy.cells() for remedy in self.remedies]:
            yield Table(["what wins time back", "time with it", "interval", "note"], rows)
        yield from map(Paragraph, self.notes)

    def _summary(self, native: str) -> str:
        if self.overhead is None:
            return f"Causes, by their share of the difference. {native} of it is native, outside Python."
        step = f"A step takes {format_seconds(self.result.new_seconds or 0)}."
        overhead = f" {self.overhead:.0%} is a framework's own Python." if self.overhead >= 0.005 else ""
        return f"{step} {native} of it is native, outside Python.{overhead}"


def _cause_blocks(cause: Cause) -> Iterator[Block]:
    share = "" if cause.kind == "memory" else f"{cause.share:.0%}"
    path = cause.path if len(cause.path) <= 12 else [*cause.path[:5], "...", *cause.path[-6:]]
    yield Paragraph(f"{share:>5}  {cause.kind}: {cause.where}", "strong")
    yield Paragraph(f"{cause.detail}\npath: {' > '.join(path)}" if path else cause.detail, "detail")


def _unexplained(share: float) -> str:
    if abs(share) < 0.005:
        return "Unexplained: none."
    if share < 0:
        return f"Unexplained: none. Other functions win back {-share:.0%}."
    return f"Unexplained: {share:.0%}, in parts too small to name."


@dataclass(frozen=True)
class Explanation(Report):
    """The cases, of which the first `finished` are final. With one side there is no `comparison`."""

    question: Question
    new: SideDescription
    cases: list[Explained]
    comparison: Comparison | None
    finished: int | None = None

    @property
    def exit_status(self) -> int:
        results = [case.result for case in self.cases]
        failed, timed = any(r.verdict == "failed" for r in results), any(r.new_seconds for r in results)
        return 2 if failed or not timed else 0

    def data(self) -> dict[str, Any]:
        alone = {"old": None, "new": asdict(self.new), "confidence": Comparison.confidence}
        alone |= {"threshold": None, "first_call": False, "strict": False}
        found = self.comparison.data() if self.comparison else alone
        return found | {"cases": [case.as_json() for case in self.cases]}

    def blocks(self) -> Iterator[Block]:
        return self._blocks(self.cases)

    def settled_blocks(self) -> Iterator[Block]:
        if self.comparison and self.finished is None:
            return self.comparison.settled_blocks()
        return self._blocks(self.cases[: self.finished])

    def _blocks(self, cases: Sequence[Explained]) -> Iterator[Block]:
        compared = self.comparison
        yield from compared.result_blocks() if compared else [Paragraph(f"side: {self.new.name}")]
        for case in cases:
            if case.tree or case.notes or not (self.comparison and case.result in self.comparison.cases):
                yield from case.blocks()
