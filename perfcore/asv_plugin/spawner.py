"""Runs asv's benchmarks in forks of a worker, with one build for all the metrics of a case."""

import ast
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from asv import util
from asv.runner import Spawner

from perfcore.asv_plugin.environment import StoreEnvironment
from perfcore.timing.workers import Failed, Skipped, TimedOut, Worker, Workers


@dataclass(frozen=True)
class _Outcome:
    output: str
    status: int
    result: str = ""
    reason: str = ""


def case_of(benchmark: dict[str, Any], index: int) -> str | None:
    if benchmark["param_names"] != ["case"]:
        return None
    return str(ast.literal_eval(benchmark["params"][0][index]))


class ForkingSpawner(Spawner):  # type: ignore[misc]
    """asv names a run `benchmark-index`, where the index is that of the case in its parameters."""

    def __init__(self, env: StoreEnvironment, benchmarks: Any, rounds: list[int] | None) -> None:
        super().__init__(env, benchmarks.benchmark_dir)
        self._benchmarks = benchmarks
        # asv counts rounds down, and a benchmark with r rounds takes part in the last r.
        self._last_round = min(rounds or [1])
        self._workers = Workers(env.entered.python, env.variables(), env.package)
        self._ahead: dict[str, _Outcome] = {}
        self.failures: dict[str, str] = {}

    def run(
        self, name: str, params_str: str, profile_path: str, result_file_name: str, timeout: float, cwd: str
    ) -> tuple[str, int]:
        benchmark, _, index = name.partition("-")
        case = case_of(self._benchmarks[benchmark], int(index or 0))
        # A fork's peak memory leaves out the pages that it shares with the worker and never touches.
        if case is None or self._benchmarks[benchmark]["type"] == "peakmemory":
            spawned: tuple[str, int] = super().run(
                name, params_str, profile_path, result_file_name, timeout, cwd
            )
            return spawned
        if name not in self._ahead:
            # A profile is wanted of each benchmark in its turn.
            riders = self._tracked_beside(benchmark, int(index)) if profile_path == "None" else []
            self._measure(case, [name, *riders], params_str, profile_path, timeout, cwd)
        outcome = self._ahead.pop(name)
        Path(result_file_name).write_text(outcome.result)
        if outcome.status:
            self.failures[name] = outcome.reason
        return outcome.output, outcome.status

    def close(self) -> None:
        self._workers.close()

    def _tracked_beside(self, benchmark: str, index: int) -> list[str]:
        """The selected `track_` runs of the same case, which asv will ask for later."""
        owner = benchmark.rpartition(".")[0]
        return [
            f"{other}-{index}"
            for other, declared in sorted(self._benchmarks.items())
            if other > benchmark
            and other.startswith(f"{owner}.track_")
            and declared["params"] == self._benchmarks[benchmark]["params"]
            and declared.get("rounds", 1) >= self._last_round
            and index in self._benchmarks.benchmark_selection[other]
            and f"{other}-{index}" not in self._ahead
        ]

    def _measure(
        self, case: str, names: list[str], options: str, profile: str, timeout: float, cwd: str
    ) -> None:
        try:
            with self._workers.fork_for(case) as worker:
                for name in names:
                    self._ahead[name] = self._run_in(worker, [name, options, profile], timeout, cwd)
        except Skipped as skipped:
            # Before there was a fork in which asv could have said so itself.
            output = f"asv: skipped: {NotImplementedError(str(skipped))!r} "
            self._ahead.update(dict.fromkeys(names, _Outcome(output, 0, "NaN")))
        except Failed as failed:
            status = util.TIMEOUT_RETCODE if isinstance(failed, TimedOut) else 1
            for name in names:
                output = f"{failed.details}\n{failed}" if name == names[0] else str(failed)
                self._ahead.setdefault(name, _Outcome(output, status, reason=str(failed)))

    def _run_in(self, worker: Worker, arguments: list[str], timeout: float, cwd: str) -> _Outcome:
        with tempfile.NamedTemporaryFile("r") as result:
            worker.ask("asv", timeout, arguments=[self.benchmark_dir, *arguments, result.name], folder=cwd)
            return _Outcome(worker.output(), 0, result.read())
