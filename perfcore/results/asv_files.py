"""Anyone's asv result files, in formats 1 and 2. They are only ever read."""

import ast
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from perfcore.errors import PerfcoreError
from perfcore.results.notes import Notes

_HARDWARE = ("cpu", "num_cpu", "ram", "os", "arch")
# In milliseconds: the last day that a date can be shown for.
_LAST_DATE = 253402214400000


class Value(NamedTuple):
    """`value` is None for a failure, and NaN for a skip. `low` and `high` are asv's 99% interval."""

    benchmark: str
    parameters: tuple[str, ...]
    version: str | None
    value: float | None
    low: float | None
    high: float | None

    @property
    def number(self) -> float | None:
        return self.value if self.value is not None and math.isfinite(self.value) else None


@dataclass(frozen=True)
class Run:
    """One file: a commit in an environment. `settings` are its Python, requirements and variables."""

    machine: str
    hardware: dict[str, str]
    commit: str
    date: int
    environment: str
    settings: dict[str, str]
    values: list[Value]
    notes: Notes


def result_files(folder: Path) -> list[Path]:
    """A machine's folder is one with a machine.json, as it is for asv."""
    machines = (path.parent for path in folder.glob("*/machine.json"))
    return sorted(path for each in machines for path in each.glob("*.json") if path.name != "machine.json")


def read_run(path: Path) -> Run:
    try:
        document = json.loads(path.read_bytes())
        if document["version"] not in (1, 2):
            raise PerfcoreError(f"{path} is in asv's format {document['version']}. Only 1 and 2 are read.")
        if not 0 <= document["date"] <= _LAST_DATE:
            raise ValueError("its date is impossible")
        machine = document["params"]
        settings = {"Python": document.get("python")} | (document.get("requirements") or {})
        settings |= document.get("env_vars") or {}
        return Run(
            str(machine.get("machine") or path.parent.name),
            {name: str(machine[name]) for name in _HARDWARE if machine.get(name)},
            str(document["commit_hash"]),
            int(document["date"]),
            str(document.get("env_name") or path.stem.partition("-")[2]),
            {name: str(value) for name, value in settings.items() if value is not None},
            list(_format_1(document) if document["version"] == 1 else _format_2(document)),
            Notes.of(document),
        )
    except (
        OSError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        OverflowError,
    ) as error:
        raise PerfcoreError(
            f"{path} is not a whole asv result ({type(error).__name__}: {error}). "
            "Restore it, or delete it and measure that commit again."
        ) from None


def _format_1(document: dict[str, Any]) -> Iterator[Value]:
    for name, row in document["results"].items():
        columns = row if isinstance(row, dict) else {"result": [row]}
        intervals = [(each or {}).get("ci_99") or (None, None) for each in columns.get("stats") or ()]
        lows, highs = ([interval[end] for interval in intervals] for end in (0, 1))
        version = document.get("benchmark_version", {}).get(name)
        yield from _values(name, columns.get("params"), version, columns["result"], lows, highs)


def _format_2(document: dict[str, Any]) -> Iterator[Value]:
    for name, row in document["results"].items():
        # asv leaves out the empty columns at the end of a row.
        cell = dict(zip(document["result_columns"], row, strict=False)).get
        ends = cell("stats_ci_99_a"), cell("stats_ci_99_b")
        yield from _values(name, cell("params"), cell("version"), cell("result"), *ends)


def _values(name: str, params: Any, version: Any, results: Any, lows: Any, highs: Any) -> Iterator[Value]:
    """With no results at all, every set of parameters failed."""
    combinations = list(product(*([parameter_text(str(each)) for each in axis] for axis in params or ())))
    results = [None] * len(combinations) if results is None else results
    for index, (parameters, value) in enumerate(zip(combinations, results, strict=True)):
        low, high = _finite(lows, index), _finite(highs, index)
        interval = (low, high) if low is not None and high is not None else (None, None)
        yield Value(
            name, parameters, version and str(version), None if value is None else float(value), *interval
        )


def _finite(column: Sequence[Any] | None, index: int) -> float | None:
    value = column[index] if column and index < len(column) else None
    return float(value) if value is not None and math.isfinite(value) else None


@lru_cache(maxsize=10_000)
def parameter_text(literal: str) -> str:
    """asv stores a parameter's repr. A string is shown without its quotes."""
    try:
        value = ast.literal_eval(literal) if literal[:1] in "'\"" else literal
    except (ValueError, SyntaxError):
        return literal
    return value if isinstance(value, str) else literal
