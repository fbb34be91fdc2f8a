"""The poses along a chain of joints: many small float64 operations, unrolled in one function.

Report: https://github.com/jax-ml/jax/issues/26021
Package: jax
Fast: 0.4.31
Slow: 0.4.33
"""

from typing import Any, Callable

import jax
import jax.numpy as jnp
import numpy as np

ANGLES = np.random.RandomState(0).uniform(-1, 1, 12)
CALLS = 50


def poses(xp: Any, angles: Any) -> Any:
    chain = [xp.eye(4)]
    for angle in angles:
        cos, sin = xp.cos(angle), xp.sin(angle)
        joint = xp.array([[cos, 0, sin, cos], [sin, 0, -cos, sin], [0, 1, 0, 0], [0, 0, 0, 1]])
        chain.append(chain[-1] @ joint)
    return xp.stack(chain)


def setup() -> Callable[[], Any]:
    jax.config.update("jax_enable_x64", True)
    locate = jax.jit(lambda angles: poses(jnp, angles))
    angles = jax.device_put(ANGLES)
    return lambda: [np.asarray(locate(angles)) for _ in range(CALLS)][-1]


def expected() -> Any:
    return poses(np, ANGLES)
