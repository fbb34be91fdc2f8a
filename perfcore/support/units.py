"""Numbers as people read them."""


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


def format_interval(low: float | None, high: float | None) -> str:
    if not low or not high or high == float("inf"):
        return "none"
    return f"{format_ratio(low)} to {format_ratio(high)}"
