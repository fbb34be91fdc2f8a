"""How often `perfcore compare`, `asv continuous` and pyperf are right about planted slowdowns.

    python -m tools.accuracy [--loaded] TOOL:SUITE:RUNS...

TOOL is perfcore, perfcore@BUDGET (in seconds), asv or pyperf, and SUITE is python, torch or tensorflow.
Each argument gives a row.
"""

import argparse
import importlib.util
import json
import multiprocessing
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import perfcore
from perfcore.releases.catalogue import releases_of
from perfcore.sides.prepared import prepare
from perfcore.sides.resolving import resolve
from perfcore.sides.terms import side_named

PLANTED = Path(__file__).with_name("planted.py")
SIDES = {"python": "current", "torch": "torch-2.13", "tensorflow": releases_of("tensorflow")[-1].name}


@dataclass(frozen=True)
class Finding:
    verdict: str
    interval: tuple[float, float] | None = None


def with_perfcore(
    suite: str, threshold: float, scratch: Path, budget: float | None = None
) -> dict[int, Finding]:
    old, new = SIDES[suite], f"{SIDES[suite]} SLOWED=1"
    found = perfcore.compare(old, new, PLANTED, threshold=threshold, budget=budget)
    return {
        index: Finding(str(row.verdict), (row.low, row.high) if row.low and row.high else None)
        for index, row in enumerate(found.cases)
    }


def with_asv(suite: str, threshold: float, scratch: Path) -> dict[int, Finding]:
    """With asv's default launcher on Linux. The plugin lends it the environment, so it builds nothing."""
    (scratch / "suite").mkdir()
    (scratch / "suite/__init__.py").touch()
    shutil.copy(PLANTED, scratch / "suite")
    conf = {"version": 1, "repo": ".", "benchmark_dir": "suite", "plugins": [".perfcore.asv_plugin"]}
    (scratch / "asv.conf.json").write_text(json.dumps(conf | {"environment_type": "perfcore", "pythons": []}))
    commit = [
        "git",
        "-c",
        "user.name=a",
        "-c",
        "user.email=a@example.org",
        "commit",
        "-q",
        "--allow-empty",
        "-m",
    ]
    for command in (["git", "init", "-q"], [*commit, "old"], [*commit, "new"]):
        _output(command, scratch)
    head = _output(["git", "rev-parse", "HEAD"], scratch).strip()
    options = ["-E", SIDES[suite], "-b", "time_step", "--launch-method=forkserver"]
    options.append(f"--factor={1 + threshold}")
    command = [sys.executable, "-m", "asv", "continuous", "HEAD~1", "HEAD", "--no-only-changed", *options]
    rows = re.findall(r"^\| (.) .*time_step\((\d+)\)", _output(command, scratch, SLOWED=head), re.MULTILINE)
    return {int(index): Finding({"+": "slower", "-": "faster"}.get(mark, "same")) for mark, index in rows}


def with_pyperf(suite: str, threshold: float, scratch: Path) -> dict[int, Finding]:
    """With --fast, which still takes several times as long as the others."""
    spec = importlib.util.find_spec("pyperf")
    assert spec and spec.origin  # noqa: PT018
    (scratch / "pyperf").symlink_to(Path(spec.origin).parent)
    with prepare(*resolve([side_named(SIDES[suite])])) as side:
        for slowed in "01":
            command = [
                str(side.launcher.python),
                str(PLANTED),
                "--fast",
                "--copy-env",
                "-o",
                f"{slowed}.json",
            ]
            _output(
                command,
                scratch,
                **dict(side.launcher.variables) | {"SLOWED": slowed, "PYTHONPATH": str(scratch)},
            )
    command = [
        sys.executable,
        "-m",
        "pyperf",
        "compare_to",
        "0.json",
        "1.json",
        f"--min-speed={100 * threshold}",
    ]
    rows = re.findall(r"time_step\((\d+)\): Mean.*x (slower|faster)", _output(command, scratch))
    unflagged = {index: Finding("same") for index in range(len(json.loads(os.environ["PERCENTS"])))}
    return unflagged | {int(index): Finding(word) for index, word in rows}


