"""A while loop that adds up an array, one element at a time, until the total reaches a limit.

Report: https://github.com/jax-ml/jax/issues/25190
Package: jax
Fast: 0.4.31
Slow: 0.4.33
Cause: XLA's new CPU runtime dispatches the loop's condition and body as separate kernels in every
    iteration, where the old one compiled the whole loop into one function.
Remedy: Set XLA_FLAGS=--xla_cpu_use_thunk_runtime=false.
"""

from typing import Any, Callable, Tuple

import jax
import numpy as np

WEIGHTS = np.random.RandomState(0).randint(1, 10, 60000).astype(np.int32)
LIMIT = 250000


def count_until_full(weights: Any) -> Any:
    def take(state: Tuple[Any, Any]) -> Tuple[Any, Any]:
        count, total = state
        return count + 1, total + weights[count]

    return jax.lax.while_loop(lambda state: state[1] < LIMIT, take, (np.int32(0), np.int32(0)))[0]


def setup() -> Callable[[], Any]:
    count = jax.jit(count_until_full)
    weights = jax.device_put(WEIGHTS)
    return lambda: np.asarray(count(weights))


def expected() -> Any:
    return np.searchsorted(np.cumsum(WEIGHTS), LIMIT) + 1
