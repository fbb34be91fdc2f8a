"""The correct FizzBuzz counts, in closed form."""

from __future__ import annotations


def counts(n: int) -> tuple[int, int, int]:
    """Count the numbers in range(n) that are multiples of 2 but not 6, of 3 but not 6, and of 6."""
    twos, threes, sixes = (-(-n // divisor) for divisor in (2, 3, 6))
    return twos - sixes, threes - sixes, sixes
