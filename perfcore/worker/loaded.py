"""Tracks the modules that a script imports.

This serves two purposes: finding the libraries that can be imported once for both sides, and computing a hash
of the loaded code.
"""

from __future__ import annotations

import hashlib
import importlib
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import PathFinder
from types import FrameType, ModuleType
from typing import Any

from . import prelude, system

# The profile hook slows the user's code, so recording stops after this many call and return events.
_MAX_EVENTS = 100_000
_SYSTEM_MODULES = ("builtins", "os", "sys", "time", "threading", "multiprocessing", "socket", "platform")


class InterpreterState:
    """A snapshot of the interpreter state that can affect how a library is imported.

    It covers environment variables, usable cores, dlopen flags, replaced `sys.modules` entries, and the
    functions of basic standard modules.
    """

    def __init__(self) -> None:
        self._settings = _settings()
        modules = [vars(sys.modules[name]) for name in _SYSTEM_MODULES if name in sys.modules]
        self._functions = [
            (names, name, value) for names in modules for name, value in names.items() if callable(value)
        ]

    def has_changed(self) -> bool:
        is_patched = any(names.get(name) is not value for names, name, value in self._functions)
        return is_patched or _settings() != self._settings


def _settings() -> list[object]:
    # The user's code may block an import with None, or put another object in a module's place.
    replaced = {name for name, each in sys.modules.copy().items() if not isinstance(each, ModuleType)}
    return [dict(os.environ), system.usable_cores(), sys.getdlopenflags(), replaced]


class LibraryImports:
    """Records the installed libraries that a script imports at its start, in order.

    A worker can safely import these libraries before it runs the script. Recording stops as soon as the
    user's code changes the interpreter's state or calls into a library, because later imports may depend on
    that action.
    """

    def __init__(self) -> None:
        self.names: list[str] = []
        own = [*prelude.first_paths(), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
        self._folders = [each for each in sys.path if each not in map(os.path.abspath, filter(None, own))]
        self._packages = tuple(each + os.sep for each in self._folders if each.endswith("-packages"))
        self._state = InterpreterState()
        self._events = 0
        self._is_recording = True
        self._is_importing = False
        self._machinery: Any = sys.modules["_frozen_importlib"]
        self._load = self._machinery._find_and_load

    @contextmanager
    def recording(self) -> Iterator[None]:
        # The interpreter looks this function up by name for every module that is not yet loaded.
        self._machinery._find_and_load = self._recording_load
        try:
            yield
        finally:
            self._machinery._find_and_load = self._load
            self._stop_recording()

    def _recording_load(self, name: str, *arguments: Any) -> Any:
        if self._is_importing or not self._is_recording or not self._is_installed(name.partition(".")[0]):
            return self._load(name, *arguments)
        if self._state.has_changed() or sys.getprofile() not in (None, self._on_event):
            self._stop_recording()
            return self._load(name, *arguments)
        sys.setprofile(None)
        self._is_importing = True
        try:
            module = self._load(name, *arguments)
            self.names.append(name)
            return module
        finally:
            self._is_importing = False
            self._state = InterpreterState()
            sys.setprofile(self._on_event)

    def _is_installed(self, package: str) -> bool:
        folder = next((each for each in sys.path if PathFinder.find_spec(package, [each])), "")
        return folder in self._folders

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> None:
        self._events += 1
        file = frame.f_code.co_filename
        in_library = file.startswith(self._packages) and "asv_runner" not in file
        if in_library or self._events > _MAX_EVENTS:
            self._stop_recording()

    def _stop_recording(self) -> None:
        self._is_recording = False
        if sys.getprofile() == self._on_event:
            sys.setprofile(None)


class _OwnModuleGuard:
    """An import finder that detects attempts to import a module that exists in `folders`.

    It sets `was_requested` on such an attempt, and leaves the import itself to the other finders.
    """

    def __init__(self, folders: Sequence[str]) -> None:
        self._folders = list(folders)
        self.was_requested = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if not self.was_requested and path is None:
            self.was_requested = bool(PathFinder.find_spec(name, self._folders))


def import_shared(libraries: Sequence[str], own_folders: Sequence[str]) -> bool:
    """Import `libraries` before forking a worker for each side, and return whether the sides can share them.

    Sharing is impossible if an import fails. It is also impossible if a library tries to import a module that
    exists in `own_folders`, since the code in those folders differs from side to side.
    """
    guard = _OwnModuleGuard(own_folders)
    sys.meta_path.insert(0, guard)
    try:
        for name in libraries:
            importlib.import_module(name)
    except BaseException:
        return False
    finally:
        sys.meta_path.remove(guard)
    return not guard.was_requested


def is_installed(file: str) -> bool:
    return file.startswith((sys.prefix + os.sep, sys.base_prefix + os.sep))


def digest_of(files: Iterable[tuple[str, str]]) -> str:
    """Return a digest that changes when any of the modules changes. `files` holds (module name, path) pairs.

    Installed modules are identified by size and modification time, and all others by their contents.
    """
    digest = hashlib.sha256()
    for name, file in sorted(files):
        with suppress(OSError):
            if is_installed(file):
                status = os.stat(file)
                digest.update(f"{name} {status.st_size} {status.st_mtime_ns}".encode(errors="replace"))
            else:
                with open(file, "rb") as source:
                    digest.update(source.read())
    return digest.hexdigest()[:16]
