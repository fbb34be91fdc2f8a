"""Around asv's `run_benchmarks`: our spawner, a core of its own, and a record of why a case has no time."""

import ast
import json
import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from asv import runner, util
from asv.commands import asv_profiling, find, run

from perfcore.asv_plugin import recording, saving
from perfcore.asv_plugin.environment import StoreEnvironment
from perfcore.asv_plugin.spawner import ForkingSpawner, case_of
from perfcore.asv_plugin.wrapping import wrap
from perfcore.support.errors import PerfcoreError
from perfcore.support.masking import without_secrets
from perfcore.timing.cores import claimed

# The call of `run_benchmarks` now in progress: asv tells `get_spawner` none of it.
_calls: list[tuple[Any, list[int] | None, dict[str, str | None]]] = []


def install() -> None:
    wrap(runner, "get_spawner", _get_spawner)
    wrap(run, "run_benchmarks", _run_benchmarks)
    wrap(find, "run_benchmarks", _run_for_find)
    wrap(asv_profiling, "run_benchmarks", _run_for_profile)


def _run_benchmarks(original: Callable[..., Any], benchmarks: Any, env: Any, **options: Any) -> Any:
    results, rounds = options.get("results"), options.get("run_rounds")
    reasons: dict[str, str | None] = {}
    if record := recording.record_of(results):
        if record.damaged:
            return results
        ours = isinstance(env, StoreEnvironment)
        record.environment = env.name, ours and env.entered.packages
        record.round, record.benchmarks = min(rounds or [1]), benchmarks
        record.before_saving = partial(_skip_new_cases, results, benchmarks, _cases_in(results))
        benchmarks = benchmarks.filter_out(recording.finished_before(results, record))
        if ours:
            saving.note(results, env.entered, reasons)
    _calls.append((benchmarks, rounds, reasons))
    try:
        results = original(benchmarks, env, **options)
    finally:
        _calls.pop()
    if record:
        record.before_saving()
    return results


def _skip_new_cases(results: Any, benchmarks: Any, known: dict[str, list[str]]) -> None:
    """asv fills in a case that is new to a stored result, and was not selected, as a failure."""
    for name, benchmark in benchmarks.items():
        if name in known and name in results.errcode and len(benchmark["params"]) == 1:
            values = results._results[name] = results._results[name] or [None] * len(benchmark["params"][0])
            for index, literal in enumerate(benchmark["params"][0]):
                if literal not in known[name] and index not in benchmarks.benchmark_selection[name]:
                    values[index] = math.nan


def _cases_in(results: Any) -> dict[str, list[str]]:
    return {name: (results.get_result_params(name) or [[]])[0] for name in results.get_all_result_keys()}


def _get_spawner(
    original: Callable[..., Any], env: Any, benchmark_dir: str, launch_method: str | None
) -> Any:
    benchmarks, rounds, reasons = _calls[-1]
    spawner: Any
    if isinstance(env, StoreEnvironment) and launch_method in (None, "auto"):
        spawner = ForkingSpawner(env, benchmarks, rounds)
    else:
        spawner = original(env, benchmark_dir, launch_method)
    launch = spawner.run

    def run_and_record(name: str, params_str: str, **options: Any) -> tuple[str, int]:
        asked = json.loads(params_str)
        cores = asked.get("cpu_affinity") or ()
        with claimed(len(cores) or 1, among=cores) as claim:
            pinned = json.dumps(asked | {"cpu_affinity": claim.cores})
            output, status = launch(name=name, params_str=pinned, **options)
        output = without_secrets(output)
        benchmark, _, index = name.partition("-")
        case = case_of(benchmarks[benchmark], int(index or 0))
        if case and benchmark.endswith(".time_step"):
            reasons[case] = (status and getattr(spawner, "failures", {}).get(name)) or _reason_in(
                output, status
            )
        return output, status

    spawner.run = run_and_record
    return spawner


def _reason_in(output: str, status: int) -> str | None:
    if status == util.TIMEOUT_RETCODE:
        return "timed out"
    if status:
        return output.strip().rpartition("\n")[2] or f"the interpreter exited with status {status}"
    skipped = re.search(r"^asv: skipped: NotImplementedError\((.+)\) $", output, re.MULTILINE)
    return str(ast.literal_eval(skipped[1])) if skipped else None


def _run_for_find(original: Callable[..., Any], benchmarks: Any, env: Any, **options: Any) -> Any:
    """asv would search on stored times of cases that were not asked for, and take NaN for a time."""
    results = _run_benchmarks(original, benchmarks, env, **options)
    if (record := recording.record_of(results)) and record.damaged:
        raise PerfcoreError("The search cannot go on without that commit.")
    stored = results.get_result_value

    def measured(name: str, params: Any) -> list[float | None]:
        selected = benchmarks.benchmark_selection[name]
        return [
            None if util.is_na(value) or (selected is not None and index not in selected) else value
            for index, value in enumerate(stored(name, params))
        ]

    results.get_result_value = measured
    return results


def _run_for_profile(original: Callable[..., Any], benchmarks: Any, env: Any, **options: Any) -> Any:
    results = _run_benchmarks(original, benchmarks, env, **options)
    if not all(map(results.has_profile, benchmarks)):
        raise PerfcoreError(f"There is no profile: the case failed or was skipped on {env.name}. See above.")
    return results
