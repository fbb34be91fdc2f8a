"""Checks that perfcore's verdicts agree with ordinary runs, and that it leaves the user's files alone.

    python -m tools.fidelity ratios [--loaded] [--no-plain] [NAME...]
    python -m tools.fidelity kills [--runs 100]
    python -m tools.fidelity parallel

`ratios` measures each input of fidelity_inputs.toml by default, with --plain, and with an independent
stopwatch around ordinary `python` runs. With --loaded, perfcore runs beside other work, and the stopwatch
still runs on the idle machine. `kills` compares the inputs that write files, kills every other run, and looks
for damage. `parallel` times the verdicts on a parallel call of about 20 ms.
"""

import argparse
import json
import math
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from tools.accuracy import load_on

_WRITING_INPUTS = (
    "resumes",
    "consumes_its_input",
    "appends_to_a_log",
    "restores_a_file",
    "suite_with_a_scratch_file",
    "sqlite_index",
    "shared_memory",
    "process_pool",
)
_TOLERANCE = 0.1
_CLEANUP_SECONDS = 5


@dataclass(frozen=True)
class PlantedInput:
    """A script from fidelity_inputs.toml, in which the environment variable SLOW turns on a slowdown."""

    name: str
    form: str
    code: str
    files: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def file(self) -> str:
        return "test_it.py" if self.form == "pytest" else f"{self.name}.py"

    def write_into(self, folder: Path) -> None:
        for name, text in {self.file: self.code, **self.files}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    @contextmanager
    def in_a_new_folder(self) -> Iterator[tuple[Path, dict[str, str]]]:
        """Yield a new folder with the script's files, and environment variables with an empty TMPDIR."""
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as temporary:
            self.write_into(Path(folder))
            yield Path(folder), os.environ | self.variables | {"TMPDIR": temporary}

    def command(self, *options: str, new: str = "SLOW=1") -> list[str]:
        return [sys.executable, "-m", "perfcore", "compare", "current", new, self.file, "--json", *options]


def planted_inputs() -> dict[str, PlantedInput]:
    listed = tomllib.loads(Path(__file__).with_name("fidelity_inputs.toml").read_text())
    return {
        name: PlantedInput(name, **fields | {"code": listed["preamble"] + fields["code"]})
        for name, fields in listed["inputs"].items()
    }


def ordinary_seconds(planted: PlantedInput, slow: bool) -> float:
    """Run the script once without perfcore, and return the time of the whole program or of one warm call."""
    if planted.form == "program":
        command = [sys.executable, planted.file]
    else:
        command = [sys.executable, str(Path(__file__).with_name("stopwatch.py")), planted.form, planted.file]
    with planted.in_a_new_folder() as (folder, variables):
        variables["SLOW"] = "1" if slow else ""
        start = time.perf_counter()
        printed = subprocess.check_output(command, cwd=folder, env=variables, text=True)
        seconds = time.perf_counter() - start
    return seconds if planted.form == "program" else float(printed.split()[-1])


def ordinary_log_ratios(planted: PlantedInput, pairs: int) -> list[float]:
    """Return the log of the slow time over the fast time, for pairs of runs in alternating order."""
    ratios = []
    for number in range(pairs):
        order = (False, True) if number % 2 else (True, False)
        seconds = {slow: ordinary_seconds(planted, slow) for slow in order}
        ratios.append(math.log(seconds[True] / seconds[False]))
    return ratios


def compared(planted: PlantedInput, *options: str, new: str = "SLOW=1") -> dict[str, Any]:
    """Run `perfcore compare` on the script. Return the case's result, with the command's `seconds` added."""
    with planted.in_a_new_folder() as (folder, variables):
        start = time.monotonic()
        done = subprocess.run(
            planted.command(*options, new=new), cwd=folder, env=variables, capture_output=True
        )
        seconds = time.monotonic() - start
    if not done.stdout:
        sys.exit(f"perfcore gave no report on {planted.name}:\n{done.stderr.decode()}")
    case: dict[str, Any] = json.loads(done.stdout)["cases"][0]
    return case | {"seconds": seconds}


