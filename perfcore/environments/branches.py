"""Finding the commit to compare a branch with, and the slowdowns that commit messages mark as accepted."""

import os
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from perfcore.environments.commit_log import has_uncommitted_changes
from perfcore.environments.git import commit_named, git_text, head_of, is_shallow
from perfcore.environments.project_copies import untracked_files
from perfcore.support.errors import PerfcoreError, suppress_unless_outage

USUAL_BRANCHES = ("main", "master", "trunk", "develop")
# GitHub and GitLab put a pull request's target branch in these variables.
_TARGET_VARIABLES = ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
_ACCEPT_TRAILER = "Perfcore-Accept"


@dataclass(frozen=True)
class Base:
    """The git revision to compare the working tree with when the user names none.

    `description` describes that comparison to the user.
    """

    revision: str
    description: str


def usual_base(folder: Path) -> Base:
    head = head_of(folder)
    if not head:
        raise PerfcoreError(f"{folder} has no commit to compare with. Commit it, or name two sides.")
    name, references = _default_branch(folder)
    branch = git_text(folder, "branch", "--show-current")
    if references and branch != name:
        fork = fork_point(folder, "HEAD", *references)
        if fork != head:
            return Base(short(folder, fork), f"the working tree with {fork[:8]}, where it left {name}")
    if _is_edited(folder):
        return Base("HEAD", "the working tree with HEAD")
    with suppress(PerfcoreError):
        commit_named(folder, "HEAD~1")
        return Base("HEAD~1", "HEAD with its parent, since no tracked file is edited")
    if not is_shallow(folder) and any(untracked_files(folder)):
        return Base("HEAD", "the working tree with HEAD")
    remedy = "Run `git fetch --deepen=1`" if is_shallow(folder) else "Edit a file"
    raise PerfcoreError(
        "There is nothing to compare: no file is edited, and HEAD has no parent in this clone. "
        f"{remedy}, or name two sides."
    )


def fork_point(folder: Path, revision: str, *others: str) -> str:
    """Return the latest common ancestor of the revision and any of the others."""
    commits = [commit_named(folder, each) for each in (revision, *others)]
    with suppress(PerfcoreError):
        return git_text(folder, "merge-base", *commits)
    remedy = "This clone is shallow: run `git fetch --unshallow`" if is_shallow(folder) else "Name two sides"
    raise PerfcoreError(f"{revision} and {others[0]} have no commit in common. {remedy}.")


def require_revision(folder: Path, word: str) -> None:
    """Raise PerfcoreError unless the word is a git revision. The error suggests a similar name."""
    with suppress_unless_outage() as errors:
        commit_named(folder, word)
    if errors:
        names = git_text(folder, "for-each-ref", "--format=%(refname:short)").split()
        near = get_close_matches(word, [*names, "last"], n=1)
        raise errors[0].with_context("", f" Did you mean {near[0]}?" if near else "")


def short(folder: Path, commit: str) -> str:
    return git_text(folder, "rev-parse", "--short=8", commit)


def accepted_patterns(folder: Path, old: str, new: str) -> list[str]:
    """Return the case patterns in the Perfcore-Accept trailers of the commits in `old..new`."""
    trailers = f"--format=%(trailers:key={_ACCEPT_TRAILER},valueonly,unfold)"
    return list(filter(None, git_text(folder, "log", trailers, f"{old}..{new}", "--").splitlines()))


def _default_branch(folder: Path) -> tuple[str, list[str]]:
    """Return the default branch's name, and all the local and remote refs with that name.

    All are returned because the local branch may be either ahead of a remote one or behind it.
    """
    listed = git_text(folder, "for-each-ref", "--format=%(refname) %(symref)", "refs/heads", "refs/remotes")
    targets = dict(line.partition(" ")[::2] for line in listed.splitlines())
    heads = (targets.get(f"refs/remotes/{remote}/HEAD", "") for remote in ("upstream", "origin"))
    for name in (*map(os.environ.get, _TARGET_VARIABLES), *map(_branch_of, heads), *USUAL_BRANCHES):
        if name and (references := [each for each in targets if _branch_of(each) == name]):
            return name, references
    return "", []


def _branch_of(reference: str) -> str:
    prefix_parts = 3 if reference.startswith("refs/remotes/") else 2
    return reference.split("/", prefix_parts)[-1]


def _is_edited(folder: Path) -> bool:
    """Return whether a tracked file has uncommitted changes, or a package has a new, untracked module.

    An untracked module counts only inside a package, where it might be loaded as a plugin.
    """
    new_modules = (each for each in untracked_files(folder) if each.suffix == ".py")
    return has_uncommitted_changes(folder) or any(
        (each.parent / "__init__.py").exists() for each in new_modules
    )
