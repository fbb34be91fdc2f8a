"""Measures the reference data: `python -m tools.reference [PART]... [OPTIONS OF SURVEY]`.

It takes hours, and resumes. With a core for each, several parts can run at once, but `threads` needs the
whole machine. `python -m tools.reference history` measures the commits.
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
_MOST_PAIRS = 12

# The cases of the history by commit: a plain and a tuned one for each framework, and a model.
_HISTORY = (
    r"^lac\.act/(tf_session|torch_eager|jax_jit|.*_tuned)/",
    r"^kalman\.filter/(tf_function|torch_eager|jax_jit)/small",
    r"^models\.gpt_inference/(tf_function|torch_eager|jax_jit)/",
)

_Arguments = list[str]


def _survey(sides: Sequence[str], patterns: Sequence[str], pairs: int = _MOST_PAIRS) -> _Arguments:
    chosen = [*(f"--release={side}" for side in sides), *(f"--bench={each}" for each in patterns)]
    return [*chosen, f"--pairs={pairs}", "--budget=1"]


def _exactly(name: str) -> str:
    return f"^{re.escape(name)}$"


def along(sides: Sequence[str]) -> Iterator[_Arguments]:
    """An import scatters more than a step, so it does not share a batch with them."""
    names = mapped_cases(sides[0].partition("-")[0])
    for imports in (False, True):
        patterns = [_exactly(name) for name in names if name.startswith("startup.") == imports]
        yield [*_survey(sides, patterns), "--no-modes"]


def tensorflow() -> Iterator[_Arguments]:
    return along(["tensorflow-all"])


def torch() -> Iterator[_Arguments]:
    return along(["torch-all"])


def jax() -> Iterator[_Arguments]:
    return along(["jax-all"])


def threads() -> Iterator[_Arguments]:
    for framework in FRAMEWORKS:
        patterns = list(map(_exactly, threaded_cases(framework)))
        yield [*_survey([f"{framework}-all {ALL_THREADS}"], patterns), "--no-modes"]


def modes() -> Iterator[_Arguments]:
    for release in LATEST:
        # `lac.train` only repeats `lac.cycle`.
        yield _survey([release], [r"^(?!l2hmc|lac\.train|.*_compile/).*/small$"])
        # What is left takes many seconds to build.
        yield _survey([release], [r"^(?!lac\.train).*/small$"], 3)
        yield _survey([release], [r"l2hmc.*(_tuned|tf_function|torch_eager|jax_jit)/\d+$"], 3)


def findings() -> Iterator[_Arguments]:
    questions = (q for report in reports() for claim in report.claims for q in (claim.then, claim.now))
    # Those with the same sides and the same old case share their interpreters.
    groups: dict[tuple[str, str, str], list[str]] = {}
    for question in questions:
        old = question.old
        new = question.new
        if not question.skip_reason:
            groups.setdefault((old.side, new.side, old.case), [old.case]).append(new.case)
    for (old_side, new_side, _), names in groups.items():
        yield _survey([old_side, new_side], list(map(_exactly, names)))


def history() -> int:
    """Measure every commit that changes a workload, on the default releases."""
    first = subprocess.check_output(["git", "rev-list", "--max-parents=0", "HEAD"], text=True).strip()
    patterns = [f"--bench={each}" for each in _HISTORY]
    command = ["asv", "run", f"{first}..HEAD", f"--machine={REFERENCE}", *patterns]
    return subprocess.run([sys.executable, "-m", *command]).returncode


def main() -> int:
    if sys.argv[1:] == ["history"]:
        return history()
    parts: dict[str, Callable[[], Iterator[_Arguments]]] = {
        each.__name__: each for each in (tensorflow, torch, jax, threads, modes, findings)
    }
    options = [word for word in sys.argv[1:] if word not in parts]
    status = 0
    for part in [word for word in sys.argv[1:] if word in parts] or parts:
        for arguments in parts[part]():
            command = ["perfcore", "survey", f"--machine={REFERENCE}", "--timeout=1h", *arguments, *options]
            status = max(status, subprocess.run([sys.executable, "-m", *command]).returncode)
    return status


if __name__ == "__main__":
    sys.exit(main())
