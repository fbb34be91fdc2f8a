"""Copying a project's files as git sees them, so that two copies differ only by the user's edits.

Symlinks and file modes are preserved, and submodules are filled in. Untracked source files are copied, and
other untracked files are symlinked. Untracked hidden files are left out, because they may hold secrets.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from perfcore.environments.git import check_out, git, head_of, repository_of
from perfcore.environments.versioned_paths import VersionedPath
from perfcore.support.errors import PerfcoreError

# An untracked file with one of these suffixes is part of the user's edit, so it is copied.
_CODE_SUFFIXES = (
    ".py",
    ".pyi",
    ".pyx",
    ".pxd",
    ".c",
    ".cc",
    ".cpp",
    ".cu",
    ".h",
    ".hpp",
    ".rs",
    ".f90",
    ".toml",
    ".cfg",
)
# An ignored file with one of these suffixes was built from the working tree, and must not reach a commit's
# copy.
_BUILT_SUFFIXES = (".py", ".pyc", ".so", ".pyd", ".dylib", ".egg-info", ".dist-info")
_BUILD_FOLDERS = ("__pycache__", "build", "dist", "target", "node_modules")


@dataclass
class WorkingFiles:
    """The files of a working tree, in two lists: files to copy, and untracked data files to symlink."""

    copied: list[Path] = field(default_factory=list)
    linked: list[Path] = field(default_factory=list)


def top_of(project: VersionedPath) -> Path:
    """Return the root of the project's repository, or the project's own folder if it is not under git."""
    return project.repository or repository_of(project.path) or project.path


def copy_project(project: VersionedPath, copy: Path) -> None:
    """Copy the project's whole repository, including the history from which builds derive a version."""
    top = top_of(project)
    if project.commit:
        check_out(top, project.commit, copy)
    else:
        _copy_working_tree(top, project.path, copy)
    _fix_outside_links(top, copy)


def working_files(top: Path, project: Path) -> WorkingFiles:
    """List the tracked files of the repository at `top`, and the untracked, unignored files in `project`."""
    found = WorkingFiles()
    for path in filter(os.path.lexists, _ls_files(top, "--cached")):
        if path.is_dir() and not path.is_symlink():
            # This is a submodule, which is empty unless it was initialised.
            if (path / ".git").exists():
                inner = working_files(path, path)
                found.copied += inner.copied
                found.linked += inner.linked
        else:
            found.copied.append(path)
    for path in untracked_files(project):
        if is_code(path):
            found.copied.append(path)
        elif not path.name.startswith("."):
            found.linked.append(path)
    return found


def is_code(untracked: Path) -> bool:
    return untracked.suffix in _CODE_SUFFIXES or untracked.is_symlink()


def ignored_data(project: Path) -> list[Path]:
    """List the project's data files and folders that git ignores.

    These belong to no commit, so they would stay in place whichever commit the user checked out.
    """
    ignored = set(_ls_files(project, "--others", "--ignored", "--exclude-standard", "--directory"))
    return sorted(path for path in ignored if ignored.isdisjoint(path.parents) and _is_data(path))


def link_into(copy: Path, top: Path, paths: list[Path]) -> None:
    """Create a symlink in the folder `copy` to each of the `paths`, which lie under the folder `top`.

    Each link has the same relative path in `copy` as its target has in `top`. Existing files are kept.
    """
    for path in paths:
        link = copy / path.relative_to(top)
        is_inside = link.parent.resolve().is_relative_to(copy.resolve())
        if is_inside and not os.path.lexists(link):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)


def _copy_working_tree(top: Path, project: Path, copy: Path) -> None:
    # A repository may have no commit yet.
    if head := head_of(top):
        check_out(top, head, copy)
    for entry in copy.glob("*"):
        if entry.is_symlink() or not entry.is_dir():
            entry.unlink()
        elif entry.name != ".git":
            shutil.rmtree(entry)
    (copy / project.relative_to(top)).mkdir(parents=True, exist_ok=True)
    files = working_files(top, project)
    # Symlinks are copied last, so that no file is written through one.
    for path in sorted(files.copied, key=Path.is_symlink):
        target = copy / path.relative_to(top)
        if not os.path.lexists(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, target, follow_symlinks=False)
    link_into(copy, top, files.linked)


def _fix_outside_links(top: Path, copy: Path) -> None:
    """Repoint the copy's relative symlinks that leave the repository, so that they keep their targets."""
    for place, folders, files in os.walk(copy):
        folders[:] = [name for name in folders if name != ".git"]
        for link in filter(Path.is_symlink, (Path(place, name) for name in (*folders, *files))):
            original = Path(os.path.normpath(top / link.parent.relative_to(copy) / link.readlink()))
            if not original.is_relative_to(top):
                link.unlink()
                link.symlink_to(original)


def untracked_files(project: Path) -> Iterator[Path]:
    """Yield the files that git neither tracks nor ignores, or all files if the project is not under git.

    Virtual environments, bytecode and hidden folders are skipped.
    """
    is_under_git = bool(_ls_files(project, "--cached", "--others", "--exclude-standard", "--directory"))
    paths = _ls_files(project, "--others", "--exclude-standard") if is_under_git else list(project.iterdir())
    environments = [path.parent for path in paths if path.name == "pyvenv.cfg"]
    for path in paths:
        parts = path.relative_to(project).parts
        if "__pycache__" in parts or any(part.startswith(".") for part in parts[:-1]):
            continue
        if any(map(path.is_relative_to, environments)):
            continue
        if path.is_symlink() or path.is_file():
            yield path
        elif path.is_dir() and not (path.name.startswith(".") or (path / "pyvenv.cfg").exists()):
            inner = working_files(path, path)
            yield from (*inner.copied, *inner.linked)


def _is_data(path: Path) -> bool:
    is_built = path.suffix in _BUILT_SUFFIXES or path.name in _BUILD_FOLDERS
    return not (is_built or path.name.startswith(".") or os.path.exists(path / "pyvenv.cfg"))


def _ls_files(folder: Path, *options: str) -> list[Path]:
    with suppress(PerfcoreError):
        names = git(folder, "ls-files", "-z", *options).split(b"\0")
        return [folder / os.fsdecode(name) for name in dict.fromkeys(names) if name]
    return []
