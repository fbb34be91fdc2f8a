"""The store: immutable environments, shared by every checkout, within a disk budget."""

import json
import math
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from perfcore.environments.interpreters import repair
from perfcore.environments.recipe import Recipe
from perfcore.support.errors import PerfcoreError, system_errors
from perfcore.support.files import count_files, home, read_json, write_whole
from perfcore.support.progress import bar, detail, say
from perfcore.support.units import format_bytes

# Written last: a folder without it is the remains of an interrupted build. Its mtime is the last use.
_RECORD = "perfcore-environment.json"
_RECORD_FORMAT = 1
_DEFAULT_BUDGET = "20GB"


@dataclass(frozen=True)
class Environment:
    """An interpreter to measure in."""

    python: Path
    python_version: str
    packages: dict[str, str]


@dataclass(frozen=True)
class StoredEnvironment:
    """An environment in the store."""

    key: str
    name: str
    size: int
    files: int
    last_used: float
    environment: Environment


def parse_size(text: str) -> int:
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?\s*", text, re.IGNORECASE)
    if not match or not (match[2] or float(match[1]) == 0):
        raise PerfcoreError(f"{text!r} is not a disk size. Write it with a unit, as in 20GB or 500MB.")
    power = "kmgt".index(match[2].lower()) + 1 if match[2] else 0
    return round(float(match[1]) * math.pow(1024 if match[3] else 1000, power))


def disk_budget() -> int:
    try:
        return parse_size(os.environ.get("PERFCORE_DISK_BUDGET") or _DEFAULT_BUDGET)
    except PerfcoreError as error:
        raise PerfcoreError(f"PERFCORE_DISK_BUDGET: {error}") from None


class Store:
    """The environments under PERFCORE_HOME.

    Building, dropping and starting to use one all hold its lock. Each user then holds a lease: a lock file of
    its own, which the system frees if that user dies.
    """

    def __init__(self) -> None:
        self.root = home()
        self.budget = disk_budget()

    def contents(self) -> list[StoredEnvironment]:
        """Whole environments, the least recently used first."""
        stored = (self._read(key) for key in self._keys())
        return sorted(filter(None, stored), key=lambda entry: entry.last_used)

    @contextmanager
    def use(self, recipe: Recipe) -> Iterator[Environment]:
        """The recipe's environment, built if need be, and safe from eviction until the block ends."""
        lease_file = self._leases(recipe.key) / f"{uuid.uuid4().hex}.lease"
        lease = FileLock(lease_file, thread_local=False)
        with system_errors(f"{recipe.name} cannot be kept in {self.root}"), self._locked(recipe), bar:
            stored = self._whole(recipe) or self._build(recipe)
            os.utime(self._folder(recipe.key) / _RECORD)
            lease.acquire()
        try:
            yield stored.environment
        finally:
            lease.release()
            lease_file.unlink(missing_ok=True)

    def prune(self, limit: int) -> list[StoredEnvironment]:
        """Drop broken environments, and the least recently used idle ones until the rest fit in `limit`."""
        whole = self.contents()
        for key in set(self._keys()) - {entry.key for entry in whole}:
            self._drop(key, only_broken=True)
        total, dropped = sum(entry.size for entry in whole), []
        for entry in whole:
            if total > limit and self._drop(entry.key):
                total -= entry.size
                dropped.append(entry)
        return dropped

    def _whole(self, recipe: Recipe) -> StoredEnvironment | None:
        """The environment, unless it has lost files: a package might still import, and run on a fallback."""
        stored = self._read(recipe.key)
        if stored and count_files(self._folder(recipe.key)) <= stored.files:
            say(f"{recipe.name}: some files of its environment are gone")
            return None
        if stored:
            repair(stored.environment.python)
        return stored

    def _build(self, recipe: Recipe) -> StoredEnvironment:
        # Imported here because most commands find their environments in place, and should start quickly.
        from perfcore.environments.building import build

        folder = self._folder(recipe.key)
        (folder / _RECORD).unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        try:
            python_version, packages = build(recipe, folder, self._make_room)
            size = sum(path.lstat().st_size for path in folder.rglob("*"))
            self._make_room(size)
            record = {"name": recipe.name, "python": python_version, "packages": packages, "bytes": size}
            record["files"] = count_files(folder)
            write_whole(folder / _RECORD, json.dumps({"format": _RECORD_FORMAT, **record}, indent=1))
        except BaseException as error:
            shutil.rmtree(folder, ignore_errors=True)
            if isinstance(error, PerfcoreError):
                raise error.between(f"{recipe.name} could not be installed. ") from error
            raise
        say(f"{recipe.name}: ready, {format_bytes(size)} on disk")
        return self._stored(recipe.key)

    def _make_room(self, size: int) -> None:
        for entry in self.prune(self.budget - size):
            detail(f"{entry.name}: dropped, to keep the store within {format_bytes(self.budget)}")

    def _drop(self, key: str, only_broken: bool = False) -> bool:
        try:
            with self._lock(key).acquire(blocking=False):
                if only_broken and self._read(key):
                    return False
                for lease in self._leases(key).glob("*.lease"):
                    with FileLock(lease, blocking=False):
                        lease.unlink(missing_ok=True)
                (self._folder(key) / _RECORD).unlink(missing_ok=True)
                shutil.rmtree(self._folder(key), ignore_errors=True)
        except Timeout:
            return False
        return True

    def _read(self, key: str) -> StoredEnvironment | None:
        try:
            stored = self._stored(key)
        except (OSError, ValueError, KeyError, TypeError):
            return None
        # The link dangles once the Python that it was built on has been uninstalled.
        return stored if stored.environment.python.exists() else None

    def _stored(self, key: str) -> StoredEnvironment:
        path = self._folder(key) / _RECORD
        record = read_json(path)
        environment = Environment(self._folder(key) / "bin" / "python", record["python"], record["packages"])
        size, files = int(record["bytes"]), int(record.get("files", 0))
        return StoredEnvironment(key, record["name"], size, files, path.stat().st_mtime, environment)

    @contextmanager
    def _locked(self, recipe: Recipe) -> Iterator[None]:
        lock = self._lock(recipe.key)
        try:
            lock.acquire(timeout=1)
        except Timeout:
            say(f"{recipe.name}: waiting for another perfcore, which is building it")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _lock(self, key: str) -> FileLock:
        self._leases(key).mkdir(parents=True, exist_ok=True)
        return FileLock(self._leases(key) / "gate")

    def _keys(self) -> list[str]:
        return [folder.name for folder in self.root.glob("environments/*-" + "[0-9a-f]" * 12)]

    def _folder(self, key: str) -> Path:
        return self.root / "environments" / key

    def _leases(self, key: str) -> Path:
        return self.root / "leases" / key
