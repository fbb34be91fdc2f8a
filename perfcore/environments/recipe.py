"""The description of an environment's contents, and the key under which the store keeps it."""

import hashlib
import json
from dataclasses import astuple, dataclass, field, replace

from perfcore.environments.conda_files import CondaPackages
from perfcore.environments.pins import ExactPin
from perfcore.environments.places import Places


@dataclass(frozen=True)
class Recipe:
    """The Python version and the packages to install in an environment.

    - `requirements` are installed with their dependencies.
    - `constraints` fix the versions of packages, but do not cause them to be installed.
    - `pins` are packages at exact versions that are always installed.
    - `conda` holds any conda packages, which are installed first.
    - `cpu_build` names a package, such as torch, whose +cpu build is wanted.
    - `custom` is true if `name` comes from the user. The name is then left out of `key`, so that
      recipes which differ only in name share one environment.
    """

    name: str
    python: str
    requirements: tuple[str, ...]
    constraints: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    cpu_build: str = ""
    index: str | None = None
    custom: bool = False
    pins: tuple[ExactPin, ...] = ()
    places: Places = field(default_factory=Places)
    conda: CondaPackages | None = None
    # The packages that the index gives no date for, which may be newer than the side's date.
    undated: tuple[str, ...] = field(default=(), compare=False)

    @property
    def key(self) -> str:
        parts = [self.python, self.requirements, self.constraints, self.exclude, bool(self.cpu_build)]
        contents = json.dumps([*parts, self.index] if self.index else parts)
        # These fields are added only when set, so that the keys of all other environments stay stable.
        if self.pins or self.places or self.conda:
            pins = [(pin.line, pin.index) for pin in self.pins]
            contents += json.dumps(
                [pins, astuple(replace(self.places, logins=())), self.conda and self.conda.files]
            )
        stem = "custom" if self.custom else self.name
        return f"{stem}-{hashlib.sha256(contents.encode()).hexdigest()[:12]}"
