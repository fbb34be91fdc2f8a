"""The matrix exponential for NumPy, and wherever a framework lacks one or cannot compile its own."""

from typing import Any

_SQUARINGS = 8
_TERMS = 5


def exponential(F: Any, identity: Any) -> Any:
    """By scaling and squaring, for norms up to about 100.

    It carries E = exp(X) - I, not exp(X), whose small entries float32 would lose beside the ones.
    """
    X = F / 2**_SQUARINGS
    E = X / _TERMS
    for order in range(_TERMS - 1, 0, -1):
        E = (X + X @ E) / order
    for _ in range(_SQUARINGS):
        E = 2 * E + E @ E
    return identity + E
