"""The gradient through a scan whose state is many separate scalars.

Report: https://github.com/jax-ml/jax/issues/40150
Package: jax
Fast: 0.4.31
Slow: 0.4.33
Cause: XLA's new CPU runtime pays a fixed cost for each kernel, and each scalar adds kernels to the loop.
Remedy: Set XLA_FLAGS=--xla_cpu_use_thunk_runtime=false.
"""

from typing import Any, Callable, List, Tuple

import jax
import jax.numpy as jnp
import numpy as np

SIGNAL = np.random.RandomState(0).uniform(-1, 1, 2000).astype(np.float32)
STAGES = 16
RATE = 0.3


def smooth(rate: Any, levels: List[Any], sample: Any) -> Tuple[List[Any], Any]:
    sources = [sample, *levels[:-1]]
    levels = [level + rate * (source - level) for level, source in zip(levels, sources)]
    return levels, levels[-1] ** 2


def energy(rate: Any, signal: Any) -> Any:
    start = [jnp.float32(0)] * STAGES
    return jax.lax.scan(lambda levels, sample: smooth(rate, levels, sample), start, signal)[1].sum()


def setup() -> Callable[[], Any]:
    slope = jax.jit(jax.grad(energy))
    rate, signal = jax.device_put((np.float32(RATE), SIGNAL))
    return lambda: np.asarray(slope(rate, signal))


def expected() -> Any:
    levels, total = [0j] * STAGES, 0j
    # Complex-step differentiation: the derivative is the imaginary part, divided by the tiny step.
    for sample in SIGNAL.tolist():
        levels, square = smooth(RATE + 1e-20j, levels, sample)
        total += square
    return total.imag * 1e20
