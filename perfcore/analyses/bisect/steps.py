"""A change in speed (a step) that a bisection has found, and the notes that the report prints about it."""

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
    """A change in one case's speed between two versions or commits, measured on one Python.

    - If one side `timed_out`, the ratio is only a bound.
    - `gone_round` lists the versions or commits in between that could not be measured.
    - `also_changed` gives the old and new versions of other packages that differ.
    - `terms` are the command-line arguments that select the two sides.
    - `explain` is the `perfcore explain` command for the change. `question` holds its arguments.
    - `is_drift` means that the speed changed gradually, and not at any single version or commit.

    The other fields apply only to commits:

    - `subject` is the new commit's subject line.
    - `merged_by` lists the merge commits that brought the new commit in, earliest first.
    - `is_merge` means that the new commit is a merge, and that a search of the merged branch found
      no commit that explains the change.
    - `merge_itself` means that the whole branch was ruled out, so the merge commit is the cause.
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
        """Return a version unchanged, or a commit's abbreviated hash."""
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
        if skipped := list(map(self.short, self.gone_round)):
            many = f"any of the {len(skipped)} from {skipped[0]} to {skipped[-1]}"
            listed = many if skipped[_MOST_LISTED:] else ", ".join(skipped)
            yield f"{span}, the step may be in {listed}, which could not be measured."
        if changed:
            yield f"{span}, these changed too: {changed}. `perfcore explain` shows which matters."
        yield from (f"{span}, {self.name}: {warning}" for warning in self.warnings)
