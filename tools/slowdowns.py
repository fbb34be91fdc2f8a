"""The data of `perfcore known`, and the check of a reported slowdown.

python -m tools.slowdowns write                           # from the reference data, into the package
python -m tools.slowdowns explain [PATTERN] [--OPTION=X]  # explains each step that is not yet, then writes
python -m tools.slowdowns check [PATTERN]                 # tries each remedy on later releases, then writes
python -m tools.slowdowns reproduce FILE...               # compares the versions in a reported case's header
"""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from perfcore.cli import ending_errors
from perfcore.results.archive import Machine, read_archive
from perfcore.results.explanations import StoredExplanation, write_explanation
from perfcore.results.hardware import REFERENCE
from perfcore.results.maps import release_of
from perfcore.results.slowdowns import WORTH_EXPLAINING, Slowdown, write_slowdowns
from perfcore.results.surveys import Link
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import PACKAGE
from perfcore.support.units import format_ratio
from perfcore.workloads.reported import header_of
from tools.commands import only, perfcore_json
from tools.remedies import check_remedies

RESULTS = PACKAGE.parent / "results"
EXPLANATIONS = RESULTS / "explanations" / REFERENCE


def reference_machine() -> Machine:
    archive = read_archive(RESULTS)
    if archive.problems:
        raise PerfcoreError("\n".join(archive.problems))
    return next((each for each in archive.machines if each.name == REFERENCE), Machine(REFERENCE))


def reference_slowdowns() -> list[Slowdown]:
    return [slowdown for _, slowdown in reference_machine().slowdowns]


def _steps_to_explain(machine: Machine) -> list[Link]:
    """Return the slower steps that are large enough to explain.

    A step with all threads is skipped if the same step also shows with one thread.
    """
    found: dict[tuple[str, str], Link] = {}
    for release_map in machine.maps:
        for step in release_map.slower_steps(WORTH_EXPLAINING):
            found.setdefault((step.new.case, release_of(step.new.side)), step)
    return list(found.values())


def explain(pattern: str, options: Sequence[str]) -> None:
    """Run `perfcore explain` with the options on each unexplained step, and store the explanations.

    Only the steps whose `OLD NEW CASE` matches the pattern are explained.
    """
    machine = reference_machine()
    # A step is tried again if the comparison in its stored explanation did not confirm the slowdown.
    done = {(each.old, each.new, each.name) for each in machine.explanations if each.verdict == "slower"}
    due: dict[tuple[str, str, str | None], list[str]] = {}
    for step in _steps_to_explain(machine):
        old = step.old.side
        new = step.new.side
        name = step.new.case
        if (old, new, name) not in done and re.search(pattern, f"{old} {new} {name}"):
            due.setdefault((old, new, step.shared_python), []).append(name)
    for (old, new, python), names in due.items():
        terms = [f"--with=python={python}"] if python else []
        for case in perfcore_json("explain", old, new, *only(names), *terms, *options)["cases"]:
            if case["verdict"] == "failed":
                print(f"{case['name']} failed from {old} to {new}: {case['reason']}")
            else:
                write_explanation(EXPLANATIONS, StoredExplanation.of_report(old, new, case))


def reproduces(file: Path) -> bool:
    """Compare the two versions in a reported case's header, and return whether the slowdown shows."""
    header = header_of(file)
    threads = header.get("Threads", "1")
    sides = (f"{header['Package']}-{header[key]} threads={threads}" for key in ("Fast", "Slow"))
    (found,) = perfcore_json("compare", *sides, rf"--bench=^reported\.{file.stem}/", "--budget=2m")["cases"]
    ratio = f", {format_ratio(found['ratio'])} times" if found["ratio"] else f": {found['reason']}"
    print(f"{file.name}: {found['verdict']} from {header['Fast']} to {header['Slow']}{ratio}")
    return bool(found["verdict"] == "slower")


def main(words: list[str]) -> int:
    match words:
        case ["write"]:
            write_slowdowns(reference_slowdowns())
        case ["explain", *rest]:
            options = [word for word in rest if word.startswith("--")]
            explain("|".join(word for word in rest if word not in options), options)
            write_slowdowns(reference_slowdowns())
        case ["check", *patterns]:
            check_remedies(reference_machine(), EXPLANATIONS, "|".join(patterns))
            write_slowdowns(reference_slowdowns())
        case ["reproduce", *files]:
            reproduced = [reproduces(Path(file)) for file in files]
            return 0 if all(reproduced) else 1
        case _:
            raise PerfcoreError(str(__doc__))
    return 0


if __name__ == "__main__":
    with ending_errors():
        sys.exit(main(sys.argv[1:]))
