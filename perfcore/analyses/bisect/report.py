"""The result of `perfcore bisect`, and its rendering as a report."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any

from perfcore.analyses.bisect.steps import Step
from perfcore.reports.model import Block, Paragraph, Report, Table
from perfcore.support.units import counted

HEADER = ["case", "from", "to", "ratio", "interval"]


@dataclass(frozen=True)
class Unmeasured:
    """A version or commit that could not be measured. `name` is the failed case, or None if all failed."""

    version: str
    reason: str
    name: str | None = None


@dataclass(frozen=True)
class Bisection(Report):
    """The report of `perfcore bisect`.

    `steps` holds the confirmed changes in speed. `doubts` holds the ranges of versions in which
    the speed may have changed, although no single change was confirmed.
    """

    package: str
    versions: list[str]
    steps: list[Step]
    doubts: list[Step]
    unmeasured: list[Unmeasured]
    not_looked_at: list[str]
    warnings: list[str]
    threshold: float
    complete: bool
    has_slower_first_call: bool = False

    @property
    def exit_status(self) -> int:
        if not self.complete:
            return 2
        rows = [row for step in (*self.steps, *self.drifts) for row in step.rows]
        if self.has_slower_first_call or any(row.verdict == "slower" for row in rows):
            return 1
        is_open = any(
            each.verdict == "slower" or each.may_hide_a_slowdown(self.threshold) for each in self.doubts
        )
        return 2 if is_open else 0

    @property
    def drifts(self) -> list[Step]:
        """The ranges of versions that got slower overall, with no single version to blame."""
        return [each for each in self.doubts if each.is_drift and each.verdict == "slower"]

    def data(self) -> dict[str, Any]:
        found = {key: value for key, value in vars(self).items() if key != "has_slower_first_call"}
        found |= {key: [step.as_json() for step in found[key]] for key in ("steps", "doubts")}
        return found | {"unmeasured": list(map(asdict, self.unmeasured))}

    def settled_blocks(self) -> Iterator[Block]:
        return self.blocks()

    def blocks(self) -> Iterator[Block]:
        yield from self.result_blocks()
        yield from self._conclusion()

    def result_blocks(self) -> Iterator[Block]:
        if self.steps:
            yield self._table_of_steps()
        yield from self._notes()
        if rows := [[*step.cells(), (step.reason or "") + step.advice] for step in self.doubts]:
            yield from (Paragraph("Not settled", "heading"), Table([*HEADER, "why"], rows, ["ratio"]))
        if self.unmeasured:
            yield from (Paragraph("Not measured", "heading"), self._table_of_unmeasured())
        yield from (Paragraph(warning, "warning") for warning in self.warnings)
        yield from self._left_out()

    def _notes(self) -> Iterator[Block]:
        return map(Paragraph, dict.fromkeys(note for step in self.steps for note in step.notes()))

    def _table_of_unmeasured(self) -> Table:
        rows = [[each.version, each.name or "all", " ".join(each.reason.split())] for each in self.unmeasured]
        return Table(["version", "case", "why"], rows)

    def _left_out(self) -> Iterator[Block]:
        runs = (list(run) for left, run in groupby(self.versions, self.not_looked_at.__contains__) if left)
        if listed := ", ".join(" to ".join(dict.fromkeys([run[0], run[-1]])) for run in runs):
            advice = "A slowdown that began and ended among them would be missed. --all measures them too."
            yield Paragraph(f"Not measured: {listed}. {advice}", "faint")

    def _table_of_steps(self) -> Table:
        """Return the table of the speed changes that the bisection found.

        It has a column for the Python version, unless Python itself was bisected.
        """
        shows_python = self.package != "python"
        rows = []
        for step in self.steps:
            python = [step.python or ""] if shows_python else []
            rows.append([*step.cells(), *step.value_cells(), *python, step.verdict_cell()])
        python_heading = ["Python"] if shows_python else []
        return Table([*HEADER, "old", "new", *python_heading, "verdict"], rows, ["ratio"], ["old", "new"])

    def _short(self, point: str) -> str:
        return point

    def _conclusion(self) -> Iterator[Block]:
        first = self._short(self.versions[0])
        last = self._short(self.versions[-1])
        found = f"{self.package} {first} to {last}: " + counted(len(self.steps), "step")
        found += " found." if self.complete else " found, but not everything was measured."
        if drift := max(self.drifts, key=lambda step: step.ratio or 1, default=None):
            span = f"from {self._short(drift.old)} to {self._short(drift.new)}"
            found += f" {drift.name} became {drift.change} {span}, in changes too small to find one by one."
        if not (slower := [step for step in self.steps if step.verdict == "slower"]):
            yield Paragraph(found, "strong")
            return
        worst = max(slower, key=lambda step: step.ratio or 1)
        yield from self._worst(found, worst)

    def _worst(self, found: str, worst: Step) -> Iterator[Block]:
        yield Paragraph(
            f"{found} The worst is {worst.new}, which made {worst.name} {worst.change}.", "strong"
        )
        if worst.explain:
            yield Paragraph("To see why:", code=worst.explain)
