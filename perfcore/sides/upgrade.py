"""The differences between two prepared sides, and the rules for which of them must change together."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from perfcore.environments.distributions import InstalledPackage, InstalledPackages, meets, needs
from perfcore.environments.own import import_folders
from perfcore.releases.index import files_of
from perfcore.sides.prepared import PreparedSide
from perfcore.sides.pythons import for_side, resolver
from perfcore.stats.implications import Implications
from perfcore.subjects.builtin import WORKING_TREE

# The names of the suspects that are not packages. The parentheses keep them apart from any package.
PYTHON = "(python)"
PROJECT = "(project)"
SETTINGS = "(settings)"
SCRIPT = "(script)"
# Shown after the new version of a package if only its source has changed.
OTHER_SOURCE = "from another source"


@dataclass(frozen=True)
class Suspect:
    """One difference between two sides that may explain a change in speed, such as a package's version.

    `old` or `new` is None if that side lacks the package.
    """

    package: str
    old: str | None
    new: str | None

    def __str__(self) -> str:
        if self.old and self.new:
            return f"changing {self.package} from {self.old} to {self.new}"
        return f"adding {self.package} {self.new}" if self.new else f"removing {self.package} {self.old}"


@dataclass(frozen=True, eq=False)
class SideContents:
    """The packages of a prepared side: those `installed`, and those on its import path (`by_path`)."""

    prepared: PreparedSide
    installed: InstalledPackages
    by_path: InstalledPackages

    @classmethod
    def of(cls, prepared: PreparedSide) -> "SideContents":
        folders = [each for each in import_folders(prepared.environment.python) if each.endswith("-packages")]
        return cls(prepared, InstalledPackages(folders), InstalledPackages(prepared.side.paths))

    @property
    def python(self) -> str:
        return self.prepared.environment.python_version

    @property
    def minor(self) -> str:
        return self.python.rpartition(".")[0]

    @property
    def asked(self) -> list[Requirement]:
        return list(map(Requirement, self.prepared.side.spec.environment.requirements))

    def package_of(self, file: str) -> InstalledPackage | None:
        return self.by_path.owner_of(file) or self.installed.owner_of(file)

    def suspect_in(self, file: str) -> str | None:
        """Return the name of the installed package that `file` belongs to.

        Return `PROJECT` if the file is part of the side's own code, and None if it is neither.
        """
        if file.startswith(tuple(f"{path}{os.sep}" for path in self.prepared.side.paths)):
            return PROJECT
        return owner.name if (owner := self.installed.owner_of(file)) else None


class Upgrade:
    """The differences between an old side and a new side, such as package versions.

    `suspects` holds the differences by name. `rules` says which changes must be made together, as
    when upgrading one package requires upgrading another.
    """

    def __init__(self, old: SideContents, new: SideContents) -> None:
        self.old = old
        self.new = new
        self.packages = dict(self._packages())
        self.suspects = dict(self._others()) | self.packages

    @cached_property
    def rules(self) -> Implications:
        rules = (*self._requirements(), *self._same_files(), *self._ties_to_python())
        return Implications(rule for rule in rules if set(rule) <= self.suspects.keys())

    def related(self, name: str) -> set[str]:
        """Return the changed packages that `name` requires, or that require `name`, on either side."""
        found = set()
        for side in (self.old, self.new):
            for user, needed, _ in needs(side.installed, side.python):
                if name in (user, needed):
                    found |= {user, needed}
        return (found - {name}) & self.suspects.keys()

    def _packages(self) -> Iterator[tuple[str, Suspect]]:
        for name in sorted(self.old.installed | self.new.installed):
            old = self.old.installed.get(name)
            new = self.new.installed.get(name)
            if not (old and new and old.version == new.version):
                yield name, Suspect(name, old.version if old else None, new.version if new else None)
            elif old.source != new.source:
                yield name, Suspect(name, old.version, f"{new.version} {OTHER_SOURCE}")

    def _others(self) -> Iterator[tuple[str, Suspect]]:
        """Yield the differences other than packages: Python, the project, the settings and the script."""
        old = self.old.prepared.side
        new = self.new.prepared.side
        builds = {each.prepared.environment.python.resolve() for each in (self.old, self.new)}
        if len(builds) > 1 or self._unlinkable():
            built = " of another environment" if self.old.python == self.new.python else ""
            yield PYTHON, Suspect("python", self.old.python, self.new.python + built)
        if old.paths != new.paths:
            projects = [each.spec.project for each in (old, new)]
            named = [*self.new.by_path, *(each.folder.name for each in projects[::-1] if each), "project"]
            yield PROJECT, Suspect(named[0], *self._commits())
        before = old.spec.settings
        after = new.spec.settings
        if before != after:
            names = ["device", "threads", "seed", *dict(before.variables + after.variables)]
            shown = old.spec.shown_settings(), new.spec.shown_settings()
            yield SETTINGS, Suspect("settings", *_differing(names, *shown))
        if old.spec.subject != new.spec.subject:
            first, second = (
                each.shown_settings() | {"script": "".join(file.name for file in each.subject.files()[:1])}
                for each in (old.spec, new.spec)
            )
            names = ["script", "args", *(old.spec.subject.settings() | new.spec.subject.settings())]
            if not old.spec.project or any(first.get(name) != second.get(name) for name in names):
                yield SCRIPT, Suspect("script", *_differing(names, first, second))
            else:
                # Each side runs its own commit's version of one program.
                yield SCRIPT, Suspect(first["script"], *self._commits())

    def _commits(self) -> list[str]:
        projects = [each.prepared.side.spec.project for each in (self.old, self.new)]
        return [project.commit[:8] if project and project.commit else WORKING_TREE for project in projects]

    def _unlinkable(self) -> list[str]:
        """Return the changed packages whose metadata lists no files.

        Such a package cannot be symlinked into an environment that mixes the two sides.
        """
        both = [*self.old.installed.values(), *self.new.installed.values()]
        return [each.name for each in both if each.name in self.packages and not each.files]

    def _requirements(self) -> Iterator[tuple[str, str]]:
        """Yield (A, B) if package A can be upgraded only when package B is upgraded too.

        The pairs come from the requirements that each side's packages declare. A requirement is ignored
        if it is unmet even on the side that declares it.

        Version limits declared by the user's project are ignored too, so any installed version will do.
        Projects often raise those limits with each lock update, whether or not the code needs it.
        """
        for own, other in ((self.new, self.old), (self.old, self.new)):
            for user, needed, requirement in needs(own.installed | own.by_path, own.python, own.asked):
                is_own = user in own.by_path
                met = needed in other.installed if is_own else meets(other.installed.get(needed), requirement)
                if not met and meets(own.installed.get(needed), requirement):
                    user = PROJECT if is_own else user
                    yield (user, needed) if own is self.new else (needed, user)

    def _same_files(self) -> Iterator[tuple[str, str]]:
        """Yield (A, B) and (B, A) for packages that must change together because files moved between them.

        An example is an upgrade from tensorflow to tensorflow-cpu.
        """
        before = {file: each.name for each in self.old.installed.values() for file in each.files}
        for each in self.new.installed.values():
            had = set(self.old.installed[each.name].files if each.name in self.old.installed else ())
            code = (f for f in each.files if f.endswith((".py", ".so")) and not f.endswith("__init__.py"))
            for other in {before[file] for file in code if file in before and file not in had}:
                yield from ((each.name, other), (other, each.name))

    def _ties_to_python(self) -> Iterator[tuple[str, str]]:
        for name in self._unlinkable():
            yield from ((name, PYTHON), (PYTHON, name))
        if self.old.minor != self.new.minor:
            yield from ((PYTHON, name) for name in self._unavailable(self.old, self.new.python))
            yield from ((name, PYTHON) for name in self._unavailable(self.new, self.old.python))

    def _unavailable(self, side: SideContents, python: str) -> Iterator[str]:
        """Yield the side's packages that cannot be installed on the version `python` without compiling.

        Only packages that differ between the two sides are checked.
        """
        with resolver() as installer:
            installer = for_side(installer, side.prepared.side.spec)
            minor = python.rpartition(".")[0]
            for each in (package for name, package in side.installed.items() if name in self.packages):
                fits = not each.source
                with suppress(ValueError):
                    fits &= all(python in SpecifierSet(limit) for limit in each.metadata("Requires-Python"))
                if fits and not each.is_pure:
                    files = files_of(each.name, installer.settings, yanked=True)
                    fits = any(f.tags and f.version == Version(each.version) and f.fits(minor) for f in files)
                if not fits:
                    yield each.name


def _differing(names: Sequence[str], old: dict[str, str], new: dict[str, str]) -> list[str]:
    """Describe the settings among `names` whose values differ between `old` and `new`.

    Return two strings of `name=value` words, the first for the old side and the second for the new side.
    """
    names = [name for name in names if old.get(name) != new.get(name)]
    return [
        " ".join(f"{name}={side[name]}" for name in names if name in side) or "none" for side in (old, new)
    ]
