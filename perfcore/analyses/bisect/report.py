"""The outcome of a bisection."""

from dataclasses import asdict, dataclass, field
from typing import Any

from perfcore.stats.verdicts import Verdict


@dataclass(frozen=True)
class Step:
    """Between two versions, on one Python. `gone_round` are the versions between that could not be measured.

    If one side `timed_out`, the ratio is a bound. `also_changed` gives other packages' two versions.
    """

    name: str
    old: str
    new: str
    verdict: Verdict | None
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    old_seconds: float | None = None
    new_seconds: float | None = None
    python: str | None = None
    timed_out: bool = False
    gone_round: list[str] = field(default_factory=list)
    also_changed: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    reason: str | None = None


@dataclass(frozen=True)
class Unmeasured:
    """`name` is the case, or None for all."""

    version: str
    reason: str
    name: str | None = None


@dataclass(frozen=True)
class Bisection:
    """`doubts` are spans with neither a confirmed step nor a clean bill, each with its reason."""

    package: str
    versions: list[str]
    steps: list[Step]
    doubts: list[Step]
    unmeasured: list[Unmeasured]
    not_looked_at: list[str]
    warnings: list[str]
    threshold: float
    complete: bool

    @property
    def exit_status(self) -> int:
        return int(any(step.verdict == "slower" for step in self.steps)) if self.complete else 2

    def as_json(self) -> dict[str, Any]:
        found = asdict(self)
        for step in (*found["steps"], *found["doubts"]):
            step["from"], step["to"] = step.pop("old"), step.pop("new")
        return {"schema": 1, **found}
