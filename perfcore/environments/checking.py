"""Checking that a new environment has exactly the packages that were requested."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from perfcore.environments.markers import applies
from perfcore.environments.pins import ExactPin, same_version
from perfcore.environments.recipe import Recipe
from perfcore.environments.requirement_files import parse_pins
from perfcore.support.errors import PerfcoreError

if TYPE_CHECKING:
    from importlib.metadata import Distribution

_MOST_NAMED = 10


def checked_packages(recipe: Recipe, planned: Mapping[str, str], folder: Path, python: str) -> dict[str, str]:
    """Return the version of each package installed in the environment in `folder`.

    Raise PerfcoreError if the packages do not satisfy the recipe, or differ from the `planned` versions.
    """
    from importlib.metadata import distributions

    found = distributions(path=[str(folder / f"lib/python{recipe.python}/site-packages")])
    # A wheel may include the metadata of packages that it vendors. Only real installs have an INSTALLER file.
    real = (each for each in found if recipe.conda or each.read_text("INSTALLER"))
    installed = {canonicalize_name(name): each for each in real if (name := each.metadata["Name"])}
    versions = {str(name): _version(each, planned.get(name, "")) for name, each in installed.items()}
    faults = list(_differences(recipe, planned, versions, python))
    faults += [
        f"{pin.name} is not from {pin.url}"
        for pin in recipe.pins
        if pin.url and pin.name in installed and not _is_from(installed[canonicalize_name(pin.name)], pin)
    ]
    if faults:
        more = f", and {len(faults) - _MOST_NAMED} more" if len(faults) > _MOST_NAMED else ""
        raise PerfcoreError(
            f"The installed packages are not what was asked for: {'; '.join(faults[:_MOST_NAMED])}{more}. "
            "Check the side's requirements, and the index in `pip config list`."
        )
    return (recipe.conda.versions() if recipe.conda else {}) | dict(sorted(versions.items()))


def _version(distribution: "Distribution", planned: str) -> str:
    """Return a package's installed version, or the string `planned` if that means the same version.

    A missing local suffix is tolerated, because the metadata of a build such as 2.13.0+cpu may say only
    2.13.0.
    """
    version = distribution.version
    if same_version(version, planned) or same_version(version, planned.split("+")[0]):
        return planned
    return version


def _differences(
    recipe: Recipe, planned: Mapping[str, str], versions: Mapping[str, str], python: str
) -> Iterator[str]:
    if not python.startswith(f"{recipe.python}."):
        yield f"Python is {python}, not {recipe.python}"
    for name, version in planned.items():
        if versions.get(name) != version:
            yield f"{name} is {versions.get(name, 'missing')}, not {version}"
    requirements = list(recipe.requirements)
    if not recipe.conda:
        yield from (f"{name} was not asked for" for name in versions.keys() - planned.keys())
        constraints = parse_pins("\n".join(recipe.constraints))
        requirements += [f"{name}=={version}" for name, version in constraints.items() if name in versions]
    for each in map(Requirement, requirements):
        name = canonicalize_name(each.name)
        if (
            name not in recipe.exclude
            and applies(each.marker, python)
            and not satisfies(versions.get(name), each)
        ):
            yield f"{name} is {versions.get(name, 'missing')}, which does not meet {each}"


def satisfies(version: str | None, requirement: Requirement) -> bool:
    """Return whether a version meets a requirement.

    `===1.0` matches version 1.0.0 here, as it does in uv. The `packaging` library would reject it.
    """
    if version is None:
        return False
    for clause in requirement.specifier:
        if clause.operator == "===":
            matches = same_version(version, clause.version)
        else:
            matches = clause.contains(version, prereleases=True)
        if not matches:
            return False
    return True


def _is_from(distribution: "Distribution", pin: ExactPin) -> bool:
    """Return whether a package was installed from a URL, and for git, from the commit in `pin`.

    The answer comes from direct_url.json, which the installer writes for every package that is not
    from an index. An archive's hash is not compared here, because the installer has checked it.
    """
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    return bool(origin) and origin.get("vcs_info", {}).get("commit_id", "") in pin.url
