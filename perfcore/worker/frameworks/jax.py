"""JAX: results that are computed later, and XLA."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from ..protocol import FrameworkNotes, Function
from . import FrameworkHooks


class JaxHooks(FrameworkHooks):
    packages = ("jax", "jaxlib")

    @staticmethod
    def laziness(value: Any) -> str | None:
        return "a JAX result, which is computed later" if hasattr(value, "block_until_ready") else None

    def add_notes(self, notes: FrameworkNotes, calls: Sequence[tuple[Function, float]]) -> None:
        notes.xla = notes.xla or "jax" in sys.modules


HOOKS = JaxHooks
