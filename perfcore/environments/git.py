"""Running git to look up commits and ranges, and to read or check out the files of a commit."""

import io
import os
import re
import shlex
import shutil
import tarfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL
from typing import IO

from perfcore.support.errors import PerfcoreError
from perfcore.support.processes import output_of

SUBMODULE = "160000"
# Git sets these inside a hook. They would redirect a command meant for a copy to the user's repository.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
_borrowed_folders: set[str] = set()


def borrow_objects(folder: Path) -> None:
    """Make the git objects in `folder` readable by every git command that this process runs from now on."""
    _borrowed_folders.add(str(folder))


def git(
    checkout: Path,
    *arguments: str,
    stdin: IO[bytes] | int = DEVNULL,
    variables: Mapping[str, str] | None = None,
) -> bytes:
    usual = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    # A partial clone fetches missing objects on demand, and nobody could answer a password prompt.
    usual["GIT_TERMINAL_PROMPT"] = "0"
    if borrowed := list(filter(os.path.isdir, _borrowed_folders)):
        usual["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = os.pathsep.join(borrowed)
    try:
        done = output_of(["git", "-C", checkout, *arguments], env={**usual, **(variables or {})}, stdin=stdin)
    except FileNotFoundError:
        raise PerfcoreError("git is not on PATH. Install it.") from None
    if done.returncode:
        raise PerfcoreError("git: " + done.stderr.decode(errors="replace").strip().partition("\n")[0])
    return bytes(done.stdout)


def git_text(checkout: Path, *arguments: str) -> str:
    return os.fsdecode(git(checkout, *arguments)).strip()


def edited_since(folder: Path, commit: str) -> dict[str, str]:
    """Return the files under a folder that were modified or added since a commit.

    Each path maps to the hash of the file's contents in the commit, or to "" if the commit lacks the file.
    """
    listed = git(folder, "diff", "--raw", "-z", "--no-abbrev", "--no-renames", "--relative", commit, "--")
    words = os.fsdecode(listed).split("\0")
    edited = {}
    for details, name in zip(words[::2], words[1::2], strict=False):
        if details.endswith("M"):
            edited[str(folder / name)] = details.split()[2]
        elif details.endswith("A"):
            edited[str(folder / name)] = ""
    return edited


def head_of(folder: Path) -> str | None:
    """Return the commit that is checked out, if the folder is in a repository that has one."""
    with suppress(PerfcoreError):
        return git_text(folder, "rev-parse", "--verify", "HEAD")
    return None


def unedited_head(folder: Path) -> str | None:
    """Return the checked-out commit, or None if a tracked file in this folder differs from it."""
    with suppress(PerfcoreError):
        if not git_text(folder, "diff", "--name-only", "HEAD", "--", "."):
            return commit_named(folder, "HEAD")
    return None


def is_checkout(folder: Path) -> bool:
    """Return whether the folder is the root of a checkout of perfcore itself."""
    return (folder / "asv.conf.json").exists() and (folder / "perfcore" / "asv_plugin").is_dir()


def checkout_here() -> Path | None:
    return next(filter(is_checkout, (Path.cwd(), *Path.cwd().parents)), None)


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


def is_revision(checkout: Path, revisions: str) -> bool:
    """Return whether the text names a commit or a non-empty range of commits."""
    with suppress(PerfcoreError):
        return bool(commits_in(checkout, revisions))
    return False


def repository_of(path: Path) -> Path | None:
    """Return the root of the git working tree that contains the path, or None. The path need not exist."""
    folder = next(filter(os.path.isdir, (path, *path.parents)))
    with suppress(PerfcoreError):
        return Path(git_text(folder, "rev-parse", "--show-toplevel"))
    return None


def is_shallow(checkout: Path) -> bool:
    return git_text(checkout, "rev-parse", "--is-shallow-repository") == "true"


def local_or_remote(checkout: Path, branch: str) -> str:
    """Return `branch`, or `origin/<branch>` if origin has the branch and the local repository does not.

    A checkout in CI usually has such remote-only branches.
    """
    return f"origin/{branch}" if branch in _only_remote(checkout) else branch


def _only_remote(checkout: Path) -> set[str]:
    """Return the branches of origin that have no local branch of the same name."""
    remote = git_text(checkout, "for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes/origin/")
    local = git_text(checkout, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/")
    return set(remote.split()) - {*local.split(), "HEAD"}


def remedy_for_unknown(checkout: Path, revisions: str) -> str:
    try:
        for name in _only_remote(checkout) & set(re.split(r"[~^ ]|\.\.+", revisions)):
            return f"There is no local branch {name}: write origin/{name}."
        options = ["--unshallow"] if is_shallow(checkout) else []
        fetches = (_fetch_arguments(checkout, name) for name in re.split(r" |\.\.+", revisions))
        wanted = next(filter(None, fetches), [])
    except PerfcoreError as error:
        return f"{error}. Get the folder with `git clone`."
    command = shlex.join(["git", "fetch", *options, *wanted])
    if options:
        return f"This clone is shallow: run `{command}`."
    remedy = "`git log --oneline` lists its commits."
    if wanted:
        remedy += f" If the remote has it, run `{command}`."
    return remedy


def _fetch_arguments(checkout: Path, revision: str) -> list[str]:
    """Return the `git fetch` arguments that would fetch an unknown revision, or [] if no fetch would help.

    The arguments name the refs explicitly, because a single-branch clone fetches no other branch by default.
    """
    name = re.split(r"[~^@]", revision)[0]
    remotes = git_text(checkout, "remote").split()
    with suppress(PerfcoreError):
        git(checkout, "rev-parse", "--verify", "--end-of-options", f"{name or 'HEAD'}^{{commit}}")
        return []
    if not remotes or name.startswith("-"):
        return []
    remote, _, branch = name.partition("/")
    if remote in remotes and branch:
        return [remote, f"{branch}:refs/remotes/{name}"]
    remote = "origin" if "origin" in remotes else remotes[0]
    if re.fullmatch(r"[0-9a-f]{40,64}", name):
        return [remote, name]
    if re.fullmatch(r"[0-9a-f]{7,}|v?\d.*", name):
        return ["--tags", remote, f"+refs/heads/*:refs/remotes/{remote}/*"]
    return [remote, f"{name}:{name}"]


def commits_in(checkout: Path, revisions: str) -> list[str]:
    """Return a range's first-parent commits, oldest first. A single revision gives only that commit."""
    walk = [] if ".." in revisions else ["--no-walk"]
    try:
        listed = git_text(checkout, "rev-list", "--first-parent", *walk, "--end-of-options", revisions, "--")
    except PerfcoreError:
        raise PerfcoreError(
            f"{revisions!r} is neither a commit nor a range, such as HEAD~3..HEAD, of this repository. "
            + remedy_for_unknown(checkout, revisions)
        ) from None
    if not listed:
        raise PerfcoreError(f"The range {revisions!r} contains no commits. Put the older end first.")
    return listed.split()[::-1]


def tree_of(repository: Path, commit: str) -> dict[str, tuple[str, str]]:
    """Return the git mode and object hash of each file and folder in a commit, keyed by path."""
    try:
        listed = os.fsdecode(git(repository, "ls-tree", "-r", "-t", "-z", "--full-tree", commit))
    except PerfcoreError as error:
        raise lacking_files(repository, commit, error) from None
    entries = (entry.partition("\t") for entry in listed.split("\0") if entry)
    return {name: (details.split()[0], details.split()[2]) for details, _, name in entries}


def lacking_files(repository: Path, commit: str, cause: PerfcoreError) -> PerfcoreError:
    """Return the error to raise when a partial clone is missing a commit's files and fetching them failed."""
    remote = "origin"
    with suppress(PerfcoreError):
        remote = git_text(repository, "config", "--get-regexp", r"^remote\..*\.promisor$").split(".")[1]
    fetch = shlex.join(["git", "fetch", "--refetch", "--no-filter", remote, commit])
    return PerfcoreError(
        f"{repository} lacks files of the commit {commit[:8]}, and could not fetch them ({cause}). "
        f"When the remote is reachable, run `{fetch}`."
    )


def check_out(repository: Path, commit: str, copy: Path) -> None:
    """Create a repository in `copy` with that commit checked out.

    The copy has the tags and the history, from which many builds derive their version. It is not made with
    `git clone`, which takes only the local branches of a shallow repository. Instead it reads the original's
    objects through git's alternates file.
    """
    try:
        # Counting a commit's lines makes a partial clone fetch all its files at once. The copy cannot fetch.
        empty_tree = git_text(repository, "hash-object", "-t", "tree", os.devnull)
        git(repository, "diff-tree", "-r", "--shortstat", empty_tree, commit)
    except PerfcoreError as error:
        raise lacking_files(repository, commit, error) from None
    shared = repository / git_text(repository, "rev-parse", "--git-common-dir")
    hashing = git_text(repository, "rev-parse", "--show-object-format")
    git(repository, "init", "--quiet", "--template=", f"--object-format={hashing}", "--", str(copy))
    (copy / ".git/objects/info/alternates").write_bytes(
        os.fsencode("\n".join([str(shared / "objects"), *_borrowed_folders]))
    )
    tags = git(repository, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags/")
    (copy / ".git/packed-refs").write_bytes(tags)
    if (shared / "shallow").exists():
        shutil.copy(shared / "shallow", copy / ".git")
    # Git LFS fetches its files from this remote.
    git(copy, "remote", "add", "origin", str(repository))
    git(copy, "checkout", "--quiet", "--detach", commit)
    for name, (mode, pinned) in tree_of(repository, commit).items():
        if mode == SUBMODULE and (repository / name / ".git").exists():
            check_out(repository / name, pinned, copy / name)
        elif mode == SUBMODULE and not _is_left_out(repository, name):
            raise PerfcoreError(
                f"The submodule {name} is empty, so {commit[:8]} cannot be checked out completely. "
                "Run `git submodule update --init`, or if the code does not need it, "
                f"`git config submodule.{name}.update none`."
            )


def _is_left_out(repository: Path, submodule: str) -> bool:
    return git_text(repository, "config", "--default=", f"submodule.{submodule}.update") == "none"


def export_package(checkout: Path, commit: str, folder: Path) -> Path:
    """Write only the commit's `perfcore` package into `folder`, without touching the working tree."""
    package = folder / "perfcore"
    if git(checkout, "ls-tree", commit, "perfcore"):
        with tarfile.open(fileobj=io.BytesIO(git(checkout, "archive", commit, "perfcore"))) as archive:
            # Extraction filters exist from Python 3.11.4, and later versions warn if none is set.
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(folder)
    # If the commit predates the package, create an empty one, or an installed perfcore would be imported.
    package.mkdir(parents=True, exist_ok=True)
    (package / "__init__.py").touch()
    return package
