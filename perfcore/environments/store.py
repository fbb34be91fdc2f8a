"""The store: immutable environments, shared by every checkout, within a disk budget."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from perfcore.environments.copies import prune_copies, size_of_copies
from perfcore.environments.cpu_builds import with_cuda_fallback
from perfcore.environments.interpreters import repair
from perfcore.environments.recipe import Recipe
from perfcore.support.errors import Outage, PerfcoreError, system_errors
from perfcore.support.files import count_files, file_lock, home, read_json, write_atomically
from perfcore.support.progress import bar, detail, say
from perfcore.support.units import format_bytes

# This file is written last, so a folder without it is an interrupted build. Its mtime is the last use.
_RECORD = "perfcore-environment.json"
_RECORD_FORMAT = 1
_LOCK = "gate"
_DEFAULT_BUDGET = "20GB"


@dataclass(frozen=True)
class Environment:
    """An interpreter to measure in, with its version and the versions of its packages."""

    python: Path
    python_version: str
    packages: dict[str, str]


@dataclass(frozen=True)
class StoredEnvironment:
    """An environment in the store, with its size in bytes, its number of files and its time of last use."""

    key: str
    name: str
    size: int
    files: int
    last_used: float
    environment: Environment


def parse_size(text: str) -> int:
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?\s*", text, re.IGNORECASE)
    # Only zero may be written without a unit.
    if not match or not (match[2] or float(match[1]) == 0):
        raise PerfcoreError(f"{text!r} is not a disk size. Write it with a unit, as in 20GB or 500MB.")
    number, prefix, binary = match.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    base: float = 1024 if binary else 1000
    return round(float(number) * base**power)


class Store:
    """The cache of environments under PERFCORE_HOME.

    A process holds an environment's lock while building it, removing it or starting to use it. While using
    the environment, the process holds a lease instead, which prevents removal. A lease is a separate lock
    file, so the operating system releases it if the process dies.
    """

    def __init__(self) -> None:
        self.root = home()
        try:
            self.budget = parse_size(os.environ.get("PERFCORE_DISK_BUDGET") or _DEFAULT_BUDGET)
        except PerfcoreError as error:
            raise error.with_context("PERFCORE_DISK_BUDGET: ") from None

    def contents(self) -> list[StoredEnvironment]:
        """Return the completely built environments, the least recently used first."""
        stored = (self._read(key) for key in self._keys())
        return sorted(filter(None, stored), key=lambda entry: entry.last_used)

    def size(self) -> int:
        """Return the total bytes of the stored environments and the cached copies of projects."""
        return sum(entry.size for entry in self.contents()) + size_of_copies()

    def holds(self, recipe: Recipe) -> bool:
        return self._read(recipe.key) is not None

    def size_of(self, environment: Environment) -> int:
        """Return an environment's size in the store, in bytes, or 0 if it is the user's own."""
        stored = self._read(environment.python.parent.parent.name)
        return stored.size if stored and stored.environment.python == environment.python else 0

    def use(self, recipe: Recipe) -> AbstractContextManager[Environment]:
        """Return a context manager for the recipe's environment, which builds it if necessary.

        The environment cannot be evicted until the block ends.
        """
        return with_cuda_fallback(recipe, self._use, self.holds)

    @contextmanager
    def _use(self, recipe: Recipe) -> Iterator[Environment]:
        lease_file = self._leases(recipe.key) / f"{uuid.uuid4().hex}.lease"
        lease = file_lock(lease_file)
        with system_errors(f"{recipe.name} cannot be kept in {self.root}"), self._locked(recipe), bar:
            environment = self._intact_environment(recipe) or self._build(recipe)
            os.utime(self._folder(recipe.key) / _RECORD)
            lease.acquire()
        try:
            yield environment
        finally:
            lease.release()
            lease_file.unlink(missing_ok=True)

    def prune(self, limit: int) -> list[StoredEnvironment]:
        """Shrink the store to `limit` bytes, and return the environments that were evicted.

        Broken environments are always removed. Copies of projects are evicted first, because they are quicker
        to recreate. Idle environments follow, the least recently used first.
        """
        whole = self.contents()
        limit -= prune_copies(limit - sum(entry.size for entry in whole))
        for key in set(self._keys()) - {entry.key for entry in whole}:
            self._drop(key, only_broken=True)
        total = sum(entry.size for entry in whole)
        dropped = []
        for entry in whole:
            if total > limit and self._drop(entry.key):
                total -= entry.size
                dropped.append(entry)
        return dropped

    def _intact_environment(self, recipe: Recipe) -> Environment | None:
        """Return the recipe's stored environment, or None if it must be built.

        An environment that has lost files is rebuilt, because a damaged package might still import and
        silently run fallback code.
        """
        if not (stored := self._read(recipe.key)):
            return None
        if count_files(self._folder(recipe.key)) <= stored.files:
            say(f"{recipe.name}: some files of its environment are gone")
            return None
        if re.search("[a-z]", stored.environment.python_version):
            say(f"{recipe.name}: its Python, {stored.environment.python_version}, is a pre-release")
            return None
        repair(stored.environment.python)
        return stored.environment

    def _build(self, recipe: Recipe) -> Environment:
        # Imported here because most commands find their environments in place, and should start quickly.
        from perfcore.environments.building import build

        folder = self._folder(recipe.key)
        self._remove(recipe.key)
        try:
            python_version, packages = build(recipe, folder, self._make_room_to_install)
            size = sum(path.lstat().st_size for path in folder.rglob("*"))
            self._make_room(size)
            record = {"name": recipe.name, "python": python_version, "packages": packages, "bytes": size}
            record["files"] = count_files(folder)
            write_atomically(folder / _RECORD, json.dumps({"format": _RECORD_FORMAT, **record}, indent=1))
        except BaseException as error:
            shutil.rmtree(folder, ignore_errors=True)
            if isinstance(error, PerfcoreError):
                raise error.with_context(f"{recipe.name} could not be installed. ") from error
            raise
        say(f"{recipe.name}: ready, {format_bytes(size)} on disk")
        return Environment(folder / "bin" / "python", python_version, packages)

    def _make_room(self, size: int) -> None:
        for entry in self.prune(self.budget - size):
            detail(f"{entry.name}: dropped, to keep the store within {format_bytes(self.budget)}")

    def _make_room_to_install(self, size: int) -> None:
        """Evict enough to fit `size` more bytes in the budget. Raise Outage if the disk lacks the space."""
        self._make_room(size)
        if (free := shutil.disk_usage(self.root).free) < size:
            raise Outage(
                f"It needs about {format_bytes(size)}, and the disk of {self.root} has {format_bytes(free)} "
                "free. Free some space, as with `perfcore releases prune --keep 0`, or set PERFCORE_HOME."
            )

    def _drop(self, key: str, only_broken: bool = False) -> bool:
        """Remove an environment unless it is being built or used. Return whether it was removed."""
        try:
            with file_lock(self._leases(key) / _LOCK).acquire(blocking=False):
                if only_broken and self._read(key):
                    return False
                for lease in self._leases(key).glob("*.lease"):
                    with file_lock(lease).acquire(blocking=False):
                        lease.unlink(missing_ok=True)
                self._remove(key)
        except TimeoutError:
            return False
        return True

    def _remove(self, key: str) -> None:
        """Delete an environment. Its metadata file goes first, so a half-deleted folder never looks valid."""
        (self._folder(key) / _RECORD).unlink(missing_ok=True)
        shutil.rmtree(self._folder(key), ignore_errors=True)

    def _read(self, key: str) -> StoredEnvironment | None:
        path = self._folder(key) / _RECORD
        python = self._folder(key) / "bin" / "python"
        try:
            record = read_json(path)
            environment = Environment(python, record["python"], record["packages"])
            size = int(record["bytes"])
            files = int(record.get("files", 0))
            stored = StoredEnvironment(key, record["name"], size, files, path.stat().st_mtime, environment)
        except (OSError, ValueError, KeyError, TypeError):
            return None
        # The symlink is broken if the base Python has been uninstalled.
        return stored if python.exists() else None

    def _locked(self, recipe: Recipe) -> AbstractContextManager[object]:
        lock = file_lock(self._leases(recipe.key) / _LOCK)
        try:
            return lock.acquire(timeout=1)
        except TimeoutError:
            say(f"{recipe.name}: waiting for another perfcore, which is building it")
            return lock.acquire()

    def _keys(self) -> list[str]:
        return [folder.name for folder in self.root.glob("environments/*-" + "[0-9a-f]" * 12)]

    def _folder(self, key: str) -> Path:
        return self.root / "environments" / key

    def _leases(self, key: str) -> Path:
        return self.root / "leases" / key
