"""A side: all that a measurement runs under."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from perfcore.environments.git import export_package
from perfcore.environments.own import inspect
from perfcore.environments.recipe import Recipe, recipe_for
from perfcore.environments.store import Environment, Store
from perfcore.releases.catalogue import Release, parse_pins
from perfcore.subjects.script import Script
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import PACKAGE, home
from perfcore.support.masking import publishable, shown_value, without_secrets
from perfcore.workloads.process import limits


@dataclass(frozen=True)
class Side:
    """`source` is a catalogue release, an interpreter of the user's own, or None for requirements alone.

    A `custom` side gets its `recipe` from `resolving.resolve`, and one with a project its `paths`, which come
    first on the import path. `newest` is a word such as torch-nightly. `prelude` is code to run first.
    """

    source: Release | Path | None = None
    device: str = "cpu"
    requirements: tuple[str, ...] = ()
    python: str | None = None
    asof: date | None = None
    mode: str | None = None
    threads: int = 1
    seed: int = 0
    commit: str | None = None
    checkout: Path | None = None
    assigned: tuple[tuple[str, str], ...] = ()
    recipe: Recipe | None = None
    index: str | None = None
    newest: str | None = None
    project: Path | None = None
    script: Script | None = None
    paths: tuple[Path, ...] = ()
    prelude: str = ""

    @property
    def custom(self) -> bool:
        installs_project = self.project and not isinstance(self.source, Path)
        return bool(
            self.requirements or self.python or self.asof or self.index or self.newest or installs_project
        )

    @property
    def catalogue_python(self) -> str | None:
        return self.source.python if isinstance(self.source, Release) else None

    @property
    def name(self) -> str:
        """The name of its series in the results. It holds no path, since results get published."""
        if isinstance(self.source, Path):
            folder = "".join(letter for letter in self.source.parent.parent.name if letter.isalnum())
            name = f"own-{folder}-{hashlib.sha256(os.fsencode(self.source)).hexdigest()[:6]}"
        else:
            asked = [f"project={self.project.name}"] if self.project else self.requirements
            words = " ".join([*([self.source.name] if self.source else []), *asked])
            name = without_secrets(words) or self.newest or "custom"
        return name if self.device == "cpu" else f"{name}-{self.device}"

    @property
    def word(self) -> str:
        """Its source and device as terms, which is all that a series of asv's may have."""
        word = self.source.name if isinstance(self.source, Release) else shlex.quote(str(self.source))
        return word if self.device == "cpu" else f"{word} device={self.device}"

    @property
    def terms(self) -> str:
        """What `terms.side_named` reads back as this side."""
        source = [self.source.name if isinstance(self.source, Release) else str(self.source)]
        assigned = [f"{name}={value}" for name, value in self.assigned]
        return shlex.join(
            [*(source if self.source else []), *self.requirements, *self._settings(), *assigned]
        )

    @property
    def label(self) -> str:
        """Its name in a survey, fit to publish. An environment that has changed gets another."""
        name = replace(self, device="cpu").name
        if isinstance(self.source, Path):
            name += "-" + hashlib.sha256(repr(sorted(self.packages().items())).encode()).hexdigest()[:6]
        assigned = [f"{key}={publishable(value)}" for key, value in self.shown_variables().items()]
        return " ".join([name, *self._settings(), *map(shlex.quote, assigned)])

    def _settings(self) -> list[str]:
        names = ("python", "asof", "mode", "device", "threads", "seed", "commit")
        return [
            f"{name}={getattr(self, name)}" for name in names if getattr(self, name) != getattr(Side, name)
        ]

    def shown_variables(self) -> dict[str, str]:
        return {name: shown_value(name, value) for name, value in self.assigned}

    def packages(self) -> dict[str, str]:
        """Without installing anything."""
        if self.recipe:
            return parse_pins("\n".join(self.recipe.constraints))
        return self.source.pins() if isinstance(self.source, Release) else inspect(self._interpreter).packages

    @contextmanager
    def environment(self) -> Iterator[Environment]:
        recipe = self.recipe or (isinstance(self.source, Release) and recipe_for(self.source, self.device))
        if not recipe:
            yield inspect(self._interpreter)
            return
        if self.device == "gpu":
            _require_gpu(self.name)
        with Store().use(recipe) as environment:
            yield environment

    @contextmanager
    def package(self) -> Iterator[Path]:
        """The `perfcore` whose workloads are measured."""
        if self.checkout and self.commit:
            with tempfile.TemporaryDirectory(prefix="perfcore-") as folder:
                yield export_package(self.checkout, self.commit, Path(folder))
        else:
            yield self.checkout / "perfcore" if self.checkout else PACKAGE

    def variables(self, environment: Environment) -> dict[str, str]:
        """For a process that measures. The host's own packages stay out of its reach."""
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name not in ("PYTHONPATH", "PYTHONHOME", "PYTHONHASHSEED", "ASV_PYTHONPATH")
        }
        assigned, first = dict(self.assigned), list(map(str, self.paths))
        if first:
            assigned["PYTHONPATH"] = os.pathsep.join(filter(None, [*first, assigned.get("PYTHONPATH")]))
        return {
            **inherited,
            **limits(self.threads, self.device),
            "PATH": os.pathsep.join([str(environment.python.parent), *os.get_exec_path()]),
            "PERFCORE_HOME": str(home()),
            "PERFCORE_SEED": str(self.seed),
            "PERFCORE_PATHS": os.pathsep.join(first),
            "PERFCORE_PRELUDE": self.prelude,
            # The script and its neighbours may lie in the project's working tree.
            **({"PYTHONDONTWRITEBYTECODE": "1"} if self.project else {}),
            **assigned,
        }

    @property
    def _interpreter(self) -> Path:
        return self.source if isinstance(self.source, Path) else Path(sys.executable)


def _require_gpu(name: str) -> None:
    """Asked before the download of several gigabytes that a GPU build is."""
    lister = shutil.which("nvidia-smi")
    if not lister or "GPU" not in subprocess.run([lister, "-L"], capture_output=True, text=True).stdout:
        raise PerfcoreError(
            f"{name} needs a GPU, and nvidia-smi finds none on this machine. Leave out the device, "
            "or for a GPU of another make give the path of your own environment."
        )
