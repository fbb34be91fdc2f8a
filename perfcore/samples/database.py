"""The SQLite file that caches measurements.

Database errors are ignored, because a measurement that is lost can be taken again.
"""

import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from perfcore.support.files import home

_KEPT_SECONDS = 30 * 24 * 3600
# Past this size the older half of the comparisons is dropped.
_MOST_BYTES = 100_000_000
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS comparisons (key TEXT PRIMARY KEY, time REAL, data BLOB);
CREATE TABLE IF NOT EXISTS pairs (key TEXT, time REAL, data BLOB);
CREATE TABLE IF NOT EXISTS questions (key TEXT PRIMARY KEY, time REAL, since REAL, is_finished INTEGER);
CREATE TABLE IF NOT EXISTS marks (key TEXT, time REAL, item TEXT, PRIMARY KEY (key, item));
CREATE INDEX IF NOT EXISTS pairs_by_key ON pairs (key);
"""


def path_of_store() -> Path:
    return home() / "pairs-2.sqlite"


def execute(statement: str, values: Sequence[object] = ()) -> list[Any]:
    """Run one SQL statement in its own transaction, and return its rows, or no rows on a database error."""
    path = path_of_store()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.executescript(_SCHEMA)
            return connection.execute(statement, values).fetchall()
    except (OSError, sqlite3.OperationalError):
        return []
    except sqlite3.DatabaseError:
        # The file is damaged, so the next statement starts a new one.
        with suppress(OSError):
            path.unlink()
        return []


def drop_old_rows() -> None:
    oldest = time.time() - _KEPT_SECONDS
    with suppress(OSError):
        if path_of_store().stat().st_size > _MOST_BYTES:
            times = execute("SELECT time FROM comparisons ORDER BY time")
            if times:
                (median_time,) = times[len(times) // 2]
                oldest = max(oldest, median_time)
    for table in ("comparisons", "questions", "marks"):
        execute(f"DELETE FROM {table} WHERE time <= ?", [oldest])
    execute("DELETE FROM pairs WHERE key NOT IN (SELECT key FROM comparisons)")
