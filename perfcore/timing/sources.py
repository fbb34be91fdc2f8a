"""The user's files that some results came from, and whether they are still as they were."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from perfcore.support.files import PACKAGE, home
from perfcore.timing.plans import Target

# In place of a file's size and date: it was written while the command ran, so either version may have run.
_WRITTEN_MEANWHILE = "written meanwhile"
_MOST_DATA_FILES = 5000
_JUST_WRITTEN_SECONDS = 2


def editable_files(target: Target, loaded: Iterable[str]) -> set[str]:
    """Those of the files that a side loaded which the user may edit: not our copies, nor our worker."""
    ours = tuple(f"{folder}{os.sep}" for folder in (home(), target.launcher.package))
    return {
        file for file in loaded if file.startswith(f"{PACKAGE / 'workloads'}") or not file.startswith(ours)
    }


def data_files(folders: Iterable[Path]) -> list[Path]:
    """Return the files in the folders that a script runs from, any of which it may read.

    One that was written a moment ago is left out, since it is probably this command's own log.
    """
    walked = (file for folder in dict.fromkeys(folders) for file in _visible_files(folder))
    settled = time.time() - _JUST_WRITTEN_SECONDS
    found = []
    for file in islice(walked, _MOST_DATA_FILES):
        with suppress(OSError):
            if file.stat().st_mtime < settled:
                found.append(file)
    return found


def _visible_files(folder: Path) -> Iterator[Path]:
    for place, folders, files in os.walk(folder):
        visible = (name for name in sorted(folders) if not name.startswith((".", "__pycache__")))
        folders[:] = [name for name in visible if not _is_of_a_tool(Path(place, name))]
        yield from (Path(place, name) for name in sorted(files) if not name.startswith("."))


def _is_of_a_tool(folder: Path) -> bool:
    return folder == home() or os.path.exists(folder / "pyvenv.cfg")


class Sources:
    """Each file's size and date, as this command or the one that it resumes found them."""

    def __init__(self, stamps: Mapping[str, str]) -> None:
        self.stamps, self._began = dict(stamps), time.time_ns()

    def add(self, files: Iterable[str | Path]) -> None:
        for file in map(str, files):
            with suppress(OSError):
                young = os.stat(file).st_mtime_ns > self._began
                self.stamps.setdefault(file, _WRITTEN_MEANWHILE if young else _stamp(file))

    def first_changed(self) -> str | None:
        for file, stamp in self.stamps.items():
            try:
                if _stamp(file) != stamp:
                    return file
            except OSError:
                # A framework writes modules of its own, and removes them when it ends.
                if stamp != _WRITTEN_MEANWHILE:
                    return file
        return None


def _stamp(file: str) -> str:
    status = os.stat(file)
    return f"{status.st_size} {status.st_mtime_ns}"
