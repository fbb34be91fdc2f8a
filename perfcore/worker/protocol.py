"""One JSON object a line, over a pair of pipes. Each request has one reply."""

from __future__ import annotations

import json
import os
import select
import signal
import time
from typing import Any, Dict

Message = Dict[str, Any]

# Makes a worker, or its fork, print where it is.
STACK_SIGNAL = signal.SIGUSR2


class Channel:
    def __init__(self, incoming: int, outgoing: int) -> None:
        self.incoming = incoming
        self.outgoing = outgoing
        self._unread = b""

    def send(self, message: Message) -> None:
        # The first newline ends any line that a killed process left half written.
        data = f"\n{json.dumps(message)}\n".encode()
        while data:
            data = data[os.write(self.outgoing, data) :]

    def receive(self, timeout: float | None = None) -> Message:
        """Raises EOFError once the other end has gone, and TimeoutError."""
        deadline = None if timeout is None else time.monotonic() + timeout
        while True:
            while b"\n" in self._unread:
                line, _, self._unread = self._unread.partition(b"\n")
                try:
                    message: Message = json.loads(line)
                except ValueError:
                    continue
                return message
            if deadline is not None:
                waiting = select.poll()
                waiting.register(self.incoming)
                if not waiting.poll(max(0.0, deadline - time.monotonic()) * 1000):
                    raise TimeoutError
            data = os.read(self.incoming, 1 << 16)
            if not data:
                raise EOFError
            self._unread += data
