"""What goes into an environment, and the key under which the store keeps it."""

import hashlib
import json
from dataclasses import astuple, dataclass, field, replace

from perfcore.environments.conda_files import CondaPackages
from perfcore.environments.pins import ExactPin
from perfcore.environments.places import Places


@dataclass(frozen=True)
class Recipe:
    """A Python and its packages. The lock constrains `requirements`, so that a CPU wheel leaves CUDA out.

    `cpu_build` names a package whose +cpu version is wanted. A `custom` recipe's name is in the user's words,
    which may differ between sides that share the environment.

    `pins` are installed as they are, needed or not. With `conda`, the requirements go on top of it.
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
    # The packages that may be later than the side's period, since the index gives them no date.
    undated: tuple[str, ...] = field(default=(), compare=False)

    @property
    def key(self) -> str:
        parts = [self.python, self.requirements, self.constraints, self.exclude, bool(self.cpu_build)]
        contents = json.dumps([*parts, self.index] if self.index else parts)
        # Only where there are any, so that the keys of all other environments stay as they were.
        if self.pins or self.places or self.conda:
            pins = [(pin.line, pin.index) for pin in self.pins]
            contents += json.dumps(
                [pins, astuple(replace(self.places, logins=())), self.conda and self.conda.files]
            )
        stem = "custom" if self.custom else self.name
        return f"{stem}-{hashlib.sha256(contents.encode()).hexdigest()[:12]}"
