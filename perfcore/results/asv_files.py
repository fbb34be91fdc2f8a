"""Anyone's asv result files, in formats 1 and 2. They are only ever read."""

import ast
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, product, repeat
from pathlib import Path
from typing import Any, NamedTuple

from perfcore.results.notes import FORMAT, KEY, Notes
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import read_json, why
from perfcore.support.masking import secrets_in, shown_value, without_secrets

_HARDWARE = ("cpu", "num_cpu", "ram", "os", "arch")
# In milliseconds: the last day that a date can be shown for.
_LAST_DATE = 253402214400000
# A few short lists of parameters can multiply to more than any memory holds.
_MOST_VALUES, _MOST_PARAMETERS = 200_000, 100


class Value(NamedTuple):
    """One stored number: None for a failure, and NaN for a skip. `low` and `high` are asv's 99% interval."""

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
    """The files in each machine's folder, which has a machine.json or files named as asv names them."""
    signs = ("*/machine.json", "*/" + "[0-9a-f]" * 8 + "-*.json")
    machines = {path.parent for sign in signs for path in folder.glob(sign)}
    # macOS leaves a hidden twin beside each file that it copies.
    files = (path for each in machines for path in each.glob("[!.]*.json"))
    return sorted(path for path in files if path.name != "machine.json")


def read_run(path: Path) -> Run:
    try:
        document = read_json(path)
        if document["version"] not in (1, 2):
            raise PerfcoreError(f"{path} is in asv's format {document['version']}. Only 1 and 2 are read.")
        if document.get(KEY, {}).get("format", 0) > FORMAT:
            raise PerfcoreError(f"{path} was written by a later perfcore. Upgrade to read it.")
        if not 0 <= document["date"] <= _LAST_DATE:
            raise ValueError("its date is impossible")
        machine = document["params"]
        settings = {"Python": document.get("python")} | (document.get("requirements") or {})
        settings |= document.get("env_vars") or {}
        rows = _format_1(document) if document["version"] == 1 else _format_2(document)
        if len(values := list(islice(rows, _MOST_VALUES + 1))) > _MOST_VALUES:
            raise ValueError(f"it is past the limit of {_MOST_VALUES:,} values")
        environment, shown = _without_secrets(
            str(document.get("env_name") or path.stem.partition("-")[2]),
            tuple((name, str(value)) for name, value in settings.items() if value is not None),
        )
        return Run(
            str(machine.get("machine") or path.parent.name),
            {name: str(machine[name]) for name in _HARDWARE if machine.get(name)},
            str(document["commit_hash"]),
            int(document["date"]),
            environment,
            shown,
            values,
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
            f"{path} is not a whole asv result ({why(error)}). "
            "Restore it, or delete it and measure that commit again."
        ) from None


@lru_cache(maxsize=1000)
def _without_secrets(environment: str, settings: tuple[tuple[str, str], ...]) -> tuple[str, dict[str, str]]:
    """An environment's name and settings, masked. asv writes the settings into the name."""
    secrets = secrets_in(dict(settings) | {"": " ".join(name for name, _ in settings)})
    shown = {
        without_secrets(name): shown_value(name, value) if name.isupper() else without_secrets(value)
        for name, value in settings
    }
    return without_secrets(environment, secrets), shown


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
    """A value for each set of parameters. With no results at all, every one failed."""
    if len(params or ()) > _MOST_PARAMETERS:
        raise ValueError(f"{name} is past the limit of {_MOST_PARAMETERS} parameters")
    combinations = product(*([parameter_text(str(each)) for each in axis] for axis in params or ()))
    pairs = zip(combinations, repeat(None) if results is None else results, strict=results is not None)
    for index, (parameters, value) in enumerate(pairs):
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
    """A parameter as it is shown. asv stores its repr, and a string loses its quotes here."""
    try:
        value = ast.literal_eval(literal) if literal[:1] in "'\"" else literal
    except (ValueError, SyntaxError, MemoryError, RecursionError):
        return literal
    return value if isinstance(value, str) else literal
