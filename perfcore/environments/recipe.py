"""What goes into an environment, and the key under which the store keeps it."""

import hashlib
import json
from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """A Python and its packages. The lock constrains `requirements`, so that a CPU wheel leaves CUDA out.

    `cpu_build` names a package whose +cpu version is wanted. A `custom` recipe's name is in the user's words,
    which may differ between sides that share the environment.
    """

    name: str
    python: str
    requirements: tuple[str, ...]
    constraints: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    cpu_build: str = ""
    index: str | None = None
    custom: bool = False

    @property
    def key(self) -> str:
        parts = [self.python, self.requirements, self.constraints, self.exclude, bool(self.cpu_build)]
        contents = json.dumps([*parts, self.index] if self.index else parts)
        stem = "custom" if self.custom else self.name
        return f"{stem}-{hashlib.sha256(contents.encode()).hexdigest()[:12]}"
