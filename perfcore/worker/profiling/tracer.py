"""A tracing profiler that times every function call by call path. The host subtracts the tracing overhead."""

from __future__ import annotations

import os
import resource
import sys
from time import perf_counter, process_time
from types import FrameType
from typing import Any, Callable

from .. import frameworks
from ..protocol import RawProfile, encode
from . import naming

# A gap between events that is this long may include time in which another process used the core.
_LONG_GAP_SECONDS = 0.0005
# Subtrees with less than this share of the total time are merged into their caller.
_NEGLIGIBLE_SHARE = 0.0002


class _TraceNode:
    __slots__ = ("calls", "children", "function", "line", "parent", "seconds", "watch")

    def __init__(self, parent: _TraceNode | None, function: Any, line: int = 0, watch: Any = None) -> None:
        self.parent = parent or self
        self.function = function
        # The line in the caller from which the first call was made.
        self.line = line
        self.watch = watch
        self.children: dict[Any, _TraceNode] = {}
        self.seconds = 0.0
        self.calls = 0


class Tracer:
    """A `sys.setprofile` profiler that builds a call tree with the time and call count of each node.

    It also lets `FrameworkHooks` inspect the frames of selected functions, for example to detect compilation.
    """

    def __init__(self) -> None:
        self.calls = 0
        self.root = _TraceNode(None, None)
        self.hooks = [each() for each in frameworks.hook_classes()]
        self.names = naming.Names()
        self._hook, self._reset = self._make_hook()
        # Do not trace forked children. That would slow them for nothing, and make the parent wait longer.
        os.register_at_fork(after_in_child=lambda: sys.setprofile(None))

    def run(self, step: Callable[[], Any], calls: int) -> None:
        self.calls += calls
        self._reset(self.root)
        sys.setprofile(self._hook)
        try:
            for _ in range(calls):
                step()
        finally:
            sys.setprofile(None)

    def resume(self, at_top: bool = False) -> None:
        """Resume tracing after `sys.setprofile(None)`, without counting the time in between.

        Tracing continues at the current node of the call tree, or at the root if `at_top` is true.
        """
        self._reset(self.root if at_top else None)
        sys.setprofile(self._hook)

    def _make_hook(self) -> tuple[Callable[[FrameType, str, Any], None], Callable[[_TraceNode | None], None]]:
        # The hook is a closure because closure variables are faster to access than attributes.
        node = self.root
        last = 0.0
        clock = perf_counter
        names = self.names
        hooks = self.hooks
        idle = StolenTime()

        def hook(frame: FrameType, event: str, called: Any) -> None:
            nonlocal node, last
            gap = clock() - last
            node.seconds += gap if gap < _LONG_GAP_SECONDS else gap - idle.stolen(gap)
            if event == "call":
                child = node.children.get(id(frame.f_code))
                if child is None:
                    watch = next(filter(None, (each.watcher(frame.f_code) for each in hooks)), None)
                    line = frame.f_back.f_lineno if frame.f_back else 0
                    child = _TraceNode(node, names.of_frame(frame), line, watch)
                    node.children[id(frame.f_code)] = child
                if child.watch:
                    child.watch(frame)
                node = child
                node.calls += 1
            elif event == "c_call":
                child = node.children.get(called.__name__)
                if child is None:
                    child = _TraceNode(node, names.of_native(called), frame.f_lineno)
                    node.children[called.__name__] = child
                node = child
                node.calls += 1
            elif event == "return":
                # Search for the returning function's node. Just popping one node would shift every later path
                # after a missed return event.
                code = frame.f_code
                above = node
                while above.function and above.function.code is not code:
                    above = above.parent
                node = above.parent if above.function else node
            elif node.function and not node.function.code:
                node = node.parent
            last = clock()

        def reset(start: _TraceNode | None) -> None:
            nonlocal node, last
            idle.stolen(0)
            node = start or node
            last = clock()

        return hook, reset

    def report(self) -> RawProfile:
        nodes = [self.root]
        for node in nodes:
            nodes.extend(node.children.values())
        gaps = {node: node.calls + sum(child.calls for child in node.children.values()) for node in nodes}
        own = {node: node.seconds for node in nodes}
        whole = dict(own)
        for node in reversed(nodes[1:]):
            whole[node.parent] += whole[node]
            node.function.calls += node.calls
        kept = {self.root: 0}
        for node in nodes[1:]:
            if whole[node] >= _NEGLIGIBLE_SHARE * whole[self.root]:
                kept[node] = len(kept)
        for node in reversed(nodes):
            if node not in kept:
                own[node.parent] += own[node]
                gaps[node.parent] += gaps[node]
        functions, notes = self.names.labelled(self.hooks, max(self.calls, 1))
        calls = [each.calls for each in self.names.seen]
        tree = [[kept[n.parent], n.function and n.function.index, own[n], gaps[n]] for n in kept]
        modules = sorted({name.partition(".")[0] for name in list(sys.modules)})
        found = RawProfile(self.calls, functions, calls, tree, _gap_cost(), modules, notes)
        found.call_sites = _call_sites(nodes)
        return found

    def encoded_report(self) -> str:
        return encode(self.report())


def _call_sites(nodes: list[_TraceNode]) -> list[Any]:
    """Return [caller, callee, line, count] for each pair of functions in the call tree.

    If the direct caller is a native function, the nearest Python caller is used.
    """
    sites: dict[tuple[int, int], list[int]] = {}
    for node in nodes:
        caller = node.parent
        while caller.function and not caller.function.code:
            caller = caller.parent
        if caller.function:
            site = sites.setdefault((caller.function.index, node.function.index), [node.line, 0])
            site[1] += node.calls
    return [[*ends, *site] for ends, site in sites.items()]


class StolenTime:
    """Measures how long this process was ready to run while other processes were using its core."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self._waits = 0

    def stolen(self, most: float) -> float:
        """Return how many seconds other processes have used this core since the last call, capped at `most`.

        The estimate is wall time minus CPU time. Return 0 if this process has blocked since the last call,
        because the estimate would then include the time spent blocked.
        """
        before = self._seconds
        waits = self._waits
        self._seconds = perf_counter() - process_time()
        self._waits = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
        if self._waits > waits:
            return 0
        return min(most, max(0, self._seconds - before))


def _gap_cost() -> float:
    """Return the seconds of overhead that tracing adds for each call or return event.

    The overhead is measured by calling an empty function with and without tracing.
    """

    def nothing(first: int = 0, second: int = 0) -> None:
        pass

    costs = []
    for _ in range(5):
        tracer = Tracer()
        start = perf_counter()
        for _ in range(500):
            nothing()
        plain = perf_counter() - start
        tracer.run(nothing, 500)
        traced = tracer.root.seconds + sum(node.seconds for node in tracer.root.children.values())
        costs.append((traced - plain) / 1000)
    return max(0.0, sorted(costs)[2])