def _output(command: list[str], folder: Path, **variables: str) -> str:
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
    # asv continuous exits 1 when it finds a slowdown.
    if done.returncode > ("continuous" in command):
        sys.exit(f"{command} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout


def _disturb(core: int, parent: int) -> None:
    """Spells of arithmetic, of memory traffic and of rest, from 20 ms to a second each."""
    os.sched_setaffinity(0, {core})
    block = bytearray(8 << 20)
    spells: list[Callable[[], object]] = [
        lambda: sum(range(10**4)),
        lambda: bytes(block),
        lambda: time.sleep(0.01),
    ]
    while os.getppid() == parent:
        spell, end = random.choice(spells), time.monotonic() + random.uniform(0.02, 1)
        while time.monotonic() < end:
            spell()


@contextmanager
def load_on(cores: set[int]) -> Iterator[None]:
    others = [multiprocessing.Process(target=_disturb, args=(core, os.getpid())) for core in cores]
    for process in others:
        process.start()
    try:
        yield
    finally:
        for process in others:
            process.kill()
            process.join()


def measure(tool: str, suite: str, runs: int, percents: list[int], threshold: float) -> str:
    name, _, budget = tool.partition("@")
    tools: dict[str, Callable[[str, float, Path], dict[int, Finding]]] = {
        "perfcore": partial(with_perfcore, budget=float(budget) if budget else None),
        "asv": with_asv,
        "pyperf": with_pyperf,
    }
    counts: Counter[tuple[object, str]] = Counter()
    start = time.monotonic()
    for number in range(runs):
        # So that each kind of work meets each slowdown.
        planted = random.Random(number).sample(percents, len(percents))
        os.environ.update(SUITE=suite, PERCENTS=json.dumps(planted))
        with tempfile.TemporaryDirectory() as scratch:
            findings = tools[name](suite, threshold, Path(scratch))
        for index, percent in enumerate(planted):
            found = findings[index]
            if found.verdict in ("failed", "skipped"):
                sys.exit(f"{tool} could not measure {suite}")
            counts[percent, "all"] += 1
            counts[percent, "flagged"] += found.verdict == "slower" or (
                not percent and found.verdict == "faster"
            )
            counts["inconclusive", "all"] += found.verdict == "inconclusive"
            if found.interval:
                counts["covered", "all"] += 1
                counts["covered", "flagged"] += found.interval[0] <= 1 + percent / 100 <= found.interval[1]
    cells = [
        f"{counts[key, 'flagged']} of {counts[key, 'all']}" for key in (*sorted(set(percents)), "covered")
    ]
    cells[-1] = cells[-1] if counts["covered", "all"] else ""
    seconds = (time.monotonic() - start) / runs
    return f"| {tool} | {suite} | {' | '.join(cells)} | {counts['inconclusive', 'all']} | {seconds:.0f} s |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="+", metavar="TOOL:SUITE:RUNS")
    parser.add_argument("--loaded", action="store_true", help="put every core under a varying load")
    parser.add_argument("--threshold", type=float, default=0.02)
    parser.add_argument("--percents", type=int, nargs="+", default=[0] * 8 + [5] * 3 + [20])
    arguments = parser.parse_args()
    titles = [
        f"{percent}% found" if percent else "false alarms" for percent in sorted(set(arguments.percents))
    ]
    print(f"| tool | work | {' | '.join(titles)} | interval covers | inconclusive | a run |")
    with load_on(os.sched_getaffinity(0) if arguments.loaded else set()):
        for tool, suite, runs in (row.split(":") for row in arguments.rows):
            print(measure(tool, suite, int(runs), arguments.percents, arguments.threshold), flush=True)


if __name__ == "__main__":
    main()
