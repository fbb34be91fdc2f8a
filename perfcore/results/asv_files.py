"""Reading asv result files in formats 1 and 2, from any project."""

import ast
import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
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

_is_machine_file = re.compile(r"(machine|[0-9a-f]{8}-.*)\.json").fullmatch
_HARDWARE = ("cpu", "num_cpu", "ram", "os", "arch")
# In milliseconds: the last day that a date can be shown for.
_LAST_DATE = 253402214400000
# A few short lists of parameters can have more combinations than fit in memory.
_MAX_VALUES = 200_000
_MAX_PARAMETERS = 100


class Value(NamedTuple):
    """One stored result. `value` is a number, None for a failure, or NaN for a skip.

    `low` and `high` are the ends of asv's 99% confidence interval. `pairing` describes how the
    commit was timed against another commit. It is None if the commit was timed alone, as asv does
    it. A failure may have a `reason`.
    """

    benchmark: str
    parameters: tuple[str, ...]
    version: str | None
    value: float | None
    low: float | None
    high: float | None
    pairing: Pairing | None = None
    reason: str = ""
    # The parameters as asv stores them, in which a string has its quotes.
    literals: tuple[str, ...] = ()

    @property
    def number(self) -> float | None:
        return self.value if self.value is not None and math.isfinite(self.value) else None

    @property
    def status(self) -> str:
        if self.value is None:
            return "failed"
        if math.isnan(self.value):
            return "skipped"
        return "infinite" if math.isinf(self.value) else "ok"


@dataclass(frozen=True)
class Run:
    """The contents of one result file, which covers one commit in one environment.

    `settings` has the environment's Python version, requirements and variables.
    """

    machine: str
    hardware: dict[str, str]
    commit: str
    date: int
    environment: str
    settings: dict[str, str]
    values: list[Value]
    notes: Notes


def machine_folders(folder: Path) -> list[Path]:
    """Return the subfolders that contain a machine.json, or a file named like an asv result file."""
    return [each for each in sorted(folder.glob("*/")) if any(map(_is_machine_file, _names_in(each)))]


def result_files(folder: Path) -> list[Path]:
    # Hidden files are skipped, since macOS may leave a `._` file beside each file that it copies.
    return [
        machine / name
        for machine in machine_folders(folder)
        for name in sorted(_names_in(machine))
        if name.endswith(".json") and not name.startswith(".") and name != "machine.json"
    ]


def _names_in(folder: Path) -> list[str]:
    with suppress(OSError):
        return os.listdir(folder)
    return []


def read_run(path: Path, known_names: dict[str, str] | None = None) -> Run:
    """Read a result file and mask its secrets. `known_names` caches masked environment names."""
    remedy = "Restore it, or delete it and measure that commit again."
    with document_at(path, "asv result", remedy) as document:
        if document["version"] not in (1, 2):
            raise PerfcoreError(f"{path} is in asv's format {document['version']}. Only 1 and 2 are read.")
        require_known_format(path, document.get(KEY, {}).get("format", 0), FORMAT)
        if not 0 <= document["date"] <= _LAST_DATE:
            raise ValueError("its date is impossible")
        if "env_name" not in document:
            document["env_name"] = path.stem.partition("-")[2]
        document = masked_result(document, known_names)
        params = document["params"]
        settings = {"Python": document.get("python")} | (document.get("requirements") or {})
        settings |= document.get("env_vars") or {}
        notes = Notes.of(document)
        values = list(islice(_values(document, notes), _MAX_VALUES + 1))
        if len(values) > _MAX_VALUES:
            raise ValueError(f"it is past the limit of {_MAX_VALUES:,} values")
        shown = {name: str(value) for name, value in settings.items() if value is not None}
        machine = str(params.get("machine") or path.parent.name)
        hardware = {name: str(params[name]) for name in _HARDWARE if params.get(name)}
        commit = str(document["commit_hash"])
        date = int(document["date"])
        return Run(machine, hardware, commit, date, document["env_name"], shown, values, notes)


def _columns(document: dict[str, Any], name: str, row: Any) -> dict[str, Any]:
    """Return a benchmark's row from either format as a dictionary, keyed by format 2's column names."""
    if document["version"] == 2:
        # asv leaves out the empty columns at the end of a row.
        return dict(zip(document["result_columns"], row, strict=False))
    row = row if isinstance(row, dict) else {"result": [row]}
    intervals = [(each or {}).get("ci_99") or (None, None) for each in row.get("stats") or ()]
    lows = [interval[0] for interval in intervals]
    highs = [interval[1] for interval in intervals]
    version = document.get("benchmark_version", {}).get(name)
    return dict(row, result=row["result"], version=version, stats_ci_99_a=lows, stats_ci_99_b=highs)


def _values(document: dict[str, Any], notes: Notes) -> Iterator[Value]:
    """Yield a value for each benchmark and combination of parameters.

    A row whose result is null counts as a failure of every combination.
    """
    for name, row in document["results"].items():
        column = _columns(document, name, row).get
        axes = column("params") or ()
        if len(axes) > _MAX_PARAMETERS:
            raise ValueError(f"{name} is past the limit of {_MAX_PARAMETERS} parameters")
        results = column("result")
        version = column("version") and str(column("version"))
        lows = column("stats_ci_99_a") or ()
        highs = column("stats_ci_99_b") or ()
        pairs = zip(product(*axes), repeat(None) if results is None else results, strict=results is not None)
        for index, (literals, result) in enumerate(pairs):
            value = None if result is None else float(result)
            parameters = tuple(map(parameter_text, literals)) if literals else ()
            low, high = _interval(lows, highs, index)
            pairing = notes.pairings.get(key_of(name, literals)) if notes.pairings else None
            if pairing and not pairing.describes(value):
                pairing = None
            reason = notes.reason_of(key_of(name, literals), *parameters[:1]) if value is None else ""
            yield Value(name, parameters, version, value, low, high, pairing, reason, literals)


def _interval(lows: Sequence[Any], highs: Sequence[Any], index: int) -> tuple[float | None, float | None]:
    """Return the ends of asv's interval, or (None, None) if either is missing or not finite."""
    if index >= len(lows) or index >= len(highs) or lows[index] is None or highs[index] is None:
        return None, None
    low = float(lows[index])
    high = float(highs[index])
    return (low, high) if math.isfinite(high - low) else (None, None)


@lru_cache(maxsize=10_000, typed=True)
def parameter_text(stored: object) -> str:
    """Return a parameter for display. asv stores its repr, so a string's quotes are removed here."""
    literal = str(stored)
    try:
        value = ast.literal_eval(literal) if literal[:1] in "'\"" else literal
    except (ValueError, SyntaxError, MemoryError, RecursionError):
        return literal
    return value if isinstance(value, str) else literal
