"""The expected results of the startup benchmarks, computed without importing any framework."""

from __future__ import annotations

from perfcore.workloads.needs import installed_packages, version_numbers, version_of


def installed_version(module: str) -> tuple[int, ...]:
    """Return a package's version from the installer's records, independently of its `__version__`."""
    return version_numbers(version_of(module, installed_packages()) or "")[:3]


def square(matrix: list[list[float]]) -> list[list[float]]:
    return [[sum(a * b for a, b in zip(row, column)) for column in zip(*matrix)] for row in matrix]
