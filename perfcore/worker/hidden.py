"""Detects installed packages that are shadowed by a user's module of the same name."""

from __future__ import annotations

import glob
import os
import sys
from collections.abc import Mapping
from importlib.machinery import PathFinder

from . import prelude


def hidden_packages(own_files: Mapping[str, str]) -> dict[str, str]:
    """Find the user's modules that shadow an installed package of the same name.

    `own_files` maps the names of the user's loaded modules to their files. The result maps each shadowing
    file to the name and version of the shadowed package, such as `attrs-23.1.0`.
    """
    folders = [each for each in sys.path if each.endswith("-packages") and each.startswith(sys.prefix)]
    # The side's project, and packages that `explain` has swapped in, shadow installed packages on purpose.
    intended = tuple(folder + os.sep for folder in prelude.first_paths())
    found = {}
    for name, file in own_files.items():
        if "." not in name and not file.startswith(intended) and PathFinder.find_spec(name, folders):
            found[file] = _release_with(name, folders)
    return found


def _release_with(name: str, folders: list[str]) -> str:
    """Return the name and version of the distribution that installs module `name`, or "" if unknown."""
    for folder in folders:
        for record in glob.glob(os.path.join(glob.escape(folder), "*.dist-info", "RECORD")):
            with open(record, encoding="utf-8", errors="replace") as lines:
                if any(line.startswith((f"{name}/", f"{name}.")) for line in lines):
                    return os.path.basename(os.path.dirname(record))[: -len(".dist-info")]
    return ""
