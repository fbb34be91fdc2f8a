"""Numbers as people read them."""


def _scaled(value: float, units: list[str]) -> str:
    """Three significant digits, in the largest unit that fits. Each unit is 1,000 of the one before."""
    for unit in units:
        rounded = float(f"{value:.3g}")
        if rounded < 1000 or unit == units[-1]:
            break
        value /= 1000
    return f"{rounded:,g} {unit}"


def format_seconds(seconds: float) -> str:
    return _scaled(seconds * 1e9, ["ns", "µs", "ms", "s"])


def format_bytes(size: float) -> str:
    return _scaled(size, ["B", "kB", "MB", "GB", "TB"])


def format_number(value: float) -> str:
    """Three significant digits, never with an exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:.12f}".rstrip("0").rstrip(".")
