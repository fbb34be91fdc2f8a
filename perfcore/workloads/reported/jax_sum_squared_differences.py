"""The sum of squared differences between neighbours, along each axis of a volume.

Report: https://github.com/openxla/xla/issues/46351
Package: jax
Fast: 0.9.2
Slow: 0.10.2
Cause: XLA hands the sum to YNNPACK, whose fusions leave out slices, so each slice is first copied by a
    kernel of its own.
Remedy: Set XLA_FLAGS=--xla_cpu_experimental_ynn_fusion_type=-reduce.
"""

from typing import Any, Callable

import jax
import jax.numpy as jnp
import numpy as np

VOLUME = np.random.RandomState(0).rand(128, 128, 128).astype(np.float32)


def setup() -> Callable[[], Any]:
    roughness = jax.jit(lambda volume: sum((jnp.diff(volume, axis=axis) ** 2).sum() for axis in range(3)))
    volume = jax.device_put(VOLUME)
    return lambda: np.asarray(roughness(volume))


def expected() -> Any:
    return sum((np.diff(VOLUME.astype(np.float64), axis=axis) ** 2).sum() for axis in range(3))
