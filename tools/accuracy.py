"""Measures how often and how quickly `perfcore compare` and `asv continuous` find planted slowdowns.

    python -m tools.accuracy [--loaded] [--with TERMS] TOOL:SUITE:RUNS...
    python -m tools.accuracy releases bisect

TOOL is perfcore or asv. SUITE is python, torch or tensorflow; or for perfcore `program`, which runs for about
3 s. Each argument gives a row. Both tools compare the two commits of one project, and are timed from start
to exit. `releases` compares two TensorFlows, and `bisect` searches NumPy's versions.
"""

import argparse
import json
import multiprocessing
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import psutil

from perfcore.releases.catalogue import releases_of
from perfcore.support.units import format_bytes

PLANTED = Path(__file__).with_name("planted.py")
SIDES = {"python": "baseline", "torch": "torch-2.13", "tensorflow": releases_of("tensorflow")[-1].name}

_BENCHMARKS = """import planted
def time_step(index):
    planted.step(index, {kind})
time_step.params = list(range({count}))
"""
# With this preamble asv builds nothing: its benchmarks import each commit's module from a prepared folder.
_ASV_PREAMBLE = """import os, sys
sys.path.insert(0, os.path.join({folder!r}, os.environ.get("ASV_COMMIT", "")))
"""
_PROGRAM = """import planted
for _ in range(1400):
    planted.step(0, {kind})
"""
_CLIP = """import numpy as np
def setup():
    x = np.array([0.5, -2.0, 3.0, 0.1])
    return lambda: np.clip(x, -1.0, 1.0)
"""


@dataclass(frozen=True)
class CaseOutcome:
    """A tool's verdict on one case, with the interval of the ratio if the tool gives one."""

    verdict: str
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class FinishedCommand:
    """A finished command's stdout, stderr, duration, and peak memory in bytes, not counting children."""

    output: str
    log: str
    seconds: float
    memory: int


@dataclass(frozen=True)
class PlantedProject:
    """A git repository whose second commit slows each benchmark down by its entry in `percents`.

    `kind` rotates which kind of work each benchmark does. `terms` are added to both of perfcore's sides.
    """

    folder: Path
    suite: str
    percents: Sequence[int]
    kind: int
    terms: str = ""

    def commit(self) -> None:
        """Create the repository with its two commits, and a copy of each commit's module for asv."""
        for name in ("repository", "commits", "suite"):
            (self.folder / name).mkdir()
        (self.folder / "suite/__init__.py").touch()
        self._git("init", "-q")
        for percents in ([0] * len(self.percents), list(self.percents)):
            suite = "python" if self.suite == "program" else self.suite
            source = PLANTED.read_text().replace('SUITE = "python"\n', f"SUITE = {suite!r}\n")
            source = source.replace("PERCENTS = [0]\n", f"PERCENTS = {percents}\n")
            (self.folder / "repository/planted.py").write_text(source)
            self._git("add", "planted.py")
            self._git("-c", "user.name=a", "-c", "user.email=a@example.org", "commit", "--allow-empty", "-m.")
            for folder in (self.folder / "commits", self.folder / "commits" / self._git("rev-parse", "HEAD")):
                folder.mkdir(exist_ok=True)
                (folder / "planted.py").write_text(source)

    def write_benchmarks(self, preamble: str = "") -> Path:
        template = _PROGRAM if self.suite == "program" else _BENCHMARKS
        path = self.folder / ("program.py" if self.suite == "program" else "suite/steps.py")
        path.write_text(preamble + template.format(kind=self.kind, count=len(self.percents)))
        return path

    def _git(self, *words: str) -> str:
        return subprocess.check_output(["git", *words], cwd=self.folder / "repository", text=True).strip()


