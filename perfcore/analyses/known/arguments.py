"""Parsing the arguments of `perfcore known` as sides. A bare path needs no prefix such as `project=`."""

import os
import re
import shlex
from pathlib import Path

from perfcore.environments.project_settings import project_around
from perfcore.sides.meanings import is_environment, names_release
from perfcore.sides.revisions import is_revision
from perfcore.sides.side import SideSpec
from perfcore.sides.terms import side_named
from perfcore.support.errors import PerfcoreError


def one_side(word: str) -> SideSpec:
    return side_named(_as_term(word))


def two_sides(old: str, new: str) -> tuple[SideSpec, SideSpec]:
    """Parse the command-line arguments for the old and the new side.

    If either is a git revision, then `.` as the other means the project's root folder.
    """
    words = [old, new]
    if any(map(is_revision, words)):
        words = [os.path.relpath(project_around(Path.cwd())) if each == "." else each for each in words]
        for word in filter(_names_nothing, words):
            raise PerfcoreError(f"{word} is neither a revision nor a path. `git branch` lists the branches.")
    return one_side(words[0]), one_side(words[1])


def _names_nothing(word: str) -> bool:
    """Whether the word is a plain name that matches no git revision, release, environment or path."""
    if not re.fullmatch(r"[\w./-]+", word):
        return False
    return not (is_revision(word) or names_release(word) or is_environment(word) or os.path.exists(word))


def _as_term(word: str) -> str:
    """Return a command-line word as the text of a side, adding the prefix that a bare path needs.

    A folder gets `project=`, and a file gets `requirements=`. A virtual environment or an interpreter stays a
    path. A word that is a release's name, or is not an existing path, is returned unchanged.
    """
    if names_release(word) or not os.path.exists(word):
        return word
    if is_environment(word) or os.path.basename(word).startswith("python"):
        return shlex.quote(os.path.join(os.curdir, word))
    return f"{'project' if os.path.isdir(word) else 'requirements'}={shlex.quote(word)}"
