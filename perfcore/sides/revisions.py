"""Parsing a side given as a git revision, such as HEAD~1: the current project at that commit."""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

from perfcore.environments.branches import USUAL_BRANCHES
from perfcore.environments.git import commit_named, is_checkout, repository_of
from perfcore.environments.project_settings import project_around
from perfcore.environments.snapshots import LAST, previous_edit
from perfcore.sides.meanings import is_environment, names_release
from perfcore.support.errors import PerfcoreError

# No package has such a name, so a typo in one of these is reported as an unknown revision.
_ONLY_A_REVISION = re.compile(r"HEAD|@|.*(\^|~(?!=)|@\{).*|(origin|upstream)/.*|[0-9a-f]{7,64}|v\d[\w.]*")


def is_revision(word: str) -> bool:
    """Return whether a side's first word is a git revision.

    A release name takes precedence over a revision, and a revision over a package name.
    """
    if not re.fullmatch(r"[^\s=<>:'\"./-][^\s=<>:'\"]*", word) or names_release(word) or is_environment(word):
        return False
    if word in (LAST, *USUAL_BRANCHES) or (
        _ONLY_A_REVISION.fullmatch(word) and not os.path.exists(os.path.expanduser(word))
    ):
        return True
    with suppress(PerfcoreError):
        return bool(repository_of(Path.cwd()) and commit_named(Path.cwd(), word))
    return False


def with_revision_as_terms(side: str, project: Path | None, has_script: bool) -> str:
    """Rewrite a side that starts with a git revision: `HEAD~1` becomes `commit=HEAD~1 project=DIR`.

    DIR is `project`. If that is None, DIR is the project that contains the current folder.
    """
    revision, _, others = side.strip().partition(" ")
    if not is_revision(revision):
        return side
    folder = project or project_around(Path.cwd())
    if not repository_of(folder):
        raise PerfcoreError(
            f"{revision} is a revision, and {folder} is not in a git repository. Run perfcore in your "
            f"project, or write '{revision}>=0' for a package so named."
        )
    terms = [f"commit={previous_edit(folder) if revision == LAST else revision}"]
    # The commits of perfcore itself hold the built-in cases.
    if has_script or not is_checkout(folder):
        terms.append(f"project={folder}")
    return f"{shlex.join(terms)} {others}"
