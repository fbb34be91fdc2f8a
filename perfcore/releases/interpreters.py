"""Finding a Python of a given version on this machine, or obtaining one from conda-forge."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from perfcore.errors import PerfcoreError
from perfcore.files import home
from perfcore.progress import say
from perfcore.releases import conda_forge

# A Python built from source silently leaves out modules whose libraries were missing; frameworks need these.
_PROBE = (
    "import bz2, ctypes, lzma, platform, ssl, sys, venv, zlib;"
    "print(platform.python_implementation(), platform.python_version(), sys.executable)"
)


def probe(candidate: Path, version: str) -> Path | None:
    """The interpreter behind `candidate`, if it is a whole CPython `version`. A shim may not run."""
    try:
        answer = subprocess.run([candidate, "-I", "-c", _PROBE], capture_output=True, text=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return None
    if answer.returncode or not answer.stdout.startswith(f"CPython {version}."):
        return None
    # Resolved, because a virtual environment may be deleted long before the store's environments are.
    return Path(answer.stdout.strip().split(" ", 2)[2]).resolve()


def _candidates(version: str) -> Iterator[Path]:
    if version == f"{sys.version_info.major}.{sys.version_info.minor}":
        yield Path(sys.executable)
    for folder in os.get_exec_path():
        yield Path(folder, f"python{version}")
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    yield from sorted(pyenv.glob(f"versions/{version}.*/bin/python"), reverse=True)


def find_python(version: str) -> Path:
    for candidate in _candidates(version):
        if found := probe(candidate, version):
            return found
    return _obtained(version)


def _obtained(version: str) -> Path:
    prefix = home() / "pythons" / version
    python, finished = prefix / "bin" / "python", prefix / "perfcore-finished"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if not (finished.exists() and probe(python, version)):
            say(f"Python {version} is not on this machine: downloading it from conda-forge")
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                conda_forge.install(f"python {version}.* *cpython", prefix)
            # rattler's exceptions share no base class.
            except Exception as error:
                raise PerfcoreError(
                    f"Python {version} was not found, and could not be downloaded from conda-forge "
                    f"({str(error).strip()}). Install it, with python{version} on PATH."
                ) from error
            finished.touch()
    return python
