"""Tracebacks that name the user's own files, and not the copies of them that were run."""

import os
import re
from dataclasses import replace
from pathlib import Path

from perfcore.results.cases import CaseResult
from perfcore.sides.side import ResolvedSide

# Where a build usually takes its packages from.
_SOURCE_FOLDERS = (".", "src", "lib", "python")


def with_own_files(case: CaseResult, old: ResolvedSide, new: ResolvedSide) -> CaseResult:
    side = old if case.side == "old" else new
    project = side.spec.project
    if not (case.traceback and project):
        return case

    def own(frame: re.Match[str]) -> str:
        copy = Path(os.path.expanduser(frame[1]))
        names = [copy.relative_to(each) for each in side.paths if copy.is_relative_to(each)]
        files = (project.files / folder / str(name) for name in names for folder in _SOURCE_FOLDERS)
        file = next((each for each in files if each.exists()), None)
        if not file:
            return frame[0]
        commit = f" of {project.commit[:8]}" if project.commit else ""
        return f'File "{os.path.relpath(file.path)}", line {frame[2]}{commit}'

    return replace(case, traceback=re.sub(r'File "(.+)", line (\d+)', own, case.traceback))
