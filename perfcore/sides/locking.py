"""Choosing the version of each of a side's packages, from its lock or from the index as of a date."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from perfcore.environments.conda_files import CondaFile
from perfcore.environments.installer import Installer
from perfcore.environments.recipe import Recipe
from perfcore.environments.requirement_files import name_of
from perfcore.environments.resolutions import Resolution
from perfcore.environments.store import Store
from perfcore.releases.catalogue import SHORTLY, Release
from perfcore.releases.frameworks import excluded_beside, local_cpu_build, require_gpu_builds
from perfcore.releases.locking import limits_for_gym
from perfcore.releases.periods import is_exact, is_pinned, period_of, setuptools_as_of
from perfcore.sides import locked
from perfcore.sides.pythons import for_side, on_its_python
from perfcore.sides.requests import PackageRequest
from perfcore.sides.side import ResolvedSide, SideSpec
from perfcore.support.errors import Outage, PerfcoreError, suppress_unless_outage
from perfcore.support.progress import detail

_SETUPTOOLS = "setuptools"


def recipe_of(request: PackageRequest, resolving: Installer, earlier: Sequence[ResolvedSide]) -> Recipe:
    """Resolve the requested packages to exact versions.

    Where possible, an unpinned package gets the version that it has on the `earlier` sides.
    """
    side = request.side
    python = request.python
    for alike in (each.contents for each in earlier if _package_key(each.spec) == _package_key(side)):
        if isinstance(alike, Recipe) and alike.python == python:
            return alike
    if recipe := _as_locked(side, python):
        return recipe
    equal = _held_equal(side, earlier)
    if request.is_undated and earlier and not isinstance(earlier[0].contents, Path):
        equal = earlier[0].packages() | equal
    equal = _shared_setuptools(earlier, python) | equal
    installer = for_side(resolving, side, python)
    if recipe := _cached_recipe(side, installer, equal):
        return recipe
    installer = on_its_python(side, installer)
    try:
        return _from_the_index(side, installer, equal)
    except Outage as error:
        raise error.with_context(f"{side.display_name} could not be resolved:\n") from None
    except PerfcoreError as error:
        raise error.with_context(
            f"{side.display_name} cannot be installed on Python {python}:\n",
            "\nCheck the names and versions, or set python= or asof=.",
        ) from None


def _as_locked(side: SideSpec, python: str) -> Recipe | None:
    """Return an installation recipe taken straight from the side's lock file or conda file.

    Return None if the side has no such file, or needs packages to be resolved from an index.
    """
    wanted = side.environment
    if isinstance(wanted.lock, CondaFile):
        return locked.conda_recipe(side, wanted.lock, python)
    lacks = {*map(name_of, side.subject.requirements)} - {pin.name for pin in wanted.locked}
    if not wanted.lock or wanted.release or wanted.constraints or lacks or locked.additions_to_lock(side):
        return None
    if side.settings.device == "gpu":
        require_gpu_builds({pin.name: pin.version for pin in wanted.locked})
    return locked.recipe_for(side, python, wanted.locked)


def _package_key(side: SideSpec) -> object:
    """Return a key of everything that a side's packages depend on, apart from its Python."""
    return side.environment, _excluded(side), side.settings.device, side.subject.requirements


def _held_equal(side: SideSpec, earlier: Iterable[ResolvedSide]) -> dict[str, str]:
    """Return the package versions that `side` should copy from the `earlier` sides.

    If two sides both ask for an unpinned `numpy`, they should get the same version of it. Versions
    are copied only between sides with the same `asof`, the cut-off date for package releases.
    """
    return {
        name_of(requirement): version
        for other in earlier
        if other.spec.environment.asof == side.environment.asof and (packages := other.packages())
        for requirement in set(side.environment.requirements) & set(other.spec.environment.requirements)
        if not is_pinned(requirement) and (version := packages.get(name_of(requirement)))
    }


