"""Creating a lock for a project that has no lock file but has settings for uv, Poetry or PDM."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from functools import cache
from pathlib import Path

from perfcore.environments.declarations import pyproject_in
from perfcore.environments.installer import Installer
from perfcore.environments.locks import Lock
from perfcore.environments.locks.poetry import PoetryLock, solved_by_poetry
from perfcore.environments.locks.uv import UvLock
from perfcore.environments.project_copies import copy_project, top_of
from perfcore.environments.projects import state_of
from perfcore.environments.uv_process import run_uv
from perfcore.environments.uv_settings import uv_indexes
from perfcore.environments.versioned_paths import VersionedPath
from perfcore.support.errors import PerfcoreError
from perfcore.support.scratch import scratch_folder, scratch_root

# These variables would stop uv from writing a lock, or point it at another project.
_DROPPED_VARIABLES = ("UV_FROZEN", "UV_LOCKED", "UV_PROJECT", "UV_WORKING_DIR")


def tool_of(project: VersionedPath) -> str | None:
    """Return the tool that must resolve the project's dependencies: "poetry", "pdm", "uv" or None.

    A tool is needed if the project has settings for it that may choose where packages come from, because pip
    ignores those settings. None means that pip would find the same packages.
    """
    table = pyproject_in(project)
    tools = table.get("tool", {})
    if tools.get("poetry", {}).get("source"):
        return "poetry"
    if tools.get("pdm", {}).get("source"):
        return "pdm"
    if "project" in table and ("uv" in tools or _workspace_of(project) or uv_indexes(project)):
        return "uv"
    return None


def fresh_lock(project: VersionedPath, installer: Installer, asof: date | None = None) -> Lock | None:
    """Create a lock file for the project with Poetry or uv, or return None if none is needed.

    A lock is needed if the project's Poetry or uv settings may affect where packages come from,
    because pip ignores those settings.
    """
    tool = tool_of(project)
    if tool == "pdm":
        raise PerfcoreError(
            f"{project} names sources for PDM, and has no lock that says what comes from which. "
            "Run `pdm lock`, and commit it or add requirements=pdm.lock."
        )
    if not tool:
        return None
    state = repr(state_of(project))
    try:
        if tool == "poetry":
            return _locked_by_poetry(project, state)
        return _locked_by_uv(project, state, installer.python, installer.index, asof)
    except PerfcoreError as error:
        raise error.with_context(
            f"{tool} could not lock {project}:\n", f"\nCheck that `{tool} lock` works."
        ) from None


@cache
def _locked_by_poetry(project: VersionedPath, state: str) -> Lock:
    """Run Poetry on a copy of the project, and return the resulting lock.

    `state` identifies the project's current files. It serves only as part of the cache key, so that an edited
    project is locked again.
    """
    with _copy_of(project) as root:
        text = solved_by_poetry(root / project.path.relative_to("/"))
    return PoetryLock(text.replace(str(root), ""), project / "pyproject.toml")


@cache
def _locked_by_uv(
    project: VersionedPath, state: str, python: Path, index: str | None, asof: date | None
) -> Lock:
    settings = Installer(python, scratch_root().path).settings
    variables = {name: value for name, value in os.environ.items() if name not in _DROPPED_VARIABLES}
    variables |= settings.connection_variables()
    workspace = _workspace_of(project) or project
    # If uv would use PyPI, use the mirror from pip's settings instead, as when installing from a lock.
    has_default = any(each.get("default") for folder in {project, workspace} for each in uv_indexes(folder))
    if index:
        variables["UV_DEFAULT_INDEX"] = index
    elif settings.index and not has_default:
        variables["UV_DEFAULT_INDEX"] = settings.index
    with _copy_of(project) as root:
        folder = root / project.path.relative_to("/")
        untracked = (workspace / "uv.toml").or_untracked()
        if not untracked.commit and untracked.exists():
            shutil.copy(untracked.path, root / workspace.path.relative_to("/"))
        arguments: list[str | Path] = ["lock", "--directory", folder, "--python", python]
        arguments += ["--cache-dir", scratch_root().path / "uv-cache"]
        if asof:
            arguments += ["--exclude-newer", f"{asof}T23:59:59Z"]
        run_uv(arguments, variables)
        made = next(each for each in (folder, *folder.parents) if (each / "uv.lock").exists())
        text = (made / "uv.lock").read_text(encoding="utf-8").replace(str(root), "")
    lock = UvLock(text, project / os.path.relpath(made / "pyproject.toml", folder))
    return lock.member(project) or lock


def _workspace_of(project: VersionedPath) -> VersionedPath | None:
    """Return the root of the uv workspace above the project, searching only within its repository."""
    for depth in range(1, len(project.path.relative_to(top_of(project)).parts) + 1):
        folder = project / ("../" * depth)
        if "workspace" in pyproject_in(folder).get("tool", {}).get("uv", {}):
            return folder
    return None


@contextmanager
def _copy_of(project: VersionedPath) -> Iterator[Path]:
    """Yield a temporary folder that stands in for "/" and contains a copy of the project's repository.

    For example, /home/me/repo is copied to FOLDER/home/me/repo. The other entries of the repository's parent
    folders are symlinked, so that a dependency at a relative path such as ../library is still found.
    """
    top = top_of(project)
    with scratch_folder() as root:
        copy = root / top.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy_project(project, copy)
        for folder in top.parents:
            if not os.access(folder, os.R_OK):
                continue
            for path in folder.iterdir():
                link = root / path.relative_to("/")
                # Lock files are not linked, so that the tool cannot overwrite the user's.
                if path.suffix != ".lock" and not os.path.lexists(link):
                    link.symlink_to(path)
        yield root
