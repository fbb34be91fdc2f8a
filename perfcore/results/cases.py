"""The result of comparing one case on two sides, which every analysis uses and stores."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from perfcore.results.metrics import TIME, TRACK, Metric, metric_of
from perfcore.stats.estimates import Estimate
from perfcore.stats.verdicts import Verdict, rules_out_a_large_slowdown
from perfcore.support.units import format_change, format_duration, format_percent, format_ratio
from perfcore.worker.protocol import LoadedCode, Problem

FIGURES = ("ratio", "low", "high", "old_seconds", "new_seconds")
VALUES = ("metric", "unit", "old_value", "new_value")
_PART_KEYS = ("name", "verdict", *FIGURES, *VALUES, "detectable")
_KEYS = (
    *("name", "verdict", *FIGURES, *VALUES, "old_first_call", "new_first_call", "pairs", "detectable"),
    *("budget_needed", "reason", "side", "traceback", "warnings", "timed_out", "parts"),
    *("watched_calls", "first_calls", "cores", "plain", "basis", "accepted", "only_new"),
)
# The basis of a verdict: timed pairs, or the fact that the case uses nothing in which the sides differ.
TIMING = "timing"
UNREACHED = "unreached"


@dataclass(frozen=True, kw_only=True)
class CaseResult:
    """The result of comparing one case on two sides.

    If the case failed or was skipped, `reason` says why and `side` says on which side.

    - `detectable` is the smallest slowdown that an inconclusive run could have shown.
    - `budget_needed` estimates the seconds of measuring that an inconclusive case needs to reach a verdict.
    - `part_results` splits a whole program's time into its imports and the rest.
    - `first_call_result` compares only the first call on each side. It is set if the first calls differ in a
      way that later calls do not.
    - `watched_calls` is the number of consecutive calls that were timed on each side. A cost that occurs less
      often than once in that many calls may have been missed.
    - `cores` is the number of cores that the case had.
    - `lacked_cores` means that other programs were using the cores that the case needed.
    - `plain` means that each side ran alone from its start to its exit, as with --plain.
    - `accepted` means that a commit message declares the slowdown acceptable.
    - `only_new` means that the old side cannot run the case.
    - `sources` are the user's files that the case loaded, and `loaded` is all the code that each side loaded.
    - `exact` means that repeated readings are identical.
    - `figures` compares the values of any asv `track_` benchmarks that were read along with the case.
    - `final` is false while the case is still being sampled.
    """

    name: str
    verdict: Verdict | None
    estimate: Estimate | None = None
    metric: str = TIME.name
    tracked_unit: str = ""
    old_value: float | None = None
    new_value: float | None = None
    old_first_call: float | None = None
    new_first_call: float | None = None
    pairs: int = 0
    detectable: float | None = None
    budget_needed: float | None = None
    reason: str | None = None
    side: str | None = None
    traceback: str | None = None
    warnings: list[str] = field(default_factory=list)
    timed_out: bool = False
    part_results: list["CaseResult"] = field(default_factory=list)
    first_call_result: "CaseResult | None" = None
    watched_calls: int | None = None
    cores: int | None = None
    plain: bool = False
    lacked_cores: bool = False
    # Whether the case is a program that may be paused, so that its sides can take turns.
    may_alternate: bool = field(default=False, compare=False)
    basis: str = TIMING
    accepted: bool = False
    only_new: bool = False
    sources: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    loaded: tuple[LoadedCode, ...] = field(default=(), compare=False, repr=False)
    exact: bool = field(default=False, compare=False)
    figures: dict[str, "CaseResult"] = field(default_factory=dict)
    final: bool = True

    @classmethod
    def of_problem(cls, name: str, problem: Problem, side: str) -> Self:
        return cls(
            name=name,
            verdict="skipped" if problem.skipped else "failed",
            reason=f"{side}: {problem.reason}",
            side=side,
            traceback=problem.details.strip() or None,
            timed_out=problem.timed_out,
        )

    def in_metric(self, metric: Metric) -> Self:
        return replace(
            self, metric=metric.name, tracked_unit=metric.unit if metric.name == TRACK.name else ""
        )

    def as_json(self, keys: Iterable[str] = _KEYS) -> dict[str, Any]:
        return {key: getattr(self, key) for key in keys}

    @property
    def ratio(self) -> float | None:
        return self.estimate.ratio if self.estimate else None

    @property
    def low(self) -> float | None:
        return self.estimate.low if self.estimate else None

    @property
    def high(self) -> float | None:
        return self.estimate.high if self.estimate else None

    @property
    def measured(self) -> Metric:
        return metric_of(self.metric, self.tracked_unit)

    @property
    def unit(self) -> str:
        return self.measured.unit

    @property
    def old_seconds(self) -> float | None:
        return self.old_value if self.unit == TIME.unit else None

    @property
    def new_seconds(self) -> float | None:
        return self.new_value if self.unit == TIME.unit else None

    @property
    def change(self) -> str:
        """The ratio in words, such as "17% slower"."""
        if not self.ratio:
            return self.measured.word_for(self.verdict) or ""
        return format_change(self.ratio, self.measured.more, self.measured.less)

    @property
    def advice(self) -> str:
        """Text such as "; try --budget 2m" to append to an inconclusive result's reason, or ""."""
        return f"; try --budget {format_duration(self.budget_needed)}" if self.budget_needed else ""

    @property
    def parts(self) -> list[dict[str, Any]]:
        return [part.as_json(_PART_KEYS) for part in self.part_results]

    @property
    def first_calls(self) -> dict[str, Any] | None:
        return self.first_call_result.as_json(_PART_KEYS) if self.first_call_result else None

    @property
    def rows(self) -> list["CaseResult"]:
        """The results to show as table rows for this case.

        This result comes first, then those for parts of the case, such as a program's imports. A last
        row compares the time of the case's first call on each side, if that clearly differs.
        """
        further = list(self.part_results)
        first = self.first_call_result
        # Single timings are noisy, so without a verdict only a doubling or a halving is worth a row.
        if first and (first.verdict in ("slower", "faster") or not 0.5 < (first.ratio or 1) < 2):
            further.append(first)
        return [self, *(replace(each, name=f"{self.name}: {each.name}") for each in further)]

    @property
    def is_regression(self) -> bool:
        """Whether the case or a part of it is slower, and no commit message declares that acceptable."""
        return not self.accepted and any(row.verdict == "slower" for row in self.rows)

    def may_hide_a_slowdown(self, threshold: float) -> bool:
        """Return whether an inconclusive result leaves open that the case is much slower.

        The comparison of the case's first calls is checked as well as its main result.
        """
        # A part cannot hide more than the whole does.
        rows = [self, *self.rows[1 + len(self.part_results) :]]
        open_rows = [row for row in rows if row.verdict == "inconclusive"]
        return any(
            not (row.estimate and rules_out_a_large_slowdown(row.estimate, threshold)) for row in open_rows
        )

    @property
    def cause(self) -> str:
        """The `reason` text, without a leading side name such as "old: "."""
        return (self.reason or "").removeprefix(f"{self.side}: ")

    def ratio_cells(self) -> list[str]:
        """Return the ratio and the interval as table cells. After a timeout, the ratio is only a bound."""
        if not self.estimate:
            return ["", ""]
        bound = ""
        if self.timed_out:
            bound = "over " if self.verdict == "slower" else "under "
        return [bound + format_ratio(self.estimate.ratio), self.estimate.interval]

    def verdict_cell(self) -> str:
        """Return the verdict as a table cell, with its reason if it has one."""
        doubt = "too few pairs to tell"
        if self.detectable and self.detectable >= 1:
            doubt = "too noisy, or too few pairs, to tell"
        elif self.detectable:
            doubt = f"noise could hide a change of up to {format_percent(float(f'{self.detectable:.2g}'))}"
        reason = self.reason or (doubt if self.verdict == "inconclusive" else None)
        if self.basis == UNREACHED:
            reason = "the change does not reach it"
        word = "new" if self.only_new else self.measured.word_for(self.verdict)
        return ": ".join(filter(None, [word, "accepted" if self.accepted else reason])) + self.advice

    def summary(self) -> str:
        """Return a line to print as soon as the result is ready."""
        ratio, interval = self.ratio_cells()
        figures = f", {ratio}x (interval {interval})" if ratio and self.basis == TIMING else ""
        return f"{self.name}: {self.verdict_cell()}{figures}"
