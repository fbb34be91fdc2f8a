"""Reads the trace files of JAX's profiler. They are in Chrome's JSON format, so protobuf is not needed."""

from __future__ import annotations

import glob
import gzip
import json
import os
import tempfile
from collections.abc import Iterator
from typing import Any, Callable

from . import ProfilerSpan

_MICROSECOND = 1e-6
# The name prefixes of events to ignore: Python function calls, and markers for the end of an operator.
_LEFT_OUT = ("$", "end: ")
_RUNS = "TfrtCpuExecutable::ExecuteHelper"


def spans_in(record: Callable[[str], None]) -> list[ProfilerSpan]:
    """Call `record` to write profiler traces to a temporary folder, and return their timed events."""
    events = []
    with tempfile.TemporaryDirectory() as folder:
        record(folder)
        for file in glob.glob(os.path.join(glob.escape(folder), "**", "*.trace.json.gz"), recursive=True):
            with gzip.open(file) as stream:
                events += json.load(stream)["traceEvents"]
    timed = (each for each in events if each.get("dur") and not each["name"].startswith(_LEFT_OUT))
    return list(_spans(sorted(timed, key=lambda each: (each["pid"], each["tid"], each["ts"], -each["dur"]))))


def _spans(events: list[Any]) -> Iterator[ProfilerSpan]:
    """Convert trace events, which must be sorted by thread and then by start time, to `ProfilerSpan`s."""
    has_operators = any("hlo_op" in each.get("args", ()) for each in events)
    for event, following in zip(events, [*events[1:], None]):
        name = event["name"]
        end = event["ts"] + event["dur"]
        within = following["name"] if following and event["ts"] <= following["ts"] < end else ""
        if "hlo_op" in event.get("args", ()):
            name = f"XLA's {name.partition('.')[0]}"
            is_operator = True
        # XLA's older runtime compiles a program into a single function, so it records no operators.
        elif name == _RUNS and not has_operators:
            name = "XLA's whole program"
            is_operator = True
        # Some calls are recorded twice, one within the other.
        elif within == name:
            continue
        else:
            is_operator = False
        yield ProfilerSpan(event["ts"] * _MICROSECOND, event["dur"] * _MICROSECOND, name, is_operator)
