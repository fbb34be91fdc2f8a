"""Checks a case's first measurement for memory leaks and signs that the wrong thing was timed."""

import math
import os
import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from perfcore.results.metrics import MEMORY, Metric
from perfcore.samples.contents import stamps_of
from perfcore.support.units import first_few, format_bytes
from perfcore.timing.plans import SIDES
from perfcore.timing.samples import MemoryNote
from perfcore.timing.tallies import Tally
from perfcore.worker.protocol import Problem

# Warn if one side's peak memory exceeds the other's both by this factor and by this many bytes.
_MEMORY_FACTOR = 1.5
_MEMORY_BYTES = 20e6
# A first run did work that later runs skip if it takes this many times as long, plus this many seconds.
_FIRST_RUN_FACTOR = 1.4
_LEAST_SAVING = 0.03
# Phrases by which `explain` recognises these warnings.
DIFFERENT_VALUES = "different values"
UNSTEADY_VALUES = "differs from run to run"
MAY_LEAK = "It may leak."
_FOLDER_OF_A_SUITE = re.compile(r".*bench.*|tests?|testing|perf|performance")
SUITE_FILE = re.compile(r"bench|^(conftest|tests?|test_.*|.*_tests?)\.py$")


def same_code_problem(tally: Tally) -> Problem | None:
    """Return a problem if the sides were meant to run different code, but both loaded the same copy.

    For example, both may have imported the working tree, or a local file that shadows an installed package.
    """
    stale = _from_working_tree(tally)
    if stale and tally.first and len({each.digest for each in tally.first.code}) == 1:
        return Problem(stale.removesuffix("."))
    return _shadowed_package(tally)


def missing_file_problem(tally: Tally) -> tuple[Problem, str] | None:
    """Check whether a side ran a file from the working tree because the side's own commit lacks that file.

    Return the problem and the name of that side, or None.
    """
    if not (tally.first and tally.first.code):
        return None
    edited = [target.launcher.edited for target in tally.comparison.targets]
    loaded = [each.own_files for each in tally.first.code]
    for own, other in ((0, 1), (1, 0)):
        lacking = {file for file, blob in edited[own].items() if not blob and edited[other].get(file) != ""}
        folders = tally.comparison.targets[other].launcher.own_folders if lacking else []
        # The files that the other side loaded from its own copy of the project, relative to that copy.
        copied = tuple(f[len(each) :] for each in folders for f in loaded[other] if f.startswith(each))
        for file in (os.path.realpath(each) for each in sorted(loaded[own]) if each.endswith(copied)):
            if file in lacking:
                reason = f"its commit lacks {os.path.relpath(file)}, so the working tree's copy ran instead"
                return Problem(f"{reason}. Have the script import only what both sides have"), SIDES[own]
    return None


def _from_working_tree(tally: Tally) -> str | None:
    """Return a warning if both sides ran the working tree's copy of a file, and not their own.

    The warning is given only if the file differs between the two commits being compared.
    """
    old, new = (target.launcher.edited for target in tally.comparison.targets)
    if not ((old or new) and tally.first and tally.first.code):
        return None
    olds, news = ({os.path.realpath(file) for file in each.own_files} for each in tally.first.code)
    spec = tally.comparison.old.case.spec
    suite = Path(spec.path).resolve()
    for file in sorted(olds & news):
        if old.get(file, "") != new.get(file, "") and not is_benchmark_file(Path(file), suite, spec.form):
            return (
                f"both sides ran {os.path.relpath(file)} from the working tree, though their commits differ "
                "in that file. Import it as a module of the project from a separate script. If it is not in "
                "a package, give its folder as project=."
            )
    return None


def is_benchmark_file(file: Path, suite: Path, form: str) -> bool:
    """Return whether `file` belongs to the benchmark or test suite, not to the measured code.

    A file under `suite` does not always belong to it, because one folder may hold both the
    tests and the code that they test.
    """
    if SUITE_FILE.search(file.name):
        return True
    if not file.is_relative_to(suite):
        return False
    folders = file.parent.parts[max(0, len(suite.parts) - 2) :]
    # Any other script may itself be the code that was edited.
    is_the_tests = file == suite and form == "pytest_suite"
    return form == "suite" or is_the_tests or any(map(_FOLDER_OF_A_SUITE.fullmatch, folders))


def _shadowed_package(tally: Tally) -> Problem | None:
    """Return a problem if a local file shadows an installed package whose version differs between sides."""
    if not (tally.first and tally.first.code):
        return None
    old, new = (each.hidden for each in tally.first.code)
    for file in sorted(old.keys() & new.keys()):
        if old[file] != new[file]:
            return Problem(
                f"both sides import {file} in place of the installed {old[file]} and {new[file]}. Move the "
                "script to another folder, or name that folder with project= to measure it"
            )
    return None


