"""The packages installed in a set of folders, with the files and requirements that their metadata lists."""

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
    """A package installed in a `folder` on the import path.

    `neighbours` holds all the packages installed alongside it, and includes this one.
    """

    name: str
    folder: Path
    distribution: Distribution
    neighbours: "InstalledPackages"

    @cached_property
    def version(self) -> str:
        return self.distribution.version

    @cached_property
    def source(self) -> str:
        """The text of the package's direct_url.json, or "" if the package came from an index.

        The text names the file, folder or commit that was installed, so it distinguishes two installs of the
        same version.
        """
        return self.distribution.read_text("direct_url.json") or ""

    @cached_property
    def files(self) -> list[str]:
        """The package's files, relative to its folder and without bytecode.

        The list is empty if the package's metadata has no RECORD file.
        """
        rows = csv.reader((self.distribution.read_text("RECORD") or "").splitlines())
        return [row[0] for row in rows if row and "__pycache__/" not in row[0]]

    @property
    def modules(self) -> set[str]:
        names = (file.partition("/")[0].partition(".")[0] for file in self.files)
        return {name for name in names if name.isidentifier()}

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
        """The package's top-level files and folders, as paths relative to `self.folder`.

        A folder that is shared with other packages, such as the namespace `google`, is not listed whole. Only
        this package's entries inside it are listed, such as `google/protobuf`.
        """
        own = (file.split("/") for file in self.files if not file.startswith(("../", "/")))
        shared = self.neighbours.shared_folders
        found = dict[str, None]()
        for parts in own:
            paths = ("/".join(parts[:depth]) for depth in range(1, len(parts) + 1))
            found[next(path for path in paths if (self.folder, path) not in shared)] = None
        return list(found)


class InstalledPackages(dict[str, InstalledPackage]):
    """The packages installed in a list of folders, by name. For a duplicate, the earlier folder wins."""

    def __init__(self, folders: Iterable[str | Path]) -> None:
        super().__init__()
        self.folders = [Path(folder) for folder in folders if os.path.isdir(folder)]
        for folder in self.folders:
            for each in distributions(path=[str(folder)]):
                # A package with unreadable metadata is treated as loose files in the folder.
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
    """Yield (package name, dependency name, requirement) for each requirement of the installed `packages`.

    A requirement is skipped if its marker is false for this Python. The requirements of an extra are included
    only if that extra is requested, either by one of the packages or by a requirement in `asked`.
    """
    markers = {"python_version": python.rpartition(".")[0], "python_full_version": python}
    waiting = [(name, "") for name in packages]
    waiting += [(canonicalize_name(each.name), extra) for each in asked for extra in each.extras]
    followed = set()
    while waiting:
        user, extra = waiting.pop()
        if (user, extra) in followed or user not in packages:
            continue
        followed.add((user, extra))
        for each in packages[user].requirements:
            is_active = each.marker.evaluate(markers | {"extra": extra}) if each.marker else not extra
            if is_active:
                waiting += [(canonicalize_name(each.name), wanted) for wanted in each.extras]
                yield user, canonicalize_name(each.name), each


def meets(package: InstalledPackage | None, requirement: Requirement) -> bool:
    return package is not None and satisfies(package.version, requirement)
