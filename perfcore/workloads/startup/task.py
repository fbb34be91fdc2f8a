"""The `startup` benchmarks, which time a new Python process that imports a framework.

The functions `numpy`, `torch` and so on each return the name of the module to import.
"""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path
from typing import Any, Callable

import numpy as np

from perfcore.workloads import process
from perfcore.workloads.needs import version_numbers
from perfcore.workloads.startup import oracle
from perfcore.workloads.task import Step, Task, require_close


def numpy() -> str:
    return "numpy"


def tensorflow() -> str:
    return "tensorflow"


def torch() -> str:
    return "torch"


def jax() -> str:
    return "jax"


class ImportTask(Task):
    starts_framework = False
    needs_warm_up = False
    matrix: Any = None

    def start(self, builder: Callable[[], str]) -> Step:
        self.module = builder()
        self.reports: list[dict[str, Any]] = []

        def step() -> Any:
            self.reports.append(self._run())
            return self.reports[-1]["answer"]

        return step

    def check(self, answer: Any) -> float:
        return require_close(
            "the version", version_numbers(answer)[:3], oracle.installed_version(self.module), 0
        )

    def check_training(self) -> None:
        if process.device() == "gpu":
            self._run("device")

    def metrics(self) -> dict[str, Callable[[], float]]:
        def typical(key: str) -> float:
            # Leave out the first process, which may have run with a cold disk cache.
            later = self.reports[1:]
            later += [self._run() for _ in range(2 - len(later))]
            return float(np.median([report[key] for report in later]))

        return {
            "python_calls": lambda: self._run("count")["calls"],
            "own_time": lambda: typical("seconds"),
            "peak_memory": lambda: typical("memory"),
        }

    def _run(self, *options: str) -> Any:
        program = str(Path(__file__).with_name("program.py"))
        command = [sys.executable, program, self.module, json.dumps(self.matrix), *options]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            said = done.stderr.strip().rpartition("\n")[2]
            raise RuntimeError(f"the fresh process ended with status {done.returncode}: {said}")
        return json.loads(done.stdout.splitlines()[-1])


class FirstOperationTask(ImportTask):
    """A task that imports the framework and then squares a 3 x 3 matrix."""

    def __init__(self, size: str, seed: int) -> None:
        super().__init__(size, seed)
        self.matrix = np.random.RandomState(seed).standard_normal((3, 3)).astype(np.float32).tolist()

    def check(self, answer: Any) -> float:
        return require_close("the product", answer, oracle.square(self.matrix), 1e-5, floor=1)
