"""A disk cache of the versions that requirements resolved to, to avoid repeated index queries."""

import hashlib
import json
import os
import platform
import time
from collections.abc import Mapping
from contextlib import suppress

from perfcore.support.errors import Outage
from perfcore.support.files import home, read_json, write_atomically

# Also increase this when the same question would resolve to different pins.
_FORMAT = 2
_KEPT_SECONDS = 7 * 24 * 3600


class Resolution:
    """A cache file that holds the versions that some requirements resolved to. It is safe to delete.

    The cache key is this platform plus `question`, which holds all the inputs of the resolution. Those may
    include an index's password, so only a hash of the key is stored.
    """

    def __init__(self, question: object) -> None:
        described = ascii((question, platform.machine(), platform.libc_ver()))
        self._path = home() / "resolutions" / f"{hashlib.sha256(described.encode()).hexdigest()[:32]}.json"

    def read(self) -> dict[str, str] | None:
        with suppress(OSError, ValueError, KeyError, TypeError):
            stored = read_json(self._path)
            if stored["format"] == _FORMAT:
                pins = dict(stored["pins"])
                os.utime(self._path)
                return pins
        return None

    def write(self, pins: Mapping[str, str]) -> None:
        with suppress(OSError, Outage):
            write_atomically(self._path, json.dumps({"format": _FORMAT, "pins": pins}))
            for path in self._path.parent.iterdir():
                if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    path.unlink()
