"""Sort keys for names that contain version numbers."""

import re


def name_order(name: str) -> tuple[str, tuple[int, ...], str]:
    """Return a key that sorts release names by framework and then by version, so that 2.10 follows 2.9."""
    framework, _, rest = name.partition("-")
    numbers = rest.partition("-")[0].split(".")
    return framework, tuple(int(number) for number in numbers if number.isdecimal()), name


def natural_order(text: str) -> list[tuple[str, int]]:
    """Return a sort key that compares the digits in a text as numbers."""
    return [(words, int(digits or -1)) for words, digits in re.findall(r"(\D*)(\d{0,18})", text)]
