"""One machine's history in one environment: asv's result files, a file for each commit, read and written."""

import glob
import hashlib
import json
import math
import platform
import time
from collections.abc import Iterator, Mapping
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
from perfcore.support.files import locked, read_json, write_whole

_STATISTICS = ("stats_ci_99_a", "stats_ci_99_b", "stats_q_25", "stats_q_75", "stats_number", "stats_repeat")
_COLUMNS = ("result", "params", "version", "started_at", "duration", *_STATISTICS, "samples", "profile")
# Those with an item for each set of parameters.
_BY_PARAMETERS = ("result", *_STATISTICS, "samples")
_HARDWARE = ("arch", "cpu", "num_cpu", "os", "ram")
# From this length, asv puts a digest of an environment's name in a file's name.
_LONGEST_NAME = 128


@dataclass(frozen=True)
class SeriesHeader:
    """An environment as asv's files describe it. asv draws a line for each one that differs in any way.

    Files that were stored under its `former_name`, which gave a secret away, are moved to its name.
    """

    name: str
    python: str
    requirements: Mapping[str, str | None] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)
    former_name: str = ""


@dataclass(frozen=True)
class Slot:
    """The place of one value: a benchmark at a version, and one choice from its `axes` of parameters."""

    benchmark: str
    version: str | None
    parameters: tuple[str, ...] = ()
    axes: tuple[tuple[str, ...], ...] = field(default=(), compare=False)

    @property
    def key(self) -> str:
        return key_of(self.benchmark, self.parameters)


@dataclass(frozen=True)
class Entry:
    """What a slot holds: None for a failure, and NaN for a skip. Without a `pairing` it is unpaired."""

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
    """One commit's file, with its rows by the names of their columns."""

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
            # A commit that lacks today's version of a task keeps its times for the version that it has.
            if entry.number is None and any(Entry(each).number for each in old["result"] or ()):
                return
            del self.rows[slot.benchmark]
        row = self._row_for(slot)
        pairing = entry.pairing
        low, high = (pairing.interval if pairing and entry.number is not None else None) or (None, None)
        # asv prints half the distance between its quartiles after a ±, and ignores all where `repeat` is 1.
        cells = (entry.value, low, high, low, high, None, pairing.pairs if pairing and low != high else None)
        for column, cell in zip(_BY_PARAMETERS, (*cells, None), strict=True):
            row[column][self._places_in(slot.benchmark)[slot.parameters]] = cell
        row["started_at"] = round(time.time() * 1000)
        self.notes.pairings.pop(slot.key, None)
        self.notes.pairings.update({slot.key: pairing} if pairing else {})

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
        """Return the row, with a place for the slot. A value that it lacks is NaN, as asv has it.

        It lists only the parameters that have been stored, so that a few cases of many make a small file.
        """
        old = self.rows.get(slot.benchmark)
        stored = [slot.parameters, *(self._places_in(slot.benchmark) if old else ())]
        used = {(at, choice) for parameters in stored for at, choice in enumerate(parameters)}
        axes = [[choice for choice in axis if (at, choice) in used] for at, axis in enumerate(slot.axes)]
        if old and old.get("params") == axes and all(old.get(column) for column in _BY_PARAMETERS):
            return old
        places = self._places_in(slot.benchmark) if old else {}
        row = self.rows[slot.benchmark] = (old or {}) | {"params": axes, "version": slot.version}
        for column in _BY_PARAMETERS:
            cells = row.get(column) or [None] * len(places)
            lacking = math.nan if column == "result" else None
            row[column] = [cells[places[each]] if each in places else lacking for each in product(*axes)]
        self._places.pop(slot.benchmark, None)
        return row


def _stored_row(row: Mapping[str, Any]) -> list[Any]:
    """As asv writes it: a column with no values is null, and those at the end are left out."""
    cells = [
        None
        if name in _BY_PARAMETERS and all(each is None for each in row.get(name) or ())
        else row.get(name)
        for name in _COLUMNS
    ]
    while cells[-1] is None:
        cells.pop()
    return cells


class HistoryFiles:
    """The files of one environment in a machine's folder. `damaged` has the fault of each that is."""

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
        """Those that have a file, in order of their dates."""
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
        """Reads the files that another command has written since."""
        for path in self._folder.glob("[0-9a-f]" * 8 + "-*.json"):
            if path.name[8:] == self._suffix:
                self._read(path)

    @contextmanager
    def changing(self, *commits: str) -> Iterator[None]:
        """Within the block no other command writes, and these commits' files are known as they are now."""
        with locked(self._folder):
            for path in filter(Path.exists, map(self._path, commits)):
                self._read(path)
            yield

    def write(self, commit: str, date: int, entries: Mapping[Slot, Entry], notes: Notes) -> None:
        """Adds to a commit's file, within `changing`. An empty reason withdraws the one that is stored."""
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
            write_whole(machine, json.dumps(described | {"machine": self.machine, "version": 1}, indent=4))
        write_whole(path := self._path(commit), file.text())
        self._files[commit], self._stamps[path.name] = file, _stamp(path)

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
                write_whole(moved, json.dumps(masked_result(document)))
                path.unlink()

    def _read(self, path: Path) -> None:
        if self._stamps.get(path.name) == (stamp := _stamp(path)):
            return
        self._stamps[path.name] = stamp
        try:
            commit, document = read_run(path).commit, read_json(path)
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
        """As the last result with this processor has it, since asv starts a new line if any of it changes."""
        own = registered_machines().get(self.machine) or this_hardware() | {"arch": platform.machine()}
        earlier = (self._files[commit].document["params"] for commit in reversed(self.commits))
        alike = (each for each in earlier if str(each.get("cpu")).split() == str(own.get("cpu")).split())
        return {name: value for name, value in next(alike, own).items() if name in _HARDWARE}


def _suffix_of(name: str) -> str:
    digest = hashlib.md5(name.encode(), usedforsecurity=False).hexdigest()
    return f"-{name if len(name) < _LONGEST_NAME else f'env-{digest}'}.json"


def _stamp(path: Path) -> tuple[int, int]:
    # A file is replaced, not rewritten, so each version has an inode of its own.
    status = path.stat()
    return status.st_ino, status.st_mtime_ns
