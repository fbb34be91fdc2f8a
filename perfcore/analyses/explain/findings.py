"""The outcome of an explanation."""

from dataclasses import asdict, dataclass, field
from typing import Any

from perfcore.analyses.explain.causes import Cause
from perfcore.analyses.explain.tree import Node
from perfcore.stats import verdicts
from perfcore.timing.summary import Comparison, Described, Row


@dataclass(frozen=True)
class Remedy:
    """`ratio` is the new side's time with it over that without. `repaid_after` is in calls."""

    change: str
    ratio: float | None
    low: float | None
    high: float | None
    repaid_after: int | None = None
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Calls:
    """A function's calls per step."""

    function: str
    where: str
    old: float
    new: float


@dataclass(frozen=True)
class Explained:
    """Shares are of the difference, or with one side of its time. `overhead` is given for one side only."""

    row: Row
    causes: list[Cause] = field(default_factory=list)
    unexplained: float | None = None
    native_share: float | None = None
    overhead: float | None = None
    calls: list[Calls] = field(default_factory=list)
    remedies: list[Remedy] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    tree: Node | None = None

    def as_json(self) -> dict[str, Any]:
        listed = {key: list(map(asdict, getattr(self, key))) for key in ("causes", "calls", "remedies")}
        plain = {key: getattr(self, key) for key in ("unexplained", "native_share", "overhead", "notes")}
        return asdict(self.row) | listed | plain


@dataclass(frozen=True)
class Explanation:
    """`comparison` is None for one side."""

    new: Described
    cases: list[Explained]
    comparison: Comparison | None = None

    @property
    def exit_status(self) -> int:
        rows = [case.row for case in self.cases]
        return 2 * (any(row.verdict == "failed" for row in rows) or not any(row.new_seconds for row in rows))

    def as_json(self) -> dict[str, Any]:
        alone = {"schema": 1, "old": None, "new": asdict(self.new), "confidence": 1 - verdicts.RISK}
        alone |= {"threshold": None, "first_call": False, "strict": False}
        found = self.comparison.as_json() if self.comparison else alone
        return found | {"cases": [case.as_json() for case in self.cases]}
