"""Choosing the package versions to install from a side's lock file.

The choice depends on the side's Python version, and on the dependency groups that the script
needs.
"""

import os
import pkgutil
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial

from perfcore.environments import projects
from perfcore.environments.checking import satisfies
from perfcore.environments.locks import Lock
from perfcore.environments.locks.lock import Locked
from perfcore.environments.own import import_folders
from perfcore.environments.pins import ExactPin
from perfcore.environments.references import Reference
from perfcore.environments.requirement_files import name_of
from perfcore.environments.store import Store
from perfcore.environments.versioned_paths import VersionedPath
from perfcore.releases.catalogue import Release
from perfcore.sides.gathering import Gathering, index_places_of
from perfcore.sides.groups import groups_by_name, groups_by_trial, lacking
from perfcore.sides.imports import imports_of
from perfcore.sides.locked import recipe_for, require_python
from perfcore.support.errors import PerfcoreError
from perfcore.support.progress import say_once
from perfcore.workloads.needs import version_of


class LockGathering(Gathering):
    """A collector of the packages that a side needs, which reads a lock file to find them.

    The base class reads the dependencies that the project declares instead.
    """

    def _add_dependencies(self, project: VersionedPath | None) -> None:
        lock = self._wanted.lock
        assert isinstance(lock, Lock)
        if not self._wanted.release:
            require_python(lock, self._python)
        self._require_groups(lock.groups, lock.file)
        if lock.file.path.name != "pyproject.toml":
            self._origins["lock"] = lock.file.path.name
        if not project and self._imports_from(lock.file.parent):
            self._add_folder(lock.file.parent, Reference(lock.file.parent), as_package=False)
        groups = self._record_groups(self._locked_groups(lock))
        say_once(f"Using {lock.file.name}" + (f", with {' and '.join(groups)}" if groups else ""))
        packages = lock.packages(self._python, groups)
        self._places += index_places_of(packages.values())
        for name, package in packages.items():
            if isinstance(package, Reference) and not self._is_chosen(name):
                self._add(package, follow=False)
        own = {name: self._direct[name] for name in packages if name in self._direct}
        self._locked = [pin for name, pin in own.items() if name not in map(name_of, self._requirements)]
        self._locked += self._pins(lock, packages.values())
        if self._wanted.release:
            self._beside_a_release(self._wanted.release, project)
        elif project:
            self._require_current(lock, project, packages)

    def _imports_from(self, folder: VersionedPath) -> bool:
        """Return whether `folder` is an installable project whose package the script imports."""
        imports = imports_of(self._side.subject)
        layouts = ("{}/__init__.py", "src/{}/__init__.py", "src/{}.py")
        files = (folder / layout.format(name) for name in imports.every | imports.own for layout in layouts)
        return any(file.exists() for file in files) and projects.is_packaged(folder)

    def _locked_groups(self, lock: Lock) -> list[str]:
        contents = partial(lock.packages, self._python)

        def modules_of(groups: Collection[str], names: Collection[str]) -> set[str]:
            pins = self._pins(lock, (contents(groups)[name] for name in names))
            with Store().use(recipe_for(self._side, str(self._installer.target), pins)) as environment:
                folders = [each for each in import_folders(environment.python) if each.endswith("-packages")]
                namespaces = [name for folder in folders for name in os.listdir(folder)]
                return {*namespaces, *(module.name for module in pkgutil.iter_modules(folders))}

        if not lock.groups:
            return []
        imports = imports_of(self._side.subject, self.paths)
        named = self._ungrouped_packages()
        # A package that the side names without a version comes from the lock, if the lock has it.
        needed = lacking([*imports.every, *map(name_of, self._requirements)], named)
        groups = groups_by_name(needed, self._wanted.groups, lock.groups, contents)
        named += map(name_of, self._requirements)
        return groups_by_trial(lacking(imports.required, named), groups, lock.groups, contents, modules_of)

    def _pins(self, lock: Lock, packages: Iterable[Locked]) -> list[ExactPin]:
        """Return the exact versions to install for these packages of the lock.

        A package is left out if the side gets it from a folder or a URL, or if the user chose another build
        of it, such as tensorflow-cpu for tensorflow.
        """
        pins = [each for each in packages if isinstance(each, ExactPin) and not self._is_provided(each.name)]
        pins = [
            each
            for each in pins
            if self._wanted.release or each.name in self._chosen or not self._is_chosen(each.name)
        ]
        if self._wanted.index:
            return [replace(each, url="", index="") for each in pins]
        return list(map(lock.on_disk, pins))

    def _beside_a_release(self, release: Release, project: VersionedPath | None) -> None:
        """Add a lock file's packages to a side that also names a framework release, such as jax-0.5.

        The locked versions are ignored, because they may be incompatible with that release. If the side
        has a `project`, only the project's dependencies and the locked packages that the benchmark
        script imports are added.
        """
        names = [pin.name for pin in self._locked if not self._is_chosen(pin.name)]
        if version_of(release.framework, {pin.name: pin.version for pin in self._locked}):
            names = sorted(set(names) - release.pins().keys())
        imported = imports_of(self._side.subject, self.paths).every
        self._requirements += [name for name in names if not project or lacking(imported, [name]) != imported]
        if project:
            self._follow(project, ())

    def _require_current(self, lock: Lock, project: VersionedPath, packages: Collection[str]) -> None:
        """Raise PerfcoreError if the lock is out of date: it does not satisfy the project's dependencies."""
        versions = {pin.name: pin.version for pin in self._locked}
        for need in self._folders[project].declarations.requirements(self._python):
            name = name_of(need.name)
            if self._is_chosen(name) or self._is_provided(name) or name in lock.overridden:
                continue
            if name not in packages:
                raise PerfcoreError(
                    f"{lock.file} lacks {name}, which the project needs. "
                    f"Run `{lock.command}`, or choose a version in the side: {name}==VERSION."
                )
            if name in versions and not satisfies(versions[name], need):
                raise PerfcoreError(
                    f"{lock.file} has {name} {versions[name]}, but the project needs {need}. "
                    f"Run `{lock.command}`, or choose a version in the side: {name}==VERSION."
                )