def leftover_file_reason(tally: Tally) -> str | None:
    """Return a reason to distrust the times if the first run left a file that lets later runs skip work.

    perfcore resets the user's folders for each run, so only files written outside those folders are checked.
    """
    behaviour = tally.knowledge.behaviour
    # Ignore logs, which every run writes again. Keep caches, which are read, and marker files, which the
    # latest pair did not touch.
    latest_pair = (time.time() - tally.samples[-1].seconds) * 1e9
    kept = [
        path
        for path, _, written in stamps_of(sorted(behaviour.written))
        if path in behaviour.read or written < latest_pair
    ]
    if not (kept and tally.first):
        return None
    for side, first in enumerate(tally.first.builds):
        later = min(sample.builds[side].first_call for sample in tally.samples)
        if first.first_call > _FIRST_RUN_FACTOR * later + _LEAST_SAVING:
            return (
                f"later runs find the first one's {kept[0]}, and do less work. Keep that file in the working "
                "folder, which is reset for each run"
            )
    return None


def _shortcut_warnings(tally: Tally) -> Iterator[str]:
    """Yield warnings about side effects of how perfcore ran the case.

    One says that the case failed, and then worked when rerun without perfcore's optimizations (as
    with --plain). The other lists files that the case wrote and that perfcore does not clean up.
    """
    knowledge = tally.knowledge
    failure = knowledge.failure
    if failure and not knowledge.is_retrying:
        yield f"it failed at first ({failure}), and then ran well with no shortcut, as under --plain."
    if left := sorted(filter(os.path.exists, knowledge.behaviour.written)):
        yield f"it wrote to {first_few(left, 3)}. That is outside the protected folders, so it is not undone."


def warnings_for(tally: Tally, metric: Metric) -> Iterator[str]:
    assert tally.first
    yield from dict.fromkeys(each for target in tally.comparison.targets for each in target.case.warnings)
    if stale := _from_working_tree(tally):
        yield stale
    yield from _shortcut_warnings(tally)
    printed = dict(zip(SIDES, tally.first.errors, strict=False))
    if erring := [side for side in printed if printed[side]]:
        yield f"on {_where(erring)} it printed an error, so its work may be missing: {printed[erring[0]]}"
    builds = tally.first.builds
    old, new = builds
    if lazy := [side for side, build in zip(SIDES, builds, strict=True) if build.lazy]:
        yield (
            f"on {_where(lazy)} it returns a lazy result ({old.lazy or new.lazy}), so the work may "
            "not be in the time. Wait for the result inside the function."
        )
    same_seed = tally.comparison.old.launcher.seed == tally.comparison.new.launcher.seed
    if same_seed and (difference := _first_difference(old.value, new.value)):
        unsteady = any(_first_difference(old.value, later.builds[0].value) for later in tally.samples)
        hint = "They may not do the same work."
        if unsteady:
            hint = f"It also {UNSTEADY_VALUES}: set a random seed."
        yield f"it returns {DIFFERENT_VALUES} on the two sides ({difference}). {hint}"
    if tally.first.memory and metric is not MEMORY:
        yield from _memory_warnings(dict(zip(SIDES, tally.first.memory, strict=True)))


def _memory_warnings(notes: dict[str, MemoryNote]) -> Iterator[str]:
    if growing := [side for side in notes if notes[side].growth]:
        amounts = " and ".join(format_bytes(notes[side].growth) for side in growing)
        yield f"on {_where(growing)} its memory grows by about {amounts} with every call. {MAY_LEAK}"
        return
    smaller, larger = sorted(notes, key=lambda side: notes[side].peak)
    if notes[larger].peak > max(_MEMORY_FACTOR * notes[smaller].peak, notes[smaller].peak + _MEMORY_BYTES):
        peaks = " against ".join(format_bytes(notes[side].peak) for side in (larger, smaller))
        yield f"on the {larger} side it takes far more memory ({peaks}). --metric memory measures that."


def _where(sides: Sequence[str]) -> str:
    return "both sides" if len(sides) == 2 else f"the {sides[0]} side"


def _first_difference(old: Any, new: Any) -> str | None:
    """Describe the first difference between two summaries of return values, or return None if they match.

    Floats match if they differ by no more than float32 rounding might cause. None matches anything.
    """
    if old is None or new is None:
        return None
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        return next(filter(None, (_first_difference(old[key], new[key]) for key in old)), None)
    if isinstance(old, list) and isinstance(new, list):
        if old[0] != new[0]:
            return f"{old[0]} items against {new[0]}"
        return next(filter(None, map(_first_difference, old[1:], new[1:])), None)
    if isinstance(old, float) and isinstance(new, float):
        return None if math.isclose(old, new, rel_tol=1e-4, abs_tol=1e-6) else f"{old:.7g} against {new:.7g}"
    return None if old == new else f"{str(old)[:40]} against {str(new)[:40]}"