def _shared_setuptools(earlier: Sequence[ResolvedSide], python: str) -> dict[str, str]:
    """Return {"setuptools": version} from the first of the `earlier` sides, for the next side to reuse.

    Return {} if that side has a different Python or does not require setuptools. perfcore adds setuptools
    only because old packages import it, so its version should not become a difference between the sides.
    """
    if not earlier:
        return {}
    side = earlier[0]
    recipe = side.contents
    if isinstance(recipe, Path) or recipe.conda or side.spec.environment.release:
        return {}
    if recipe.python == python and _SETUPTOOLS in recipe.requirements:
        return {_SETUPTOOLS: side.packages()[_SETUPTOOLS]}
    return {}


def _resolution(side: SideSpec, installer: Installer, equal: Mapping[str, str]) -> Resolution | None:
    """Return the cache entry for the package versions chosen for a side, or None.

    The versions are cached only if the side is specified by ordinary pip requirements alone, with
    no lock file, constraints or direct URLs, for example. Any other side gets None.
    """
    wanted = side.environment
    if wanted.source or side.subject.requirements or wanted.beyond_requirements():
        return None
    places = installer.settings.places()
    asked = wanted.requirements, _excluded(side), wanted.asof, sorted(equal.items())
    return Resolution((*asked, installer.target, places))


def _cached_recipe(side: SideSpec, installer: Installer, equal: Mapping[str, str]) -> Recipe | None:
    """Return a recipe with the package versions that were chosen for this side in an earlier run.

    Return None unless an environment with those versions still exists. Building it again could
    fail, because the package index may no longer offer those versions.
    """
    resolution = _resolution(side, installer, equal)
    pins = resolution.read() if resolution else None
    if not pins:
        return None
    recipe = _with_pins(
        side, installer, _with_setuptools(side.environment.requirements, pins), pins, _excluded(side)
    )
    if not Store().holds(recipe):
        return None
    detail(f"{side.display_name}: Python {installer.target}, as it was resolved before")
    return recipe


def _excluded(side: SideSpec) -> list[str]:
    """Return the packages that must not be installed from the index.

    A package is excluded if it would overwrite the files of a required package, as tensorflow would overwrite
    tensorflow-cpu. A package is also excluded if it is built from a local folder, because it is already on
    the side's import path.
    """
    builds = (other for each in side.environment.requirements for other in excluded_beside(name_of(each)))
    return [*builds, *dict(side.environment.by_path)]


def _from_the_index(side: SideSpec, installer: Installer, equal: Mapping[str, str]) -> Recipe:
    release = side.environment.release
    asof = side.environment.asof
    wanted = list(side.environment.requirements)
    exclude = _excluded(side)
    if side.environment.lock and not release:
        wanted, pins = locked.beside_lock(side, installer, equal, exclude)
        wanted, pins = _with_subject_requirements(side, installer, wanted, pins, exclude)
        return _with_pins(side, installer, wanted, pins, exclude)
    if release:
        base = release.recipe(side.settings.device)
        named = {name_of(each).removesuffix("-cpu") for each in wanted}
        kept = [each for each in base.requirements if name_of(each).removesuffix("-cpu") not in named]
        if base.requirements[0] in kept:
            exclude += base.exclude
        wanted += kept
        period = {} if asof else _pins_on(release, installer)
        dated = kept[:1] if asof else []
    else:
        period = {}
        dated = [each for each in wanted if asof or is_pinned(each)]
    direct = [pin.name for pin in side.environment.pins if pin.url]
    then = period_of(dated, asof, installer, [*exclude, *direct], held=equal)
    asof = then.asof
    period = period | then.pins
    if not release and _SETUPTOOLS in equal:
        period[_SETUPTOOLS] = equal[_SETUPTOOLS]
    elif not release and _SETUPTOOLS not in (*period, *exclude):
        period |= setuptools_as_of(asof, installer)
    wanted = _with_setuptools(wanted, period)
    # Packages newer than the period are added now, and change as few of its versions as possible.
    keep = locked.preferred(side, {**period, **equal})
    pins = installer.lock(wanted, keep=keep, constraints=locked.constraints_of(side), exclude=exclude)
    wanted, pins = _with_subject_requirements(side, installer, wanted, pins, exclude)
    detail(f"{side.display_name}: Python {installer.target}" + (f", as of {asof}" if asof else ""))
    # Cache the pins only if no later upload can change them: all are from a past period with a fixed date.
    is_over = asof and asof < datetime.now(UTC).date() and not then.undated
    is_final = is_over and pins == period and "@" not in "".join(pins.values())
    is_final = is_final and (side.environment.asof or all(map(is_exact, dated)))
    if is_final and (resolution := _resolution(side, installer, equal)):
        resolution.write(pins)
    return replace(_with_pins(side, installer, wanted, pins, exclude), undated=then.undated)


