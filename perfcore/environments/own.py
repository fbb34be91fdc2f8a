"""Inspecting an interpreter that the user supplies. perfcore never modifies it."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path

from perfcore.environments.store import Environment
from perfcore.support.errors import PerfcoreError
from perfcore.support.processes import output_of
from perfcore.workloads.needs import packages_in


def interpreter_at(word: str) -> Path:
    # Do not resolve symlinks: a virtual environment's Python links to a base Python that lacks its packages.
    path = Path(os.path.abspath(os.path.expanduser(word)))
    python = path / "bin" / "python" if path.is_dir() else path
    if not (python.is_file() and os.access(python, os.X_OK)):
        raise PerfcoreError(
            f"{word} is neither a Python interpreter nor a virtual environment with a bin/python. "
            "Give the path of one, or a name from `perfcore releases`."
        )
    return python


def inspect(python: Path) -> Environment:
    version, folders = _version_and_path(python)
    return Environment(python, ".".join(map(str, version)), packages_in(folders))


def import_folders(python: Path) -> list[str]:
    return _version_and_path(python)[1]


def forget_interpreters() -> None:
    """Clear the cache of inspected interpreters, since a user may change one between two Python API calls."""
    _version_and_path.cache_clear()


@cache
def _version_and_path(python: Path) -> tuple[list[int], list[str]]:
    # Remove the current folder from sys.path first, since it may hold a user's json.py.
    ask = "import sys; del sys.path[0]; import json; print(json.dumps([sys.version_info[:3], sys.path]))"
    try:
        answer = output_of([python, "-E", "-c", ask], timeout=60)
        version, folders = json.loads(answer.stdout.splitlines()[-1])
    except (OSError, subprocess.TimeoutExpired, ValueError, IndexError, TypeError):
        raise PerfcoreError(f"{python} does not run as a Python. Give the path of one that does.") from None
    if version < [3, 7]:
        raise PerfcoreError(f"{python} is Python {version[0]}.{version[1]}. Measuring needs 3.7 or later.")
    return version, folders
