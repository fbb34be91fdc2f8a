"""Reading and writing asv's result files for one machine and environment, with one file for each commit."""

import glob
import hashlib
import json
import math
import platform
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from perfcore.results.asv_files import read_run
from perfcore.results.hardware import registered_machines, this_hardware
from perfcore.results.masked_files import masked_result
from perfcore.results.notes import KEY, Notes
from perfcore.results.pairings import Pairing, key_of
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import locked, read_json, write_atomically

_STATISTICS = ("stats_ci_99_a", "stats_ci_99_b", "stats_q_25", "stats_q_75", "stats_number", "stats_repeat")
_COLUMNS = ("result", "params", "version", "started_at", "duration", *_STATISTICS, "samples", "profile")
# The columns that hold a list, with an item for each combination of parameters.
_LIST_COLUMNS = ("result", *_STATISTICS, "samples")
_HARDWARE = ("arch", "cpu", "num_cpu", "os", "ram")
# If an environment's name is at least this long, asv uses its digest in file names.
_LONGEST_NAME = 128


@dataclass(frozen=True)
class SeriesHeader:
    """The description of an environment in asv's result files.

    asv's graphs draw a separate line for each distinct description. `former_name` is the environment's name
    before secrets were masked in it. Files stored under that name are renamed to use `name`.
    """

    name: str
    python: str
    requirements: Mapping[str, str | None] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)
    former_name: str = ""


@dataclass(frozen=True)
class Slot:
    """The key of one value in an asv result file: a benchmark, its version and its parameters.

    `axes` lists all the possible values of each parameter, like asv's `params`.
    """

    benchmark: str
    version: str | None
    parameters: tuple[str, ...] = ()
    axes: tuple[tuple[str, ...], ...] = field(default=(), compare=False)

    @property
    def key(self) -> str:
        return key_of(self.benchmark, self.parameters)


@dataclass(frozen=True)
class Entry:
    """One benchmark value in a result file: a number, None for a failure, or NaN for a skip.

    `pairing` records how the value was measured against another commit. It is None for an unpaired value.
    """

    value: float | None
    pairing: Pairing | None = None

    @classmethod
    def of(cls, pairing: Pairing) -> "Entry":
        return cls(pairing.value, pairing)

    @property
    def number(self) -> float | None:
        return self.value if self.value is not None and math.isfinite(self.value) else None


@dataclass
class _ResultFile:
    """One commit's result file, with each row as a dictionary keyed by column name."""

    document: dict[str, Any]

    def __post_init__(self) -> None:
        columns = self.document["result_columns"]
        stored = self.document["results"].items()
        self.rows = {name: dict(zip(columns, row, strict=False)) for name, row in stored}
        self.notes = Notes.of(self.document)
        self._places: dict[str, dict[tuple[str, ...], int]] = {}

    def entry(self, slot: Slot) -> Entry | None:
        row = self.rows.get(slot.benchmark)
        if not row or row.get("version") not in (None, slot.version):
            return None
        if (place := self._places_in(slot.benchmark).get(slot.parameters)) is None:
            return None
        value = row["result"] and row["result"][place]
        pairing = self.notes.pairings.get(slot.key)
        return Entry(value, pairing if pairing and pairing.describes(value) else None)

    def put(self, slot: Slot, entry: Entry) -> None:
        old = self.rows.get(slot.benchmark)
        if old and old.get("version") not in (None, slot.version):
            # A commit that cannot run the current version of a task keeps its times for the older version.
            if entry.number is None and any(Entry(each).number for each in old["result"] or ()):
                return
            del self.rows[slot.benchmark]
        row = self._row_for(slot)
        pairing = entry.pairing
        interval = pairing.interval if pairing and entry.number is not None else None
        low, high = interval or (None, None)
        # The interval also fills the quartiles, since asv prints half their distance after a ±.
        # asv ignores all statistics where `repeat` is 1.
        repeat = pairing.pairs if pairing and low != high else None
        cells = (entry.value, low, high, low, high, None, repeat, None)
        for column, cell in zip(_LIST_COLUMNS, cells, strict=True):
            row[column][self._places_in(slot.benchmark)[slot.parameters]] = cell
        row["started_at"] = round(time.time() * 1000)
        self.notes.pairings.pop(slot.key, None)
        if pairing:
            self.notes.pairings[slot.key] = pairing

    def text(self) -> str:
        rows = {name: _stored_row(row) for name, row in self.rows.items()}
        return json.dumps(
            self.document | {"result_columns": _COLUMNS, "results": rows, KEY: self.notes.stored()}
        )

    def _places_in(self, benchmark: str) -> dict[tuple[str, ...], int]:
        if benchmark not in self._places:
            combinations = product(*self.rows[benchmark].get("params") or ())
            self._places[benchmark] = {each: place for place, each in enumerate(combinations)}
        return self._places[benchmark]

    def _row_for(self, slot: Slot) -> dict[str, Any]:
        """Return the row for `slot.benchmark`, extended if necessary to cover `slot.parameters`.

        A row has one cell for each combination of parameter values, and a missing result is NaN. It
        lists only the parameter values that have been stored, which keeps the file small when only a
        few of many cases are measured.
        """
        old = self.rows.get(slot.benchmark)
        places = self._places_in(slot.benchmark) if old else {}
        stored = [slot.parameters, *places]
        used = {(at, choice) for parameters in stored for at, choice in enumerate(parameters)}
        axes = [[choice for choice in axis if (at, choice) in used] for at, axis in enumerate(slot.axes)]
        if old and old.get("params") == axes and all(old.get(column) for column in _LIST_COLUMNS):
            return old
        row = self.rows[slot.benchmark] = (old or {}) | {"params": axes, "version": slot.version}
        for column in _LIST_COLUMNS:
            cells = row.get(column) or [None] * len(places)
            lacking = math.nan if column == "result" else None
            row[column] = [cells[places[each]] if each in places else lacking for each in product(*axes)]
        self._places.pop(slot.benchmark, None)
        return row


