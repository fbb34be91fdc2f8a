"""Measures the reference data: `python -m tools.reference [PART]... [OPTIONS OF SURVEY]`.

A full run takes hours, and an interrupted run resumes where it stopped. Several parts can run at once if each
has its own core, but `threads` needs the whole machine. Each part is a function that yields the arguments of
its `perfcore survey` commands.

`python -m tools.reference history` measures this repository's commits instead.
"""

import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence

from perfcore.releases.catalogue import releases_of
from perfcore.releases.frameworks import FRAMEWORKS
from perfcore.results.hardware import REFERENCE
from perfcore.results.maps import ALL_THREADS
from perfcore.site.findings import reports
from tools.commands import mapped_cases, threaded_cases

LATEST = [releases_of(framework)[-1].name for framework in FRAMEWORKS]

# Most comparisons settle in three to six pairs, and stop there.
_MAX_PAIRS = 12

# The cases that are measured at each commit: a plain and a tuned case for each framework, and a model.
_HISTORY_PATTERNS = (
    r"^lac\.act/(tf_session|torch_eager|jax_jit|.*_tuned)/",
    r"^kalman\.filter/(tf_function|torch_eager|jax_jit)/small",
    r"^models\.gpt_inference/(tf_function|torch_eager|jax_jit)/",
)

_Arguments = list[str]


def _survey(sides: Sequence[str], patterns: Sequence[str], pairs: int = _MAX_PAIRS) -> _Arguments:
    chosen = [*(f"--release={side}" for side in sides), *(f"--bench={each}" for each in patterns)]
    return [*chosen, f"--pairs={pairs}", "--budget=1"]


def _exactly(name: str) -> str:
    return f"^{re.escape(name)}$"


def _across_releases(sides: Sequence[str]) -> Iterator[_Arguments]:
    """Yield the surveys of the map's cases across one framework's releases.

    Import times are noisier than call times, so the `startup` cases get a separate survey.
    """
    names = mapped_cases(sides[0].partition("-")[0])
    for imports in (False, True):
        patterns = [_exactly(name) for name in names if name.startswith("startup.") == imports]
        yield [*_survey(sides, patterns), "--no-modes"]


def tensorflow() -> Iterator[_Arguments]:
    return _across_releases(["tensorflow-all"])


def torch() -> Iterator[_Arguments]:
    return _across_releases(["torch-all"])


def jax() -> Iterator[_Arguments]:
    return _across_releases(["jax-all"])


def threads() -> Iterator[_Arguments]:
    """Yield a survey of each framework's releases with all threads."""
    for framework in FRAMEWORKS:
        patterns = list(map(_exactly, threaded_cases(framework)))
        yield [*_survey([f"{framework}-all {ALL_THREADS}"], patterns), "--no-modes"]


def modes() -> Iterator[_Arguments]:
    """Yield the surveys that compare the modes on each framework's latest release."""
    for release in LATEST:
        # `lac.train` is skipped, because it only repeats `lac.cycle`.
        yield _survey([release], [r"^(?!l2hmc|lac\.train|.*_compile/).*/small$"])
        # The remaining cases take many seconds to build, so they get fewer pairs.
        yield _survey([release], [r"^(?!lac\.train).*/small$"], 3)
        yield _survey([release], [r"l2hmc.*(_tuned|tf_function|torch_eager|jax_jit)/\d+$"], 4)


def findings() -> Iterator[_Arguments]:
    """Yield the surveys that measure the ratios on the Findings page."""
    claims = [claim for report in reports() for claim in report.claims]
    # Queries with the same sides and the same old case go into one survey, so they share interpreters.
    groups: dict[tuple[str, str, str], list[str]] = {}
    for claim in claims:
        for query in (claim.then, claim.now):
            if not query.skip_reason:
                key = (query.old.side, query.new.side, query.old.case)
                groups.setdefault(key, [query.old.case]).append(query.new.case)
    for (old_side, new_side, _), names in groups.items():
        yield _survey([old_side, new_side], list(map(_exactly, names)))


def history() -> int:
    """Measure every commit that changes a workload, on the default releases."""
    first = subprocess.check_output(["git", "rev-list", "--max-parents=0", "HEAD"], text=True).strip()
    patterns = [f"--bench={each}" for each in _HISTORY_PATTERNS]
    command = ["asv", "run", f"{first}..HEAD", f"--machine={REFERENCE}", *patterns]
    return subprocess.run([sys.executable, "-m", *command]).returncode


def main() -> int:
    if sys.argv[1:] == ["history"]:
        return history()
    parts: dict[str, Callable[[], Iterator[_Arguments]]] = {
        each.__name__: each for each in (tensorflow, torch, jax, threads, modes, findings)
    }
    options = [word for word in sys.argv[1:] if word not in parts]
    requested = [word for word in sys.argv[1:] if word in parts]
    status = 0
    for part in requested or parts:
        for arguments in parts[part]():
            command = ["perfcore", "survey", f"--machine={REFERENCE}", "--timeout=1h", *arguments, *options]
            status = max(status, subprocess.run([sys.executable, "-m", *command]).returncode)
    return status


if __name__ == "__main__":
    sys.exit(main())
