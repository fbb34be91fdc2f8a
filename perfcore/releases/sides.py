"""A side: all that a measurement runs under, as the user writes it."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from perfcore.errors import PerfcoreError
from perfcore.files import home
from perfcore.releases.catalogue import Release, catalogue, releases_named
from perfcore.releases.recipe import recipe_for
from perfcore.releases.store import Environment, Store
from perfcore.workloads.needs import packages_in

DEVICES = ("cpu", "gpu")


@dataclass(frozen=True)
class Side:
    """A catalogue release, or an interpreter of the user's own, which is never modified."""

    source: Release | Path
    device: str = "cpu"

    @property
    def name(self) -> str:
        """The name of its series in the results. It holds no path, since results get published."""
        if isinstance(self.source, Release):
            name = self.source.name
        else:
            folder = "".join(letter for letter in self.source.parent.parent.name if letter.isalnum())
            name = f"own-{folder}-{hashlib.sha256(os.fsencode(self.source)).hexdigest()[:6]}"
        return name if self.device == "cpu" else f"{name}-{self.device}"

    @property
    def word(self) -> str:
        """What `sides_named` reads back."""
        word = self.source.name if isinstance(self.source, Release) else str(self.source)
        return word if self.device == "cpu" else f"{word} device={self.device}"

    def packages(self) -> dict[str, str]:
        """Without installing anything."""
        return self.source.pins() if isinstance(self.source, Release) else inspect(self.source).packages

    @contextmanager
    def environment(self) -> Iterator[Environment]:
        if isinstance(self.source, Path):
            yield inspect(self.source)
            return
        if self.device == "gpu":
            _require_gpu(self.source.name)
        with Store().use(recipe_for(self.source, self.device)) as environment:
            yield environment

    def variables(self, environment: Environment) -> dict[str, str]:
        """For a process that measures. The host's own packages stay out of its reach."""
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name not in ("PYTHONPATH", "PYTHONHOME", "ASV_PYTHONPATH")
        }
        return inherited | {
            "PATH": os.pathsep.join([str(environment.python.parent), *os.get_exec_path()]),
            "PERFCORE_HOME": str(home()),
            "PERFCORE_DEVICE": self.device,
            "PERFCORE_THREADS": "1",
        }


def sides_named(word: str, device: str = "cpu") -> list[Side]:
    """A release, a group of releases, `current`, or a path; then, if wanted, `device=`."""
    word, _, chosen = word.partition(" device=")
    if word.removesuffix("-gpu") in catalogue() and word.endswith("-gpu"):
        word, chosen = word.removesuffix("-gpu"), "gpu"
    device = chosen or device
    if device not in DEVICES:
        raise PerfcoreError(f"There is no device named {device!r}. Choose cpu or gpu.")
    if word == "current":
        return [Side(Path(sys.executable), device)]
    if "/" in word:
        return [Side(interpreter_at(word), device)]
    return [Side(release, device) for release in releases_named(word)]


def interpreter_at(word: str) -> Path:
    # Not resolved: a virtual environment's interpreter is a link to one that lacks its packages.
    path = Path(os.path.abspath(os.path.expanduser(word)))
    python = path / "bin" / "python" if path.is_dir() else path
    if not (python.is_file() and os.access(python, os.X_OK)):
        raise PerfcoreError(
            f"{word} is neither a Python interpreter nor a virtual environment with a bin/python. "
            "Give the path of one, or a name from `perfcore releases`."
        )
    return python


def inspect(python: Path) -> Environment:
    ask = "import json, sys; print(json.dumps([sys.version_info[:3], sys.path[1:]]))"
    try:
        answer = subprocess.run(
            [python, "-E", "-c", ask], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60
        )
        version, folders = json.loads(answer.stdout.splitlines()[-1])
    except (OSError, subprocess.TimeoutExpired, ValueError, IndexError, TypeError):
        raise PerfcoreError(f"{python} does not run as a Python. Give the path of one that does.") from None
    if version < [3, 7]:
        raise PerfcoreError(f"{python} is Python {version[0]}.{version[1]}. Measuring needs 3.7 or later.")
    return Environment(python, ".".join(map(str, version)), packages_in(folders))


def _require_gpu(name: str) -> None:
    """Asked before the download of several gigabytes that a GPU build is."""
    lister = shutil.which("nvidia-smi")
    if not lister or "GPU" not in subprocess.run([lister, "-L"], capture_output=True, text=True).stdout:
        raise PerfcoreError(
            f"{name} was asked for on a GPU, and nvidia-smi finds none on this machine. Leave out the "
            "device, or for a GPU of another make give your own environment: -r PATH."
        )
