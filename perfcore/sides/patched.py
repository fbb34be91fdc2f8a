"""Sides in which some source files of a project or a package are replaced. The originals stay as they are."""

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
    """The files and folders of a project or a package: some `entries` of a `folder`."""

    folder: Path
    entries: Sequence[str]

    @classmethod
    def of_folder(cls, folder: Path) -> "CodeTree":
        return cls(folder, os.listdir(folder))

    def name_of(self, file: str) -> str | None:
        """Return the path within the tree of one of its files, which may be given by a link to it."""
        name = os.path.relpath(os.path.realpath(file), os.path.realpath(self.folder))
        return name if any(f"{name}/".startswith(f"{each}/") for each in self.entries) else None


def patched_side(side: PreparedSide, tree: CodeTree, files: Mapping[str, bytes]) -> ResolvedSide:
    """Return the side with these contents for some files of the tree. It lasts while the side is prepared."""
    copy = Path(tempfile.mkdtemp(dir=side.scratch))
    linked_copy(copy, tree.folder, tree.entries, files)
    if files:
        # Or each run would compile them, and a whole program would be charged for that.
        output_of([side.environment.python, "-ISm", "compileall", "-q", *(copy / name for name in files)])
    paths = side.side.paths
    moved = [
        copy / each.relative_to(tree.folder) if each.is_relative_to(tree.folder) else each for each in paths
    ]
    return replace(side.side, paths=tuple(moved) if moved != list(paths) else (*paths, copy))
