"""Extracting the measurements of perfcore's built-in cases from asv's result files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from perfcore.results.asv_files import Run, Value, read_run
from perfcore.workloads import cases
from perfcore.workloads.declaration import Case


@dataclass(frozen=True)
class Reading:
    """The values that asv stored for one case.

    `metrics` is keyed by the benchmark method's name without its prefix, such as `step` for `time_step`.
    """

    status: Literal["ok", "skipped", "failed"]
    reason: str = ""
    metrics: dict[str, float] = field(default_factory=dict)

    @property
    def seconds(self) -> float | None:
        return self.metrics.get("step")


@dataclass(frozen=True)
class CommitResult:
    """The stored measurements of one commit on one framework release. `readings` is keyed by case name."""

    machine: str
    commit: str
    date: int
    release: str
    readings: dict[str, Reading]


def case_of(value: Value) -> Case | None:
    """Return the built-in case that a stored value belongs to, or None if there is none.

    asv stores a built-in case as a benchmark with one parameter, whose value is the case's name.
    """
    return cases().get(value.parameters[0]) if len(value.parameters) == 1 else None


def read_result(path: Path) -> CommitResult:
    return result_of(read_run(path))


def result_of(run: Run) -> CommitResult:
    values: dict[str, dict[str, Value]] = {}
    for value in run.values:
        # A time for another version of the task is not a time for this case.
        if (case := case_of(value)) and value.version == case.operation.version:
            kind, _, metric = value.benchmark.rpartition(".")[2].partition("_")
            values.setdefault(case.name, {})["peak_memory" if kind == "peakmem" else metric] = value

    reasons = run.notes.reasons
    readings = {}
    for name, metrics in values.items():
        measured = {key: value.number for key, value in metrics.items() if value.number is not None}
        if "step" in metrics and metrics["step"].value is None:
            readings[name] = Reading("failed", reasons.get(name, "no reason was recorded"))
        elif measured:
            readings[name] = Reading("ok", metrics=measured)
        # asv stores NaN for a skipped case and for an unselected one. Only the first has a reason.
        elif name in reasons:
            readings[name] = Reading("skipped", reasons[name])
    return CommitResult(run.machine, run.commit, run.date, run.environment, readings)
