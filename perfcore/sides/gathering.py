"""Collecting the packages that a side needs on one Python version, as a list of requirements.

Along the way, the side's project is built, and packages given by URL or path are fetched.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from perfcore.environments import projects
from perfcore.environments.checking import satisfies
from perfcore.environments.fresh_locks import fresh_lock, tool_of
from perfcore.environments.installer import Installer
from perfcore.environments.locks import Lock
from perfcore.environments.locks.lock import Locked
from perfcore.environments.markers import applies
from perfcore.environments.obtaining import origin_of, pinned, require_name
from perfcore.environments.own import inspect
from perfcore.environments.pins import ExactPin
from perfcore.environments.places import Places
from perfcore.environments.project_locks import lock_of
from perfcore.environments.projects import BuiltProject
from perfcore.environments.references import Reference
from perfcore.environments.requirement_files import RequirementSet, name_of
from perfcore.environments.versioned_paths import VersionedPath
from perfcore.sides.asv_projects import built_project
from perfcore.sides.groups import groups_by_name, lacking
from perfcore.sides.imports import imports_of
from perfcore.sides.side import SideSpec
from perfcore.subjects.builtin import WORKING_TREE
from perfcore.support.errors import PerfcoreError, nearest
from perfcore.support.progress import warn
from perfcore.workloads.needs import version_of


def has_more_than_requirements(side: SideSpec) -> bool:
    wanted = side.environment
    return bool(side.project or wanted.beyond_requirements() or ";" in "".join(wanted.requirements))


class Gathering:
    """A collector of the packages that a side needs, from the command line and from the side's project.

    If both name the same package, the command line takes precedence. A package in a local folder is built and
    put on the import path instead of being installed, so that commits with the same dependencies can share an
    environment.
    """

    def __init__(self, side: SideSpec, installer: Installer) -> None:
        self._side = side
        self._wanted = side.environment
        self._installer = installer
        self._python = inspect(installer.python).python_version
        self._requirements = [
            _without_marker(each) for each in self._wanted.requirements if self._applies(each)
        ]
        self._folders: dict[VersionedPath, BuiltProject] = {}
        self._followed: set[tuple[VersionedPath, str]] = set()
        self._direct: dict[str, ExactPin] = {}
        self._locked: list[ExactPin] = []
        self._origins: dict[str, str] = {}
        self._places = self._wanted.places
        # The packages whose version the user has chosen. It is a dict with dummy versions, for `version_of`.
        self._chosen = {name_of(each): "0" for each in self._requirements if Requirement(each).specifier}
        if self._wanted.release:
            self._chosen[self._wanted.release.framework] = "0"

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(path for built in self._folders.values() for path in built.paths)

    def gathered(self) -> tuple[SideSpec, tuple[Path, ...]]:
        """Return the side with all its requirements collected, and the folders for its import path.

        Environment markers are evaluated, and packages given by URL or path are resolved.
        """
        project = self._side.project.files if self._side.project else None
        if project:
            self._folders[project] = built_project(self._side, self._installer)
        if not isinstance(self._wanted.source, Path):
            # Go backwards, so that the side's own reference wins over an earlier one from --with.
            references = [each for each in self._wanted.references if applies(each.marker, self._python)]
            folders = [(self._add(each), each.extras) for each in references[::-1]]
            self._add_dependencies(project)
            for folder, extras in folders:
                if folder and (folder != project or extras):
                    self._follow(folder, extras)
        return self._result(), self.paths

    def _add_dependencies(self, project: VersionedPath | None) -> None:
        if project:
            self._follow(project, self._groups_of(project))

    def _result(self) -> SideSpec:
        by_path = {built.name: built for built in self._folders.values() if built.name}
        requirements = [
            each for each in dict.fromkeys(self._requirements) if not self._is_met_by_path(each, by_path)
        ]
        constraints = [each for each in self._wanted.constraints if each[0] == "-" or self._applies(each)]
        hashed = {(pin.name, pin.version) for pin in self._wanted.pins}
        limits = limits_in(constraints)
        asked = RequirementSet(
            tuple(_exact(constrained(each, limits), hashed) for each in requirements),
            (),
            tuple(each if each[0] == "-" else _without_marker(each) for each in constraints),
            (*self._direct.values(), *self._wanted.pins),
            self._places,
        )
        own = self._side.project and self._side.project.folder
        versions = (
            (name, "" if built.declarations.folder.path == own else built.version)
            for name, built in by_path.items()
        )
        side = self._side.asking_for(asked).with_environment(
            locked=tuple(self._locked), by_path=tuple(versions), groups=()
        )
        return replace(side, origins=tuple(self._origins.items()))

    def _applies(self, requirement: str) -> bool:
        return applies(Requirement(requirement).marker, self._python)

    def _is_chosen(self, name: str) -> bool:
        return bool(version_of(name.removesuffix("-cpu"), self._chosen) or name in self._chosen)

    def _is_provided(self, name: str) -> bool:
        return bool(name) and (
            name in self._direct or any(name == each.name for each in self._folders.values())
        )

    def _add(self, reference: Reference, follow: bool = True) -> VersionedPath | None:
        """Fetch or build a package that was given by URL or path, and add it to the side.

        If the package is a local folder, return that folder so that the caller can add the package's
        dependencies. Otherwise return None.
        """
        if isinstance(location := reference.location, VersionedPath) and location.or_untracked().is_dir():
            return self._add_folder(location.or_untracked(), reference, follow)
        if not self._is_provided(reference.name):
            pin = pinned(reference, self._installer)
            if not self._is_provided(pin.name):
                self._origins[f"{pin.name} from"] = origin_of(pin)
                self._direct[pin.name] = pin
                if follow:
                    extras = f"[{','.join(sorted(reference.extras))}]" if reference.extras else ""
                    self._requirements.append(f"{pin.name}{extras} @ {pin.url}")
        return None

    def _add_folder(
        self, folder: VersionedPath, reference: Reference, as_package: bool
    ) -> VersionedPath | None:
        if same := next((each for each in self._folders if each.path == folder.path), None):
            return same
        if self._is_provided(reference.name):
            return None
        if as_package and not any((folder / name).exists() for name in ("pyproject.toml", "setup.py")):
            raise PerfcoreError(
                f"{folder} has neither a pyproject.toml nor a setup.py, so it cannot be installed. "
                "To put it on the import path, write project=DIR."
            )
        built = projects.built(folder, self._installer)
        require_name(reference, built.name or reference.name)
        if self._is_provided(built.name):
            return None
        self._folders[folder] = built
        state = folder.commit[:8] if folder.commit else f"{WORKING_TREE} {built.paths[0].parent.name[:6]}"
        self._origins[f"{built.name or folder.path.name} from"] = f"{folder.path.name}, {state}"
        return folder

    def _follow(self, folder: VersionedPath, groups: Collection[str]) -> None:
        """Add the dependencies of the project in `folder` to the requirements being collected.

        The project must already be built. `groups` names the extras or dependency groups to include.
        A dependency is skipped if the user has chosen that package's version.
        """
        to_follow = {(folder, each) for each in ("", *groups)}
        if to_follow <= self._followed:
            return
        self._followed |= to_follow
        needs = self._folders[folder].declarations.needs(self._python, groups)
        if tool_of(folder):
            self._add_sources(folder, groups)
        for each in needs.references:
            if not self._is_chosen(each.name) and (inner := self._add(each)):
                self._follow(inner, each.extras)
        for need in map(Requirement, needs.requirements):
            name = name_of(need.name)
            if inner := next((path for path, built in self._folders.items() if built.name == name), None):
                self._follow(inner, need.extras)
            elif not (self._is_chosen(name) or name in self._direct):
                self._requirements.append(str(need))
            elif need.extras and (name in self._direct or name in map(name_of, self._requirements)):
                self._requirements.append(f"{name}[{','.join(sorted(need.extras))}]")

    def _add_sources(self, folder: VersionedPath, groups: Collection[str]) -> None:
        """Add the indexes and URLs from which uv, Poetry or PDM would get a project's dependencies.

        They are read from the lock file of the project in `folder`. If the project has no lock file,
        its dependencies are locked first.
        """
        lock = lock_of(folder)
        if not isinstance(lock, Lock):
            lock = fresh_lock(folder, self._installer)
        assert lock
        packages = lock.packages(self._python, set(groups).intersection(lock.groups)).values()
        self._places = lock.places + self._places + index_places_of(packages)
        for each in packages:
            if isinstance(each, Reference) and not self._is_chosen(each.name):
                self._add(each)

    def _groups_of(self, project: VersionedPath) -> list[str]:
        """Return the dependency groups that the script needs, for a project without a lock."""
        declarations = self._folders[project].declarations
        self._require_groups(declarations.groups, project)
        modules = lacking(imports_of(self._side.subject, self.paths).every, self._ungrouped_packages())

        def contents(groups: Collection[str]) -> set[str]:
            return declarations.needs(self._python, groups).names()

        return self._record_groups(
            groups_by_name(modules, self._wanted.groups, declarations.groups, contents)
        )

    def _ungrouped_packages(self) -> list[str]:
        """Return the names of the packages that are installed whatever dependency groups are selected.

        The user chose these packages by version, URL or path, or by naming a release such as jax-0.5.
        """
        release = self._wanted.release
        return [*self._chosen, *self._direct, *(release.pins() if release else ())]

    def _record_groups(self, groups: list[str]) -> list[str]:
        """Note the chosen dependency groups for the comparison's report, and return them."""
        if groups:
            self._origins["groups"] = ",".join(sorted(groups))
        return groups

    def _require_groups(self, offered: Collection[str], where: VersionedPath) -> None:
        for group in self._wanted.groups:
            if group not in offered:
                remedy = nearest(group, offered) if offered else "It has none."
                raise PerfcoreError(f"{where} has no dependency group or extra named {group}. {remedy}")

    def _is_met_by_path(self, text: str, by_path: dict[str, BuiltProject]) -> bool:
        """Return whether a package built from a local folder provides the requirement `text`.

        Raise PerfcoreError if that package has the required name but the wrong version.
        """
        if not (built := by_path.get(name_of(text))):
            return False
        if not satisfies(built.version, requirement := Requirement(text)):
            raise PerfcoreError(
                f"The side asks for {text}, but also has {built.name} {built.version} from "
                f"{built.declarations.folder}, which would be imported in its place. Leave one out."
            )
        if requirement.specifier:
            warn(f"{text} is the code in {built.declarations.folder}, and not the index's release")
        return True


