"""Measures how often `blame` and `explain` are right: `python -m tools.diagnosis SECTION[:RUNS]...`.

culprit    40 packages are upgraded, and one of them makes the case 1.5 times slower, directly or indirectly.
innocent   40 packages are upgraded, and nothing gets slower.
share      One side is 20% slower, and one function causes 30% of that difference.
function   50 functions of a package are changed. The case calls 15 of them, and one or two are slower.
planted    30% of the time is spent in a child process, a thread, an import, garbage collection or a lock.
imagined   A suite's setups and imports do much work that its calls do not, which must not be named as causes.
explain    Times `explain` on one real case.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from perfcore.support.files import PACKAGE
from tools import planted_causes
from tools.planted_packages import MadeUp, calling, environment, work

_PACKAGES = [f"package{number:02}" for number in range(40)]
_LOOP_LENGTH = 200
_SHARES = """
import os
SLOW = "SLOW" in os.environ
def unit():
    total = 0
    for number in range(100):
        total += number & 3
def planted():
    for _ in range(26 if SLOW else 20): unit()
def other():
    for _ in range(44 if SLOW else 30): unit()
def steady():
    for _ in range(50): unit()
def step():
    planted(), other(), steady()
"""
_SUITE = """
import importlib, json, sys, threading, time
class Suite:
    def setup(self):
        {}
    def time_own(self):
        {}
"""
_SETUPS = (
    "self.data = [[] for _ in range(20_000)]",
    "self.data = [(cycle := []).append(cycle) for _ in range(5_000)]",
    "sys.modules.pop('colorsys', None), importlib.import_module('colorsys')",
    "(thread := threading.Thread(target=sum, args=[range(50_000)])).start(), thread.join()",
    "time.sleep(0.002), json.loads(json.dumps([{'a': [1]}] * 2000))",
)
_CALLS = (
    "for number in range(30_000): pass",
    "sum(range(50_000))",
    "sorted(range(20_000), key=abs)",
    "time.sleep(0.001)",
)
_REAL_SLOWDOWNS = {
    "NumPy's clip": ["numpy==1.16.6", "numpy==1.17.0", str(PACKAGE.parent / "examples/clip_step.py")],
    "an eager action": ["tensorflow-2.9", "tensorflow-2.10", "-b", "lac.act/tf_eager"],
    "a loop under XLA": ["tensorflow-2.17", "tensorflow-2.18", "-b", "fizzbuzz/tf_xla/full"],
}


def _run(*words: str | Path) -> tuple[dict[str, Any], float]:
    """Run a perfcore command, and return the first case of its report and the seconds that it took."""
    start = time.monotonic()
    command = [sys.executable, "-m", "perfcore", *words, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode not in (0, 1):
        sys.exit(f"{command} failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout)["cases"][0], time.monotonic() - start


def _blame(old: dict[str, str], new: dict[str, str]) -> tuple[dict[str, Any], float]:
    """Run `blame` between two environments of 40 packages. `old` and `new` override some packages' code."""
    with tempfile.TemporaryDirectory() as folder:
        sides = []
        for version, overrides in (("1.0", old), ("2.0", new)):
            packages = {name: MadeUp(version, overrides.get(name, work(_LOOP_LENGTH))) for name in _PACKAGES}
            sides.append(environment(Path(folder, version), packages))
        script = Path(folder, "use.py")
        script.write_text(calling(_PACKAGES))
        return _run("blame", *sides, f"{script}:step", "--no-undo")


def _print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def culprit(runs: int) -> None:
    """Print how often `blame` names exactly the one package that causes a slowdown."""
    rng = random.Random(0)
    extra = _LOOP_LENGTH * len(_PACKAGES) // 2
    for how in ("in its own code", "by a setting that another package reads"):
        found = []
        for _ in range(runs):
            guilty, reader = rng.sample(_PACKAGES, 2)
            old = {}
            new = {guilty: work(_LOOP_LENGTH + extra)}
            if how != "in its own code":
                old = {guilty: f"{work(_LOOP_LENGTH)}EXTRA = 0\n", reader: f"import {guilty}\n"}
                old[reader] += work(f"{_LOOP_LENGTH} + {guilty}.EXTRA")
                new = old | {guilty: f"{work(_LOOP_LENGTH)}EXTRA = {extra}\n"}
            case, seconds = _blame(old, new)
            named = [each["package"] for each in case["culprits"]]
            found.append((named == [guilty], case["mixtures"], seconds))
        right, mixtures, times = zip(*found, strict=True)
        spent = f"{min(mixtures)} to {max(mixtures)} mixtures", f"{min(times):.0f} to {max(times):.0f} s"
        _print_row(f"one culprit, {how}", f"it alone in {sum(right)} of {runs}", *spent)


