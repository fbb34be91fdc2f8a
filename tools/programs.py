"""Checks that the site's standalone programs show their slowdowns: `python -m tools.programs [PATTERN]`.

Each known slowdown's program runs on its two releases, in perfcore's environments but without perfcore's
code. The pattern is searched for in `OLD NEW CASE`. The exit status is 1 if any slowdown does not show.
"""

import math
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from perfcore.cli import ending_errors
from perfcore.sides.batches import SideBatch
from perfcore.sides.resolving import resolve
from perfcore.sides.terms import side_named
from perfcore.site.slowdown_pages import ShownSlowdown, shown_slowdowns
from tools.slowdowns import reference_machine


def milliseconds(python: Path, program: Path) -> float:
    """Return the time that the program prints. If it prints none, show its errors and return NaN."""
    done = subprocess.run([python, "-I", program], capture_output=True, text=True, cwd=program.parent)
    if found := re.search(r"(\S+) ms a call", done.stdout):
        return float(found[1])
    print(done.stderr[-2000:], file=sys.stderr)
    return math.nan


def ratio_of(shown: ShownSlowdown) -> float:
    """Return the time of the slowdown's program on the new release, divided by its time on the old one."""
    times = []
    with tempfile.TemporaryDirectory() as folder, SideBatch() as batch:
        program = Path(folder, shown.program.file)
        program.write_text(shown.program.text, encoding="utf-8")
        for release, python in zip(shown.releases, shown.link.pythons, strict=True):
            terms = release.name if python == release.python else f"{release.name} python={python}"
            (side,) = resolve([side_named(terms)])
            times.append(milliseconds(batch.prepared(side).environment.python, program))
    return times[1] / times[0]


def main(pattern: str = "") -> int:
    chosen = shown_slowdowns(reference_machine())
    chosen = [each for each in chosen if re.search(pattern, " ".join([*each.slowdown.sides, each.case.name]))]
    shown = 0
    for each in sorted(chosen, key=lambda each: each.releases[0].date):
        ratio = ratio_of(each)
        # A single unpaired run of each side is noisy, so half of the slowdown on a log scale is enough.
        is_shown = ratio > math.sqrt(each.slowdown.ratio)
        shown += is_shown
        figures = f"{ratio:.3g}, against {each.slowdown.ratio:g} in the survey"
        print(*each.slowdown.sides, each.case.name, figures, "" if is_shown else "NOT SHOWN", flush=True)
    print(f"{shown} of {len(chosen)} programs show their slowdown")
    return int(shown < len(chosen))


if __name__ == "__main__":
    with ending_errors():
        sys.exit(main(*sys.argv[1:]))
