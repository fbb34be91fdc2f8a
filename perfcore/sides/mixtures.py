"""Mixtures: sides that take some packages from an old side, and the rest from a new side."""

import tempfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement

from perfcore.environments.distributions import InstalledPackage, InstalledPackages, meets, needs
from perfcore.environments.installer import ONLY_WHEELS
from perfcore.environments.linking import linked_environment
from perfcore.environments.own import import_folders
from perfcore.environments.pins import ExactPin
from perfcore.environments.recipe import Recipe
from perfcore.environments.store import Store
from perfcore.sides.pythons import for_side, resolver
from perfcore.sides.side import ResolvedSide
from perfcore.sides.upgrade import PROJECT, PYTHON, SCRIPT, SETTINGS, SideContents, Upgrade
from perfcore.stats.implications import Names
from perfcore.support.errors import PerfcoreError
from perfcore.support.scratch import scratch_folder

# The most packages that may be changed to satisfy the requirements of one version.
_MOST_MOVED = 12


@dataclass(frozen=True)
class Mixture:
    """One choice of old or new for each difference between two sides.

    The differences named in `new`, such as packages, are taken from the new side, and all others from the old
    side. `versions` overrides the versions of individual packages.
    """

    new: Names
    versions: tuple[tuple[str, str], ...] = ()

    def at(self, name: str, version: str) -> "Mixture":
        return replace(self, versions=tuple(sorted((dict(self.versions) | {name: version}).items())))


