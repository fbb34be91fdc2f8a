"""Code that all JAX modes share. It supports JAX 0.4.20 and later."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from perfcore.workloads import process
from perfcore.workloads.task import Step

Tensor = Any
_COMPILED = "/jax/core/compile/backend_compile_duration"


def start(mode: str) -> None:
    """Start JAX's runtime now, so that its start-up is not timed as part of the first call."""
    if process.device() == "gpu" and jax.default_backend() != "gpu":
        raise process.NoDevice("JAX")
    # On a GPU, matrix products keep only 10 mantissa bits by default, too few to pass the answer check.
    if process.device() == "gpu":
        jax.config.update("jax_default_matmul_precision", "highest")
    (jnp.ones(1) + 1).block_until_ready()


def traces(step: Step) -> int:
    """Call `step` once, and return how many programs XLA compiled. After warm-up this should be 0."""
    events: list[str] = []
    # The listener stays registered, because no JAX release has a public way to remove a single listener.
    jax.monitoring.register_event_duration_secs_listener(lambda event, *_, **__: events.append(event))
    step()
    return events.count(_COMPILED)
