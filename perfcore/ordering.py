"""The order of release names."""


def name_order(name: str) -> tuple[str, tuple[int, ...], str]:
    """Sorts names by framework and then by version, so that 2.10 follows 2.9."""
    framework, _, rest = name.partition("-")
    numbers = rest.partition("-")[0].split(".")
    return framework, tuple(int(number) for number in numbers if number.isdecimal()), name
