"""The result of a bisection, and how it is shown."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from perfcore.analyses.question import Question
from perfcore.reports.model import Block, Paragraph, Report, Table
from perfcore.results.cases import FIGURES, CaseResult
from perfcore.support.units import counted, format_change, format_seconds

_STEP_KEYS = (
    "name",
    "verdict",
    *FIGURES,
    "python",
    "timed_out",
    "gone_round",
    "also_changed",
    "warnings",
    "reason",
)
_HEADER = ["case", "from", "to", "ratio", "interval"]


@dataclass(frozen=True, kw_only=True)
class Step(CaseResult):
    """A case's change between two versions, on one Python. If one side `timed_out`, the ratio is a bound.

    `gone_round` are versions between that could not be measured. `also_changed` has other packages' versions.
    """

    old: str
    new: str
    python: str | None = None
    gone_round: list[str] = field(default_factory=list)
    also_changed: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)

    def cells(self) -> list[str]:
        return [self.name, self.old, self.new, *self.ratio_cells()]

    def notes(self) -> Iterator[str]:
        span = f"From {self.old} to {self.new}"
        if self.gone_round:
            yield f"{span}, the step may be in a version that could not be measured: {', '.join(self.gone_round)}."
        if changed := [
            f"{name} {old} to {new}" for name, (old, new) in self.also_changed.items() if old and new
        ]:
            yield f"{span}, these changed too: {', '.join(changed)}. `perfcore explain` tells them apart."
        yield from (f"{span}, {self.name}: {warning}" for warning in self.warnings)


@dataclass(frozen=True)
class Unmeasured:
    """A version that could not be measured. `name` is the case, or None for all."""

    version: str
    reason: str
    name: str | None = None


@dataclass(frozen=True)
class Bisection(Report):
    """The confirmed `steps`, and the `doubts`: spans with no confirmed step, which may yet hold a change."""

    package: str
    versions: list[str]
    steps: list[Step]
    doubts: list[Step]
    unmeasured: list[Unmeasured]
    not_looked_at: list[str]
    warnings: list[str]
    threshold: float
    complete: bool
    question: Question

    @property
    def exit_status(self) -> int:
        return int(any(step.verdict == "slower" for step in self.steps)) if self.complete else 2

    def as_json(self) -> dict[str, Any]:
        found = {"schema": 1} | {key: value for key, value in vars(self).items() if key != "question"}
        for key in ("steps", "doubts"):
            found[key] = [
                step.as_json(_STEP_KEYS) | {"from": step.old, "to": step.new} for step in getattr(self, key)
            ]
        return found | {"unmeasured": list(map(asdict, self.unmeasured))}

    def blocks(self) -> Iterator[Block]:
        if self.steps:
            rows = [
                [
                    *step.cells(),
                    *(format_seconds(t) if t else "timed out" for t in (step.old_seconds, step.new_seconds)),
                ]
                + [step.python or "", str(step.verdict)]
                for step in self.steps
            ]
            yield Table([*_HEADER, "old", "new", "Python", "verdict"], rows, ["ratio"], ["old", "new"])
        yield from map(Paragraph, dict.fromkeys(note for step in self.steps for note in step.notes()))
        if self.doubts:
            yield Paragraph("Not settled", "heading")
            yield Table(
                [*_HEADER, "why"], [[*step.cells(), step.reason or ""] for step in self.doubts], ["ratio"]
            )
        if self.unmeasured:
            rows = [
                [each.version, each.name or "all", " ".join(each.reason.split())] for each in self.unmeasured
            ]
            yield from (Paragraph("Not measured", "heading"), Table(["version", "case", "why"], rows))
        yield from (Paragraph(warning, "warning") for warning in self.warnings)
        if self.not_looked_at:
            runs = (
                list(run) for left, run in groupby(self.versions, self.not_looked_at.__contains__) if left
            )
            listed = ", ".join(" to ".join(dict.fromkeys([run[0], run[-1]])) for run in runs)
            advice = "A step that came and went among them is not seen; --all measures every version."
            yield Paragraph(f"Not looked at: {listed}. {advice}", "faint")
        yield from self._conclusion()

    def _conclusion(self) -> Iterator[Block]:
        text = f"{self.package} {self.versions[0]} to {self.versions[-1]}: {counted(len(self.steps), 'step')} found"
        text += "." if self.complete else ", but not everything was measured."
        worst = max(
            (s for s in self.steps if s.verdict == "slower"), key=lambda s: s.ratio or 1, default=None
        )
        if worst:
            text += f" The worst is {worst.new}, which made {worst.name} {format_change(worst.ratio or 1)}."
        yield Paragraph(text, "strong")
        if worst:
            question = replace(
                self.question, sides=[f"{self.package}=={each}" for each in (worst.old, worst.new)]
            )
            question = (
                question.only(worst.name) if worst.name != Path(question.script or "").stem else question
            )
            yield from (Paragraph("To see why:"), Paragraph(question.command("explain"), "code"))
