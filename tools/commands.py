"""Functions that the tools share to run perfcore's command line and to select cases for it."""

import json
import re
import subprocess
import sys
from collections.abc import Iterable
from typing import Any

from perfcore.support.errors import PerfcoreError
from perfcore.support.files import PACKAGE
from perfcore.workloads import cases
from perfcore.workloads.reported import header_of

_TRAINING = ("lac.update/", "l2hmc.train_step/")
# The Findings page says in which release this case became slower, so it must be measured on every release.
_FOR_FINDINGS = ("lac.cycle/tf_eager/small",)


def perfcore_json(*arguments: str) -> Any:
    """Run a perfcore command and return its JSON report. Its progress messages go to standard error."""
    done = subprocess.run([sys.executable, "-m", "perfcore", *arguments, "--json"], stdout=subprocess.PIPE)
    if not done.stdout:
        raise PerfcoreError(f"`perfcore {arguments[0]}` gave no report, for the reason above.")
    return json.loads(done.stdout)


def mapped_cases(framework: str | None = None) -> list[str]:
    """Return the cases measured on every release: the headline, `keras` and `reported` cases."""
    chosen = []
    for name, case in cases().items():
        is_mapped = case.headline or case.workload in ("keras", "reported") or name in _FOR_FINDINGS
        if is_mapped and framework in (None, case.mode.framework):
            chosen.append(name)
    return chosen


def threaded_cases(framework: str | None = None) -> list[str]:
    """Return the cases also measured with all threads: models, training, and reports that need threads."""
    chosen = []
    for name in mapped_cases(framework):
        case = cases()[name]
        if case.operation.file:
            header = header_of(PACKAGE / "workloads" / case.workload / case.operation.file)
            if "Threads" in header:
                chosen.append(name)
        elif case.workload == "models" or name.startswith(_TRAINING):
            chosen.append(name)
    return chosen


def only(names: Iterable[str]) -> list[str]:
    """Return the `--bench` options that select exactly these cases."""
    return [f"--bench=^{re.escape(name)}$" for name in names]
