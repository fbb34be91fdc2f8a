"""Times `perfcore run` and checks its steps: `python -m tools.history SECTION...`, on a checkout's HEAD.

noise:RELEASE    ten commits that change a comment, of which one also slows one case by 5%, under load
documents        a commit that changes only the manual, on the default releases
make_run         `make run` in a fresh clone with an empty store, and then with the environments present
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from perfcore.releases.catalogue import default_releases
from perfcore.results.asv_files import read_run, result_files
from perfcore.support.files import PACKAGE, home
from tools.accuracy import load_on
from tools.data_branch import IDENTITY

# Every case loads this file, so a change to it keeps every case from reusing an earlier value.
_LOADED_BY_ALL = "perfcore/workloads/building.py"
_PLANTED_CASES = {
    "baseline": "control_flow.fizzbuzz/python/full",
    "torch": "kalman.filter/torch_eager/small",
    "tensorflow": "kalman.filter/tf_eager/small",
}
_SLOWDOWN_CODE = """
def _slowed(self, case, seed, build=Built.__init__):
    build(self, case, seed)
    if case.name == {case!r}:
        from time import process_time

        def step(plain=self.step):
            start = process_time()
            answer = plain()
            end = start + 1.05 * (process_time() - start)
            while process_time() < end:
                pass
            return answer

        self.step = step


Built.__init__ = _slowed
"""
_COMMITS = 10
_PLANTED_AT = 5


@dataclass(frozen=True)
class Clone:
    """A temporary clone of this repository, which has only the committed files."""

    folder: Path

    def git(self, *words: str) -> str:
        return self.run("git", *words)[0].strip()

    def commit(self, path: str, text: str) -> str:
        """Append the text to a file, commit the change, and return the commit's hash."""
        with (self.folder / path).open("a") as file:
            file.write(text)
        self.git("commit", "--quiet", "--message=A change", path)
        return self.git("rev-parse", "HEAD")

    def python(self, *words: str) -> tuple[str, float]:
        return self.run(sys.executable, "-m", *words)

    def run(self, *command: str, **variables: str) -> tuple[str, float]:
        """Run a command in the clone, and return all its output and the seconds that it took.

        Exit status 1 is accepted, because `asv continuous` uses it to report a slowdown.
        """
        start = time.monotonic()
        variables = {**os.environ, **IDENTITY, "PERFCORE_HOME": str(home()), **variables}
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if done.returncode not in (0, 1):
            sys.exit(f"{command} failed:\n{done.stdout[-3000:]}")
        return done.stdout, time.monotonic() - start


@contextmanager
def _clone() -> Iterator[Clone]:
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["git", "clone", "--quiet", PACKAGE.parent, scratch], check=True)
        yield Clone(Path(scratch))


def _print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def noise(release: str) -> None:
    """Plant a 5% slowdown in one of ten commits, and print what each asv command finds under load."""
    case = _PLANTED_CASES[release.partition("-")[0]]
    options = ["-E", release]
    with _clone() as clone, load_on(os.sched_getaffinity(0)):
        shutil.rmtree(clone.folder / "results")
        first = clone.git("rev-parse", "HEAD")
        commits = []
        for number in range(_COMMITS):
            text = f"# Comment {number}.\n"
            if number == _PLANTED_AT:
                text += _SLOWDOWN_CODE.format(case=case)
            commits.append(clone.commit(_LOADED_BY_ALL, text))
        before = commits[_PLANTED_AT - 1]
        planted = commits[_PLANTED_AT]
        revisions = f"{first}..{commits[-1]}"
        shown, seconds = clone.python("asv", "run", revisions, *options)
        steps = re.findall(r"^([0-9a-f]{8}) +(\S+) +([\d.]+ +\S+ to \S+)", shown, re.MULTILINE)
        _print_row(release, "`asv run`", f"{seconds:.0f} s; steps: {steps}; planted: {planted[:8]} {case}")

        changes = list(_adjacent_changes(clone.folder, commits, (case, planted)))
        near = f"{sum(each <= 0.03 for each in changes)} of {len(changes)}; the most is {max(changes):.1%}"
        _print_row(release, "adjacent times within 3%", near)
        clone.python("asv", "publish")
        listed = json.loads((clone.folder / "html/history/regressions.json").read_text())["regressions"]
        _print_row(release, "regressions that asv lists", [each[0] for each in listed])

        compared = (clone.python("asv", "compare", "--factor=1.03", *ends)[0] for ends in pairwise(commits))
        marked = {
            commit[:8]: _marked_benchmarks(table) for commit, table in zip(commits[1:], compared, strict=True)
        }
        changed = {commit: names for commit, names in marked.items() if names}
        _print_row(release, "`asv compare --factor 1.03`", changed)
        shutil.rmtree(clone.folder / "results")
        table, _ = clone.python("asv", "continuous", "--factor=1.03", before, planted, *options)
        _print_row(release, "`asv continuous --factor 1.03`, with nothing stored", _marked_benchmarks(table))
        shutil.rmtree(clone.folder / "results")
        found, _ = clone.python("asv", "find", *options, revisions, case)
        _print_row(release, "`asv find`, with nothing stored", re.findall(r"regression found: (\w+)", found))


