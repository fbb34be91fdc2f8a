"""Copying and building the user's project, at a commit or from the working tree, once for each Python."""

import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from perfcore.environments.copies import kept_folder
from perfcore.environments.declarations import Declarations, pyproject_in
from perfcore.environments.git import repository_of
from perfcore.environments.patched_builds import fill_from_earlier_build, note_copied_files
from perfcore.environments.project_copies import copy_project, ignored_data, link_into, top_of, working_files
from perfcore.environments.uv_settings import uv_indexes
from perfcore.environments.versioned_paths import VersionedPath
from perfcore.samples.contents import digest
from perfcore.support.errors import PerfcoreError
from perfcore.support.progress import say

if TYPE_CHECKING:
    from perfcore.environments.installer import Installer

# A builder takes the folder to fill, the source folder and an installer. It returns the names of additional
# packages that the project needs.
Builder = Callable[[Path, Path, "Installer"], list[str]]
_ADDED = "added.txt"
_REMEDY = (
    "\nCheck that `pip install .` works. If it is an application, with no package to build, "
    "add `package = false` under [tool.uv] in its pyproject.toml."
)
_PACKAGE_KEY_BY_TOOL = {"uv": "package", "poetry": "package-mode", "pdm": "distribution"}
# The shebang that an installer gives a script: Python's path, or a shell wrapper if the path is awkward.
_INTERPRETER_LINE = re.compile(rb"\A#!(/bin/sh\n'''exec' .*\n' '''|.*python[\d.]*)\n")


@dataclass(frozen=True)
class ProjectSpec:
    """A project's folder and one of its commits. A `commit` of None means the working tree."""

    folder: Path
    commit: str | None = None

    @property
    def files(self) -> VersionedPath:
        return VersionedPath(self.folder, self.commit, repository_of(self.folder) if self.commit else None)

    def declared(self) -> tuple[list[str], SpecifierSet]:
        return declared_in(self.files)


@dataclass(frozen=True)
class BuiltProject:
    """A built project: the folders to import it from, and its dependencies.

    `name` and `version` are empty if the project is not a package.
    """

    paths: tuple[Path, ...]
    name: str
    version: str
    declarations: Declarations


def declared_in(folder: VersionedPath) -> tuple[list[str], SpecifierSet]:
    """Return the dependencies and the Python versions that a project's pyproject.toml declares.

    Both are empty if the file is missing or invalid. The build reports such errors later.
    """
    with suppress(ValueError, KeyError, TypeError, PerfcoreError):
        table = pyproject_in(folder)["project"]
        needs = [str(Requirement(each)) for each in table.get("dependencies", [])]
        return needs, SpecifierSet(table.get("requires-python", ""))
    return [], SpecifierSet()


def built(project: VersionedPath, installer: "Installer", builder: Builder | None = None) -> BuiltProject:
    """Return the project's build, from the cache if possible.

    A new build is made by `builder`, or else as `pip install` would. A project that is not a package is only
    copied.
    """
    from importlib.metadata import distributions

    if project.commit and not project.is_dir():
        raise PerfcoreError(f"{project.path} is not in the commit {project.commit}. Choose a later one.")
    if not (builder or is_packaged(project)):
        copy = plain_copy(project)
        return BuiltProject(tuple(filter(Path.is_dir, [copy, copy / "src"])), "", "", Declarations(project))
    kind = digest((str(project.path), installer.target, builder))
    fill = partial(_build, project, installer, builder, kind)
    series = None if project.commit else kind
    folder = kept_folder((kind, state_of(project)), project.path, fill, series)
    added = (folder / _ADDED).read_text().split() if builder else []
    for each in distributions(path=[str(folder / "built")]):
        declarations = Declarations(project, canonicalize_name(each.name), [*(each.requires or ()), *added])
        return BuiltProject((folder / "built",), declarations.name, each.version, declarations)
    return BuiltProject((), "", "", Declarations(project))


def plain_copy(project: VersionedPath) -> Path:
    """Return a cached, unbuilt copy of the project's folder, inside a copy of its repository."""
    data = ignored_data(project.path) if project.path.is_dir() else []
    key = str(project.path), state_of(project), data
    series = None if project.commit else str(project.path)
    folder = kept_folder(key, project.path, partial(_copy_application, project, data), series)
    return folder / "plain" / project.path.relative_to(top_of(project))


def state_of(project: VersionedPath) -> object:
    """Return a cache key that changes whenever the project's files do."""
    if project.commit:
        return project.commit
    files = working_files(top_of(project), project.path)
    return list(map(_stamp, [*files.copied, *files.linked]))


def is_packaged(project: VersionedPath) -> bool:
    """Return whether the project is a package that must be built.

    Having a pyproject.toml is not enough: it may belong to an application, or hold only tool settings.
    """
    if (project / "setup.py").exists():
        return True
    if not (project / "pyproject.toml").exists():
        return False
    table = pyproject_in(project)
    tools = table.get("tool", {})
    settings = (tools.get(tool, {}).get(key) for tool, key in _PACKAGE_KEY_BY_TOOL.items())
    explicit = next((each for each in settings if each is not None), None)
    if explicit is not None:
        return explicit is not False
    if "build-system" in table:
        return True
    # uv does not build a project that names no build system.
    return "project" in table and "uv" not in tools and not _is_managed_by_uv(project)


def _is_managed_by_uv(project: VersionedPath) -> bool:
    above = (project / ("../" * depth) for depth in range(1, len(project.path.parts)))
    root = next((each for each in above if (each / "uv.lock").exists()), None)
    is_member = root and "workspace" in pyproject_in(root).get("tool", {}).get("uv", {})
    return (project / "uv.lock").exists() or bool(is_member or uv_indexes(project))


def _build(
    project: VersionedPath, installer: "Installer", builder: Builder | None, kind: str, result: Path
) -> None:
    if fill_from_earlier_build(result, kind, project, installer.python):
        return
    name = project.path.name
    state = project.commit[:8] if project.commit else "its working tree"
    source = result.with_name("source")
    copy_project(project, source)
    say(f"{name}: building {state}, on Python {installer.target}")
    source /= project.path.relative_to(top_of(project))
    try:
        if builder:
            (result / _ADDED).write_text("\n".join(builder(result / "built", source, installer)))
        else:
            installer.build_into(result / "built", source)
    except PerfcoreError as error:
        failed = f"{name} could not be built from {state}:\n"
        raise error.with_context(failed, "\nCheck that `asv run` works." if builder else _REMEDY) from None
    # The project's scripts must run in whichever environment the build is later used with.
    for command in filter(Path.is_file, (result / "built/bin").glob("*")):
        command.write_bytes(_INTERPRETER_LINE.sub(b"#!/usr/bin/env python\n", command.read_bytes()))
    if project.commit:
        note_copied_files(result, kind, project, source)


def _copy_application(project: VersionedPath, data: list[Path], result: Path) -> None:
    """Copy a project that needs no build, and symlink its git-ignored `data` into the copy."""
    copy = result / "plain"
    copy_project(project, copy)
    shutil.rmtree(copy / ".git", ignore_errors=True)
    link_into(copy, top_of(project), data)


def _stamp(file: Path) -> tuple[str, int, int]:
    # Use ctime, because tools such as `cp -p` and `tar` can set the mtime back.
    status = file.lstat()
    return str(file), status.st_size, status.st_ctime_ns
