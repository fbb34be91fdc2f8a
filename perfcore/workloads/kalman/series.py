"""A matrix exponential for NumPy, and for frameworks that lack one or cannot compile their own."""

from typing import Any

_SQUARINGS = 8
_TERMS = 5


def exponential(F: Any, identity: Any) -> Any:
    """Return exp(F) by scaling and squaring, for a norm of F up to about 100.

    The loops work on E = exp(X) - I instead of exp(X), because float32 would lose the small terms when they
    are added to the ones on the diagonal.
    """
    X = F / 2**_SQUARINGS
    E = X / _TERMS
    for order in range(_TERMS - 1, 0, -1):
        E = (X + X @ E) / order
    for _ in range(_SQUARINGS):
        E = 2 * E + E @ E
    return identity + E
