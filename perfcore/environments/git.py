"""What perfcore asks of git: commits by name, ranges, and its own package as it was at a commit."""

import io
import os
import re
import tarfile
from pathlib import Path

from perfcore.support.errors import PerfcoreError
from perfcore.support.processes import output_of


def git(checkout: Path, *arguments: str) -> bytes:
    try:
        done = output_of(["git", "-C", checkout, *arguments])
    except FileNotFoundError:
        raise PerfcoreError("git is not on PATH. Install it.") from None
    if done.returncode:
        raise PerfcoreError("git: " + done.stderr.decode(errors="replace").strip().partition("\n")[0])
    return bytes(done.stdout)


def git_text(checkout: Path, *arguments: str) -> str:
    return os.fsdecode(git(checkout, *arguments)).strip()


def checkout_here() -> Path | None:
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "asv.conf.json").exists() and (folder / "perfcore" / "asv_plugin").is_dir():
            return folder
    return None


def find_checkout() -> Path:
    folder = checkout_here()
    if folder is None:
        raise PerfcoreError(
            "This needs a checkout of perfcore, whose commits it measures. Clone it with git, and run the "
            "command inside. `perfcore compare` and `perfcore survey` work anywhere."
        )
    if not (folder / ".git").exists():
        raise PerfcoreError(f"{folder} has no git history to measure. Get it with `git clone`.")
    return folder


def commit_named(checkout: Path, revision: str) -> str:
    try:
        return git_text(checkout, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    except PerfcoreError:
        remedy = remedy_for_unknown(checkout, revision)
        raise PerfcoreError(f"{revision!r} is not a commit of {checkout}. {remedy}") from None


def is_shallow(checkout: Path) -> bool:
    return git_text(checkout, "rev-parse", "--is-shallow-repository") == "true"


def local_or_remote(checkout: Path, branch: str) -> str:
    """The branch's name here. A clone that was made for one commit, as in CI, has only `origin/...`."""
    return f"origin/{branch}" if branch in _only_remote(checkout) else branch


def _only_remote(checkout: Path) -> set[str]:
    """The branches of origin that have no local branch of the same name."""
    remote = git_text(checkout, "for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes/origin/")
    local = git_text(checkout, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/")
    return set(remote.split()) - {*local.split(), "HEAD"}


def remedy_for_unknown(checkout: Path, revisions: str) -> str:
    try:
        for name in _only_remote(checkout) & set(re.split(r"[~^ ]|\.\.+", revisions)):
            return f"There is no local branch {name}: write origin/{name}."
        if is_shallow(checkout):
            return "This clone is shallow: run `git fetch --unshallow`."
    except PerfcoreError as error:
        return f"{error}. Get the folder with `git clone`."
    return "`git log --oneline` lists its commits."


def commits_in(checkout: Path, revisions: str) -> list[str]:
    """The commits of a range, oldest first. One revision means that commit alone, not all of its history."""
    walk = [] if ".." in revisions else ["--no-walk"]
    try:
        listed = git_text(checkout, "rev-list", "--first-parent", *walk, "--end-of-options", revisions, "--")
    except PerfcoreError:
        raise PerfcoreError(
            f"{revisions!r} is neither a commit nor a range, such as HEAD~3..HEAD, of this repository. "
            + remedy_for_unknown(checkout, revisions)
        ) from None
    if not listed:
        raise PerfcoreError(f"The range {revisions!r} holds no commit. Put the older end first.")
    return listed.split()[::-1]


def export_package(checkout: Path, commit: str, folder: Path) -> Path:
    """Write the commit's `perfcore` into `folder`, and nothing else. The working tree is not touched."""
    package = folder / "perfcore"
    if git(checkout, "ls-tree", commit, "perfcore"):
        with tarfile.open(fileobj=io.BytesIO(git(checkout, "archive", commit, "perfcore"))) as archive:
            # Python 3.11.4 brought the filters, and later ones warn without one.
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(folder)
    # A commit from before the package gets an empty one, or an installed perfcore would stand in for it.
    package.mkdir(parents=True, exist_ok=True)
    (package / "__init__.py").touch()
    return package
