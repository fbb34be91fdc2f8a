"""Times `perfcore bisect .` over 200 commits with one 20% slowdown: `python -m tools.commit_bisection`.

The project is pure Python, is built by setuptools, and has one dependency from the package index. Every
commit changes the code. Each run starts with an empty PERFCORE_HOME, so its time includes building the
environment and every commit that it measures.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from perfcore.environments.git import git, git_text

COMMITS = 200
TARGET_SECONDS = 60
# The number of the commit with the slowdown, for each run.
SLOW_COMMITS = (37, 122, 171)

_PYPROJECT = """\
[build-system]
requires = ["setuptools>=61"]
build-backend = "setuptools.build_meta"

[project]
name = "shop"
version = "1.0"
dependencies = ["six"]

[tool.setuptools]
packages = ["shop"]
"""
_MODULE = """\
import six

REVISION = {revision}
PRICES = [number * 7919 % 1009 for number in six.moves.range(400)]


def total():
    for _ in range({passes}):
        sum(price * price for price in PRICES)
"""
_SCRIPT = "import shop\n\n\ndef setup():\n    return shop.total\n"


@dataclass(frozen=True)
class TimedBisection:
    """The outcome of one bisection.

    `right` is true if it found the planted commit and no other step. `measured` counts the commits that it
    measured. `load` is the machine's load average before the run.
    """

    seconds: float
    right: bool
    measured: int
    load: float


def make_history(folder: Path, step_at: int) -> str:
    """Create a repository with a first commit and `COMMITS` more. Return the hash of the slow commit."""
    (folder / "shop").mkdir(parents=True)
    (folder / "pyproject.toml").write_text(_PYPROJECT)
    (folder / "bench.py").write_text(_SCRIPT)
    git(folder, "init", "--quiet")
    author = ["-c", "user.name=perfcore", "-c", "user.email=perfcore@example.org", "-c", "commit.gpgsign=no"]
    for number in range(COMMITS + 1):
        passes = 60 if number >= step_at else 50
        (folder / "shop/__init__.py").write_text(_MODULE.format(revision=number, passes=passes))
        git(folder, "add", "--all")
        subject = "Check each price again" if number == step_at else f"Change number {number}"
        git(folder, *author, "commit", "--quiet", "--message", subject)
    return git_text(folder, "rev-parse", f"HEAD~{COMMITS - step_at}")


def timed_bisection(step_at: int) -> TimedBisection:
    with tempfile.TemporaryDirectory(prefix="perfcore-") as scratch:
        project = Path(scratch, "shop")
        planted = make_history(project, step_at)
        command = [sys.executable, "-m", "perfcore", "bisect", ".", f"HEAD~{COMMITS}", "HEAD", "bench.py"]
        variables = os.environ | {"PERFCORE_HOME": f"{scratch}/home"}
        load = os.getloadavg()[0]
        start = time.monotonic()
        done = subprocess.run(
            [*command, "--json"], cwd=project, env=variables, capture_output=True, text=True
        )
        seconds = time.monotonic() - start
    if not done.stdout:
        sys.exit(done.stderr)
    found = json.loads(done.stdout)
    right = [(step["to"], step["verdict"]) for step in found["steps"]] == [(planted, "slower")]
    return TimedBisection(seconds, right, len(found["versions"]) - len(found["not_looked_at"]), load)


def main() -> None:
    print("| Step at commit | Time | Commits measured | Found, and nothing else | Load before |")
    print("|---|---|---|---|---|")
    runs = []
    for place in SLOW_COMMITS:
        run = timed_bisection(place)
        runs.append(run)
        right = "yes" if run.right else "no"
        print(f"| {place} | {run.seconds:.0f} s | {run.measured} | {right} | {run.load:.1f} |", flush=True)
    met = all(run.right and run.seconds <= TARGET_SECONDS for run in runs)
    print(f"\nThe target of {TARGET_SECONDS} s is {'met' if met else 'missed'}, on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
