"""Environment markers and wheel tags, evaluated for a side's Python on this machine."""

from collections.abc import Collection, Iterable
from functools import cache, lru_cache

from packaging import tags
from packaging.markers import Marker, default_environment

from perfcore.support.errors import PerfcoreError


def marker_environment(python: str) -> dict[str, str]:
    """Return the values of the marker variables for a CPython version in three parts, such as "3.11.0"."""
    return {name: str(value) for name, value in default_environment().items()} | {
        "python_version": python.rpartition(".")[0],
        "python_full_version": python,
        "implementation_version": python,
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
    }


def applies(marker: Marker | str | None, python: str, extras: Collection[str] = ()) -> bool:
    """Return whether a marker is true for that Python, either with no extra or with one of the `extras`."""
    return not marker or any(_holds(str(marker), python, extra) for extra in ("", *extras))


@lru_cache(maxsize=10_000)
def _holds(marker: str, python: str, extra: str) -> bool:
    try:
        return Marker(marker).evaluate(marker_environment(python) | {"extra": extra})
    except (ValueError, KeyError, RecursionError):
        raise PerfcoreError(f"The marker {marker[:100]!r} cannot be evaluated. Correct it.") from None


@cache
def wheel_tags(python: str) -> dict[tags.Tag, int]:
    """Return the wheel tags that a CPython version supports here, each with its rank. Rank 0 is the best."""
    version = 3, int(python.split(".")[1])
    name = f"cp3{version[1]}"
    abi = f"{name}m" if version < (3, 8) else name
    supported = [*tags.cpython_tags(version, [abi]), *tags.compatible_tags(version, name)]
    return {tag: rank for rank, tag in enumerate(dict.fromkeys(supported))}


def best_wheel(files: Iterable[str], python: str) -> str | None:
    """Return the wheel that an installer would choose among these names or URLs, or None if none fits."""
    ranked = []
    for file in files:
        tag = "-".join(file.removesuffix(".whl").rsplit("-", 3)[1:])
        rank = _rank(tag, python)
        if rank is not None:
            ranked.append((rank, file))
    return min(ranked)[1] if ranked else None


@lru_cache(maxsize=10_000)
def _rank(tag: str, python: str) -> int | None:
    ranks = wheel_tags(python)
    try:
        return min((ranks[each] for each in tags.parse_tag(tag) if each in ranks), default=None)
    except ValueError:
        return None
