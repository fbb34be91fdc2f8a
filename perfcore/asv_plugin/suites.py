"""Converting the benchmarks that asv has discovered into cases to measure at each commit."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

from perfcore.analyses.history.series import HistoryCase
from perfcore.results.asv_files import parameter_text
from perfcore.results.history_files import Slot
from perfcore.results.metrics import MEMORY, SIZE, TIME, Metric, metric_of
from perfcore.timing.plans import CaseRef
from perfcore.worker.protocol import CaseSpec, ReadFigures

_METRICS = {"time": TIME, "peakmemory": MEMORY, "memory": SIZE}


def suite_cases(benchmarks: Any, timeout: float) -> list[HistoryCase]:
    """Return a case for each selected benchmark and combination of parameters.

    Memory addresses are removed from the case names, so that they match the names that worker processes use.
    """
    return [
        HistoryCase(
            re.sub(r" at 0x[0-9a-f]+", "", slot.key), slot, timeout=timeout, metric=_metric(benchmark)
        )
        for benchmark in benchmarks.values()
        for slot in _selected(benchmarks, benchmark)
    ]


def non_workload_benchmarks(benchmarks: Any) -> list[str]:
    """Return the names of any custom benchmarks that were added to perfcore's own asv suite.

    perfcore's built-in benchmarks are recognised by their single parameter, `case`.
    """
    return [name for name, benchmark in benchmarks.items() if benchmark["param_names"] != ["case"]]


def built_in_cases(benchmarks: Any, known: Mapping[str, CaseRef], timeout: float | None) -> list[HistoryCase]:
    """Return the cases to measure for the selected asv benchmarks that run a built-in workload.

    The `track_` methods of an asv benchmark class are not separate cases. Their values are recorded
    while that class's `time_step` method is measured, so that the workload is set up only once.
    Peak memory is a separate case.
    """
    found: dict[str, HistoryCase] = {}
    wrapping = [each for each in benchmarks.items() if each[0] not in non_workload_benchmarks(benchmarks)]
    for name, benchmark in sorted(wrapping, key=lambda each: each[1]["type"] == "peakmemory"):
        owner = name.rpartition(".")[0]
        siblings = [each for key, each in benchmarks._all_benchmarks.items() if key.startswith(f"{owner}.")]
        tracked = [each for each in siblings if each["type"] == "track"]
        varying = [each for each in tracked if each.get("rounds", 1) > 1]
        folder = os.path.abspath(benchmarks.benchmark_dir)
        first = ReadFigures(folder, tuple(each["name"] for each in tracked))
        later = ReadFigures(folder, tuple(each["name"] for each in varying))
        for slot in _selected(benchmarks, benchmark):
            case = parameter_text(slot.parameters[0])
            spec = CaseSpec("builtin", case, arguments=(str(slot.version),))
            ref = replace(known.get(case, CaseRef(spec)), spec=spec, timeout=timeout or benchmark["timeout"])
            if benchmark["type"] == "peakmemory":
                memory = f"{case} (peak memory)"
                found[memory] = HistoryCase(memory, slot, known=replace(ref, metric=MEMORY), metric=MEMORY)
                if case in found:
                    found[case] = replace(found[case], beside=(slot,))
            else:
                figures = tuple(replace(slot, benchmark=each["name"]) for each in tracked)
                time_slot = replace(slot, benchmark=f"{owner}.time_step")
                found[case] = HistoryCase(case, time_slot, figures, replace(ref, figures=(first, later)))
    return list(found.values())


def _selected(benchmarks: Any, benchmark: Mapping[str, Any]) -> Iterator[Slot]:
    axes = tuple(map(tuple, benchmark["params"]))
    chosen = benchmarks.benchmark_selection[benchmark["name"]]
    places = None if chosen is None else set(chosen)
    for place, parameters in enumerate(product(*axes)):
        if places is None or place in places:
            yield Slot(benchmark["name"], benchmark["version"], parameters, axes)


def _metric(benchmark: Mapping[str, Any]) -> Metric:
    return _METRICS.get(benchmark["type"]) or metric_of("track", str(benchmark.get("unit") or "unit"))
