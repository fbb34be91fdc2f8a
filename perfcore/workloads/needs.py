"""What a mode needs, judged without importing it."""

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
    """The leading numbers: a nightly or a local build counts as the release that it is named after."""
    match = re.match(r"\d+(\.\d+)*", version)
    return tuple(map(int, match.group().split("."))) if match else ()


def version_of(name: str, packages: Mapping[str, str]) -> str | None:
    return next((packages[alias] for alias in (name, *_ALIASES.get(name, ())) if alias in packages), None)


@lru_cache(maxsize=None)
def installed_packages() -> dict[str, str]:
    return packages_in(sys.path)


def packages_in(folders: Iterable[str]) -> dict[str, str]:
    """Read from folder names, since Python 3.7 has no importlib.metadata."""
    packages: dict[str, str] = {}
    for folder in filter(os.path.isdir, folders):
        for entry in sorted(os.listdir(folder)):
            match = re.fullmatch(r"([^-]+)-([^-]+)(-py.*)?\.(dist|egg)-info", entry)
            if match:
                packages.setdefault(re.sub(r"[_.]+", "-", match.group(1)).lower(), match.group(2))
    return packages


class Need(ABC):
    @abstractmethod
    def unmet(self, packages: Mapping[str, str]) -> str | None:
        """The reason to skip a mode that has this need, if there is one."""


@dataclass(frozen=True)
class Package(Need):
    name: str
    since: str = ""

    def unmet(self, packages: Mapping[str, str]) -> str | None:
        found = version_of(self.name, packages)
        if found is not None and version_numbers(found) >= version_numbers(self.since):
            return None
        return f"needs {self.name}>={self.since}" if self.since else f"needs {self.name}"


@dataclass(frozen=True)
class Removed(Need):
    """A feature that a package had until `version`."""

    name: str
    version: str
    feature: str

    def unmet(self, packages: Mapping[str, str]) -> str | None:
        if version_numbers(version_of(self.name, packages) or "") < version_numbers(self.version):
            return None
        return f"needs {self.feature}, which {self.name} {self.version} removed"


@dataclass(frozen=True)
class Program(Need):
    """The first of `commands` on PATH, unless the environment variable `variable` names another."""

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
# 2.0 has torch.compile too, but not on its Python in the catalogue, 3.11.
TORCH_COMPILE = (Package("torch", since="2.1"), COMPILER)
