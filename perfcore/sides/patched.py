"""Making a side in which some source files are replaced. The original files are not modified."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from perfcore.environments.linking import linked_copy
from perfcore.sides.prepared import PreparedSide
from perfcore.sides.side import ResolvedSide
from perfcore.support.processes import output_of


@dataclass(frozen=True)
class CodeTree:
    """The code of a project or a package: the files and subfolders of `folder` named in `entries`."""

    folder: Path
    entries: Sequence[str]

    @classmethod
    def of_folder(cls, folder: Path) -> "CodeTree":
        return cls(folder, os.listdir(folder))

    def name_of(self, file: str) -> str | None:
        """Return a file's path relative to the tree, following symlinks, or None if it is outside."""
        name = os.path.relpath(os.path.realpath(file), os.path.realpath(self.folder))
        return name if any(f"{name}/".startswith(f"{each}/") for each in self.entries) else None


def patched_side(side: PreparedSide, tree: CodeTree, files: Mapping[str, bytes]) -> ResolvedSide:
    """Return a copy of the side that runs with some of the source files in `tree` replaced.

    `files` maps paths relative to the tree to their new contents. The copy is kept in the scratch folder of
    `side`, so it can be used only while `side` stays prepared.
    """
    copy = Path(tempfile.mkdtemp(dir=side.scratch))
    linked_copy(copy, tree.folder, tree.entries, files)
    if files:
        # Compile the files now. Otherwise each run would, and that would count in a whole program's time.
        output_of([side.environment.python, "-ISm", "compileall", "-q", *(copy / name for name in files)])
    paths = side.side.paths
    moved = [
        copy / each.relative_to(tree.folder) if each.is_relative_to(tree.folder) else each for each in paths
    ]
    return replace(side.side, paths=tuple(moved) if moved != list(paths) else (*paths, copy))
