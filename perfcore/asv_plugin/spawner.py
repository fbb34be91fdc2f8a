"""Launching benchmarks through asv's own process spawner, each pinned to a CPU core of its own.

This is used when a commit is timed alone, and not against another commit. asv names each launch
`<benchmark>-<index>`, where the index selects one combination of the benchmark's parameters.
"""

import ast
import json
import re
from typing import Any

from asv import util

from perfcore.support.masking import without_private
from perfcore.support.suspension import SUSPENSIONS
from perfcore.timing.cores import CORES


class PinningSpawner:
    """A wrapper around asv's spawner that pins each benchmark to cores that no other perfcore run is using.

    The wrapper also masks secrets in the output, and records in `reasons` why a case has no time.
    """

    def __init__(self, spawner: Any, benchmarks: Any, reasons: dict[str, str]) -> None:
        self._spawner = spawner
        self._benchmarks = benchmarks
        self._reasons = reasons

    def __getattr__(self, name: str) -> Any:
        return getattr(self._spawner, name)

    def run(self, name: str, params_str: str, **options: Any) -> tuple[str, int]:
        """Run the asv benchmark `name` with one set of parameters. Return its output and exit status."""
        output, status = SUSPENSIONS.repeat_until_unbroken(lambda: self._launch(name, params_str, options))
        output = without_private(output)
        if name.partition("-")[0].endswith(".time_step") and (case := _case_of(name, self._benchmarks)):
            self._reasons[case] = _reason_in(output, status)
        return output, status

    def _launch(self, name: str, params_str: str, options: dict[str, Any]) -> tuple[str, int]:
        asked = json.loads(params_str)
        cores = asked.get("cpu_affinity") or ()
        with CORES.claim(len(cores) or 1, among=cores, shares=False) as claim:
            pinned = json.dumps(asked | {"cpu_affinity": claim.cores}) if CORES.can_pin else params_str
            output, status = self._spawner.run(name=name, params_str=pinned, **options)
        return output, status


def _case_of(name: str, benchmarks: Any) -> str | None:
    """Return the name of the built-in case that asv's `name` refers to, or None if there is none.

    `name` is a benchmark's name, a hyphen, and an index into that benchmark's list of cases.
    """
    benchmark, _, index = name.partition("-")
    if benchmark not in benchmarks or benchmarks[benchmark]["param_names"] != ["case"]:
        return None
    return str(ast.literal_eval(benchmarks[benchmark]["params"][0][int(index)]))


def _reason_in(output: str, status: int) -> str:
    """Return why a benchmark process failed or was skipped, or "" if it succeeded."""
    if status == util.TIMEOUT_RETCODE:
        return "timed out"
    if status:
        return output.strip().rpartition("\n")[2] or f"the interpreter exited with status {status}"
    skipped = re.search(r"^asv: skipped: NotImplementedError\((.+)\) $", output, re.MULTILINE)
    return str(ast.literal_eval(skipped[1])) if skipped else ""
