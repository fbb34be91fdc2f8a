"""What a script loads: the libraries that sides may import once for all, and a digest of its code."""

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

# Watching slows the user's code, so it ends after this many calls and returns.
_MOST_EVENTS = 100_000
_SYSTEM_MODULES = ("builtins", "os", "sys", "time", "threading", "multiprocessing", "socket", "platform")


class InterpreterState:
    """What a library may find as it is imported: variables, cores, blocked modules and system functions."""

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
    # The user's code may block a module, or put something else in its place.
    replaced = {name for name, each in sys.modules.copy().items() if not isinstance(each, ModuleType)}
    return [dict(os.environ), system.usable_cores(), sys.getdlopenflags(), replaced]


class LibraryImports:
    """Notes the installed modules that a script imports, for as long as they could as well have come first.

    That ends once the user's code has changed the interpreter's state, or has called into a library.
    """

    def __init__(self) -> None:
        self.names: list[str] = []
        own = [*prelude.first_paths(), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
        self._folders = [each for each in sys.path if each not in map(os.path.abspath, filter(None, own))]
        self._packages = tuple(each + os.sep for each in self._folders if each.endswith("-packages"))
        self._state = InterpreterState()
        self._events = 0
        self._open = True
        self._inside = False
        self._machinery: Any = sys.modules["_frozen_importlib"]
        self._load = self._machinery._find_and_load

    @contextmanager
    def noted(self) -> Iterator[None]:
        # The interpreter calls it by name, for each module that is not yet loaded.
        self._machinery._find_and_load = self._noting_load
        try:
            yield
        finally:
            self._machinery._find_and_load = self._load
            self._close()

    def _noting_load(self, name: str, *arguments: Any) -> Any:
        if self._inside or not self._open or not self._is_installed(name.partition(".")[0]):
            return self._load(name, *arguments)
        if self._state.has_changed() or sys.getprofile() not in (None, self._on_event):
            self._close()
            return self._load(name, *arguments)
        sys.setprofile(None)
        self._inside = True
        try:
            module = self._load(name, *arguments)
            self.names.append(name)
            return module
        finally:
            self._inside = False
            self._state = InterpreterState()
            sys.setprofile(self._on_event)

    def _is_installed(self, package: str) -> bool:
        return next((each for each in sys.path if PathFinder.find_spec(package, [each])), "") in self._folders

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> None:
        self._events += 1
        file = frame.f_code.co_filename
        in_library = file.startswith(self._packages) and "asv_runner" not in file
        if in_library or self._events > _MOST_EVENTS:
            self._close()

    def _close(self) -> None:
        self._open = False
        if sys.getprofile() == self._on_event:
            sys.setprofile(None)


class _OwnModuleGuard:
    """A finder that only notes whether a module that is asked for lies in one of some folders."""

    def __init__(self, folders: Sequence[str]) -> None:
        self._folders = list(folders)
        self.met = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        self.met = self.met or (path is None and bool(PathFinder.find_spec(name, self._folders)))


def import_for_all(libraries: Sequence[str], own_folders: Sequence[str]) -> bool:
    """Imports them, and says whether that served: not if one failed, or wanted a side's own module."""
    guard = _OwnModuleGuard(own_folders)
    sys.meta_path.insert(0, guard)
    try:
        for name in libraries:
            importlib.import_module(name)
    except BaseException:
        return False
    finally:
        sys.meta_path.remove(guard)
    return not guard.met


def is_installed(file: str) -> bool:
    return file.startswith((sys.prefix + os.sep, sys.base_prefix + os.sep))


def digest_of(files: Iterable[tuple[str, str]]) -> str:
    """A digest that changes when any of these modules does. Installed ones go by their size and date."""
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