def _stored_row(row: Mapping[str, Any]) -> list[Any]:
    """Return a row as asv writes it: a column with no values is null, and trailing nulls are dropped."""
    cells = []
    for name in _COLUMNS:
        cell = row.get(name)
        is_empty = name in _LIST_COLUMNS and all(each is None for each in cell or ())
        cells.append(None if is_empty else cell)
    while cells[-1] is None:
        cells.pop()
    return cells


class HistoryFiles:
    """The result files of one environment in a machine's folder.

    `damaged` has the error message for each file that cannot be read, by the commit's short hash.
    """

    def __init__(self, results: Path, machine: str, header: SeriesHeader) -> None:
        self._folder = results / machine
        self.machine = machine
        self.header = header
        self._suffix = _suffix_of(header.name)
        self._files: dict[str, _ResultFile] = {}
        self._stamps: dict[str, tuple[int, int]] = {}
        self.damaged: dict[str, str] = {}
        if header.former_name not in ("", header.name):
            self._move_former_files()
        self.refresh()

    @property
    def commits(self) -> list[str]:
        """The commits that have a file, the oldest first by date."""
        return sorted(self._files, key=lambda commit: self._files[commit].document["date"])

    def __contains__(self, commit: object) -> bool:
        return commit in self._files

    def __len__(self) -> int:
        return len(self._files)

    def entry(self, commit: str, slot: Slot) -> Entry | None:
        return self._files[commit].entry(slot) if commit in self._files else None

    def notes(self, commit: str) -> Notes:
        return self._files[commit].notes if commit in self._files else Notes()

    def fault_of(self, commit: str) -> str | None:
        return self.damaged.get(commit[:8])

    def refresh(self) -> None:
        """Read the files that are new or have changed since they were last read."""
        for path in self._folder.glob("[0-9a-f]" * 8 + "-*.json"):
            if path.name[8:] == self._suffix:
                self._read(path)

    @contextmanager
    def changing(self, *commits: str) -> Iterator[None]:
        """Lock the folder against other commands for the `with` block, and reload these commits' files."""
        with locked(self._folder):
            for path in filter(Path.exists, map(self._path, commits)):
                self._read(path)
            yield

    def write(self, commit: str, date: int, entries: Mapping[Slot, Entry], notes: Notes) -> None:
        """Add measured values and notes to a commit's result file, unless that file is damaged.

        Call this only inside `with self.changing(commit)`, which holds the lock. `notes.reasons` maps a
        case to the reason why it has no result. An empty string deletes that case's stored reason.
        """
        if self.fault_of(commit):
            return
        file = self._files.get(commit) or _ResultFile(self._new_document(commit, date))
        for slot, entry in entries.items():
            file.put(slot, entry)
        reasons = {case: reason for case, reason in (file.notes.reasons | notes.reasons).items() if reason}
        installed = notes if notes.python else file.notes
        depth = notes.depth or file.notes.depth
        words = notes.words or file.notes.words
        file.notes = Notes(installed.python, installed.packages, reasons, file.notes.pairings, depth, words)
        if not (machine := self._folder / "machine.json").exists():
            described = {name: each for name, each in file.document["params"].items() if name in _HARDWARE}
            write_atomically(
                machine, json.dumps(described | {"machine": self.machine, "version": 1}, indent=4)
            )
        path = self._path(commit)
        write_atomically(path, file.text())
        self._stamps[path.name] = _stamp(path)
        self._files[commit] = file

    def _path(self, commit: str) -> Path:
        return self._folder / (commit[:8] + self._suffix)

    def _move_former_files(self) -> None:
        former = self.header.former_name
        for path in sorted(self._folder.glob("[0-9a-f]" * 8 + glob.escape(_suffix_of(former)))):
            with locked(self._folder), suppress(PerfcoreError):
                if not path.exists() or (moved := self._path(read_run(path).commit)).exists():
                    continue
                document = read_json(path) | {"env_name": self.header.name}
                for settings in (document["params"], document.get("requirements") or {}):
                    settings.update({key: self.header.name for key in settings if settings[key] == former})
                write_atomically(moved, json.dumps(masked_result(document)))
                path.unlink()

    def _read(self, path: Path) -> None:
        if self._stamps.get(path.name) == (stamp := _stamp(path)):
            return
        self._stamps[path.name] = stamp
        try:
            commit = read_run(path).commit
            document = read_json(path)
            if document["version"] == 1:
                raise PerfcoreError(f"{path} is in asv's format 1. Convert it with `asv update`.")
            self._files[commit] = _ResultFile(masked_result(document))
        except PerfcoreError as error:
            self.damaged[path.name[:8]] = str(error)

    def _new_document(self, commit: str, date: int) -> dict[str, Any]:
        header = self.header
        params = {**self._hardware(), "machine": self.machine, "python": header.python, **header.requirements}
        document = {"commit_hash": commit, "env_name": header.name, "date": date, "params": params}
        document |= {
            "python": header.python,
            "requirements": dict(header.requirements),
            "env_vars": dict(header.variables),
        }
        document |= {"result_columns": _COLUMNS, "results": {}, "durations": {}, "version": 2}
        return masked_result(document)

    def _hardware(self) -> dict[str, Any]:
        """Return the hardware description for a new result file.

        The description is copied from the newest result with the same processor, if there is one. Otherwise a
        minor change, such as a kernel update, would start a new line in asv's graphs.
        """
        own = registered_machines().get(self.machine) or this_hardware() | {"arch": platform.machine()}
        earlier = (self._files[commit].document["params"] for commit in reversed(self.commits))
        alike = (each for each in earlier if str(each.get("cpu")).split() == str(own.get("cpu")).split())
        return {name: value for name, value in next(alike, own).items() if name in _HARDWARE}


def nearest_with_results(
    ancestry: Iterable[str], has_results: Callable[[str], bool], can_change: Callable[[str], bool]
) -> str | None:
    """Return the nearest commit whose stored results are valid for the first commit of `ancestry`, or None.

    `ancestry` lists a commit and then its first-parent ancestors, newest first. `can_change` says whether a
    commit's changes can affect a benchmark. The search does not go past such a commit, since older results
    describe different code.
    """
    for commit in ancestry:
        if has_results(commit):
            return commit
        if can_change(commit):
            break
    return None


def _suffix_of(name: str) -> str:
    digest = hashlib.md5(name.encode(), usedforsecurity=False).hexdigest()
    return f"-{name if len(name) < _LONGEST_NAME else f'env-{digest}'}.json"


def _stamp(path: Path) -> tuple[int, int]:
    # A file is replaced, not rewritten, so each version has an inode of its own.
    status = path.stat()
    return status.st_ino, status.st_mtime_ns
