"""Safe updates of the site's output folder.

The folder may also hold the user's files, so a build replaces or deletes only what the last build wrote.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from perfcore.site.names import slug
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import read_json, write_atomically
from perfcore.support.units import first_few

# This file lists the files that the last build wrote.
MANIFEST = "perfcore-site.json"
_IN_EVERY_SITE = ("index.html", "method.html")


def front_page_of(folder: Path, machine: str) -> Path:
    """Return the path of the machine's front page.

    The first machine has no folder of its own, and uses the front page of the whole site.
    """
    own = folder / "machines" / slug(machine) / "index.html"
    return own if own.exists() else folder / "index.html"


def files_of_last_build(folder: Path) -> set[str]:
    """Return the paths of the files that the last build wrote, according to its manifest.

    Paths that lead outside the folder are ignored. The set is empty if the manifest is unreadable.
    """
    try:
        names = read_json(folder / MANIFEST)["files"]
        top = folder.resolve()
        return {name for name in names if (folder / name).resolve().is_relative_to(top)}
    except (OSError, ValueError, KeyError, TypeError):
        return set()


def require_own_folder(
    folder: Path, names: Iterable[str] = _IN_EVERY_SITE, replaces_asv: bool = True
) -> None:
    """Raise an error if writing the named files would overwrite a file that perfcore did not write.

    With `replaces_asv`, asv's own front page may be overwritten, since asv regenerates it at every build.
    """
    ours = files_of_last_build(folder)
    if replaces_asv and all((folder / name).exists() for name in ("asv.js", "index.json")):
        ours.add("index.html")
    if theirs := [name for name in names if name not in ours and os.path.lexists(folder / name)]:
        raise PerfcoreError(
            f"{folder} holds {first_few(theirs, 5)}, which perfcore did not build and would overwrite. "
            'Move that away, or choose another folder with `perfcore site -o` or "html_dir" in asv.conf.json.'
        )


def move_into_place(folder: Path, draft: Path, names: list[str], kept: list[str]) -> None:
    """Move the drafted files into the folder, and delete the last build's other files except `kept`.

    New files are moved first and stale files are deleted last, so no link is ever broken.
    """
    stale = sorted(files_of_last_build(folder) - {*names, *kept})
    write_atomically(folder / MANIFEST, json.dumps({"format": 1, "files": [*names, *kept, *stale]}))
    for name in sorted(names, key=lambda name: ((folder / name).exists(), name == "index.html")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(folder / name)
    for name in stale:
        (folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            os.removedirs((folder / name).parent)
    write_atomically(folder / MANIFEST, json.dumps({"format": 1, "files": [*names, *kept]}))
