"""Runs a monitor from `watching/`, such as the stack sampler, and reads the log that it writes.

The monitor runs in the case's process and in every Python interpreter that this process starts.
"""

from __future__ import annotations

import marshal
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from ..protocol import Samples
from .samples import SampleReader
from .watching import sitecustomize


def variables_for(
    what: str, log: str, arguments: Sequence[Any], python_path: str, pause_log: str = ""
) -> dict[str, str]:
    """Return the environment variables that make every new interpreter start the module `watching/<what>.py`.

    The result includes a PYTHONPATH that extends `python_path`.
    """
    folders = [os.path.dirname(sitecustomize.__file__), python_path]
    encoded = marshal.dumps((what, log, list(arguments), pause_log)).hex()
    return {"PYTHONPATH": os.pathsep.join(filter(None, folders)), sitecustomize.WATCH_VARIABLE: encoded}


def records_in(log: Any) -> Iterator[Any]:
    """Yield the complete records in an open log file, starting at its current position."""
    with suppress(EOFError, ValueError):
        while True:
            yield marshal.load(log)


class Watcher:
    """A running monitor, such as the stack sampler, and a reader for its log.

    Creating an instance starts the monitor that `watching/<what>.py` defines. The log goes in the
    folder $PERFCORE_SCRATCH, because the usual temporary folder is emptied before each run.
    """

    def __init__(self, what: str, arguments: Sequence[Any]) -> None:
        descriptor, log = tempfile.mkstemp(dir=os.environ.get("PERFCORE_SCRATCH"))
        self._log = os.fdopen(descriptor, "rb")
        self._reader = SampleReader()
        os.environ.update(variables_for(what, log, arguments, os.environ.get("PYTHONPATH", "")))
        sitecustomize.start(what, log, arguments)

    def line_times(self) -> list[tuple[str, int, int, float]]:
        times: dict[tuple[str, int, int], float] = defaultdict(float)
        for record in records_in(self._log):
            for place, seconds in record.items():
                times[place] += seconds
        return [(*place, seconds) for place, seconds in times.items()]

    def samples(self) -> Samples:
        """Return where the case's timed calls have spent their time since this method was last called."""
        return self._reader.samples(records_in(self._log), os.getpid(), None)