def index_places_of(packages: Iterable[Locked]) -> Places:
    """Return index settings under which each locked package comes only from the index that its lock names."""
    pins = (each for each in packages if isinstance(each, ExactPin) and each.index)
    return Places(own_indexes=tuple((pin.name, pin.index) for pin in pins))


def limits_in(constraints: Iterable[str]) -> dict[str, SpecifierSet]:
    """Return the versions that the constraints allow, by package. Markers are assumed to be true."""
    limits: dict[str, SpecifierSet] = {}
    for each in (Requirement(line) for line in constraints if not line.startswith("-")):
        limits[name_of(each.name)] = limits.get(name_of(each.name), SpecifierSet()) & each.specifier
    return limits


def constrained(text: str, limits: dict[str, SpecifierSet]) -> str:
    """Return the requirement `text`, narrowed to the versions that `limits` allows for its package.

    For example, `numpy` with the limit `==1.26.4` becomes `numpy==1.26.4`. The version has to be in
    the requirement itself, because perfcore chooses the other packages' versions by the release
    dates of the requirements that name an exact version.
    """
    if name_of(text) not in limits or (requirement := Requirement(text)).url:
        return text
    requirement.specifier &= limits[name_of(text)]
    return str(requirement)


def _without_marker(text: str) -> str:
    """Return the requirement without its marker."""
    requirement = Requirement(text)
    requirement.marker = None
    return str(requirement)


def _exact(text: str, hashed: Collection[tuple[str, str]]) -> str:
    """Change `==` to `===` in the requirement `text` if its (name, version) is in `hashed`.

    `hashed` lists the versions that were given with file hashes. `==2.13.0` would also match a local build
    such as 2.13.0+cpu, whose files have other hashes.
    """
    name, _, version = text.partition("==")
    return f"{name}==={version}" if (name_of(text), version) in hashed else text
