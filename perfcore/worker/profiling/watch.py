"""A watch over a fork and the interpreters that it starts, and what is made of their common log."""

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
    """The variables under which a new interpreter is watched. They take the place of its `python_path`."""
    folders = [os.path.dirname(sitecustomize.__file__), python_path]
    order = marshal.dumps((what, log, list(arguments), pause_log)).hex()
    return {"PYTHONPATH": os.pathsep.join(filter(None, folders)), sitecustomize.ORDER: order}


def records_in(log: Any) -> Iterator[Any]:
    """The whole records of an open log, from where it stands."""
    with suppress(EOFError, ValueError):
        while True:
            yield marshal.load(log)


class Watcher:
    """Starts to watch. The log is in the side's scratch folder, since each run empties the temporary one."""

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
        """Return where the step's timed calls have spent their time since the last such question."""
        return self._reader.samples(records_in(self._log), os.getpid(), None)
