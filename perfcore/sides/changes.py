"""Finding the code that differs between two sides, so that cases which never use it need not be timed.

The workers watch whether each case uses that code. See `perfcore.reach`.
"""

import marshal
import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from perfcore.environments.distributions import InstalledPackage
from perfcore.reach.files import FilePair, file_pairs, is_document
from perfcore.reach.marks import Differences, Marks, differences_in, leaves_among
from perfcore.sides.prepared import PreparedSide
from perfcore.sides.side import SideSpec
from perfcore.sides.upgrade import SideContents
from perfcore.subjects.scripts import Script
from perfcore.support.files import home
from perfcore.timing.plans import Changes
from perfcore.timing.warnings import SUITE_FILE
from perfcore.timing.worker import Launcher
from perfcore.worker.reach import MARKS

# Every Python that a side may have reads this version of `marshal`.
_MARSHAL_VERSION = 4


def changes_between(old: PreparedSide, new: PreparedSide, loaded: Sequence[Sequence[str]]) -> Changes | None:
    """Find the code that differs between two sides, and set up workers to report whether a case uses it.

    Return None if that cannot be done, so that every case must be timed. `loaded` lists, for each side, the
    files that were loaded by importing the script. The list is empty for a side whose script has not been
    imported.
    """
    folders = code_folders(old), code_folders(new)
    has_other_packages = old.environment.python != new.environment.python
    # A side is compared with itself to see the noise, so no case is skipped then.
    is_itself = folders[0] == folders[1] and not has_other_packages
    if is_itself or len(folders[0]) != len(folders[1]) or not _run_alike(old, new):
        return None
    files = [each for pair in zip(*folders, strict=True) for each in file_pairs(*pair)]
    suite = _files_of_a_suite(old.side.spec)
    found = differences_in(files, old.side.spec.subject.files(), _copies_among(files, suite))
    if not found or (has_other_packages and not _watch_packages(found, old, new, loaded)):
        return None
    if found.is_empty and not _has_edits_outside(files, old, new):
        return Changes(None)
    found.marks[0].leaves = found.marks[1].leaves = leaves_among(suite)
    return Changes((_marked_launcher(old, found.marks[0]), _marked_launcher(new, found.marks[1])))


def _files_of_a_suite(side: SideSpec) -> list[Path]:
    """Return the files of the benchmark suite if the user gave a folder as the script, or else [].

    If the folder also contains the project, only files named like tests or benchmarks are returned.
    """
    script = side.subject
    if not (isinstance(script, Script) and script.path.is_dir()):
        return []
    holds_project = side.project and side.project.folder.is_relative_to(script.path)
    return [each for each in script.files() if not holds_project or SUITE_FILE.search(each.name)]


def _copies_among(files: Sequence[FilePair], suite: Sequence[Path]) -> set[str]:
    """Return the names of those project `files` that are also files of the benchmark `suite`.

    A name such as `bench/a.py` matches if a path in `suite` ends with it.
    """
    ends = {"/".join(file.parts[start:]) for file in suite for start in range(len(file.parts) - 1)}
    return ends.intersection(each.name for each in files)


def _run_alike(old: PreparedSide, new: PreparedSide) -> bool:
    """Return whether two sides differ only in their project's files and their packages."""
    specs = old.side.spec, new.side.spec
    subjects = [each.subject for each in specs]
    if subjects[0].publishable:
        has_one_subject = subjects[0].settings().get("mode") == subjects[1].settings().get("mode")
    else:
        has_one_subject = subjects[0] == subjects[1]
    has_one_python = old.environment.python.resolve() == new.environment.python.resolve()
    return has_one_subject and has_one_python and specs[0].settings == specs[1].settings


def code_folders(side: PreparedSide) -> list[Path]:
    """Return the folders that hold the side's own code."""
    if side.side.spec.subject.publishable:
        return [side.launcher.package / "workloads", *side.side.paths]
    # An application is copied with its whole repository, from which it may use any file.
    copies = home() / "projects"
    tops = (
        copies.joinpath(*each.relative_to(copies).parts[:2]) if each.is_relative_to(copies) else each
        for each in side.side.paths
    )
    return list(dict.fromkeys(tops))


def _has_edits_outside(files: Sequence[FilePair], old: PreparedSide, new: PreparedSide) -> bool:
    """Return whether the sides' commits differ in a Python file that building does not install.

    `files` lists the installed files of both sides. Even if those are identical, a case might load
    a changed file straight from the repository, so it must be run before it can be skipped.
    """
    edited = {path for path, _ in old.launcher.edited.items() ^ new.launcher.edited.items()}
    built = tuple(f"/{each.name}" for each in files)
    outside = (path for path in edited if path.endswith(".py") and not path.endswith(built))
    # Tests and benchmarks are meant to be the same on both sides.
    return not all(
        is_document(os.path.relpath(each)) or SUITE_FILE.search(Path(each).name) for each in outside
    )


def _watch_packages(
    found: Differences, old: PreparedSide, new: PreparedSide, loaded: Sequence[Sequence[str]]
) -> bool:
    """Add the packages that differ between the sides to `found`, so that workers report their use.

    Return False if such reports cannot identify the affected cases, so that every case must be
    timed. That happens if use of a package cannot be detected, or if merely importing the benchmark
    script loads one of the packages.
    """
    is_own = any(isinstance(side.side.contents, Path) or side.side.contents.conda for side in (old, new))
    # The user's own environments, and conda's, may differ in files that no package lists.
    if is_own or not all(loaded):
        return False
    olds, news = (SideContents.of(side).installed for side in (old, new))
    names = [name for name in olds | news if _identity(olds.get(name)) != _identity(news.get(name))]
    found.is_empty = False
    for marks, packages, files in zip(found.marks, (olds, news), loaded, strict=True):
        for package in (packages[name] for name in names if name in packages):
            if any(each.endswith(".pth") for each in package.entries):
                return False
            # Programs such as pytest read the metadata of every package.
            entries = (each for each in package.entries if not each.endswith(".dist-info"))
            marks.watched |= {os.path.realpath(package.folder / each): package.name for each in entries}
            if not package.is_pure or ".so" in "".join(package.files):
                marks.data.append(package.name)
        folders = tuple(path + os.sep for path in marks.watched if "-packages" in path)
        if any(f"{os.path.realpath(file)}{os.sep}".startswith(folders) for file in files):
            return False
    return True


def _identity(package: InstalledPackage | None) -> object:
    return package and (package.version, package.source, package.distribution.read_text("WHEEL"))


def _marked_launcher(side: PreparedSide, marks: Marks) -> Launcher:
    with tempfile.NamedTemporaryFile(prefix="marks-", dir=side.scratch, delete=False) as file:
        file.write(marshal.dumps(vars(marks), _MARSHAL_VERSION))
    return replace(side.launcher, variables={**side.launcher.variables, MARKS: file.name})