def _with_setuptools(requirements: Sequence[str], period: Mapping[str, str]) -> list[str]:
    if _SETUPTOOLS in period and _SETUPTOOLS not in map(name_of, requirements):
        return [*requirements, _SETUPTOOLS]
    return list(requirements)


def _with_subject_requirements(
    side: SideSpec, installer: Installer, wanted: list[str], pins: dict[str, str], exclude: Sequence[str]
) -> tuple[list[str], dict[str, str]]:
    """Add the packages that the benchmarks need to `wanted` and `pins`, and return both.

    `wanted` lists requirements, and `pins` maps package names to exact versions. The packages come
    from `side.subject.requirements`. The first is mandatory, and any other is skipped if it cannot
    be resolved. Nothing is added if the side names a framework release such as jax-0.5, because
    perfcore's lock file for that release already has them all.
    """
    if side.environment.release:
        return wanted, pins
    for extra in side.subject.requirements:
        optional = extra != side.subject.requirements[0]
        with suppress_unless_outage() if optional else nullcontext():
            limits = limits_for_gym(pins, str(installer.target)) if name_of(extra) == "gym" else []
            limits = [*limits, *side.environment.constraints]
            pins = installer.lock([*wanted, extra], keep=pins, constraints=limits, exclude=exclude)
            wanted = [*wanted, extra]
    return wanted, pins


def _with_pins(
    side: SideSpec,
    installer: Installer,
    wanted: Iterable[str],
    pins: Mapping[str, str],
    exclude: Iterable[str],
) -> Recipe:
    exact = locked.recipe_for(side, str(installer.target), locked.exact_pins(side, pins, installer))
    fixed = {pin.name: pin.version for pin in exact.pins}
    if side.settings.device == "gpu":
        require_gpu_builds({**pins, **fixed})
    locked.warn_of_moves(side, {**pins, **fixed})
    lock = [f"{name}=={version}" for name, version in sorted({**pins, **fixed}.items())]
    lock += [each for each in side.environment.constraints if each.startswith("-")]
    # A file or a lock has chosen the build already.
    free = {name: version for name, version in pins.items() if name not in fixed}
    return replace(
        exact,
        requirements=tuple(sorted(set(wanted) - {pin.requirement for pin in side.environment.locked})),
        constraints=tuple(lock),
        exclude=tuple(exclude),
        cpu_build=local_cpu_build(free) if side.settings.device == "cpu" else "",
    )


def _pins_on(release: Release, installer: Installer) -> dict[str, str]:
    """Return the package versions for a release such as jax-0.5, on the installer's Python.

    They come from perfcore's lock file for the release, which may have been made for another
    Python. If a locked version has no wheel for this Python, it is replaced by the version that
    would have been installed on this Python around the release's date.
    """
    pins = release.pins()
    if installer.target != release.python:
        with suppress_unless_outage():
            then = installer.lock([release.requirement, "numpy"], asof=release.date + SHORTLY)
            for name, version in then.items():
                if pins.get(name, version) == version:
                    continue
                with suppress_unless_outage() as no_wheel:
                    installer.published([f"{name}=={pins[name]}"], None, wheels=True)
                if no_wheel:
                    pins[name] = version
    return pins
