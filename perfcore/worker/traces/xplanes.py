"""Reads the trace files of TensorFlow's profiler, which are in XLA's XPlane format."""

from __future__ import annotations

import glob
import importlib
import math
import os
import re
import tempfile
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Callable

from . import ProfilerSpan

_PICOSECOND = 1e-12
_MAX_FUNCTION_OVERHEAD = 25e-6
# A compiled loop may record millions of events. They are subsampled in contiguous runs, so that nested events
# stay together.
_MAX_EVENTS = 100_000
_RUN_LENGTH = 1000


def spans_in(record: Callable[[str], None], formats: Sequence[str]) -> list[ProfilerSpan] | None:
    """Call `record` with a temporary folder, and return the timed events in the traces that it writes.

    `formats` lists the modules that may define XSpace, the protobuf message of such a trace file.
    Return None if none of them can be imported.
    """
    for name in formats:
        with suppress(ImportError):
            space = importlib.import_module(name).XSpace()
            break
    else:
        return None
    with tempfile.TemporaryDirectory() as folder:
        record(folder)
        for file in glob.glob(os.path.join(glob.escape(folder), "**", "*.xplane.pb"), recursive=True):
            with open(file, "rb") as stream:
                space.MergeFromString(stream.read())
    spans = sorted(span for plane in space.planes for span in _spans(plane))
    return [*(span._replace(name=span.name.partition(": ")[0]) for span in spans), *_unseen_kernels(spans)]


def _spans(plane: Any) -> Iterator[ProfilerSpan]:
    of_xla = {key for key, each in plane.stat_metadata.items() if each.name == "hlo_op"}
    named: dict[int, tuple[str, bool]] = {}
    for line in plane.lines:
        for event, weight in _sampled(line.events):
            key = event.metadata_id
            if key not in named:
                is_xla = any(each.metadata_id in of_xla for each in event.stats)
                named[key] = _named(plane.event_metadata[key].name.partition("#")[0], is_xla)
            if event.duration_ps and named[key][0]:
                start = line.timestamp_ns * 1e-9 + event.offset_ps * _PICOSECOND
                yield ProfilerSpan(start, event.duration_ps * _PICOSECOND, *named[key], weight)


def _sampled(events: Any) -> Iterator[tuple[Any, int]]:
    """Yield (event, weight) for all long events, and for a subsample of short events if there are many.

    The weight is the number of events that the yielded event represents.
    """
    every = len(events) // _MAX_EVENTS + 1
    durations = [each.duration_ps for each in events]
    long = max(durations, default=0) / _RUN_LENGTH
    for at, duration in enumerate(durations):
        if duration >= long:
            yield events[at], 1
        elif at // _RUN_LENGTH % every == 0:
            yield events[at], every


def _named(text: str, is_xla: bool) -> tuple[str, bool]:
    """Convert the name of a profiler event to a display name, and return it with whether it is an operator.

    An operator's display name is its type, such as `MatMul`, and not the name of its graph node.
    """
    if is_xla:
        return f"XLA's {text.partition('.')[0]}", True
    compiled = re.fullmatch(r"[^:]*:__inference_(\w+)_\d+", text)
    if compiled:
        return f"XLA's program for {compiled[1]}", True
    # oneDNN replaces standard kernels with its own, whose names have an `_Mkl` prefix.
    of_graph = re.fullmatch(r"[^:]*:(?:_Mkl(?:Native)?)?(_?[A-Z]\w*)", text)
    if of_graph:
        return of_graph[1], True
    if text.startswith("end: "):
        return "", False
    return text, False


def _unseen_kernels(spans: Sequence[ProfilerSpan]) -> Iterator[ProfilerSpan]:
    """Yield estimated spans for the kernels of eager operators, where the profiler has recorded none.

    From TensorFlow 2.10 on, each eager operator runs inside a wrapper function, and only the wrapper gets a
    span. A kernel's time is estimated as the wrapper's span minus the wrapper's overhead. The fastest
    operator type does almost no work, so its mean duration serves as the estimate of that overhead.
    """
    runs: dict[str, list[ProfilerSpan]] = defaultdict(list)
    starts = [*(span.start for span in spans if span.is_operator), math.inf]
    name = ""
    for span in spans:
        if span.name.startswith("EagerLocalExecute: "):
            name = span.name.partition(": ")[2]
        elif span.name == "KernelAndDeviceFunc::Run" and name[:1].isupper():
            next_operator = starts[bisect_left(starts, span.start)]
            without_kernel = runs[name]
            if next_operator > span.start + span.seconds:
                without_kernel.append(span)
    means = (sum(span.seconds for span in own) / len(own) for own in runs.values() if own)
    cost = min([*means, _MAX_FUNCTION_OVERHEAD])
    for name, own in runs.items():
        for span in own:
            kernel = max(span.seconds - cost, 0)
            yield ProfilerSpan(span.start + (span.seconds - kernel) / 2, kernel, name, True, span.weight)
