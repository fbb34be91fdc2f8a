"""Keeps the results that the workflows measure on the branch `results` of `origin`.

    python -m tools.data_branch restore    # copy them into results/
    python -m tools.data_branch measure    # measure HEAD, as the machine of this processor model
    python -m tools.data_branch save       # add what is new to the branch, which is created if need be

The checkout's own index, branch and tracked files are never touched.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from perfcore.github.runners import runner_name
from perfcore.results.hardware import REFERENCE, this_hardware

BRANCH = "refs/heads/results"
# This ref points to the commit from which results/ was last restored.
_RESTORED = "refs/perfcore/restored"
_FETCHED = "refs/perfcore/fetched"
_MAX_PUSH_ATTEMPTS = 8
IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "perfcore"), ("EMAIL", "perfcore@example.invalid"))
}


class GitError(Exception):
    pass


def git(*arguments: str, stdin: str = "", **variables: str) -> str:
    """Run git with `stdin` as standard input and extra environment variables, and return its output."""
    done = subprocess.run(
        ["git", *arguments], input=stdin, env=os.environ | variables, capture_output=True, text=True
    )
    if done.returncode:
        raise GitError(f"git {arguments[0]}: {done.stderr.strip()}")
    return done.stdout.removesuffix("\n")


def fetched_tip() -> str | None:
    """Fetch the results branch and return its tip. Return None only if the remote has no such branch."""
    if not git("ls-remote", "origin", BRANCH):
        return None
    git("fetch", "--quiet", "origin", f"+{BRANCH}:{_FETCHED}")
    return git("rev-parse", _FETCHED)


@contextmanager
def index_of(commit: str | None) -> Iterator[dict[str, str]]:
    """Yield environment variables that make git use a temporary index, filled from the commit."""
    with tempfile.TemporaryDirectory() as scratch:
        variables = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        git("read-tree", commit or "--empty", **variables)
        yield variables


def restore() -> None:
    """Copy the results from the branch into results/."""
    if tip := fetched_tip():
        with index_of(tip) as index:
            listed = git("ls-files", "-z", "--", *_result_pathspecs(), **index)
            git("checkout-index", "--force", "-z", "--stdin", stdin=listed, **index)
        git("update-ref", _RESTORED, tip)


def _result_pathspecs() -> list[str]:
    """Return git pathspecs for the results to keep on the branch.

    The reference machine's results are excluded, because they are tracked with the code.
    """
    return [":(glob)results/*/*/*.json", f":(exclude,glob)results/*/{REFERENCE}/*"]


def save() -> None:
    """Push only the results that this run created or changed, so it cannot undo another run's results."""
    with index_of(git("for-each-ref", "--format=%(objectname)", _RESTORED) or None) as index:
        changed = git("ls-files", "-z", "--others", "--modified", "--", *_result_pathspecs(), **index)
    changed = "\0".join(name for name in changed.split("\0") if Path(name).is_file())
    if not changed:
        print("There are no new results to save.")
        return
    for attempt in range(_MAX_PUSH_ATTEMPTS):
        tip = fetched_tip()
        with index_of(tip) as index:
            git("update-index", "--add", "-z", "--stdin", stdin=changed, **index)
            tree = git("write-tree", **index)
        if tip and tree == git("rev-parse", f"{tip}^{{tree}}"):
            return
        parent = ["-p", tip] if tip else []
        commit = git("commit-tree", "--no-gpg-sign", *parent, "-m", "Add results", tree, **IDENTITY)
        try:
            git("push", "--quiet", "origin", f"{commit}:{BRANCH}")
            return
        except GitError:
            # A retry can only help if the push failed because another run moved the branch.
            if fetched_tip() == tip or attempt == _MAX_PUSH_ATTEMPTS - 1:
                raise
            time.sleep(random.uniform(0, 0.5))


def measure(options: Sequence[str]) -> int:
    """Measure HEAD unless it has results. `perfcore run` also bisects the commits since the last result."""
    command = [sys.executable, "-m", "perfcore", "run", "HEAD", "--machine", runner_name(this_hardware())]
    return subprocess.run([*command, *options]).returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["restore", "measure", "save"])
    parser.add_argument("options", nargs=argparse.REMAINDER, help="for `perfcore run`")
    arguments = parser.parse_args()
    try:
        os.chdir(git("rev-parse", "--show-toplevel"))
        if arguments.action == "measure":
            return measure(arguments.options)
        if arguments.action == "restore":
            restore()
        else:
            save()
    except GitError as error:
        print(f"error: {error}\nThe results in results/ are as they were.", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
