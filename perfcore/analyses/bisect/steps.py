"""A step that a bisection has found, and the notes that go with it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from perfcore.analyses.question import Question
from perfcore.results.cases import FIGURES, VALUES, CaseResult

_KEYS = (
    *("name", "verdict", *FIGURES, *VALUES, "python", "timed_out", "gone_round", "also_changed", "warnings"),
    *("subject", "merged_by", "merge_itself", "explain"),
)
_MOST_LISTED = 12


@dataclass(frozen=True, kw_only=True)
class Step(CaseResult):
    """A case's change between two versions or commits, on one Python.

    If one side `timed_out`, the ratio is a bound. `gone_round` are those between that could not be measured.
    `also_changed` has other packages' versions. `terms` name its two sides for another command, and `explain`
    is the command that says why, by asking the `question`.

    A commit has a `subject` line, and was `merged_by` these merges, the earliest first. A step `is_merge` if
    it holds a merge whose branch does not account for it; with `merge_itself`, the branch was shown not to.
    A range `is_drift` if it has changed as a whole, and no single step in it has.
    """

    old: str
    new: str
    python: str | None = None
    terms: list[str] = field(default_factory=list)
    gone_round: list[str] = field(default_factory=list)
    also_changed: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    explain: str | None = None
    question: Question | None = None
    subject: str | None = None
    merged_by: list[str] = field(default_factory=list)
    is_merge: bool = False
    merge_itself: bool = False
    is_drift: bool = False

    def as_json(self, keys: Iterable[str] = _KEYS) -> dict[str, Any]:
        return super().as_json([*keys, "reason"]) | {"from": self.old, "to": self.new}

    def short(self, point: str) -> str:
        """A version as it is, and a commit by the start of its hash."""
        return point if self.subject is None else point[:8]

    def cells(self) -> list[str]:
        return [self.name, self.short(self.old), self.short(self.new), *self.ratio_cells()]

    def value_cells(self) -> list[str]:
        return [
            self.measured.format(each) if each else "timed out" for each in (self.old_value, self.new_value)
        ]

    def notes(self) -> Iterator[str]:
        span = f"From {self.short(self.old)} to {self.short(self.new)}"
        changed = ", ".join(f"{name} {a} to {b}" for name, (a, b) in self.also_changed.items() if a and b)
        if passed := list(map(self.short, self.gone_round)):
            many = f"any of the {len(passed)} from {passed[0]} to {passed[-1]}"
            listed = many if passed[_MOST_LISTED:] else ", ".join(passed)
            yield f"{span}, the step may be in {listed}, which could not be measured."
        if changed:
            yield f"{span}, these changed too: {changed}. `perfcore explain` tells them apart."
        yield from (f"{span}, {self.name}: {warning}" for warning in self.warnings)
