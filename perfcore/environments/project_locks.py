"""The file in which a project pins its dependencies, as of the commit that is measured."""

from contextlib import suppress

from perfcore.environments.conda_files import CondaFile, read_conda_file
from perfcore.environments.conda_locks import USUAL_NAMES, read_conda_lock
from perfcore.environments.git import git, repository_of
from perfcore.environments.locks import FORMATS, Lock
from perfcore.environments.locks.uv import UvLock
from perfcore.environments.projects import declared_in, is_packaged
from perfcore.environments.requirement_files import LARGEST_FILE, RequirementSet, read_requirements
from perfcore.environments.versioned_paths import VersionedPath
from perfcore.support.errors import PerfcoreError
from perfcore.support.progress import warn

_CONDA_FILES = ("environment.yml", "environment.yaml")


def lock_of(project: VersionedPath) -> Lock | CondaFile | RequirementSet | None:
    """Its lock, or its workspace's, or else the requirements or conda environment that stand for one."""
    if not project.is_dir():
        return None
    for kind in FORMATS:
        if _is_part_of_it(file := project / kind.usual_name):
            return kind(file.read_text(LARGEST_FILE), file)
    if lock := _workspace_lock(project):
        return lock
    for name in USUAL_NAMES:
        if _is_part_of_it(file := project / name):
            return read_conda_lock(file)
    packaged = is_packaged(project)
    for name in ("requirements.lock", "requirements.txt"):
        if _is_part_of_it(file := project / name) and (found := _requirements(file, packaged)):
            return found
    for name in _CONDA_FILES:
        if not _is_part_of_it(file := project / name):
            continue
        # A package's environment.yml is for its developers, and holds far more than it needs.
        if not (packaged or declared_in(project)[0]):
            return read_conda_file(file)
        warn(f"{name} is not used, as the project declares its needs. Add requirements={name} to use it.")
    return None


def _workspace_lock(project: VersionedPath) -> Lock | None:
    top = project.repository or repository_of(project.path)
    for depth, folder in enumerate(project.path.parents, 1):
        if top and not folder.is_relative_to(top):
            break
        if _is_part_of_it(file := project / ("../" * depth) / UvLock.usual_name):
            return UvLock(file.read_text(LARGEST_FILE), file).member(project)
    return None


def _requirements(file: VersionedPath, packaged: bool) -> RequirementSet | None:
    """A package declares its own dependencies, so its requirements file counts only if it pins versions."""
    found = read_requirements(file.read_text(LARGEST_FILE), file)
    pins = any("==" in each.partition(";")[0] for each in (*found.requirements, *found.constraints))
    return found if pins or found.references or not packaged else None


def _is_part_of_it(file: VersionedPath) -> bool:
    """A lock that git ignores is in no commit, so only the working tree would get its packages."""
    if file.commit or not file.exists():
        return file.exists()
    with suppress(PerfcoreError):
        git(file.path.parent, "check-ignore", "--quiet", "--", file.path.name)
        # Unless the whole project is ignored by a repository around it.
        return not git(file.path.parent, "ls-files", "--cached", "--others", "--exclude-standard")
    return True
