"""What goes into the environment of a release."""

import hashlib
import json
from dataclasses import dataclass

from packaging.version import Version

from perfcore.releases.catalogue import ADDITIONS, Release


@dataclass(frozen=True)
class Recipe:
    """The lock constrains `requirements` instead of replacing them, so a CPU wheel leaves CUDA out."""

    name: str
    python: str
    requirements: tuple[str, ...]
    constraints: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    cpu_torch: bool = False
    index: str | None = None
    # Its name is then the user's words, which may differ between sides that share the environment.
    custom: bool = False

    @property
    def key(self) -> str:
        parts = [self.python, self.requirements, self.constraints, self.exclude, self.cpu_torch]
        contents = json.dumps([*parts, self.index] if self.index else parts)
        stem = "custom" if self.custom else self.name
        return f"{stem}-{hashlib.sha256(contents.encode()).hexdigest()[:12]}"


def excluded_beside(distribution: str) -> tuple[str, ...]:
    """An extra that asks for `tensorflow` would overwrite the files of `tensorflow-cpu`."""
    return ("tensorflow",) if distribution == "tensorflow-cpu" else ()


def recipe_for(release: Release, device: str = "cpu") -> Recipe:
    on_cpu = device == "cpu"
    return Recipe(
        name=release.name if on_cpu else f"{release.name}-{device}",
        python=release.python,
        requirements=(
            release.requirement if on_cpu else _gpu_requirement(release),
            *("numpy", "setuptools", *ADDITIONS, *release.extras),
        ),
        constraints=tuple(f"{name}=={version}" for name, version in release.pins().items()),
        exclude=excluded_beside(release.distribution) if on_cpu else (),
        cpu_torch=on_cpu and release.framework == "torch",
    )


def _gpu_requirement(release: Release) -> str:
    if release.framework != "tensorflow":
        # `===` passes over a local build such as 2.13.0+cpu.
        return f"{release.distribution}==={release.version}"
    if Version(release.version) < Version("2.1"):
        return f"tensorflow-gpu=={release.version}"
    # Before 2.14 the CUDA libraries have to come from the system.
    extra = "[and-cuda]" if Version(release.version) >= Version("2.14") else ""
    return f"tensorflow{extra}=={release.version}"
