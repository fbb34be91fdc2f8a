"""The result and report of reverting changed functions to find the ones that cause a slowdown."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from perfcore.analyses.explain.answers import Answer
from perfcore.analyses.explain.changes import SourceChange
from perfcore.reports.model import Block, FlameBox, Paragraph, Table
from perfcore.results.cases import CaseResult

_ANSWERS = {
    "same": ", and the answer stays the same",
    "different": ", but changes the answer",
    "unchecked": ". The case returns no value, so the answer was not checked",
}
_MOST_LINES_SHOWN = 60


@dataclass(frozen=True)
class GuiltyFunction:
    """A function or constant whose change was shown to cause a slowdown.

    `result` compares two copies of the new side: one with the change undone, and one with the change.
    """

    file: str
    function: str
    result: CaseResult


@dataclass(frozen=True)
class Proof:
    """The changed `functions` that were shown to cause a slowdown, and a `patch` that undoes their changes.

    `won_back` is the fraction of the slowdown that the patch removes, followed by the two ends of its
    confidence interval. `reshaped` names the functions whose signatures the patch changes back.

    If no function was shown to be a cause, `reason` says why. `likely` may then hold the change that the
    profile suggests.
    """

    functions: list[GuiltyFunction] = field(default_factory=list)
    won_back: tuple[float, float, float] | None = None
    answer: Answer = "unchecked"
    patch: str = ""
    reshaped: list[str] = field(default_factory=list)
    reason: str = ""
    likely: list[SourceChange] = field(default_factory=list)
    graph: FlameBox | None = None

    def as_json(self) -> dict[str, Any]:
        functions = [
            {"file": each.file, "function": each.function} | each.result.as_json(("ratio", "low", "high"))
            for each in self.functions
        ]
        won_back = self.won_back and dict(zip(("share", "low", "high"), self.won_back, strict=True))
        answer = self.answer if functions else None
        return {"functions": functions, "patch": self.patch or None, "won_back": won_back, "answer": answer}

    def sentence(self) -> str:
        if not self.won_back:
            return self.reason
        names = " and ".join(f"`{each.function}`" for each in self.functions)
        changes = "changes" if self.functions[1:] else "change"
        share, low, high = self.won_back
        won = f"{share:.0%} of the added time"
        if f"{low:.0%}" != f"{high:.0%}":
            won += f" ({100 * low:.0f} to {high:.0%})"
        return f"Undoing the {changes} to {names} wins back {won}{_ANSWERS[self.answer]}."

    def blocks(self, whole_patch: bool) -> Iterator[Block]:
        if self.functions[1:]:
            rows = [[each.function, each.file, *each.result.ratio_cells()] for each in self.functions]
            yield Table(["function", "file", "ratio", "interval"], rows, ["ratio"])
        if self.patch:
            lines = self.patch.removesuffix("\n").split("\n")
            if not whole_patch and lines[_MOST_LINES_SHOWN:]:
                lines[_MOST_LINES_SHOWN:] = ["... --report and --json have the whole patch."]
            yield Paragraph("This patch undoes it:", code="\n".join(lines), language="diff")
        if self.reshaped:
            names = ", ".join(self.reshaped)
            yield Paragraph(
                f"The patch restores the old parameters of {names}, so check any other callers.", "warning"
            )
        if self.likely:
            yield Paragraph("A profile points to this change as a likely cause, which is not proved:")
            for change in self.likely:
                yield from change.blocks(())