class Mixtures(ExitStack):
    """A context manager that builds temporary environments that mix old and new packages.

    The environments of the two original sides are not modified.
    """

    def __init__(self, upgrade: Upgrade) -> None:
        super().__init__()
        self.upgrade = upgrade
        self._folder = self.enter_context(scratch_folder())
        self._sides: dict[Mixture, ResolvedSide] = {}
        self._obtained: dict[tuple[str, str, str], InstalledPackage] = {}

    def side(self, mixture: Mixture) -> ResolvedSide:
        """Return a side that runs with this mixture of old and new packages.

        Raise PerfcoreError if one of the packages cannot be installed.
        """
        if mixture not in self._sides:
            project, settings, script = (
                self._source(mixture, each).prepared.side for each in (PROJECT, SETTINGS, SCRIPT)
            )
            spec = replace(project.spec, settings=settings.spec.settings, subject=script.spec.subject)
            ends = [side.prepared.launcher.identity for side in (self.upgrade.old, self.upgrade.new)]
            name = repr((ends, sorted(mixture.new), mixture.versions))
            self._sides[mixture] = ResolvedSide(spec, self._python_of(mixture), project.paths, name)
        return self._sides[mixture]

    def python(self, mixture: Mixture) -> str:
        """Return the Python version, such as "3.11", for this mixture of old and new packages."""
        return self._source(mixture, PYTHON).minor

    def version(self, mixture: Mixture, name: str) -> str | None:
        """Return the version of `name` in a mixture, or None if the mixture lacks it.

        `name` is a package, or another difference between the sides, such as `PYTHON`.
        """
        if version := dict(mixture.versions).get(name):
            return version
        if suspect := self.upgrade.suspects.get(name):
            return suspect.new if name in mixture.new else suspect.old
        return self.upgrade.new.prepared.environment.packages.get(name)

    def packages(self, mixture: Mixture) -> dict[str, InstalledPackage]:
        base = self._source(mixture, PYTHON)
        upgrade = self.upgrade
        found = {name: each for name, each in base.installed.items() if name not in upgrade.packages}
        lacking = dict(mixture.versions)
        for name in upgrade.packages.keys() - lacking.keys():
            source = self._source(mixture, name)
            if package := source.installed.get(name):
                found[name] = package
                if source.minor != base.minor:
                    lacking[name] = package.version
        return found | self._installed_for(base.minor, lacking)

    def with_version(self, mixture: Mixture, name: str, version: str) -> Mixture:
        """Return `mixture`, a mix of old and new package versions, with `name` set to `version`.

        Other packages are changed as needed to meet requirements. Raise PerfcoreError if that fails.
        """
        tolerated = self._conflicts(mixture).keys()
        mixture = mixture.at(name, version)
        for _ in range(_MOST_MOVED):
            conflicts = self._conflicts(mixture)
            if not (conflict := min(conflicts.keys() - tolerated, default=None)):
                return mixture
            user, needed = conflict
            chosen = dict(mixture.versions)
            other = needed if user in chosen or needed not in chosen else user
            if other in chosen:
                break
            if other in self.upgrade.packages and conflict not in self._conflicts(
                self._moved(mixture, other)
            ):
                mixture = self._moved(mixture, other)
            elif other == needed and (newest := self._newest(conflicts[conflict], self.python(mixture))):
                mixture = mixture.at(needed, newest)
            else:
                break
        raise PerfcoreError(f"{user} requires {needed}{conflicts[user, needed].specifier}")

    def _source(self, mixture: Mixture, name: str) -> SideContents:
        is_old = name in self.upgrade.suspects and name not in mixture.new
        return self.upgrade.old if is_old else self.upgrade.new

    def _python_of(self, mixture: Mixture) -> Path:
        base = self._source(mixture, PYTHON)
        if not self.upgrade.packages:
            return base.prepared.environment.python
        # Every folder's name has the same length, since the length of a path can affect timings.
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        packages = self.packages(mixture).values()
        return linked_environment(folder, base.prepared.environment.python, packages, base.installed)

    def _moved(self, mixture: Mixture, name: str) -> Mixture:
        """Return a copy of `mixture` that takes the package `name` from the opposite side, old or new.

        Anything that must be upgraded or rolled back together with that package is switched too.
        """
        rules = self.upgrade.rules
        new = mixture.new
        return replace(
            mixture, new=rules.without(new, [name]) if name in new else rules.with_needs({*new, name})
        )

    def _conflicts(self, mixture: Mixture) -> dict[tuple[str, str], Requirement]:
        """Return the requirements that are unmet in this mixture of old and new package versions.

        If package A requires B, the key for that requirement is (A, B).
        """
        packages = self.packages(mixture)
        base = self._source(mixture, PYTHON)
        held = needs(packages, base.python, self.upgrade.new.asked)
        return {(user, name): each for user, name, each in held if not meets(packages.get(name), each)}

    def _newest(self, requirement: Requirement, python: str) -> str | None:
        with resolver() as installer:
            installer = for_side(installer, self.upgrade.new.prepared.side.spec, python)
            found = installer.select(
                [f"{requirement.name}{requirement.specifier}"], "--no-deps", *ONLY_WHEELS
            )
        return next((each.version for each in found.packages.values()), None)

    def _installed_for(self, python: str, versions: Mapping[str, str]) -> dict[str, InstalledPackage]:
        """Install these package versions without their dependencies, and return the packages by name.

        Each version is installed only once for each Python, in a cached environment.
        """
        if lacking := sorted(each for each in versions.items() if (python, *each) not in self._obtained):
            environment = self.enter_context(Store().use(self._recipe(python, lacking)))
            installed = InstalledPackages(import_folders(environment.python))
            self._obtained |= {(python, name, version): installed[name] for name, version in lacking}
        return {name: self._obtained[python, name, version] for name, version in versions.items()}

    def _recipe(self, python: str, versions: Iterable[tuple[str, str]]) -> Recipe:
        pins = tuple(ExactPin(*each) for each in versions)
        wanted = self.upgrade.new.prepared.side.spec.environment
        others = f"and {len(pins) - 1} more" if len(pins) > 1 else "alone"
        name = f"{pins[0].name}=={pins[0].version} {others}"
        return Recipe(name, python, (), index=wanted.index, custom=True, pins=pins, places=wanted.places)
