"""The packages that lie in some folders, as their own records describe them: files, requirements, links."""

import csv
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from perfcore.environments.checking import satisfies


@dataclass(eq=False)
class InstalledPackage:
    """One package in a `folder` on the import path, among its `neighbours` there."""

    name: str
    folder: Path
    distribution: Distribution
    neighbours: "InstalledPackages"

    @cached_property
    def version(self) -> str:
        return self.distribution.version

    @cached_property
    def source(self) -> str:
        """What tells two installs of one version apart: the file, folder or commit that one came from."""
        return self.distribution.read_text("direct_url.json") or ""

    @cached_property
    def files(self) -> list[str]:
        """Their paths from its folder, without bytecode. There are none if it keeps no record."""
        rows = csv.reader((self.distribution.read_text("RECORD") or "").splitlines())
        return [row[0] for row in rows if row and "__pycache__/" not in row[0]]

    @property
    def modules(self) -> set[str]:
        return {
            top for file in self.files if (top := file.partition("/")[0].partition(".")[0]).isidentifier()
        }

    @property
    def is_pure(self) -> bool:
        return "-none-" in (self.distribution.read_text("WHEEL") or "")

    @cached_property
    def requirements(self) -> list[Requirement]:
        found = []
        for text in self.distribution.requires or ():
            # Old packages wrote requirements that are no longer valid.
            with suppress(ValueError):
                found.append(Requirement(text))
        return found

    def metadata(self, field: str) -> list[str]:
        return self.distribution.metadata.get_all(field) or []

    @cached_property
    def entries(self) -> list[str]:
        """The fewest files and folders that hold all that it has in its folder, and nothing of another's."""
        own = (file.split("/") for file in self.files if not file.startswith(("../", "/")))
        shared = self.neighbours.shared_folders
        found = dict[str, None]()
        for parts in own:
            paths = ("/".join(parts[:depth]) for depth in range(1, len(parts) + 1))
            found[next(path for path in paths if (self.folder, path) not in shared)] = None
        return list(found)


class InstalledPackages(dict[str, InstalledPackage]):
    """The packages in some folders, by name. Of two with one name, that in the earlier folder counts."""

    def __init__(self, folders: Iterable[str | Path]) -> None:
        super().__init__()
        self.folders = [Path(folder) for folder in folders if os.path.isdir(folder)]
        for folder in self.folders:
            for each in distributions(path=[str(folder)]):
                # A package whose metadata cannot be read is like any other file in the folder.
                with suppress(ValueError, OSError):
                    if name := canonicalize_name(each.metadata["Name"] or ""):
                        self.setdefault(name, InstalledPackage(name, folder, each, self))

    def owner_of(self, file: str) -> InstalledPackage | None:
        return self._owners.get(file)

    @cached_property
    def _owners(self) -> dict[str, InstalledPackage]:
        return {f"{each.folder}/{file}": each for each in self.values() for file in each.files}

    @cached_property
    def shared_folders(self) -> set[tuple[Path, str]]:
        """The folders, such as the namespace `google`, in which several packages have files."""
        users: dict[tuple[Path, str], set[str]] = defaultdict(set)
        for each in self.values():
            for folder in {file.rpartition("/")[0] for file in each.files}:
                while folder:
                    users[each.folder, folder].add(each.name)
                    folder = folder.rpartition("/")[0]
        return {folder for folder, names in users.items() if len(names) > 1}


def needs(
    packages: Mapping[str, InstalledPackage], python: str, asked: Iterable[Requirement] = ()
) -> Iterator[tuple[str, str, Requirement]]:
    """Each requirement that holds among the packages: whose it is, and what it names.

    That of an extra holds if one of the packages, or of the requirements that were `asked` for, wants it.
    """
    markers = {"python_version": python.rpartition(".")[0], "python_full_version": python}
    waiting = [(name, "") for name in packages]
    waiting += [(canonicalize_name(each.name), extra) for each in asked for extra in each.extras]
    followed = set()
    while waiting:
        user, extra = step = waiting.pop()
        if step in followed or user not in packages:
            continue
        followed.add(step)
        for each in packages[user].requirements:
            if each.marker.evaluate(markers | {"extra": extra}) if each.marker else not extra:
                waiting += [(canonicalize_name(each.name), wanted) for wanted in each.extras]
                yield user, canonicalize_name(each.name), each


def meets(package: InstalledPackage | None, requirement: Requirement) -> bool:
    return package is not None and satisfies(package.version, requirement)
