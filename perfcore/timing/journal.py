"""The finished comparisons of a long command, kept until it ends so that it can resume."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from itertools import islice

from perfcore.results.hardware import this_hardware
from perfcore.sides.side import Side
from perfcore.support.files import read_json, write_whole
from perfcore.support.progress import say
from perfcore.timing.checklist import journal_file
from perfcore.timing.summary import Row

FORMAT = 1
_MOST_FILES = 5000

Key = tuple[str, ...]


class Journal:
    """It is named for the question and for the user's code, so a change to either starts afresh."""

    def __init__(self, question: object, sides: Iterable[Side]) -> None:
        identity = question, [(side, _state_of_code(side)) for side in sides], this_hardware()
        self._path = journal_file(identity, ".json")
        self.rows: dict[Key, Row] = {}
        # One that cannot be read costs only the time to measure again.
        with suppress(OSError, ValueError, KeyError, TypeError):
            stored = read_json(self._path)
            if stored["format"] == FORMAT:
                self.rows = {tuple(key): Row(**row) for key, row in stored["rows"]}
                say(f"Resuming: {len(self.rows)} comparisons were finished before.")

    def add(self, rows: dict[Key, Row]) -> None:
        self.rows |= rows
        listed = [(key, asdict(row)) for key, row in self.rows.items()]
        write_whole(self._path, json.dumps({"format": FORMAT, "rows": listed}))

    def close(self) -> None:
        self._path.unlink(missing_ok=True)


def _state_of_code(side: Side) -> list[tuple[str, int]]:
    folders = [side.project] if side.project and not side.commit else []
    files = [file for folder in folders for file in islice(folder.rglob("*.py"), _MOST_FILES)]
    if side.script:
        path = side.script.path
        files += [*path.rglob("*.py")] if path.is_dir() else [path, *path.parent.glob("*.py")]
    return sorted((str(file), file.stat().st_mtime_ns) for file in files if file.exists())
