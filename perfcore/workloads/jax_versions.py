"""What the JAX modes share, from 0.4.20 on."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from perfcore.workloads import process
from perfcore.workloads.task import Step

Tensor = Any
_COMPILED = "/jax/core/compile/backend_compile_duration"


def start(mode: str) -> None:
    """Start the runtime, which no mode should be charged for."""
    if process.device() == "gpu" and jax.default_backend() != "gpu":
        raise process.NoDevice("JAX")
    # On a GPU the default keeps 10 bits of a factor, too few for the oracles' tolerances.
    if process.device() == "gpu":
        jax.config.update("jax_default_matmul_precision", "highest")
    (jnp.ones(1) + 1).block_until_ready()


def traces(step: Step) -> int:
    """The programs that XLA compiles in one step. A warm step should compile none."""
    events: list[str] = []
    # No release has a public way to take one listener away.
    jax.monitoring.register_event_duration_secs_listener(lambda event, *_, **__: events.append(event))
    step()
    return events.count(_COMPILED)
