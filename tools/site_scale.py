"""How `perfcore site` scales beside `asv publish`: `python -m tools.site_scale`.

The results are made up, with noise and a step: 20 environments and 10 benchmarks at each commit.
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
    subprocess.run(["git", "init", "--quiet", "--initial-branch=main", folder], check=True)
    commit = "commit refs/heads/main\ncommitter a <a@example.invalid> {} +0000\ndata 0\n\n"
    stream = "".join(commit.format(1_600_000_000 + 3600 * index) for index in range(count))
    subprocess.run(["git", "fast-import", "--quiet"], cwd=folder, input=stream, text=True, check=True)
    commits = subprocess.check_output(["git", "rev-list", "--reverse", "main"], cwd=folder, text=True).split()

    results = folder / "results"
    chance = random.Random(0)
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
            times = {name: level * chance.uniform(0.95, 1.05) for name in _BENCHMARKS}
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
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    return f"{format_seconds(time.perf_counter() - start)}, {format_bytes(1024 * usage.ru_maxrss)}"


if __name__ == "__main__":
    print("| commits | `perfcore site` | again, with one more commit | its largest page | `asv publish` |")
    for count in (100, 1000):
        with tempfile.TemporaryDirectory() as scratch:
            make_project(Path(scratch), count)
            newest = json.loads(
                max(Path(scratch).glob("results/desk/*-*.json"), key=os.path.getmtime).read_text()
            )
            held = {
                path: path.read_bytes()
                for path in Path(scratch).glob(f"results/desk/{newest['commit_hash'][:8]}-*")
            }
            for path in held:
                path.unlink()
            first = cost(["perfcore", "site", "results", "-o", "ours"], Path(scratch))
            for path, contents in held.items():
                path.write_bytes(contents)
            ours = f"{first} | {cost(['perfcore', 'site', 'results', '-o', 'ours'], Path(scratch))}"
            page = max(path.stat().st_size for path in Path(scratch).glob("ours/*.html"))
            print(f"| {count} | {ours} | {format_bytes(page)} | {cost(['asv', 'publish'], Path(scratch))} |")