def with_perfcore(project: PlantedProject, threshold: float) -> tuple[list[CaseOutcome], FinishedCommand]:
    """Compare the project's two commits with `perfcore compare`."""
    environment = SIDES.get(project.suite, "baseline")
    sides = [
        f"{environment} project=repository commit={commit} {project.terms}" for commit in ("HEAD~1", "HEAD")
    ]
    words = ["compare", *sides, str(project.write_benchmarks()), f"--threshold={100 * threshold}%", "--json"]
    done = _run("perfcore", words, project.folder)
    return [CaseOutcome(case["verdict"], case["low"], case["high"]) for case in _json(done)["cases"]], done


def with_asv(project: PlantedProject, threshold: float) -> tuple[list[CaseOutcome], FinishedCommand]:
    """Compare the project's two commits with `asv continuous`, using asv's default launcher on Linux.

    perfcore's asv plugin provides the environment.
    """
    project.write_benchmarks(_ASV_PREAMBLE.format(folder=str(project.folder / "commits")))
    conf = {"version": 1, "repo": "repository", "benchmark_dir": "suite", "plugins": [".perfcore.asv_plugin"]}
    conf |= {"environment_type": "perfcore", "pythons": [], "branches": ["HEAD"]}
    (project.folder / "asv.conf.json").write_text(json.dumps(conf))
    options = [
        "-E",
        SIDES[project.suite],
        "-b",
        "time_step",
        "--launch-method=forkserver",
        f"--factor={1 + threshold}",
    ]
    done = _run("asv", ["continuous", "HEAD~1", "HEAD", "--no-only-changed", *options], project.folder)
    marks = {
        int(index): mark for mark, index in re.findall(r"^\| (.) .*time_step\((\d+)\)", done.output, re.M)
    }
    verdicts = {"+": "slower", "-": "faster", "!": "failed"}
    return [CaseOutcome(verdicts.get(marks[index], "same")) for index in range(len(project.percents))], done


def _run(module: str, words: Sequence[str], folder: Path) -> FinishedCommand:
    start = time.monotonic()
    memory = 0
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen([sys.executable, "-m", module, *words], cwd=folder, stdout=output, stderr=log)
        while process.poll() is None:
            with suppress(psutil.Error):
                memory = max(memory, process.memory_info().rss)
            time.sleep(0.05)
        output.seek(0)
        log.seek(0)
        done = FinishedCommand(output.read(), log.read(), time.monotonic() - start, memory)
    # Both tools exit with 1 when they find a slowdown.
    if process.returncode > 1:
        sys.exit(f"{module} {words} failed:\n{done.output[-3000:]}{done.log[-3000:]}")
    return done


def _json(done: FinishedCommand) -> Any:
    return json.loads(done.output)


def _generate_load(core: int, parent: int) -> None:
    """Load one core until the parent exits, with random bursts of arithmetic, memory copies or sleep.

    Each burst lasts from 20 ms to a second.
    """
    os.sched_setaffinity(0, {core})
    block = bytearray(8 << 20)
    activities: list[Callable[[], object]] = [
        lambda: sum(range(10**4)),
        lambda: bytes(block),
        lambda: time.sleep(0.01),
    ]
    while os.getppid() == parent:
        activity = random.choice(activities)
        end = time.monotonic() + random.uniform(0.02, 1)
        while time.monotonic() < end:
            activity()


@contextmanager
def load_on(cores: set[int]) -> Iterator[None]:
    """Keep the given cores under a varying load for the duration of the `with` block."""
    others = [multiprocessing.Process(target=_generate_load, args=(core, os.getpid())) for core in cores]
    for process in others:
        process.start()
    try:
        yield
    finally:
        for process in others:
            process.kill()
            process.join()