def _adjacent_changes(folder: Path, commits: Sequence[str], planted: tuple[str, str]) -> Iterator[float]:
    """Yield the relative change of each stored time from the previous commit, except the planted change."""
    times: dict[str, dict[str, float]] = {}
    for run in map(read_run, result_files(folder / "results/commits")):
        steps = (each for each in run.values if each.benchmark.endswith(".time_step"))
        times[run.commit] = {each.parameters[0]: each.number for each in steps if each.number}
    for old, new in pairwise(commits):
        for case in times[new]:
            if (case, new) != planted:
                both = (times[new][case], times[old][case])
                yield max(both) / min(both) - 1


def _marked_benchmarks(table: str) -> list[str]:
    """Return the benchmarks that a comparison table from asv marks as slower, faster or failed."""
    return re.findall(r"^\| [-+!] .*\| (\S+\(.*\))[^|]*\|$", table, re.MULTILINE)


def documents() -> None:
    """Print how long it takes to measure a commit that changes only documentation."""
    with _clone() as clone:
        clone.python("perfcore", "run")
        clone.commit("README.md", "A sentence.\n")
        _, whole = clone.python("perfcore", "run")
        clone.commit("README.md", "Another.\n")
        _, alone = clone.python("asv", "run", "-E", default_releases()[0].name)
    count = len(default_releases())
    _print_row(
        "a commit that changes only docs", f"`perfcore run`: {whole:.1f} s for {count} releases and the site"
    )
    _print_row("the same", f"`asv run`: {alone:.1f} s for one release")


def make_run() -> None:
    """Print the time of `make run` in a fresh clone, and again once the environments exist."""
    with _clone() as clone, tempfile.TemporaryDirectory() as store:
        for what in ("in a fresh clone", "with the environments present"):
            shown, seconds = clone.run("make", "run", PERFCORE_HOME=store, PIP_NO_CACHE_DIR="1")
            lines = [line for line in shown.splitlines() if not line.startswith(("WARNING: ", "[notice]"))]
            print(*lines, sep="\n", file=sys.stderr)
            _print_row(f"`make run`, {what}", f"{seconds:.0f} s", f"{len(lines)} lines, pip's own aside")
            if clone.git("status", "--porcelain"):
                sys.exit("make run left the tree unclean")
            clone.git("clean", "--quiet", "--force", "-dX", "results", "html")


if __name__ == "__main__":
    asked = [word.partition(":")[::2] for word in sys.argv[1:]]
    sections: dict[str, Callable[[str], None]] = {
        "noise": noise,
        "documents": lambda _: documents(),
        "make_run": lambda _: make_run(),
    }
    if not asked or not {name for name, _ in asked} <= sections.keys():
        sys.exit(__doc__)
    for name, argument in asked:
        sections[name](argument)
