"""asv's results: a file for each machine, commit and release."""

import ast
import json
import math
from collections.abc import Container
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from perfcore.errors import PerfcoreError
from perfcore.results.notes import Notes
from perfcore.workloads import cases


@dataclass(frozen=True)
class Reading:
    """One case. `metrics` go by the name of their method without its prefix: `step`, `first_call`, ..."""

    status: Literal["ok", "skipped", "failed"]
    reason: str = ""
    metrics: dict[str, float] = field(default_factory=dict)

    @property
    def seconds(self) -> float | None:
        return self.metrics.get("step")


@dataclass(frozen=True)
class Result:
    machine: str
    cpu: str
    commit: str
    date: int
    release: str
    readings: dict[str, Reading]

    @property
    def has_times(self) -> bool:
        return any(reading.seconds is not None for reading in self.readings.values())

    def only(self, names: Container[str]) -> "Result":
        return replace(self, readings={name: each for name, each in self.readings.items() if name in names})


def result_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*/*.json") if path.name != "machine.json")


def read_result(path: Path) -> Result:
    try:
        document = json.loads(path.read_text(encoding="utf-8"))
        machine = document["params"]
        return Result(
            machine["machine"],
            machine.get("cpu", ""),
            document["commit_hash"],
            document["date"],
            document["env_name"],
            _readings(document),
        )
    except (OSError, ValueError, SyntaxError, KeyError, TypeError, AttributeError) as error:
        raise PerfcoreError(
            f"{path} is not a whole asv result ({type(error).__name__}: {error}). "
            "Restore it, or delete it and measure that commit again."
        ) from None


def _readings(document: dict[str, Any]) -> dict[str, Reading]:
    values: dict[str, dict[str, float | None]] = {}
    for benchmark, row in document["results"].items():
        columns = dict(zip(document["result_columns"], row, strict=False))
        if len(columns.get("params") or ()) != 1:
            continue
        metric = benchmark.rpartition(".")[2].partition("_")[2]
        metric = "peak_memory" if ".peakmem_" in benchmark else metric
        names = [ast.literal_eval(literal) for literal in columns["params"][0]]
        for name, value in zip(names, columns["result"] or [None] * len(names), strict=True):
            # A time for another version of the task is not a time for this case.
            if name in cases() and columns.get("version") == cases()[name].operation.version:
                values.setdefault(name, {})[metric] = value

    reasons, readings = Notes.of(document).reasons, {}
    for name, metrics in values.items():
        measured = {
            key: value for key, value in metrics.items() if value is not None and math.isfinite(value)
        }
        if metrics.get("step", math.nan) is None:
            readings[name] = Reading("failed", reasons.get(name, "no reason was recorded"))
        elif measured:
            readings[name] = Reading("ok", metrics=measured)
        # asv stores NaN for a skipped case and for an unselected one. Only the first has a reason.
        elif name in reasons:
            readings[name] = Reading("skipped", reasons[name])
    return readings