def planted_row(tool: str, suite: str, runs: int, percents: list[int], threshold: float, terms: str) -> str:
    """Run one tool on planted slowdowns `runs` times, and return a Markdown row of its accuracy and time."""
    found: list[tuple[int, CaseOutcome]] = []
    seconds = []
    for number in range(runs):
        # Shuffling gives every kind of work every size of slowdown, over many runs.
        planted = random.Random(number).sample(percents, len(percents))
        with tempfile.TemporaryDirectory() as scratch:
            project = PlantedProject(Path(scratch), suite, planted, number, terms)
            project.commit()
            compare = {"perfcore": with_perfcore, "asv": with_asv}[tool]
            findings, done = compare(project, threshold)
        if {each.verdict for each in findings} & {"failed", "skipped"}:
            sys.exit(f"{tool} could not measure {suite}:\n{done.output}")
        found += zip(planted, findings, strict=True)
        seconds.append(done.seconds)

    flagged: dict[int, list[bool]] = {percent: [] for percent in sorted(percents)}
    for percent, each in found:
        flagged[percent].append(each.verdict == "slower" or (not percent and each.verdict == "faster"))
    intervals = [
        (1 + percent / 100, each.low, each.high) for percent, each in found if each.low and each.high
    ]
    covered = [low <= ratio <= high for ratio, low, high in intervals]
    widest = max((high / low for ratio, low, high in intervals if ratio >= 1.5), default=0)
    inconclusive = sum(each.verdict == "inconclusive" for _, each in found)
    cells = [f"{sum(each)} of {len(each)}" if each else "" for each in (*flagged.values(), covered)]
    cells.append(f"{widest:.2f}" if widest else "")
    cells.append(str(inconclusive))
    return f"| {tool} | {suite} | {' | '.join(cells)} | {fmean(seconds):.1f} s | {max(seconds):.1f} s |"


def two_releases() -> str:
    """Compare two TensorFlow releases, and return a line with the time, verdicts and peak memory."""
    done = _run("perfcore", ["compare", "tensorflow-1.15", "tensorflow-2.3", "--json"], Path.cwd())
    verdicts = Counter(case["verdict"] for case in _json(done)["cases"])
    return f"two releases: {done.seconds:.0f} s, {dict(verdicts)}, in {format_bytes(done.memory)}"


def numpy_bisection() -> str:
    """Bisect NumPy's versions for changes in `clip`, and return a line with the time and the steps."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "clip.py").write_text(_CLIP)
        done = _run("perfcore", ["bisect", "numpy", "1.16", "1.26", "clip.py", "--json"], Path(scratch))
    steps = ", ".join(f"{step['ratio']:.3g} at {step['to']}" for step in _json(done)["steps"])
    spans = dict(re.findall(r"^(\S+ to \S+): clip: (\w+)", done.log, re.MULTILINE))
    doubts = len(_json(done)["doubts"])
    unchanged = sum(v in ("same", "inconclusive") for v in spans.values())
    return (
        f"bisect: {done.seconds:.0f} s, {steps}; {doubts} not settled, of {unchanged} spans without a change"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="+", metavar="TOOL:SUITE:RUNS")
    parser.add_argument("--loaded", action="store_true", help="put every core under a varying load")
    parser.add_argument("--with", dest="terms", default="", help="for perfcore's sides, such as threads=1")
    parser.add_argument("--threshold", type=float, default=0.02)
    parser.add_argument("--percents", type=int, nargs="+", default=[0] * 8 + [5] * 3 + [50])
    arguments = parser.parse_args()
    titles = [f"{each}% found" if each else "false alarms" for each in sorted(set(arguments.percents))]
    titles += ["interval covers", "high / low from 1.5", "inconclusive", "a run", "the longest"]
    print(f"| tool | work | {' | '.join(titles)} |")
    with load_on(os.sched_getaffinity(0) if arguments.loaded else set()):
        for row in arguments.rows:
            if row == "releases":
                line = two_releases()
            elif row == "bisect":
                line = numpy_bisection()
            else:
                tool, suite, runs = row.split(":")
                line = planted_row(
                    tool, suite, int(runs), arguments.percents, arguments.threshold, arguments.terms
                )
            print(line, flush=True)


if __name__ == "__main__":
    main()
