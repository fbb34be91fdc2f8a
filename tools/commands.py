"""perfcore's command line, as the tools run it."""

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
# A finding says since when this case is slower, which takes its time on every release.
_FOR_FINDINGS = ("lac.cycle/tf_eager/small",)


def perfcore_json(*arguments: str) -> Any:
    """A command's report. What it says meanwhile goes to our standard error."""
    done = subprocess.run([sys.executable, "-m", "perfcore", *arguments, "--json"], stdout=subprocess.PIPE)
    if not done.stdout:
        raise PerfcoreError(f"`perfcore {arguments[0]}` gave no report, for the reason above.")
    return json.loads(done.stdout)


def mapped_cases(framework: str | None = None) -> list[str]:
    """The cases that are followed along the releases: the headline ones, Keras and the reported ones."""
    chosen = []
    for name, case in cases().items():
        is_followed = case.headline or case.workload in ("keras", "reported") or name in _FOR_FINDINGS
        if is_followed and framework in (None, case.mode.framework):
            chosen.append(name)
    return chosen


def threaded_cases(framework: str | None = None) -> list[str]:
    """The cases that are followed with all threads too: models, training, and reports that need threads."""
    chosen = []
    for name in mapped_cases(framework):
        case = cases()[name]
        if case.operation.file:
            header = header_of(PACKAGE / "workloads" / case.workload / case.operation.file)
            chosen += [name] if "Threads" in header else []
        elif case.workload == "models" or name.startswith(_TRAINING):
            chosen.append(name)
    return chosen


def only(names: Iterable[str]) -> list[str]:
    """The options that choose exactly these cases."""
    return [f"--bench=^{re.escape(name)}$" for name in names]
