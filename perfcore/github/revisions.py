"""Choosing the git revision that the `compare` GitHub Action compares against by default."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from perfcore.environments.git import commit_named, git, head_of, is_shallow, repository_of
from perfcore.support.errors import PerfcoreError
from perfcore.support.progress import warn

# A checkout has one commit by default. This depth covers the base and the commit trailers of most branches.
_DEPTH = 250


def usual_sides(variables: Mapping[str, str]) -> list[str]:
    """Return the git revision that a GitHub Actions run should compare against, as a one-item list.

    An empty list leaves the choice to `perfcore compare`.
    """
    folder = Path.cwd()
    if not (repository_of(folder) and (head := head_of(folder))):
        raise PerfcoreError("There is no checkout to compare. Add actions/checkout before this action.")
    base = variables.get("GITHUB_BASE_REF")
    if is_shallow(folder):
        _deepen(folder, head, base or variables["DEFAULT_BRANCH"])
    # For a pull request, GitHub checks out its merge into the base, which is the first parent.
    if base and head == variables.get("GITHUB_SHA"):
        return ["HEAD^1"]
    # A push to the default branch may have several commits.
    is_of_default_branch = variables.get("GITHUB_REF_NAME") == variables["DEFAULT_BRANCH"]
    if is_of_default_branch and re.fullmatch(r"[0-9a-f]{40,64}", variables["BEFORE"]):
        with suppress(PerfcoreError):
            return [commit_named(folder, variables["BEFORE"])[:12]]
    return []


def _deepen(folder: Path, head: str, branch: str) -> None:
    wanted = [head]
    if branch:
        wanted.append(f"+refs/heads/{branch}:refs/remotes/origin/{branch}")
    try:
        git(folder, "fetch", "--quiet", "--no-tags", f"--depth={_DEPTH}", "origin", *wanted)
    except PerfcoreError as error:
        warn(f"earlier commits could not be fetched ({error}). Give actions/checkout `fetch-depth: 0`.")
