"""Finding a project's benchmarks when the user has named no script."""

import os
import re
from pathlib import Path

from perfcore.environments.git import repository_of
from perfcore.subjects.pytest_suite import ONLY_BENCHMARKS, TEST_FILE
from perfcore.subjects.script_file import LARGEST
from perfcore.subjects.suite import python_files
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import read_limited

_ASV_FILES = ("asv.conf.json", "asv.conf.jsonc")
_TEST = re.compile(rb"^\s*(?:async )?def test", re.MULTILINE)
_BENCHMARK = re.compile(
    rb"^\s*(?:async )?def test\w*\([^)]*\b(?:codspeed_)?benchmark\b|\bmark\.benchmark\b", re.MULTILINE
)


def suite_of(project: Path) -> str | None:
    """Find a project's asv.conf.json or pytest benchmarks, and return them as a SCRIPT argument, or None."""
    for folder in dict.fromkeys([Path.cwd(), project, repository_of(project) or project]):
        for pattern in ("{}", "[!.]*/{}"):
            found = [
                os.path.relpath(each) for name in _ASV_FILES for each in folder.glob(pattern.format(name))
            ]
            if len(found) > 1:
                raise PerfcoreError(
                    f"There are several suites: {', '.join(sorted(found))}. Name one as SCRIPT."
                )
            if found:
                return found[0]
    return _pytest_benchmarks(project)


def _pytest_benchmarks(project: Path) -> str | None:
    files = (each for each in python_files(project) if re.fullmatch(TEST_FILE, each.name) and each.is_file())
    texts = {each: read_limited(each, LARGEST) for each in files if each.stat().st_size <= LARGEST}
    counts = {file: len(_BENCHMARK.findall(text)) for file, text in texts.items() if b"benchmark" in text}
    if not (with_benchmarks := [file for file, count in counts.items() if count]):
        return None
    folder = Path(os.path.commonpath([file.parent for file in with_benchmarks]))
    within = (file for file in texts if file.is_relative_to(folder))
    has_others = any(len(_TEST.findall(texts[file])) > counts.get(file, 0) for file in within)
    return os.path.relpath(folder) + (f":{ONLY_BENCHMARKS}" if has_others or folder == project else "")
