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

# A Python built from source silently omits modules whose libraries were missing, and frameworks need these.
# Debug and free-threaded builds are rejected, because they differ in speed and need other wheels.
_PROBE = (
    "import bz2, ctypes, lzma, platform, ssl, sys, venv, zlib;"
    "assert sys.version_info[3] == 'final' and sys.abiflags in ('', 'm');"
    "print(platform.python_implementation(), platform.python_version(), sys.executable)"
)
# A cache, keyed by version and search path. Probing the shims on PATH can take a second.
_found: dict[tuple[str | None, ...], Path] = {}


def probe(candidate: Path, version: str) -> Path | None:
    """Return the real path of `candidate` if it is a usable CPython of that version, or else None.

    Pre-releases, debug builds, free-threaded builds and builds that lack standard modules are not usable.
    """
    try:
        answer = output_of([candidate, "-I", "-c", _PROBE], timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return None
    said = os.fsdecode(answer.stdout).strip()
    if answer.returncode or not re.match(rf"CPython {re.escape(version)}\.\d+\+? ", said):
        return None
    # Resolve symlinks, because a virtual environment may be deleted long before the store's environments are.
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
    return _download_if_missing(version)


def builder_of(version: str) -> str:
    """Return who built the Python of that version, such as "conda" or "pyenv".

    Compilers and build options can change an interpreter's speed by a third.
    """
    prefix = find_python(version).parent.parent
    if (prefix / "conda-meta").is_dir():
        return "conda"
    if prefix.is_relative_to(_pyenv().resolve()):
        return "pyenv"
    return "the system" if prefix == Path("/usr") else str(prefix.parent)


def repair(python: Path) -> None:
    """Download an environment's base Python again, if perfcore installed it and it has lost files."""
    pythons = (home() / "pythons").resolve()
    real = python.resolve()
    if real.is_relative_to(pythons):
        _download_if_missing(real.relative_to(pythons).parts[0])


def conda_specification(version: str) -> str:
    """Return the conda match spec for conda-forge's standard, final builds of a Python version."""
    minor = int(version.partition(".")[2])
    # From 3.13 a build's name ends in its ABI, which is cp313t for the free-threaded one.
    build = "cpython" if minor < 13 else f"cp3{minor}"
    return f"python >={version}.0,<3.{minor + 1}.0a0 *_{build}"


def _download_if_missing(version: str) -> Path:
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
