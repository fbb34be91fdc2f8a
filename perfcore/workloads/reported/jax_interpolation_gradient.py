"""The gradient of bilinear interpolation, by map_coordinates, with respect to the image.

Report: https://github.com/jax-ml/jax/issues/26152
Package: jax
Fast: 0.4.31
Slow: 0.4.33
Cause: The gradient's scatters compile to loops over single points, and XLA's new CPU runtime pays a fixed
    cost in every iteration.
Remedy: Set XLA_FLAGS=--xla_cpu_use_thunk_runtime=false.
"""

from typing import Any, Callable

import jax
import numpy as np
from jax.scipy.ndimage import map_coordinates

IMAGE = np.random.RandomState(0).rand(64, 64).astype(np.float32)
POINTS = np.random.RandomState(1).uniform(0, 62.9, (2, 10000)).astype(np.float32)


def setup() -> Callable[[], Any]:
    gradient = jax.jit(jax.grad(lambda image, points: map_coordinates(image, list(points), order=1).sum()))
    image, points = jax.device_put((IMAGE, POINTS))
    return lambda: np.asarray(gradient(image, points))


def expected() -> Any:
    rows, columns = np.maximum(0, 1 - np.abs(POINTS[:, :, None] - np.arange(64)))
    return rows.T @ columns
