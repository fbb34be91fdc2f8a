"""The trace files that TensorFlow's profiler writes, in the XPlane format of XLA."""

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
_MOST_FOR_A_FUNCTION = 25e-6
# A compiled loop may leave millions. They are read in runs, so that those within others stay together.
_MOST_EVENTS = 100_000
_RUN = 1000


def spans_in(record: Callable[[str], None], formats: Sequence[str]) -> list[ProfilerSpan] | None:
    """The spans that `record` leaves in a folder. One of the modules in `formats` can read them."""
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
    """All the long events, and of very many short ones some runs, each with the number that it stands for."""
    every = len(events) // _MOST_EVENTS + 1
    durations = [each.duration_ps for each in events]
    long = max(durations, default=0) / _RUN
    for at, duration in enumerate(durations):
        if duration >= long or at // _RUN % every == 0:
            yield events[at], 1 if duration >= long else every


def _named(text: str, is_xla: bool) -> tuple[str, bool]:
    """What to call a span, and whether it is an operator: by its type, and not by its node in the graph."""
    if is_xla:
        return f"XLA's {text.partition('.')[0]}", True
    compiled = re.fullmatch(r"[^:]*:__inference_(\w+)_\d+", text)
    if compiled:
        return f"XLA's program for {compiled[1]}", True
    # oneDNN's kernels stand in for the usual ones under names of their own.
    of_graph = re.fullmatch(r"[^:]*:(?:_Mkl(?:Native)?)?(_?[A-Z]\w*)", text)
    return (of_graph[1], True) if of_graph else ("" if text.startswith("end: ") else text, False)


def _unseen_kernels(spans: Sequence[ProfilerSpan]) -> Iterator[ProfilerSpan]:
    """Those of eager operators that run as functions, as from 2.10 on, for which no span is recorded.

    What the cheapest type of operator takes in all is taken to be the cost of running any as a function.
    """
    runs: dict[str, list[ProfilerSpan]] = defaultdict(list)
    starts = [*(span.start for span in spans if span.is_operator), math.inf]
    name = ""
    for span in spans:
        if span.name.startswith("EagerLocalExecute: "):
            name = span.name.partition(": ")[2]
        elif span.name == "KernelAndDeviceFunc::Run" and name[:1].isupper():
            runs[name] += (
                [span] if starts[bisect_left(starts, span.start)] > span.start + span.seconds else []
            )
    means = (sum(span.seconds for span in own) / len(own) for own in runs.values() if own)
    cost = min([*means, _MOST_FOR_A_FUNCTION])
    for name, own in runs.items():
        for span in own:
            kernel = max(span.seconds - cost, 0)
            yield ProfilerSpan(span.start + (span.seconds - kernel) / 2, kernel, name, True, span.weight)
