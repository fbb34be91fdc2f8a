"""Finding the project that contains a folder, and reading `[tool.perfcore]` from its pyproject.toml."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from perfcore.environments.declarations import pyproject_in
from perfcore.environments.git import repository_of
from perfcore.environments.versioned_paths import VersionedPath
from perfcore.support.errors import PerfcoreError, nearest
from perfcore.support.units import fraction_in

_KEYS = ("script", "with", "threshold", "thresholds")


@dataclass(frozen=True)
class ProjectSettings:
    """The settings in the `[tool.perfcore]` table of a pyproject.toml.

    `script` is the script to time. `with_terms` holds packages and settings for every side, in the syntax of
    --with. `threshold` is the smallest change in speed that counts as faster or slower. `thresholds` maps
    patterns of case names to their own thresholds.
    """

    script: str | None = None
    with_terms: str = ""
    threshold: float | None = None
    thresholds: dict[str, float] = field(default_factory=dict)


def project_around(folder: Path) -> Path:
    """Return the nearest enclosing folder with a pyproject.toml or setup.py, or else the git root."""
    top = repository_of(folder) or folder
    return next(each for each in (folder, *folder.parents) if each == top or _is_project(each))


def _is_project(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("pyproject.toml", "setup.py"))


def settings_of(project: Path) -> ProjectSettings:
    file = project / "pyproject.toml"
    tools = pyproject_in(VersionedPath(project)).get("tool") if file.exists() else None
    table = tools.get("perfcore", {}) if isinstance(tools, dict) else {}
    place = f"[tool.perfcore] in {file}"
    if not (isinstance(table, dict) and isinstance(patterns := table.get("thresholds", {}), dict)):
        raise PerfcoreError(f"{place}, and its `thresholds`, must be tables. See `perfcore compare --help`.")
    for key, value in table.items():
        if key not in _KEYS:
            raise PerfcoreError(f"{place} has no key {key!r}. {nearest(key, _KEYS)}")
        if key in ("script", "with") and not isinstance(value, str):
            raise PerfcoreError(f'{key} in {place} is not a text. Put it in quotes: {key} = "...".')
    for pattern, value in patterns.items():
        if isinstance(value, dict):
            name = ".".join([pattern, *value][:2])
            raise PerfcoreError(f'A pattern in {place} has a dot. Put it in quotes, as in "{name}".')
        try:
            re.compile(pattern)
        except re.error as error:
            raise PerfcoreError(
                f"{pattern!r} in {place} is not a regular expression: {error}. Write .* for any text."
            ) from None
    threshold = None
    if "threshold" in table:
        threshold = fraction_in(str(table["threshold"]), f"In {place}, threshold")
    return ProjectSettings(
        script=table.get("script"),
        with_terms=table.get("with", ""),
        threshold=threshold,
        thresholds={
            key: fraction_in(str(each), f"In {place}, the threshold") for key, each in patterns.items()
        },
    )
