"""The data of `perfcore known`, and the check of a reported slowdown.

python -m tools.slowdowns write               # from the reference data, into the package
python -m tools.slowdowns explain [PATTERN]   # runs `explain` on each step that has no cause yet, then writes
python -m tools.slowdowns reproduce FILE...   # compares the versions that a reported case's header names
"""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from perfcore.cli import ending_errors
from perfcore.results.documents import document_at, require_known_format
from perfcore.results.hardware import REFERENCE, this_hardware
from perfcore.results.map_slowdowns import slowdowns_in
from perfcore.results.slowdowns import Slowdown, write_slowdowns
from perfcore.results.surveys import Link, current_links, read_batches
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import PACKAGE, write_whole
from perfcore.support.masking import publishable
from perfcore.support.units import format_ratio
from perfcore.workloads.reported import header_of
from tools.commands import only, perfcore_json

RESULTS = PACKAGE.parent / "results"
_FORMAT = 1
_KEPT = (
    "name",
    "verdict",
    "ratio",
    "low",
    "high",
    "causes",
    "remedies",
    "operators",
    "native_parts",
    "notes",
)


def reference_steps(results: Path) -> list[tuple[Link, Slowdown]]:
    problems: list[str] = []
    batches = read_batches(results / "releases" / REFERENCE, problems)
    if problems:
        raise PerfcoreError("\n".join(problems))
    return list(slowdowns_in(current_links(batches).values()))


def reference_slowdowns(results: Path = RESULTS) -> Iterator[Slowdown]:
    """What `explain` has measured of a step completes what its report says."""
    for step, slowdown in reference_steps(results):
        path = _explanation_of(step, results)
        if not path.exists():
            yield slowdown
            continue
        with document_at(path, "explanation", "Delete it, and explain the step again.") as found:
            require_known_format(path, found["format"], _FORMAT)
            # A step that did not show again is not confirmed.
            if found["verdict"] not in ("same", "faster"):
                yield replace(
                    slowdown, cause=slowdown.cause or _cause(found), remedy=_remedy(found) or slowdown.remedy
                )


def _explanation_of(step: Link, results: Path) -> Path:
    name = f"{step.old.side}--{step.new.side}--{step.row.name.replace('/', '-')}.json"
    return results / "explanations" / REFERENCE / name


def _cause(found: dict[str, Any]) -> str | None:
    if not found["causes"]:
        return None
    largest, operators = found["causes"][0], [each["name"] for each in found["operators"][:2]]
    kind = "Native code under" if largest["kind"] == "native" else "Time in"
    grown = f" In the framework's profiler: {', '.join(operators)}." if operators else ""
    return f"{kind} {largest['where']}, for {min(largest['share'], 1):.0%} of the difference.{grown}"


def _remedy(found: dict[str, Any]) -> str | None:
    best = next((each for each in found["remedies"] if each["answer"] != "different"), None)
    return best and f"With {best['change']} it takes {format_ratio(best['ratio'])} of the time."


def explain(pattern: str) -> None:
    for step, slowdown in reference_steps(RESULTS):
        path = _explanation_of(step, RESULTS)
        if re.search(pattern, path.name) and not (path.exists() or slowdown.remedy):
            (found,) = perfcore_json("explain", step.old.side, step.new.side, *only([slowdown.name]))["cases"]
            kept = {"format": _FORMAT, "cpu": this_hardware()["cpu"]} | {key: found[key] for key in _KEPT}
            write_whole(path, json.dumps(_fit_to_publish(kept), ensure_ascii=False) + "\n")


def _fit_to_publish(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _fit_to_publish(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_fit_to_publish, value))
    return (
        publishable(value)
        if isinstance(value, str)
        else float(f"{value:.4g}")
        if type(value) is float
        else value
    )


def reproduces(file: Path) -> bool:
    header = header_of(file)
    sides = (f"{header['Package']}-{header[key]}" for key in ("Fast", "Slow"))
    (found,) = perfcore_json("compare", *sides, rf"--bench=^reported\.{file.stem}/", "--budget=2m")["cases"]
    ratio = f", {format_ratio(found['ratio'])} times" if found["ratio"] else f": {found['reason']}"
    print(f"{file.name}: {found['verdict']} from {header['Fast']} to {header['Slow']}{ratio}")
    return bool(found["verdict"] == "slower")


def main(words: list[str]) -> int:
    match words:
        case ["write"]:
            write_slowdowns(reference_slowdowns())
        case ["explain", *patterns]:
            explain("|".join(patterns))
            write_slowdowns(reference_slowdowns())
        case ["reproduce", *files]:
            return min(1, [reproduces(Path(file)) for file in files].count(False))
        case _:
            raise PerfcoreError(str(__doc__))
    return 0


if __name__ == "__main__":
    with ending_errors():
        sys.exit(main(sys.argv[1:]))
