"""Compares how `perfcore site` and `asv publish` scale with history length: `python -m tools.site_scale`.

The results are synthetic, with noise and one step. Each commit has 20 environments and 10 benchmarks.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from perfcore.support.units import format_bytes, format_seconds

_COLUMNS = ["result", "params", "version", "started_at", "duration", "stats_ci_99_a", "stats_ci_99_b"]
_BENCHMARKS = [f"suite.time_{number}" for number in range(10)]


def make_project(folder: Path, count: int) -> None:
    """Create a repository with `count` empty commits, and asv results for each of them."""
    subprocess.run(["git", "init", "--quiet", "--initial-branch=main", folder], check=True)
    commit = "commit refs/heads/main\ncommitter a <a@example.invalid> {} +0000\ndata 0\n\n"
    stream = "".join(commit.format(1_600_000_000 + 3600 * index) for index in range(count))
    subprocess.run(["git", "fast-import", "--quiet"], cwd=folder, input=stream, text=True, check=True)
    commits = subprocess.check_output(["git", "rev-list", "--reverse", "main"], cwd=folder, text=True).split()

    results = folder / "results"
    rng = random.Random(0)
    (results / "desk").mkdir(parents=True)
    declared = {
        "code": "",
        "params": [],
        "param_names": [],
        "type": "time",
        "unit": "seconds",
        "version": "1",
    }
    listing = {name: declared | {"name": name} for name in _BENCHMARKS}
    (folder / "asv.conf.json").write_text(json.dumps({"version": 1, "repo": ".", "branches": ["main"]}))
    (results / "benchmarks.json").write_text(json.dumps(listing | {"version": 2}))
    (results / "desk/machine.json").write_text(json.dumps({"version": 1, "machine": "desk"}))
    for index, commit in enumerate(commits):
        for minor in range(20):
            needs = {"numpy": f"1.{minor}"}
            level = (1 + minor / 10) * (1 + (index > count / 2)) / 1000
            times = {name: level * rng.uniform(0.95, 1.05) for name in _BENCHMARKS}
            document = {
                "version": 2,
                "commit_hash": commit,
                "env_name": f"numpy1.{minor}",
                "date": 1000 * (1_600_000_000 + 3600 * index),
                "params": {"machine": "desk", "python": "3.11"} | needs,
                "python": "3.11",
                "requirements": needs,
                "env_vars": {},
                "durations": {},
                "result_columns": _COLUMNS,
                "results": {name: [[t], [], "1", 0, 1, [0.98 * t], [1.02 * t]] for name, t in times.items()},
            }
            (results / f"desk/{commit[:8]}-numpy1.{minor}.json").write_text(json.dumps(document))


def cost(arguments: list[str], folder: Path) -> str:
    """Run a Python module in the folder, and return its time and peak memory as text."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    return f"{format_seconds(time.perf_counter() - start)}, {format_bytes(1024 * usage.ru_maxrss)}"


def table_row(folder: Path, count: int) -> str:
    """Build both sites for a history of `count` commits, and return their costs as a Markdown row."""
    make_project(folder, count)
    newest_file = max(folder.glob("results/desk/*-*.json"), key=os.path.getmtime)
    newest = json.loads(newest_file.read_text())["commit_hash"]
    # The newest commit's results are withheld from the first build, so that the second build adds a commit.
    withheld = {path: path.read_bytes() for path in folder.glob(f"results/desk/{newest[:8]}-*")}
    for path in withheld:
        path.unlink()
    build = ["perfcore", "site", "results", "-o", "ours"]
    first = cost(build, folder)
    for path, contents in withheld.items():
        path.write_bytes(contents)
    second = cost(build, folder)
    largest_page = max(path.stat().st_size for path in folder.glob("ours/*.html"))
    with_asv = cost(["asv", "publish"], folder)
    return f"| {count} | {first} | {second} | {format_bytes(largest_page)} | {with_asv} |"


if __name__ == "__main__":
    print("| commits | `perfcore site` | again, with one more commit | its largest page | `asv publish` |")
    for count in (100, 1000):
        with tempfile.TemporaryDirectory() as scratch:
            print(table_row(Path(scratch), count))
