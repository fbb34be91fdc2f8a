"""The pipes that connect the host and a worker. Both processes import this module."""

from __future__ import annotations

import json
import os
import select
import time
from typing import Any

from .protocol import decode, encode


class Channel:
    """One end of a pair of pipes that carry one JSON message per line.

    `mirror` is the folder that holds the worker's private copy of the user's files, if there is one. This
    prefix is removed from the paths in incoming messages, so that they name the user's original files.
    """

    def __init__(self, incoming: int, outgoing: int, mirror: str = "") -> None:
        self._mirror = json.dumps(mirror)[1:-1].encode()
        self.incoming = incoming
        self.outgoing = outgoing
        self._unread = b""

    def send(self, message: object) -> None:
        # The leading newline terminates any line that a killed process left half written.
        data = f"\n{encode(message)}\n".encode()
        while data:
            data = data[os.write(self.outgoing, data) :]

    def receive(self, timeout: float | None = None) -> Any:
        """Return the next message.

        Raise EOFError if the other end has closed, and TimeoutError after `timeout` seconds.
        """
        deadline = None if timeout is None else time.monotonic() + timeout
        while True:
            while b"\n" in self._unread:
                line, _, self._unread = self._unread.partition(b"\n")
                try:
                    return decode(line.replace(self._mirror, b"") if self._mirror else line)
                except ValueError:
                    continue
            if deadline is not None and not self.has_input(deadline - time.monotonic()):
                raise TimeoutError
            data = os.read(self.incoming, 1 << 16)
            if not data:
                raise EOFError
            self._unread += data

    def has_input(self, seconds: float) -> bool:
        """Wait up to `seconds`, and return whether data has arrived or the other end has closed."""
        waiting = select.poll()
        waiting.register(self.incoming)
        return bool(waiting.poll(max(0.0, seconds) * 1000))
