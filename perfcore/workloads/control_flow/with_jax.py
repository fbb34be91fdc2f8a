"""The FizzBuzz loop in JAX."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable

import jax
import jax.numpy as jnp
import numpy as np

from perfcore.workloads.control_flow.task import MATRIX
from perfcore.workloads.jax_versions import Tensor
from perfcore.workloads.task import Step

# The block is small because XLA compiles a loop into one function only if its body touches few bytes.
_BLOCK = 32


def count(n: Tensor, zero: Tensor) -> Tensor:
    i = jnp.zeros_like(n)
    fizz, buzz, both = zero, zero, zero
    while i < n:
        if i % 6 == 0:
            both += 1
        elif i % 3 == 0:
            buzz += 1
        elif i % 2 == 0:
            fizz += 1
        i += 1
    return jnp.stack([fizz, buzz, both])


def fizzbuzz(n: Tensor) -> Tensor:
    """Return the FizzBuzz counts. Adding booleans to the counters is cheaper in JAX than branching."""

    def body(i: Tensor, counters: Any) -> Any:
        fizz, buzz, both = counters
        by_two, by_three = i % 2 == 0, i % 3 == 0
        return fizz + (by_two & ~by_three), buzz + (by_three & ~by_two), both + (by_two & by_three)

    return jnp.stack(jax.lax.fori_loop(0, n, body, (jnp.int32(0),) * 3))


def accumulate(n: Tensor) -> Tensor:
    """Run the FizzBuzz loop with a matrix in place of each of the three counters.

    It branches with `lax.switch`, so each iteration adds to at most one matrix.
    """

    def add_to(which: int, counters: Any) -> Any:
        return [each + 1 if at == which else each for at, each in enumerate(counters)]

    def body(i: Tensor, counters: Any) -> Any:
        which = jnp.select([i % 6 == 0, i % 3 == 0, i % 2 == 0], [2, 1, 0], 3)
        return jax.lax.switch(which, [partial(add_to, at) for at in range(4)], counters)

    return jnp.stack(jax.lax.fori_loop(0, n, body, [jnp.zeros(MATRIX)] * 3))


def fizzbuzz_from_masks(n: Tensor) -> Tensor:
    """Count the FizzBuzz matches among the integers below `n`, using boolean masks.

    The integers are processed in fixed-size blocks, because under jit no array's length may depend
    on `n`.
    """

    def body(block: Tensor, totals: Any) -> Any:
        # The indices are unsigned because an unsigned remainder is the cheapest.
        i = block * _BLOCK + jnp.arange(_BLOCK, dtype=jnp.uint32)
        by_two, by_three = (i < length) & (i & 1 == 0), (i < length) & (jax.lax.rem(i, jnp.uint32(3)) == 0)
        return totals[0] + by_two, totals[1] + by_three, totals[2] + (by_two & by_three)

    length, zeros = n.astype(jnp.uint32), (jnp.zeros(_BLOCK, jnp.int32),) * 3
    blocks = (length + _BLOCK - 1) // _BLOCK
    twos, threes, both = map(jnp.sum, jax.lax.fori_loop(jnp.uint32(0), blocks, body, zeros))
    return jnp.stack([twos - both, threes - both, both])


def _step(run: Callable[[Tensor], Tensor], n: np.int32) -> Step:
    argument = jnp.asarray(n)
    return lambda: np.asarray(run(argument))


def eager(n: np.int32) -> Step:
    return _step(lambda length: count(length, jnp.int32(0)), n)


def jit(n: np.int32) -> Step:
    return _step(jax.jit(fizzbuzz), n)


def vectorized(n: np.int32) -> Step:
    return _step(jax.jit(fizzbuzz_from_masks), n)


def eager_matrices(n: np.int32) -> Step:
    return _step(lambda length: count(length, jnp.zeros(MATRIX)), n)


def jit_matrices(n: np.int32) -> Step:
    return _step(jax.jit(accumulate), n)
