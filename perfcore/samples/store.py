"""Access to the cache of measurements for one run of perfcore.

A run normally reuses all the cached measurements of a comparison, whichever command made them.
But a user who repeats a finished command wants an independent result, so that run ignores what
was cached before it. A repeat is recognised by a key made of the command's inputs and the
current directory. The code calls this key the "question".
"""

import os
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from perfcore.samples.contents import digest, digest_of_folder
from perfcore.samples.database import drop_old_rows, execute

# When a run ignores the stored pairs: if its question was answered before, always, or never.
Afresh = Literal["if answered", "always", "never"]

_OUTPUTS = "outputs"


@dataclass
class PairStore:
    """The cache of measurements, as seen by one run of perfcore.

    The cache keeps each comparison's timings, in one record for each time that its two sides were started.
    A further record holds the details of the first of these, with its warnings and the files that it used.
    Timings that were stored before the time `since` are ignored.

    `run` is the run's id, and `began` is its start time. `question` is a hash of the command's
    inputs, by which a resumed run finds the work that is already finished.
    """

    question: str
    since: float
    run: str = field(default_factory=lambda: uuid.uuid4().hex[:12])
    began: float = field(default_factory=time.time)
    has_resumed: bool = False
    _folders: dict[Path, str] = field(default_factory=dict)

    def comparison(self, key: str) -> bytes | None:
        for (data,) in execute("SELECT data FROM comparisons WHERE key = ?", [key]):
            with suppress(zlib.error):
                return zlib.decompress(data)
        return None

    def pairs(self, key: str) -> list[bytes]:
        rows = execute("SELECT data FROM pairs WHERE key = ? AND time >= ? ORDER BY time", [key, self.since])
        return [data for (data,) in rows]

    def describe(self, key: str, data: bytes) -> None:
        execute("REPLACE INTO comparisons VALUES (?, ?, ?)", [key, time.time(), zlib.compress(data, 1)])

    def add_pair(self, key: str, data: bytes) -> None:
        execute("INSERT INTO pairs VALUES (?, ?, ?)", [key, time.time(), data])

    def forget(self, key: str) -> None:
        execute("DELETE FROM pairs WHERE key = ?", [key])

    def mark(self, item: object) -> None:
        """Record that this command has finished `item`, so that a resumed run can skip it.

        The item's result is not stored here.
        """
        execute("REPLACE INTO marks VALUES (?, ?, ?)", [self.question, time.time(), digest(item)])

    def was_marked(self, item: object) -> bool:
        """Return whether an earlier, interrupted run of this command recorded the work `item` as done."""
        values = [self.question, digest(item), self.began]
        return bool(execute("SELECT 1 FROM marks WHERE key = ? AND item = ? AND time < ?", values))

    def contents_of(self, folder: Path) -> str:
        """Return a digest of a folder's files, for use in cache keys. It is computed once per run.

        If the folder has too many files to list, the run's id is returned instead. Measurements that depend
        on the folder are then never reused by another run.
        """
        if folder not in self._folders:
            outputs = {path for (path,) in execute("SELECT item FROM marks WHERE key = ?", [_OUTPUTS])}
            self._folders[folder] = digest_of_folder(folder, outputs) or self.run
        return self._folders[folder]


@contextmanager
def answering(question: object, afresh: Afresh = "if answered") -> Iterator[PairStore]:
    """Yield the cache of measurements for one run of a command, whose inputs are `question`.

    If the `with` block ends without an exception, the command is recorded as finished. Repeating an
    unfinished command resumes it.

    `afresh` says when a new run ignores the measurements that are already cached: "always",
    "never", or "if answered", which means only if the same command has finished before.
    """
    drop_old_rows()
    _note_own_output()
    key = digest((os.getcwd(), question))
    since = time.time() if afresh == "always" else 0
    for earlier, is_finished in execute("SELECT since, is_finished FROM questions WHERE key = ?", [key]):
        if afresh != "never":
            since = time.time() if is_finished else earlier
    execute("REPLACE INTO questions VALUES (?, ?, ?, 0)", [key, time.time(), since])
    yield PairStore(key, since)
    execute("UPDATE questions SET is_finished = 1 WHERE key = ?", [key])
    execute("DELETE FROM marks WHERE key = ?", [key])


def _note_own_output() -> None:
    """Record the files to which stdout and stderr are redirected, so that folder digests ignore them."""
    for descriptor in (1, 2):
        path = os.path.realpath(f"/dev/fd/{descriptor}")
        if os.path.isfile(path) and path.isprintable():
            execute("REPLACE INTO marks VALUES (?, ?, ?)", [_OUTPUTS, time.time(), path])
