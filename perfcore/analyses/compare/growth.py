"""How a slowdown grows with input size, judged from cases whose names differ only in a number."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from perfcore.results.cases import CaseResult

_ORDERS = ("constant", "linear", "quadratic", "cubic")
# An exponent this near to a whole number counts as that order, so n log n passes for linear.
_NEAR_AN_ORDER = 0.3
# The ratio has to grow at least as this power of the size, over sizes at least this many times apart.
_LEAST_EXPONENT = 0.4
_LEAST_SPAN = 2
_NUMBER = re.compile(r"(?<![\d.])[1-9]\d*(?![\d.])")


def sentences_on_growth(cases: Iterable[CaseResult]) -> Iterator[str]:
    families: dict[str, dict[int, CaseResult]] = defaultdict(dict)
    for case in cases:
        if not (case.low and case.old_value):
            continue
        for number in _NUMBER.finditer(case.name):
            family = f"{case.name[: number.start()]}n{case.name[number.end() :]}"
            families[family][int(number[0])] = case
    for family, by_size in families.items():
        if change := _change_of_order(by_size):
            yield f"{family} {change}"


def _change_of_order(by_size: dict[int, CaseResult]) -> str | None:
    """Describe a change in time complexity, such as from linear to quadratic, or return None.

    Only the largest size and the next one far enough below it are used, since fixed costs distort the times
    of small sizes.
    """
    largest = max(by_size)
    smaller = max((size for size in by_size if size * _LEAST_SPAN <= largest), default=None)
    if not smaller or by_size[largest].verdict != "slower":
        return None
    small = by_size[smaller]
    large = by_size[largest]

    def exponent(first: float | None, second: float | None) -> float:
        return math.log((second or 1) / (first or 1)) / math.log(largest / smaller)

    if exponent(small.ratio, large.ratio) < _LEAST_EXPONENT or exponent(small.high, large.low) <= 0:
        return None
    old = exponent(small.old_value, large.old_value)
    new = exponent(small.new_value, large.new_value)
    sizes = f"between n = {smaller:,} and {largest:,}"
    if (before := _order_of(old)) and (after := _order_of(new)) and before != after:
        return f"has gone from {before} to {after} in n, {sizes}."
    return f"grew as n to the power {old:.1f}, and now to the power {new:.1f}, {sizes}."


def _order_of(exponent: float) -> str | None:
    nearest = round(exponent)
    is_near = abs(exponent - nearest) <= _NEAR_AN_ORDER and 0 <= nearest < len(_ORDERS)
    return _ORDERS[nearest] if is_near else None
