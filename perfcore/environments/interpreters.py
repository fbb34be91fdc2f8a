"""Finding a Python of a given version on this machine, or obtaining one from conda-forge."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from perfcore.environments import conda_forge
from perfcore.support.errors import Outage, PerfcoreError
from perfcore.support.files import file_lock, home, is_sealed, seal
from perfcore.support.ordering import natural_order
from perfcore.support.processes import output_of
from perfcore.support.progress import bar

# A Python built from source silently leaves out modules whose libraries were missing; frameworks need these.
# A debugging or free-threaded build has a speed of its own, and takes other wheels.
_PROBE = (
    "import bz2, ctypes, lzma, platform, ssl, sys, venv, zlib;"
    "assert sys.version_info[3] == 'final' and sys.abiflags in ('', 'm');"
    "print(platform.python_implementation(), platform.python_version(), sys.executable)"
)
# By version and the places searched. Probing the shims on PATH can take a second.
_found: dict[tuple[str | None, ...], Path] = {}


def probe(candidate: Path, version: str) -> Path | None:
    """The interpreter behind `candidate`, if it is a final, usual and whole CPython `version`."""
    try:
        answer = output_of([candidate, "-I", "-c", _PROBE], timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return None
    said = os.fsdecode(answer.stdout).strip()
    if answer.returncode or not re.match(rf"CPython {re.escape(version)}\.\d+\+? ", said):
        return None
    # Resolved, because a virtual environment may be deleted long before the store's environments are.
    return Path(said.split(" ", 2)[2]).resolve()


def _candidates(version: str) -> Iterator[Path]:
    if version == f"{sys.version_info.major}.{sys.version_info.minor}":
        yield Path(sys.executable)
    for folder in os.get_exec_path():
        yield Path(folder, f"python{version}")
    installed = _pyenv().glob(f"versions/{version}.*/bin/python")
    yield from sorted(installed, key=lambda python: natural_order(str(python)), reverse=True)


def _pyenv() -> Path:
    return Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")


def find_python(version: str) -> Path:
    search = version, str(home()), *map(os.environ.get, ("PATH", "PYENV_ROOT", "HOME"))
    if search in _found and _found[search].exists():
        return _found[search]
    for candidate in filter(os.path.exists, _candidates(version)):
        if found := probe(candidate, version):
            _found[search] = found
            return found
    return _obtained(version)


def builder_of(version: str) -> str:
    """Who built the Python of that version. Their compilers and options can be worth a third of its time."""
    prefix = find_python(version).parent.parent
    if (prefix / "conda-meta").is_dir():
        return "conda"
    if prefix.is_relative_to(_pyenv().resolve()):
        return "pyenv"
    return "the system" if prefix == Path("/usr") else str(prefix.parent)


def repair(python: Path) -> None:
    """Obtains an environment's Python again, if it is one of ours that has lost files."""
    pythons = (home() / "pythons").resolve()
    real = python.resolve()
    if real.is_relative_to(pythons):
        _obtained(real.relative_to(pythons).parts[0])


def conda_specification(version: str) -> str:
    """What matches conda-forge's usual builds of a Python, and no release candidate."""
    minor = int(version.partition(".")[2])
    # From 3.13 a build's name ends in its ABI, which is cp313t for the free-threaded one.
    return f"python >={version}.0,<3.{minor + 1}.0a0 *_{'cpython' if minor < 13 else f'cp3{minor}'}"


def _obtained(version: str) -> Path:
    prefix = home() / "pythons" / version
    with file_lock(prefix.with_name(f"{version}.lock")), bar:
        if not is_sealed(prefix):
            from rattler.exceptions import SolverError

            bar.show(f"Python {version} is not on this machine: downloading it from conda-forge")
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                conda_forge.install(conda_specification(version), prefix)
            except SolverError as error:
                raise PerfcoreError(
                    f"Python {version} was not found, and conda-forge has no final release of it for this "
                    f"machine. Check the version, or install it with python{version} on PATH."
                ) from error
            # rattler's exceptions share no base class.
            except Exception as error:
                raise Outage(
                    f"Python {version} was not found, and could not be downloaded from conda-forge "
                    f"({str(error).strip()}). Install it, with python{version} on PATH."
                ) from error
            seal(prefix)
    return prefix / "bin" / "python"
