"""Building a project by copying an earlier commit's build and replacing the modules that changed.

This takes milliseconds, whereas a real build takes seconds. It is valid under two conditions. First, the
earlier build only copied the project's files, and compiled nothing. Second, the only files that have changed
since then are tests, documents and the Python modules that the build copied.
"""

import filecmp
import json
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from perfcore.environments.copies import kept_files
from perfcore.environments.git import git
from perfcore.environments.project_copies import untracked_files
from perfcore.environments.versioned_paths import VersionedPath
from perfcore.reach.files import is_document
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import SEAL, is_sealed
from perfcore.support.processes import output_of

# A build generates these files, so they need not be copies of source files.
_GENERATED = re.compile(r".*\.dist-info/.*|.*\.pyc|bin/.*|\.lock|(.*/)?_?version\.py")
_UNRELATED_TO_BUILD = re.compile(
    r"(tests?|examples?|benchmarks?|asv_bench)/.*|noxfile\.py|tox\.ini|asv\.conf\.json"
)
# A build may read the project's version from a module.
_VERSION = re.compile(rb"^(?:__version__|VERSION|version)\b.*", re.MULTILINE)
_MOST_TRIED = 3


def note_copied_files(result: Path, kind: str, project: VersionedPath, source: Path) -> None:
    """Record which source file each built file was copied from, so that the build can be patched later.

    `result` is the build's folder in the cache, and `source` is the folder that was built. Nothing is
    recorded if the build did more than copy files and generate metadata.
    """
    by_name = defaultdict(list)
    for name in _names_in(source):
        by_name[name.rpartition("/")[2]].append(name)
    copies = {}
    for name in _names_in(result / "built"):
        named = (each for each in by_name[name.rpartition("/")[2]] if f"/{each}".endswith(f"/{name}"))
        # A build may leave its own copies in the source, in `build/lib`.
        origins = [each for each in named if (project / each).exists()]
        if len(origins) == 1 and filecmp.cmp(source / origins[0], result / "built" / name, shallow=False):
            copies[origins[0]] = name
        elif not _GENERATED.fullmatch(name):
            return
    if not any(os.path.islink(source / name) for name in copies):
        (result / f"copied-{kind}.json").write_text(json.dumps([project.commit, copies]))


def fill_from_earlier_build(result: Path, kind: str, project: VersionedPath, python: Path) -> bool:
    """Fill `result` by patching a cached build of another commit. Return whether a suitable build existed.

    `kind` is a digest of the project's path, the Python version and the builder. Only cached builds with the
    same `kind` are considered.
    """
    for file in kept_files(f"copied-{kind}.json")[:_MOST_TRIED]:
        # Another command may be deleting that build.
        with suppress(OSError, ValueError, PerfcoreError):
            commit, copies = json.loads(file.read_bytes())
            contents = _new_contents(project, commit, copies, file.parent / "built")
            if contents is None:
                continue
            shutil.copytree(file.parent, result, symlinks=True, dirs_exist_ok=True)
            if is_sealed(result):
                (result / file.name).unlink()
                (result / SEAL).unlink()
                _replace_modules(result / "built", contents, python)
                return True
        shutil.rmtree(result)
        result.mkdir()
    return False


def _replace_modules(built: Path, contents: dict[str, bytes], python: Path) -> None:
    for name, content in contents.items():
        file = built / name
        file.write_bytes(content)
        for bytecode in (file.parent / "__pycache__").glob(f"{file.stem}.*.pyc"):
            bytecode.unlink()
    if contents:
        # A syntax error is reported when the module is imported.
        output_of([python, "-ISm", "compileall", "-q", *(built / name for name in contents)])


def _new_contents(
    project: VersionedPath, commit: str, copies: dict[str, str], built: Path
) -> dict[str, bytes] | None:
    """Return the new contents of the modules changed since `commit`, to patch that commit's build.

    Return None if replacing those modules is not enough, and the project must be rebuilt.
    """
    packages = tuple(name.removesuffix("__init__.py") for name in copies if name.endswith("/__init__.py"))
    contents = {}
    for is_modified, name in _changes_since(commit, project):
        if name in copies and is_modified and name.endswith(".py"):
            content = (project / name).on_disk().read_bytes()
            contents[copies[name]] = content
            if _VERSION.findall(content) != _VERSION.findall((built / copies[name]).read_bytes()):
                return None
        elif name in copies or name.startswith(packages) or not _is_unrelated_to_build(name):
            return None
    return contents


def _is_unrelated_to_build(name: str) -> bool:
    return is_document(name) or bool(_UNRELATED_TO_BUILD.fullmatch(name))


def _changes_since(commit: str, project: VersionedPath) -> Iterator[tuple[bool, str]]:
    """Yield (is_modified, path) for each changed file, with the path relative to the project.

    `is_modified` is false for a file that was added or deleted, or whose type changed.
    """
    later = [project.commit] if project.commit else []
    options = ["--name-status", "-z", "--no-renames", "--no-relative"]
    words = os.fsdecode(git(project.path, "--no-optional-locks", "diff", *options, commit, *later, "--"))
    own = os.fsdecode(git(project.path, "rev-parse", "--show-prefix")).strip()
    for status, name in re.findall(r"(\w+)\0([^\0]+)\0", words):
        yield status == "M", os.path.relpath(name, own or ".")
    if not project.commit:
        for path in untracked_files(project.path):
            yield False, path.relative_to(project.path).as_posix()


def _names_in(top: Path) -> Iterator[str]:
    for place, folders, files in os.walk(top):
        folders[:] = [name for name in folders if name != ".git"]
        yield from (Path(place, name).relative_to(top).as_posix() for name in files)
