"""Proposes new framework releases. A workflow runs `lock`, then surveys the `cases`, and then runs `propose`.

python -m tools.new_releases lock       # prints a line for a workflow's outputs
python -m tools.new_releases cases      # prints the options that choose the map's cases
python -m tools.new_releases propose    # pushes the locks and their ratios to a branch of their own
"""

import sys
from pathlib import Path

from perfcore.releases.catalogue import FOLDER, Release, read
from perfcore.releases.locking import lock_catalogue
from perfcore.results.hardware import REFERENCE
from tools.commands import mapped_cases, only
from tools.data_branch import IDENTITY, GitError, git, index_of

BRANCH = "refs/heads/new-releases"


def to_survey(new: list[Release], catalogue: list[Release]) -> list[str]:
    """Return the names of the releases to survey: each new release, its predecessor and its anchor.

    The anchor is the first of the consecutive releases that use the new release's Python version. The survey
    does not measure ratios again that are already stored.
    """
    chosen = []
    for release in new:
        chain = [each for each in catalogue if each.framework == release.framework]
        earlier = chain[: chain.index(release)]
        anchor = release
        while earlier and earlier[-1].python == release.python:
            anchor = earlier.pop()
        chosen += [anchor, *chain[: chain.index(release)][-1:], release]
    return [release.name for release in catalogue if release in chosen]


def propose() -> None:
    """Commit the new locks and ratios on top of HEAD, and force-push them to the workflow's own branch."""
    with index_of("HEAD") as index:
        paths = [
            path for path in ("perfcore/releases", f"results/releases/{REFERENCE}") if Path(path).exists()
        ]
        git("add", "--", *paths, **index)
        tree = git("write-tree", **index)
    message = "Add new framework releases, with their ratios"
    commit = git("commit-tree", "--no-gpg-sign", "-p", "HEAD", "-m", message, tree, **IDENTITY)
    git("push", "--quiet", "--force", "origin", f"{commit}:{BRANCH}")


if __name__ == "__main__":
    if sys.argv[1:] == ["lock"]:
        locked = lock_catalogue(FOLDER)
        names = to_survey(locked, list(read(FOLDER).values()))
        print(f"releases={' '.join(names)}")
    elif sys.argv[1:] == ["cases"]:
        print(*only(mapped_cases()))
    elif sys.argv[1:] == ["propose"]:
        try:
            propose()
        except GitError as error:
            sys.exit(str(error))
    else:
        sys.exit(__doc__)
