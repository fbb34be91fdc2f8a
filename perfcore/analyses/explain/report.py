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
from perfcore.support.units import format_number, format_ratio, format_seconds


@dataclass(frozen=True)
class Remedy:
    """A change that helps: the new side's time with it over that without. `repaid_after` is in calls."""

    change: str
    estimate: Estimate
    repaid_after: int | None
    warnings: list[str]

    def cells(self) -> list[str]:
        calls = self.repaid_after or 0
        repaid = (
            f"its first call is repaid after {calls:,} calls" if calls > 1 else "its first call costs no more"
        )
        note = "; ".join([repaid] * bool(calls) + self.warnings)
        return [self.change, format_ratio(self.estimate.ratio), self.estimate.interval, note]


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
        yield from (Paragraph(self.result.name, "heading"), *map(Paragraph, filter(None, [self._summary()])))
        for cause in self.causes:
            share = "" if cause.kind == "memory" else f"{cause.share:.0%}"
            path = cause.path if len(cause.path) <= 12 else [*cause.path[:5], "...", *cause.path[-6:]]
            yield Paragraph(f"{share:>5}  {cause.kind}: {cause.where}", "strong")
            yield Paragraph(cause.detail + f"\npath: {' > '.join(path)}" * bool(path), "detail")
        if self.unexplained is not None and self.unexplained <= -0.005:
            yield Paragraph(f"Unexplained: none. Other functions win back {-self.unexplained:.0%}.")
        elif self.unexplained is not None:
            yield Paragraph(f"Unexplained: {abs(self.unexplained):.0%}, in parts too small to name.")
        if self.calls:
            rows = [
                [each.function, format_number(each.old), format_number(each.new), each.where]
                for each in self.calls
            ]
            yield Table(["calls in a step", "old", "new", "where"], rows, ["old", "new"])
        if self.remedies:
            yield Table(
                ["what wins time back", "time with it", "interval", "note"],
                [r.cells() for r in self.remedies],
            )
        yield from map(Paragraph, self.notes)
        if self.result.traceback:
            yield Paragraph(self.result.traceback, "code")

    def _summary(self) -> str:
        if self.native_share is None:
            return self.result.verdict_cell() if self.result.reason else ""
        native = f"{min(max(self.native_share, 0), 1):.0%}"
        if self.overhead is None:
            return f"Causes, by their share of the difference. {native} of it is native, outside Python."
        return (
            f"A step takes {format_seconds(self.result.new_seconds or 0)}. {self.overhead:.0%} is the framework's "
            f"overhead in Python, and {native} is native, its dispatch and kernels among it."
        )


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
        return 2 * (any(r.verdict == "failed" for r in results) or not any(r.new_seconds for r in results))

    def as_json(self) -> dict[str, Any]:
        alone = {"old": None, "new": asdict(self.new), "confidence": Comparison.confidence}
        alone |= {"threshold": None, "first_call": False, "strict": False}
        found = self.comparison.as_json() if self.comparison else alone
        return found | {"cases": [case.as_json() for case in self.cases]}

    def blocks(self) -> Iterator[Block]:
        return self._blocks(self.cases)

    def final_blocks(self) -> Iterator[Block]:
        if self.comparison and self.finished is None:
            return self.comparison.final_blocks()
        return self._blocks(self.cases[: self.finished])

    def _blocks(self, cases: Sequence[Explained]) -> Iterator[Block]:
        yield from (
            self.comparison.result_blocks() if self.comparison else [Paragraph(f"side: {self.new.name}")]
        )
        for case in cases:
            if case.tree or case.notes or not (self.comparison and case.result in self.comparison.cases):
                yield from case.blocks()
