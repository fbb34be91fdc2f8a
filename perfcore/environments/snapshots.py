"""Snapshots of the working tree, saved when a comparison runs.

They let the user write `last` as a side, to compare the current edit with the previous one. Each snapshot is
a git commit. Its new objects are kept in PERFCORE_HOME, so the user's repository is never modified.
"""

import os
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from perfcore.environments.git import borrow_objects, git, git_text, head_of, repository_of
from perfcore.environments.project_copies import is_code, untracked_files
from perfcore.samples.contents import digest
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import home, write_atomically

LAST = "last"
# With a fixed author and date, the same files give the same commit, so its cached build is reused.
_AUTHOR = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in {"NAME": "perfcore", "EMAIL": "", "DATE": "2000-01-01T00:00:00Z"}.items()
}


@dataclass(frozen=True)
class Snapshot:
    """A saved copy of a git working tree, including its uncommitted edits.

    `tree` and `commit` are git hashes. Their objects are stored under the folder `snapshots`.
    """

    snapshots: Path
    tree: str
    commit: str

    def remember(self) -> None:
        """Record this snapshot as the latest, and delete all others except the previous one."""
        earlier = [each for each in _remembered(self.snapshots) if each.tree != self.tree]
        kept = [self, *earlier[:1]]
        write_atomically(self.snapshots / "latest", "".join(f"{each.tree} {each.commit}\n" for each in kept))
        for folder in self.snapshots.glob("*-objects"):
            if folder not in (each.objects for each in kept):
                shutil.rmtree(folder, ignore_errors=True)

    @property
    def objects(self) -> Path:
        return self.snapshots / f"{self.commit}-objects"


def previous_edit(project: Path) -> str:
    """Return a git commit that holds the working tree as it was before the latest edit.

    Each `perfcore compare` saves a snapshot of the working tree as a commit. The result is the most
    recent snapshot that differs from the current working tree.
    """
    now = snapshot_of(project)
    if now:
        for earlier in _remembered(now.snapshots):
            if earlier.tree != now.tree:
                borrow_objects(earlier.objects)
                return earlier.commit
    raise PerfcoreError(
        f"{LAST} is the working tree as it was at an earlier `perfcore compare`, and there has been none "
        "before your latest edit. Run `perfcore compare` now, and name `last` after the next edit."
    )


def snapshot_of(project: Path) -> Snapshot | None:
    """Save the working tree as a git commit. Return None if the project has no HEAD commit, or git fails."""
    top = repository_of(project)
    head = head_of(project)
    if not (top and head):
        return None
    snapshots = home() / "snapshots" / digest(str(project))
    snapshots.mkdir(parents=True, exist_ok=True)
    index, objects = git_text(top, "rev-parse", "--git-path", "index", "--git-path", "objects").splitlines()
    with tempfile.TemporaryDirectory(dir=snapshots) as scratch, suppress(PerfcoreError, OSError):
        own = Path(scratch, "objects")
        own.mkdir()
        variables = {
            "GIT_INDEX_FILE": shutil.copy2(top / index, scratch),
            "GIT_OBJECT_DIRECTORY": str(own),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": str(top / objects),
            **_AUTHOR,
        }

        def run(*arguments: str) -> str:
            return os.fsdecode(
                git(top, "-c", "core.splitIndex=false", *arguments, variables=variables)
            ).strip()

        run("add", "--update")
        run("update-index", "--add", "--", *(str(each) for each in untracked_files(project) if is_code(each)))
        tree = run("write-tree")
        commit = run("commit-tree", "--no-gpg-sign", "-p", head, "-m", "An earlier edit", tree)
        snapshot = Snapshot(snapshots, tree, commit)
        if not snapshot.objects.exists():
            own.rename(snapshot.objects)
        return snapshot
    return None


def _remembered(snapshots: Path) -> list[Snapshot]:
    with suppress(OSError, TypeError):
        listed = (
            Snapshot(snapshots, *line.split()) for line in (snapshots / "latest").read_text().splitlines()
        )
        return [each for each in listed if each.objects.exists()]
    return []
