"""Formatting numbers, units and lists for people to read, and parsing percentages."""

import math
import re
from collections.abc import Iterable, Sequence

from perfcore.support.errors import PerfcoreError


def _scaled(value: float, units: list[str], digits: int = 3) -> str:
    """Format a value in the largest unit that fits. Each unit is 1,000 times the one before it."""
    for unit in units:
        rounded = float(f"{value:.{digits}g}")
        if rounded < 1000 or unit == units[-1]:
            break
        value /= 1000
    return f"{rounded:,g} {unit}"


def format_seconds(seconds: float, digits: int = 3) -> str:
    return _scaled(seconds * 1e9, ["ns", "µs", "ms", "s"], digits)


def format_bytes(size: float) -> str:
    return _scaled(size, ["B", "kB", "MB", "GB", "TB"])


def format_number(value: float) -> str:
    """Format a number with three significant digits and no exponent."""
    rounded = float(f"{value:.3g}")
    if rounded >= 100:
        return f"{rounded:,.0f}"
    return f"{rounded:.12f}".rstrip("0").rstrip(".")


def format_ratio(ratio: float, decimals: int = 3) -> str:
    if not 1e-9 < ratio < 1e9:
        return "0" if ratio < 1 else "inf"
    return f"{ratio:.{decimals}f}" if 0.1 <= ratio < 10 else format_number(ratio)


def format_duration(seconds: float) -> str:
    """Format a duration in the syntax of `--budget`, rounded up to whole seconds or minutes."""
    return f"{math.ceil(seconds)}s" if seconds < 120 else f"{math.ceil(seconds / 60)}m"


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def first_few(names: Sequence[str], most: int) -> str:
    """Join at most `most` names with commas, and count the rest, as in "a, b and 3 more"."""
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most} more" if len(names) > most else listed


def format_change(ratio: float, more: str = "slower", less: str = "faster") -> str:
    """Describe a ratio in words, such as "17% slower" or "3.2 times faster"."""
    # Ratios are often stored with three digits. Round first, so that stored and exact ratios read the same.
    ratio = float(f"{ratio:.3g}")
    factor = ratio if ratio > 1 else 1 / ratio
    word = more if ratio > 1 else less
    if factor < 1.5:
        return f"{factor - 1:.0%} {word}"
    rounded = float(f"{factor:.2g}")
    return f"{rounded:,g} times {word}"


def format_percent(fraction: float) -> str:
    return f"{format_number(100 * fraction)}%"


def fraction_in(text: str, what: str) -> float:
    """Parse a threshold such as "2%" or "0.02" as a fraction. `what` names the value in an error.

    A bare number of 1 or more is a percentage: "2" means 2%, since nobody means 200%.
    """
    match = re.fullmatch(r"(\d*\.?\d+) *(%?)", text)
    if not match:
        raise PerfcoreError(f"{what} {text} is not a percentage. Write 2% or 0.02.")
    number = float(match[1])
    is_percentage = match[2] or number >= 1
    return number / 100 if is_percentage else number


def in_words(items: Iterable[str], conjunction: str = "and") -> str:
    """Join items as in a sentence: "a, b and c"."""
    *others, last = items
    return f"{', '.join(others)} {conjunction} {last}" if others else last
