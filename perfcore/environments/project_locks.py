"""Finding the file in which a project pins its dependencies, at the commit being measured."""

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
    """Read the file in which the project pins its dependencies. Return None if there is no such file.

    The first of these that exists is used: the project's own lock file, the lock of its uv workspace, a conda
    lock, a requirements file, and environment.yml.
    """
    if not project.is_dir():
        return None
    for kind in FORMATS:
        file = project / kind.usual_name
        if _belongs_to_project(file):
            return kind(file.read_text(LARGEST_FILE), file)
    if lock := _workspace_lock(project):
        return lock
    for name in USUAL_NAMES:
        file = project / name
        if _belongs_to_project(file):
            return read_conda_lock(file)
    packaged = is_packaged(project)
    for name in ("requirements.lock", "requirements.txt"):
        file = project / name
        if _belongs_to_project(file) and (found := _requirements(file, packaged)):
            return found
    for name in _CONDA_FILES:
        file = project / name
        if not _belongs_to_project(file):
            continue
        # A package's environment.yml is for its developers, and lists far more than the package needs.
        if not (packaged or declared_in(project)[0]):
            return read_conda_file(file)
        warn(
            f"{name} is not used, as the project declares its own dependencies. "
            f"Add requirements={name} to use it."
        )
    return None


def _workspace_lock(project: VersionedPath) -> Lock | None:
    top = project.repository or repository_of(project.path)
    for depth, folder in enumerate(project.path.parents, 1):
        if top and not folder.is_relative_to(top):
            break
        file = project / ("../" * depth) / UvLock.usual_name
        if _belongs_to_project(file):
            return UvLock(file.read_text(LARGEST_FILE), file).member(project)
    return None


def _requirements(file: VersionedPath, packaged: bool) -> RequirementSet | None:
    """Read a requirements file, or return None if it adds nothing to the project's metadata.

    The file adds nothing if it has no pins and the project is `packaged`, since a package
    declares its own dependencies.
    """
    found = read_requirements(file.read_text(LARGEST_FILE), file)
    pins = any("==" in each.partition(";")[0] for each in (*found.requirements, *found.constraints))
    return found if pins or found.references or not packaged else None


def _belongs_to_project(file: VersionedPath) -> bool:
    """Return whether the file exists and git does not ignore it.

    A git-ignored lock file exists only in the working tree. Using it would make a comparison with a commit
    unfair, because only the working tree would get the locked versions.
    """
    if file.commit or not file.exists():
        return file.exists()
    with suppress(PerfcoreError):
        git(file.path.parent, "check-ignore", "--quiet", "--", file.path.name)
        # The file is ignored. It still counts if an enclosing repository ignores the whole project.
        return not git(file.path.parent, "ls-files", "--cached", "--others", "--exclude-standard")
    return True
