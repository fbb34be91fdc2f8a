"""The packages and programs that a built-in benchmark needs, checked without importing them."""

from __future__ import annotations

import os
import re
import shutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

# Distributions that install the same package under another name.
_ALIASES = {
    "tensorflow": ("tensorflow-cpu", "tensorflow-gpu", "tensorflow-macos", "tf-nightly", "tf-nightly-cpu"),
    "sionna": ("sionna-no-rt",),
}


def version_numbers(version: str) -> tuple[int, ...]:
    """Return a version's leading numbers, so that a nightly or local build counts as its release."""
    match = re.match(r"\d+(\.\d+)*", version)
    return tuple(map(int, match.group().split("."))) if match else ()


def version_of(name: str, packages: Mapping[str, str]) -> str | None:
    return next((packages[alias] for alias in (name, *_ALIASES.get(name, ())) if alias in packages), None)


@lru_cache(maxsize=None)
def installed_packages() -> dict[str, str]:
    return packages_in(sys.path)


def packages_in(folders: Iterable[str]) -> dict[str, str]:
    """Return the version of each package that is installed in the folders.

    The versions come from the names of metadata folders, because Python 3.7 has no importlib.metadata.
    """
    packages: dict[str, str] = {}
    for folder in filter(os.path.isdir, folders):
        for entry in sorted(os.listdir(folder)):
            match = re.fullmatch(r"([^-]+)-([^-]+)(-py.*)?\.(dist|egg)-info", entry)
            if match:
                packages.setdefault(re.sub(r"[_.]+", "-", match.group(1)).lower(), match.group(2))
    return packages


class Need(ABC):
    """Something that an implementation (mode) of a benchmark needs, such as a package or compiler."""

    @abstractmethod
    def unmet(self, packages: Mapping[str, str]) -> str | None:
        """Return the reason to skip a case if `packages` does not meet this requirement, or else None."""


@dataclass(frozen=True)
class Package(Need):
    """A requirement for a package, at version `since` or later."""

    name: str
    since: str = ""

    def unmet(self, packages: Mapping[str, str]) -> str | None:
        found = version_of(self.name, packages)
        if found is not None and version_numbers(found) >= version_numbers(self.since):
            return None
        return f"needs {self.name}>={self.since}" if self.since else f"needs {self.name}"


@dataclass(frozen=True)
class Removed(Need):
    """A requirement for a feature that the package `name` removed in `version`."""

    name: str
    version: str
    feature: str

    def unmet(self, packages: Mapping[str, str]) -> str | None:
        if version_numbers(version_of(self.name, packages) or "") < version_numbers(self.version):
            return None
        return f"needs {self.feature}, which {self.name} {self.version} removed"


@dataclass(frozen=True)
class Program(Need):
    """A requirement for an executable program.

    The program is the first of `commands` found on PATH, unless the environment variable that `variable`
    names selects another.
    """

    description: str
    commands: tuple[str, ...]
    variable: str = ""

    def path(self) -> str | None:
        return next(filter(None, map(shutil.which, self._candidates())), None)

    def unmet(self, packages: Mapping[str, str]) -> str | None:
        if self.path():
            return None
        return f"needs {self.description} ({' or '.join(self._candidates())} on PATH)"

    def _candidates(self) -> tuple[str, ...]:
        chosen = os.environ.get(self.variable)
        return (chosen,) if chosen else self.commands


COMPILER = Program("a C++ compiler", ("c++", "g++", "clang++"), "CXX")
TORCHSCRIPT = Removed("torch", "2.16", "TorchScript")
XLA = Package("tensorflow", since="2.1")
# torch 2.0 has torch.compile too, but not on Python 3.11, which the release catalogue uses for it.
TORCH_COMPILE = (Package("torch", since="2.1"), COMPILER)
