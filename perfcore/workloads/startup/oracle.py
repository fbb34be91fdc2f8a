"""What the fresh process should report."""

from __future__ import annotations

from perfcore.workloads.needs import installed_packages, version_numbers, version_of


def installed_version(module: str) -> tuple[int, ...]:
    """By the installer's records, not by the module's own word."""
    return version_numbers(version_of(module, installed_packages()) or "")[:3]


def square(matrix: list[list[float]]) -> list[list[float]]:
    return [[sum(a * b for a, b in zip(row, column)) for column in zip(*matrix)] for row in matrix]
