"""A watch over a fork and the interpreters that it starts, and what is made of their common log."""

from __future__ import annotations

import marshal
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from ..protocol import Elsewhere
from .naming import Names
from .watching import sitecustomize

_CODE = ("co_filename", "co_name", "co_qualname", "co_firstlineno")


def variables_for(what: str, log: str, arguments: Sequence[Any], python_path: str) -> dict[str, str]:
    """The variables under which a new interpreter is watched. They take the place of its `python_path`."""
    folders = [os.path.dirname(sitecustomize.__file__), python_path]
    order = marshal.dumps((what, log, list(arguments))).hex()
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
        self._log, self._names = os.fdopen(descriptor, "rb"), Names()
        self._indexes: dict[tuple[int, int], int] = {}
        os.environ.update(variables_for(what, log, arguments, os.environ.get("PYTHONPATH", "")))
        sitecustomize.start(what, log, arguments)

    def line_times(self) -> list[tuple[str, int, int, float]]:
        times: dict[tuple[str, int, int], float] = defaultdict(float)
        for record in records_in(self._log):
            for place, seconds in record.items():
                times[place] += seconds
        return [(*place, seconds) for place, seconds in times.items()]

    def elsewhere(self, is_program: bool) -> Elsewhere:
        samples = [self._sample(*record) for record in records_in(self._log)]
        walls: dict[int, float] = defaultdict(float)
        for sample in samples:
            walls[sample.pid] += sample.wall
        children = [pid for pid in walls if pid != os.getpid()]
        own = max(children, key=walls.__getitem__, default=0) if is_program else os.getpid()
        samples = [each for each in samples if each.pid == own or each.pid in children]
        stacks: dict[tuple[bool, tuple[int, ...]], float] = defaultdict(float)
        for sample in samples:
            for is_main, stack, seconds in sample.threads:
                if sample.pid != own or not is_main:
                    stacks[sample.pid != own, stack] += seconds
        own_work = sum(t[2] for each in samples if each.pid == own for t in each.threads if t[0])
        idle = walls[own] - own_work - sum(each.cost for each in samples)
        listed = [(is_child, stack, seconds) for (is_child, stack), seconds in stacks.items()]
        return Elsewhere(self._names.described(), [*listed], own_work + max(idle, 0), max(idle, 0))

    def _sample(self, pid: int, wall: float, cost: float, functions: Any, threads: Any) -> SimpleNamespace:
        """A record of `watching/threads.py`, with its functions numbered as for all processes."""
        for number, (module, *code) in functions.items():
            self._indexes[pid, number] = self._names.add(
                SimpleNamespace(**dict(zip(_CODE, code))), module
            ).index
        threads = [(main, tuple(self._indexes[pid, n] for n in stack), cpu) for main, stack, cpu in threads]
        return SimpleNamespace(pid=pid, wall=wall, cost=cost, threads=threads)