def print_ratios(inputs: Sequence[PlantedInput], arguments: argparse.Namespace) -> None:
    print("| input | stopwatch, with twice its standard error | default | over the stopwatch | --plain |")
    within = 0
    wrong = 0
    inconclusive = 0
    budget = f"--budget={arguments.budget}"
    for planted in inputs:
        # The machine's speed drifts, so half of the stopwatch's runs come before perfcore's and half after.
        ordinary = ordinary_log_ratios(planted, arguments.pairs // 2)
        with load_on(os.sched_getaffinity(0) if arguments.loaded else set()):
            default = compared(planted, budget)
        ordinary += ordinary_log_ratios(planted, arguments.pairs // 2)
        plain = _cell(compared(planted, budget, "--plain")) if arguments.plain else ""
        truth = math.exp(statistics.fmean(ordinary))
        error = 2 * statistics.stdev(ordinary) / math.sqrt(len(ordinary))
        over = (default["ratio"] or math.nan) / truth
        within += abs(over - 1) <= _TOLERANCE
        # Every planted change is a slowdown.
        wrong += default["verdict"] not in ("slower", "inconclusive")
        inconclusive += default["verdict"] == "inconclusive"
        print(
            f"| {planted.name} | {truth:.2f} ± {error:.0%} | {_cell(default)} | {over:.2f} | {plain} |",
            flush=True,
        )
    print(f"Of {len(inputs)}: {within} within {_TOLERANCE:.0%}, {wrong} wrong, {inconclusive} inconclusive.")


def _cell(case: dict[str, Any]) -> str:
    way = "plain runs" if case["plain"] else f"cores: {case['cores']}"
    return f"{case['ratio'] or math.nan:.2f}, {case['verdict']} ({way}; {case['seconds']:.0f} s)"


def damage_after_a_run(
    planted: PlantedInput, signal_number: int | None, seconds: float, **more: str
) -> list[str]:
    """Run `perfcore compare` on the script, and return the changed paths and the leftover processes.

    If a signal is given, it is sent after `seconds`. `more` has extra environment variables.
    """
    with planted.in_a_new_folder() as (folder, variables):
        places = [folder, Path(variables["TMPDIR"]), Path("/dev/shm")]
        before = _contents(places)
        process = subprocess.Popen(
            planted.command("--threshold=20%", "--budget=3"),
            cwd=folder,
            env=variables | more,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        with suppress(subprocess.TimeoutExpired):
            process.wait(seconds if signal_number else None)
        if signal_number:
            process.send_signal(signal_number)
        process.wait()
        deadline = time.monotonic() + _CLEANUP_SECONDS
        while True:
            after = _contents(places)
            damage = [
                str(path) for path in before.keys() | after.keys() if before.get(path) != after.get(path)
            ]
            damage += _processes_using(variables["TMPDIR"])
            if not damage or time.monotonic() > deadline:
                return damage
            time.sleep(0.1)


def _contents(places: Sequence[Path]) -> dict[Path, bytes | None]:
    """Return every path under the folders, with its bytes if it is a regular file."""
    found: dict[Path, bytes | None] = {}
    for place in places:
        for parent, folders, files in os.walk(place):
            found |= dict.fromkeys(Path(parent, name) for name in folders)
            for path in (Path(parent, name) for name in files):
                with suppress(OSError):
                    found[path] = path.read_bytes() if path.is_file() else None
    return found


def _processes_using(temporary: str) -> list[str]:
    """Return the command lines of the running processes whose TMPDIR is inside this folder."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("TMPDIR", "").startswith(temporary):
                found.append(" ".join(process.cmdline()))
    return found


def print_kills(inputs: dict[str, PlantedInput], runs: int) -> None:
    rng = random.Random(0)
    damaged = 0
    for run in range(runs):
        planted = inputs[rng.choice(_WRITING_INPUTS)]
        signal_number = rng.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGINT]) if run % 2 else None
        no_overlay = rng.choice(["", "1"])
        delay = rng.uniform(0.4, 1.8)
        if damage := damage_after_a_run(planted, signal_number, delay, PERFCORE_NO_OVERLAY=no_overlay):
            damaged += 1
            isolation = "a copy" if no_overlay else "an overlay"
            print(f"{planted.name}, signal {signal_number}, {isolation}: {damage}", flush=True)
    print(f"{damaged} of {runs} runs changed a file or left something behind. Every other run was killed.")


def print_parallel(planted: PlantedInput, runs: int) -> None:
    for title, new in (("twice as slow", "SLOW=1"), ("unchanged", "UNUSED=1")):
        cases = [compared(planted, new=new) for _ in range(runs)]
        results = ", ".join(f"{each['verdict']} in {each['seconds']:.1f} s" for each in cases)
        print(f"{title}, a call of {1000 * cases[0]['old_value']:.0f} ms: {results}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["ratios", "kills", "parallel"])
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--loaded", action="store_true", help="put every core under a varying load")
    parser.add_argument("--no-plain", dest="plain", action="store_false", help="leave out --plain")
    parser.add_argument("--pairs", type=int, default=12, help="of the stopwatch's runs")
    parser.add_argument("--budget", default="30s", help="of each comparison")
    parser.add_argument("--runs", type=int, help="default: 100 for kills, and 5 for parallel")
    arguments = parser.parse_intermixed_args()
    inputs = planted_inputs()
    if arguments.what == "ratios":
        print_ratios([inputs[name] for name in arguments.names or inputs], arguments)
    elif arguments.what == "kills":
        print_kills(inputs, arguments.runs or 100)
    else:
        print_parallel(inputs["parallel_call"], arguments.runs or 5)


if __name__ == "__main__":
    main()
