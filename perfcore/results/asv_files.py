"""Anyone's asv result files, in formats 1 and 2. They are only ever read."""

import ast
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, product, repeat
from pathlib import Path
from typing import Any, NamedTuple

from perfcore.results.documents import document_at, require_known_format
from perfcore.results.masked_files import masked_result
from perfcore.results.notes import FORMAT, KEY, Notes
from perfcore.results.pairings import Pairing, key_of
from perfcore.support.errors import PerfcoreError

_HARDWARE = ("cpu", "num_cpu", "ram", "os", "arch")
# In milliseconds: the last day that a date can be shown for.
_LAST_DATE = 253402214400000
# A few short lists of parameters can multiply to more than any memory holds.
_MOST_VALUES, _MOST_PARAMETERS = 200_000, 100


class Value(NamedTuple):
    """One stored number: None for a failure, and NaN for a skip. `low` and `high` are asv's 99% interval.

    One without a `pairing` was measured alone, as asv does it.
    """

    benchmark: str
    parameters: tuple[str, ...]
    version: str | None
    value: float | None
    low: float | None
    high: float | None
    pairing: Pairing | None = None

    @property
    def number(self) -> float | None:
        return self.value if self.value is not None and math.isfinite(self.value) else None

    @property
    def status(self) -> str:
        if self.value is None:
            return "failed"
        return "skipped" if math.isnan(self.value) else "infinite" if math.isinf(self.value) else "ok"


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
    """The files in each machine's folder, which has a machine.json or files named as asv names them."""
    signs = ("*/machine.json", "*/" + "[0-9a-f]" * 8 + "-*.json")
    machines = {path.parent for sign in signs for path in folder.glob(sign)}
    # macOS leaves a hidden twin beside each file that it copies.
    files = (path for each in machines for path in each.glob("[!.]*.json"))
    return sorted(path for path in files if path.name != "machine.json")


def read_run(path: Path) -> Run:
    remedy = "Restore it, or delete it and measure that commit again."
    with document_at(path, "asv result", remedy) as document:
        if document["version"] not in (1, 2):
            raise PerfcoreError(f"{path} is in asv's format {document['version']}. Only 1 and 2 are read.")
        require_known_format(path, document.get(KEY, {}).get("format", 0), FORMAT)
        if not 0 <= document["date"] <= _LAST_DATE:
            raise ValueError("its date is impossible")
        document = masked_result({"env_name": path.stem.partition("-")[2]} | document)
        params = document["params"]
        settings = {"Python": document.get("python")} | (document.get("requirements") or {})
        settings |= document.get("env_vars") or {}
        notes = Notes.of(document)
        if len(values := list(islice(_values(document, notes), _MOST_VALUES + 1))) > _MOST_VALUES:
            raise ValueError(f"it is past the limit of {_MOST_VALUES:,} values")
        shown = {name: str(value) for name, value in settings.items() if value is not None}
        machine = str(params.get("machine") or path.parent.name)
        hardware = {name: str(params[name]) for name in _HARDWARE if params.get(name)}
        commit, date = str(document["commit_hash"]), int(document["date"])
        return Run(machine, hardware, commit, date, document["env_name"], shown, values, notes)


def _columns(document: dict[str, Any], name: str, row: Any) -> dict[str, Any]:
    """A benchmark's row in either format, by the names that format 2 gives its columns."""
    if document["version"] == 2:
        # asv leaves out the empty columns at the end of a row.
        return dict(zip(document["result_columns"], row, strict=False))
    row = row if isinstance(row, dict) else {"result": [row]}
    intervals = [(each or {}).get("ci_99") or (None, None) for each in row.get("stats") or ()]
    lows, highs = ([interval[end] for interval in intervals] for end in (0, 1))
    version = document.get("benchmark_version", {}).get(name)
    return dict(row, result=row["result"], version=version, stats_ci_99_a=lows, stats_ci_99_b=highs)


def _values(document: dict[str, Any], notes: Notes) -> Iterator[Value]:
    """A value for each benchmark and set of parameters. Where a row has no results, every one failed."""
    for name, row in document["results"].items():
        column = _columns(document, name, row).get
        axes, results, version = column("params") or (), column("result"), column("version")
        if len(axes) > _MOST_PARAMETERS:
            raise ValueError(f"{name} is past the limit of {_MOST_PARAMETERS} parameters")
        combinations = product(*([parameter_text(str(each)) for each in axis] for axis in axes))
        pairs = zip(combinations, repeat(None) if results is None else results, strict=results is not None)
        literals = product(*axes)
        for index, (parameters, result) in enumerate(pairs):
            value = None if result is None else float(result)
            low, high = _finite(column("stats_ci_99_a"), index), _finite(column("stats_ci_99_b"), index)
            low, high = (low, high) if low is not None and high is not None else (None, None)
            pairing = notes.pairings.get(key_of(name, next(literals))) if notes.pairings else None
            pairing = pairing if pairing and pairing.describes(value) else None
            yield Value(name, parameters, version and str(version), value, low, high, pairing)


def _finite(column: Sequence[Any] | None, index: int) -> float | None:
    value = column[index] if column and index < len(column) else None
    return float(value) if value is not None and math.isfinite(value) else None


@lru_cache(maxsize=10_000)
def parameter_text(literal: str) -> str:
    """A parameter as it is shown. asv stores its repr, and a string loses its quotes here."""
    try:
        value = ast.literal_eval(literal) if literal[:1] in "'\"" else literal
    except (ValueError, SyntaxError, MemoryError, RecursionError):
        return literal
    return value if isinstance(value, str) else literal
