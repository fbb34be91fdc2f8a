"""The associative (parallel) form of the Kalman filter, for any framework.

It follows Särkkä and García-Fernández, "Temporal parallelization of Bayesian smoothers". A stretch of
consecutive observations is summarized by two functions of the state x before the stretch:

    state after the stretch: N(A x + b, C)        likelihood: exp(z + ηᵀx - xᵀJx / 2)

Joining neighbouring stretches halves their number, so one is left after log n batched steps. The time steps
are equal, so stretches of equal length share A, C and J. Only b and η have a row for each stretch.
"""

from __future__ import annotations

import math
from typing import Any, Callable, NamedTuple


class Algebra(NamedTuple):
    """The few matrix operations whose names differ between frameworks."""

    transpose: Callable[[Any], Any]
    inverse: Callable[[Any], Any]
    log_determinant: Callable[[Any], Any]
    total: Callable[[Any], Any]
    identity: Any


class Stretches(NamedTuple):
    """Summaries of equally long segments of consecutive observations, for a parallel Kalman filter.

    Given the state x before a segment, the state after it is N(A x + b, C), and the segment's
    likelihood is exp(z + ηᵀx - xᵀJx / 2). All segments share A, C and J, whereas `b` and `eta` (η)
    have one row per segment.
    """

    A: Any
    C: Any
    J: Any
    b: Any
    eta: Any

    def rows(self, which: slice) -> Stretches:
        return self._replace(b=self.b[which], eta=self.eta[which])


def log_likelihood(algebra: Algebra, y: Any, r: Any, A: Any, prior: Any) -> Any:
    T = algebra.transpose
    count = int(y.shape[0])
    y = y[:, None]
    Q = prior - A @ prior @ T(A)
    S = r + Q[:1, :1]
    K, HA = Q[:, :1] / S, A[:1]
    stretches = Stretches(A - K @ HA, Q - K @ Q[:1], T(HA) @ HA / S, y * T(K), y * (HA / S))
    z = -(algebra.total(y * y) / S[0, 0] + count * algebra.log_determinant(2 * math.pi * S)) / 2

    # `head` summarizes the observations absorbed so far. It starts as the prior, and does not depend on any
    # earlier state.
    nothing = 0 * algebra.identity
    head = Stretches(nothing, prior, nothing, nothing[:1], nothing[:1])
    while count:
        if count % 2:
            head, gained = _join(algebra, head, stretches.rows(slice(1)))
            z = z + gained
        if count > 1:
            first, second = (stretches.rows(slice(count % 2 + k, None, 2)) for k in (0, 1))
            stretches, gained = _join(algebra, first, second)
            z = z + gained
        count //= 2
    return z


def _join(algebra: Algebra, i: Stretches, j: Stretches) -> tuple[Stretches, Any]:
    """Merge the summaries of neighbouring blocks of observations, row by row.

    Each row of `i` summarizes a block, and the same row of `j` summarizes the block that follows.
    Return the merged summaries, and the amount that merging adds to the constant part of the log
    likelihood (z in `Stretches`), summed over all rows.
    """
    T = algebra.transpose
    coupling = algebra.identity + i.C @ j.J
    M = algebra.inverse(coupling)
    MA, MC, Aj_T = M @ i.A, M @ i.C, T(j.A)
    residual = j.eta - i.b @ j.J
    shift = residual @ MC
    joined = Stretches(
        A=j.A @ MA,
        C=j.A @ MC @ Aj_T + j.C,
        J=T(MA) @ j.J @ i.A + i.J,
        b=(i.b + shift) @ Aj_T + j.b,
        eta=residual @ MA + i.eta,
    )
    quadratic = algebra.total(i.b * (j.eta + residual) + shift * residual)
    return joined, (quadratic - int(i.b.shape[0]) * algebra.log_determinant(coupling)) / 2
