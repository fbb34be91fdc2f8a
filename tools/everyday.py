"""Times `perfcore compare` on a real project's commits, against `asv continuous`.

python -m tools.everyday CLONE SOURCE [LAST] [OPTIONS]

It takes the latest commits up to LAST that change a file under SOURCE, and compares each with its parent. It
checks commits out, so give it a clone of its own. Both tools' builds are made before the clock starts. A
project without asv benchmarks is compared with a run of pytest-benchmark on each of the two commits.
"""

import argparse
import json
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import median

from perfcore.environments.git import git_text


def timed(folder: Path, *command: str) -> tuple[float, str]:
    """Run a Python module in the folder, and return the seconds that it took and its output."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", *command], cwd=folder, capture_output=True, text=True)
    if not done.stdout or done.returncode > 2:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
    return time.perf_counter() - start, done.stdout


def seconds_of_asv(folder: Path, python: str, quick: str) -> float:
    """Return the time of `asv continuous` on HEAD, after an untimed run that builds both commits."""
    environment = f"--environment=virtualenv:{python}"
    timed(folder, "asv", "run", environment, "--quick", "--dry-run", f"--bench={quick}", "HEAD~2..HEAD")
    return timed(folder, "asv", "continuous", environment, "HEAD~1", "HEAD")[0]


def seconds_of_pytest(folder: Path, tests: str, python: str, commit: str) -> float:
    """Return the time of running pytest-benchmark on the commit's parent and then on the commit."""
    start = time.perf_counter()
    for revision in (f"{commit}~1", commit):
        git_text(folder, "checkout", "--quiet", revision)
        command = [python, "-m", "pytest", tests, "--benchmark-enable", "--benchmark-only"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("source")
    parser.add_argument("last", nargs="?", default="HEAD")
    parser.add_argument("--commits", type=int, default=20)
    parser.add_argument("--python", default="3.11", help="asv's version, or with --pytest an interpreter")
    parser.add_argument("--quick", default=".", help="a quick benchmark, with which asv makes its builds")
    parser.add_argument("--every", type=int, default=1, help="time the other tool at every Nth commit only")
    parser.add_argument("--pytest", metavar="FOLDER")
    arguments = parser.parse_args()
    folder = arguments.clone

    listing = ["rev-list", "--first-parent", "--reverse", f"-{arguments.commits}", arguments.last]
    ratios = []
    for number, commit in enumerate(git_text(folder, *listing, "--", arguments.source).split()):
        git_text(folder, "checkout", "--quiet", commit)
        times_other_tool = number % arguments.every == 0
        if times_other_tool and arguments.pytest:
            theirs = seconds_of_pytest(folder, arguments.pytest, arguments.python, commit)
        elif times_other_tool:
            theirs = seconds_of_asv(folder, arguments.python, arguments.quick)
        # This pattern matches no case, so the command only builds both sides.
        subprocess.run(
            [sys.executable, "-m", "perfcore", "compare", "HEAD~1", "-b", "^$"],
            cwd=folder,
            capture_output=True,
        )
        ours, report = timed(folder, "perfcore", "compare", "HEAD~1", "--json")
        cases = json.loads(report)["cases"]
        found = Counter(case["verdict"] if case["basis"] == "timing" else case["basis"] for case in cases)
        ratios.append(ours / theirs)
        print(
            f"{commit[:8]}  {ours:6.1f} s  against {theirs:6.1f} s  {ratios[-1]:.3f}  {dict(found)}",
            flush=True,
        )
    print(f"The median of {len(ratios)} ratios is {median(ratios):.3f}, and the largest {max(ratios):.2f}.")


if __name__ == "__main__":
    main()