def innocent(runs: int) -> None:
    """Print how often `blame` names a package although nothing is slower."""
    cases, times = zip(*(_blame({}, {}) for _ in range(runs)), strict=True)
    named = sum(bool(case["culprits"]) for case in cases)
    _print_row(
        "nothing is slower", f"a culprit in {named} of {runs}", f"{min(times):.0f} to {max(times):.0f} s"
    )


def share(runs: int) -> None:
    """Print how often the interval from `explain` contains a function's true share of a slowdown."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "shares.py")
        script.write_text(_SHARES)
        cases = [
            _run("explain", "current", "SLOW=1", f"{script}:step", "--no-trials")[0] for _ in range(runs)
        ]
    causes = [cause for case in cases for cause in case["causes"] if cause["where"].startswith("planted")]
    inside = sum(c["low"] <= 0.3 <= c["high"] for c in causes)
    widths = [c["high"] - c["low"] for c in causes]
    _print_row(
        "a share of 30%", f"inside in {inside} of {runs}", f"{min(widths):.0%} to {max(widths):.0%} wide"
    )


def function(runs: int) -> None:
    """Print how often `blame` names exactly the functions that cause a slowdown."""
    rng = random.Random(0)
    for count in (1, 2):
        right = 0
        times = []
        for _ in range(runs):
            reached = planted_causes.reached_functions(rng)
            guilty = rng.sample(reached, count)
            with tempfile.TemporaryDirectory() as folder:
                sides = []
                for version in ("1.0", "2.0"):
                    code = planted_causes.library(version == "2.0", reached, guilty)
                    sides.append(environment(Path(folder, version), {"lib": MadeUp(version, code)}))
                script = Path(folder, "use.py")
                script.write_text("import lib\ndef step(): return lib.work()")
                case, seconds = _run("blame", *sides, f"{script}:step", "--no-versions")
            named = [each["function"] for culprit in case["culprits"] for each in culprit["functions"]]
            right += sorted(named) == sorted(guilty)
            times.append(seconds)
        _print_row(
            f"{count} guilty", f"named alone in {right} of {runs}", f"{min(times):.0f} to {max(times):.0f} s"
        )


def planted(runs: int) -> None:
    """Print how often `explain` ranks each cause from `planted_causes.SCRIPTS` first."""
    with tempfile.TemporaryDirectory() as folder:
        side = environment(Path(folder, "side"), {"slow_module": MadeUp("1", planted_causes.SLOW_MODULE)})
        for kind, (code, words) in planted_causes.SCRIPTS.items():
            script = Path(folder, "use.py")
            script.write_text(code)
            cases = [_run("explain", side, f"{side} SLOW=1", script, "--no-trials")[0] for _ in range(runs)]
            firsts = [case["causes"][0] for case in cases if case["causes"]]
            shares = [f"{each['share']:.0%}" for each in firsts if each["where"] == words]
            _print_row(kind, f"first in {len(shares)} of {runs}", ", ".join(shares))


def imagined(runs: int) -> None:
    """Print how often `explain` reports a cause that does not exist.

    Each benchmark spends all its time in its own lines, so any other cause is false.
    """
    false_reports = 0
    with tempfile.TemporaryDirectory() as folder:
        for number in range(runs):
            setup = _SETUPS[number % len(_SETUPS)]
            call = _CALLS[number // len(_SETUPS) % len(_CALLS)]
            script = Path(folder, "suite.py")
            script.write_text(_SUITE.format(setup, call))
            causes = _run("explain", "current", script, "--no-trials", "--budget=1")[0]["causes"]
            false_reports += any(each["share"] >= 0.1 and "time_own" not in each["where"] for each in causes)
    _print_row("a cause of 10% that does not exist", f"in {false_reports} of {runs}")


def explain(runs: int) -> None:
    """Print the shortest time that `explain` takes on each real slowdown, and the remedies it finds."""
    for name, words in _REAL_SLOWDOWNS.items():
        _run("check", "-r", words[0], "-r", words[1], *words[2:])
        for how in ("--no-trials", "--switches=known", "--switches=found"):
            case, seconds = min((_run("explain", *words, how) for _ in range(runs)), key=lambda r: r[1])
            _print_row(name, f"`{how}`", f"{seconds:.0f} s", [each["change"] for each in case["remedies"]])


if __name__ == "__main__":
    asked = [word.partition(":")[::2] for word in sys.argv[1:]]
    sections: dict[str, Callable[[int], None]] = {
        each.__name__: each for each in (culprit, innocent, share, function, planted, imagined, explain)
    }
    if not asked or not {name for name, _ in asked} <= sections.keys():
        sys.exit(__doc__)
    for name, runs in asked:
        sections[name](int(runs or 1))
