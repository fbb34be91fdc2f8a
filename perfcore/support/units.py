"""Numbers as people read them."""

import math
import re
from collections.abc import Iterable, Sequence

from perfcore.support.errors import PerfcoreError


def _scaled(value: float, units: list[str], digits: int = 3) -> str:
    """In the largest unit that fits. Each unit is 1,000 of the one before."""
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
    """Three significant digits, never with an exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:.12f}".rstrip("0").rstrip(".")


def format_ratio(ratio: float, decimals: int = 3) -> str:
    if not 1e-9 < ratio < 1e9:
        return "0" if ratio < 1 else "inf"
    return f"{ratio:.{decimals}f}" if 0.1 <= ratio < 10 else format_number(ratio)


def format_duration(seconds: float) -> str:
    """A length of time, rounded up, as `--budget` takes it."""
    return f"{math.ceil(seconds)}s" if seconds < 120 else f"{math.ceil(seconds / 60)}m"


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def first_few(names: Sequence[str], most: int) -> str:
    """A list of at most so many, and then the number of the rest."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def format_change(ratio: float, more: str = "slower", less: str = "faster") -> str:
    """A ratio in words, such as "17% slower" or "3.2 times faster"."""
    # A ratio is often kept with three digits, and must read the same from those as from all of them.
    ratio = float(f"{ratio:.3g}")
    factor, word = (ratio, more) if ratio > 1 else (1 / ratio, less)
    return f"{factor - 1:.0%} {word}" if factor < 1.5 else f"{float(f'{factor:.2g}'):,g} times {word}"


def format_percent(fraction: float) -> str:
    return f"{format_number(100 * fraction)}%"


def fraction_in(text: str, what: str) -> float:
    """Read a threshold. A bare number from 1 up is a percentage, since nobody means 200%."""
    match = re.fullmatch(r"(\d*\.?\d+) *(%?)", text)
    if not match:
        raise PerfcoreError(f"{what} {text} is not a percentage. Write 2% or 0.02.")
    return float(match[1]) / (100 if match[2] or float(match[1]) >= 1 else 1)


def in_words(items: Iterable[str], conjunction: str = "and") -> str:
    """Return a list as a sentence has it: "a, b and c"."""
    *others, last = items
    return f"{', '.join(others)} {conjunction} {last}" if others else last
