"""Measures the reference data: `python -m tools.reference [PART]... [OPTIONS OF SURVEY]`.

It takes hours, and resumes. With a core for each, `--shard K/N` runs several at once.
"""

import re
import subprocess
import sys
from collections.abc import Callable, Iterator

from perfcore.releases.catalogue import releases_of
from perfcore.results.hardware import REFERENCE
from perfcore.site.findings import reports

TORCH = [f"torch-{minor}" for minor in ("1.3", "1.5", "1.7", "1.10", "1.13", "2.0", "2.4", "2.13", "2.16")]
LATEST = [releases_of(framework)[-1].name for framework in ("tensorflow", "torch")]

# A survey's sides, and its patterns.
_Survey = tuple[list[str], list[str]]


def headline() -> Iterator[_Survey]:
    yield ["tensorflow-all"], []
    yield TORCH, []


def modes() -> Iterator[_Survey]:
    for release in LATEST:
        yield [release], ["/small$"]
        yield [release], [r"l2hmc.*_tuned/\d+$", r"l2hmc.*torch_eager/\d+$"]


def findings() -> Iterator[_Survey]:
    questions = (q for report in reports() for claim in report.claims for q in (claim.then, claim.now))
    for question in questions:
        if not question.skip_reason:
            nodes = question.old, question.new
            yield [node.side for node in nodes], [f"^{re.escape(node.case)}$" for node in nodes]


def main() -> int:
    parts: dict[str, Callable[[], Iterator[_Survey]]] = {
        each.__name__: each for each in (headline, modes, findings)
    }
    options = [word for word in sys.argv[1:] if word not in parts]
    status = 0
    for part in [word for word in sys.argv[1:] if word in parts] or parts:
        for sides, patterns in parts[part]():
            chosen = [*(f"--release={side}" for side in sides), *(f"--bench={each}" for each in patterns)]
            command = ["perfcore", "survey", f"--machine={REFERENCE}", "--timeout=1h", *chosen, *options]
            status = max(status, subprocess.run([sys.executable, "-m", *command]).returncode)
    return status


if __name__ == "__main__":
    sys.exit(main())
