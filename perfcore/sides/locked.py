"""Resolving a side that has a lock file or a conda environment file.

This module chooses a Python version that suits the file, and combines the file's packages with any others
that the user asked for.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from perfcore.environments.checking import satisfies
from perfcore.environments.conda_files import CondaFile
from perfcore.environments.fresh_locks import fresh_lock, tool_of
from perfcore.environments.installer import Installer
from perfcore.environments.interpreters import find_python
from perfcore.environments.locks import Lock
from perfcore.environments.markers import best_wheel
from perfcore.environments.obtaining import pinned
from perfcore.environments.pins import ExactPin, same_version
from perfcore.environments.project_locks import lock_of
from perfcore.environments.recipe import Recipe
from perfcore.environments.references import reference_in
from perfcore.environments.requirement_files import LARGEST_FILE, RequirementSet, name_of
from perfcore.environments.versioned_paths import VersionedPath
from perfcore.releases.index import PYTHONS
from perfcore.releases.periods import period_of
from perfcore.sides.asv_projects import asv_settings_of, with_asv_matrix
from perfcore.sides.groups import groups_by_name
from perfcore.sides.imports import imports_of
from perfcore.sides.side import SideSpec
from perfcore.support.errors import PerfcoreError, suppress_unless_outage
from perfcore.support.progress import say_once, warn
from perfcore.workloads.needs import version_of

# A lock may ask for a patch version, as in >=3.11.4 or ==3.11.7.
_PATCHES = range(30, -1, -1)
_MOST_NAMED = 10


def with_project_lock(side: SideSpec) -> SideSpec:
    """Return the side with the lock file that its project has at the measured commit.

    The project's lock is not used if the side names its own lock or environment. It is also not used if an
    asv.conf.json lists the packages in its `matrix`, since asv would install those instead.
    """
    side = with_asv_matrix(side)
    if not _takes_projects_lock(side):
        return side
    assert side.project
    wanted = side.environment
    found = lock_of(side.project.files)
    if isinstance(found, RequirementSet):
        framework = wanted.release and wanted.release.framework
        own = tuple(each for each in found.requirements if name_of(each).removesuffix("-cpu") != framework)
        return side.asking_for(replace(found, requirements=own).completed_by(wanted.asked))
    # A conda environment cannot be combined with a release.
    if isinstance(found, Lock) or (found and not wanted.release):
        return side.with_lock(found)
    return side


def with_fresh_lock(side: SideSpec, installer: Installer) -> SideSpec:
    """Return the side with a newly generated lock file, if its project needs one and has none.

    A project needs one if it has uv, Poetry or PDM settings that pip would ignore, such as indexes.
    """
    if not _takes_projects_lock(side):
        return side
    assert side.project
    wanted = side.environment
    project = side.project.files
    if not tool_of(project) or lock_of(project):
        return side
    allowed = (each for each in PYTHONS if f"{each}.99" in side.project.declared()[1])
    python = find_python(wanted.python or next(allowed, PYTHONS[0]))
    say_once(f"{project.path.name} has no lock, so {tool_of(project)} chooses today's versions.")
    lock = fresh_lock(project, replace(installer, python=python, index=wanted.index), wanted.asof)
    return side.with_lock(lock) if lock else side


def _takes_projects_lock(side: SideSpec) -> bool:
    asv = asv_settings_of(side)
    has_environment = side.environment.lock or isinstance(side.environment.source, Path)
    return bool(side.project) and not (has_environment or (asv and asv.has_environment))


def pythons_for(side: SideSpec, lock: Lock | CondaFile) -> tuple[str, ...]:
    """Return the Python versions that suit a lock file best.

    These are the allowed versions on which the fewest locked packages must be built from source. A
    .python-version file beside the lock file overrides this choice.
    """
    if isinstance(lock, Lock) and (own := _pinned_python(lock)):
        return (own,)
    missing_wheels = {}
    errors = list[PerfcoreError]()
    modules = imports_of(side.subject).every
    for python in PYTHONS:
        with suppress_unless_outage() as failed:
            if isinstance(lock, CondaFile):
                lock.solved(python)
                missing_wheels[python] = 0
            elif full := _allowed_patch(lock, python):
                missing_wheels[python] = _lacking_wheels(lock, full, side.environment.groups, modules)
        errors += failed
    if errors and not missing_wheels:
        raise errors[0]
    if isinstance(lock, Lock) and not missing_wheels:
        known = sorted(PYTHONS, key=Version)
        raise PerfcoreError(
            f"{lock.file} is for Python {lock.requires_python}, which is none of {known[0]} to {known[-1]}. "
            "For a later one, set python=."
        )
    return tuple(python for python, count in missing_wheels.items() if count == min(missing_wheels.values()))


def locked_pythons(lock: Lock, named: str | None) -> list[str]:
    """Return the Python versions, such as "3.11.0", for which to list a lock file's packages.

    The result is the `named` version if there is one, or else the version in .python-version, or
    else every minor version that the lock allows.
    """
    own = named or _pinned_python(lock)
    minors = [own] if own else PYTHONS
    allowed = filter(None, (_allowed_patch(lock, minor) for minor in minors))
    return list(allowed) or [f"{own or PYTHONS[0]}.0"]


def _pinned_python(lock: Lock) -> str | None:
    """Return the Python in the .python-version file beside the lock, if the lock allows it."""
    file = lock.file.parent / ".python-version"
    if not file.exists():
        return None
    named = re.search(r"^(?:cpython[-@])?(3\.\d+)", file.read_text(LARGEST_FILE), re.MULTILINE)
    return named[1] if named and named[1] in PYTHONS and _allowed_patch(lock, named[1]) else None


def _allowed_patch(lock: Lock, minor: str) -> str | None:
    return next(filter(lock.allows, (f"{minor}.{patch}" for patch in _PATCHES)), None)


def _lacking_wheels(lock: Lock, python: str, named: Sequence[str], modules: Iterable[str]) -> int:
    named = [each for each in named if each in lock.groups]
    groups = groups_by_name(modules, named, lock.groups, lambda each: lock.packages(python, each))
    pins = (each for each in lock.packages(python, groups).values() if isinstance(each, ExactPin))
    return sum(bool(pin.wheels) and not best_wheel(pin.wheels, python) for pin in pins)


def require_python(lock: Lock, python: str) -> None:
    if lock.allows(python):
        return
    minor = python.rpartition(".")[0]
    if not _allowed_patch(lock, minor):
        raise PerfcoreError(
            f"{lock.file} is for Python {lock.requires_python}, and not {minor}. "
            "Set python= to one of those, or leave it out."
        )
    warn(
        f"{lock.file.name} is for Python {lock.requires_python}, but the installed Python {minor} is {python}"
    )


def recipe_for(side: SideSpec, python: str, pins: Iterable[ExactPin]) -> Recipe:
    """Return the description of an environment that has exactly the package versions in `pins`."""
    ordered = tuple(sorted(pins, key=lambda pin: pin.name))
    wanted = side.environment
    versions = tuple(f"{pin.name}=={pin.version}" for pin in ordered)
    name = side.display_name
    return Recipe(
        name, python, (), versions, index=wanted.index, custom=True, pins=ordered, places=wanted.places
    )


def conda_recipe(side: SideSpec, file: CondaFile, python: str) -> Recipe:
    wanted = side.environment
    if wanted.release or wanted.asof:
        raise PerfcoreError(
            f"{file.file.name} is a conda environment, which takes no release and no asof=. "
            "Pin the version in the file, or add NAME==VERSION to have pip install it."
        )
    requirements = tuple(sorted({*wanted.requirements, *side.subject.requirements[:1]}))
    named = {name_of(each): Requirement(each) for each in requirements}
    pins = [pin for pin in wanted.pins if pin.name in named and satisfies(pin.version, named[pin.name])]
    recipe = recipe_for(side, python, pins)
    recipe = replace(
        recipe, requirements=requirements, constraints=wanted.constraints, exclude=tuple(dict(wanted.by_path))
    )
    return replace(recipe, conda=file.solved(python))


def additions_to_lock(side: SideSpec) -> list[str]:
    """Return the side's requirements that its lock does not already satisfy."""
    versions = {pin.name: pin.version for pin in side.environment.locked}
    parsed = ((text, Requirement(text)) for text in side.environment.requirements)
    return [
        text
        for text, each in parsed
        if each.url or each.extras or not satisfies(versions.get(name_of(text)), each)
    ]


def beside_lock(
    side: SideSpec, installer: Installer, equal: Mapping[str, str], exclude: Sequence[str]
) -> tuple[list[str], dict[str, str]]:
    """Resolve the lock's packages together with the side's other requirements.

    Return the combined requirements and the version of each package. The lock's versions are kept if
    possible. Otherwise as few as possible change.
    """
    wanted = side.environment
    added = additions_to_lock(side)
    named = set(map(name_of, added))
    kept = [pin for pin in wanted.locked if pin.name not in named]
    period = period_of(added, wanted.asof, installer, exclude, equal).pins if wanted.asof else {}
    keep = {**period, **equal, **{pin.name: pin.version for pin in wanted.locked}}
    lines = [*(pin.requirement for pin in kept), *added]
    with suppress_unless_outage():
        return lines, installer.lock(lines, keep=keep, constraints=wanted.constraints, exclude=exclude)

    # Retry with the index's packages unpinned. Each stays tied to its index.
    # Archives and commits stay fixed.
    lines = [*(pin.name if pin.index or not pin.url else pin.requirement for pin in kept), *added]
    return lines, installer.lock(lines, keep=keep, constraints=wanted.constraints, exclude=exclude)


def preferred(side: SideSpec, versions: Mapping[str, str]) -> dict[str, str]:
    """Return the package versions that the resolver should prefer for a side.

    The result merges `versions` with the side's lock file, and the lock file normally wins a
    conflict. But if the side asks for a framework release, such as tensorflow-2.3, and the lock
    file lists that framework too, the framework's entry is dropped and `versions` wins conflicts.
    """
    release = side.environment.release
    own = {pin.name: pin.version for pin in side.environment.locked}
    if release and version_of(release.framework, own):
        others = {name: each for name, each in own.items() if not version_of(release.framework, {name: each})}
        return {**others, **versions}
    return {**versions, **own}


def constraints_of(side: SideSpec) -> list[str]:
    """Return the constraints to use when resolving a side.

    These are the user's constraints, plus `name @ URL` for each package that the lock takes from a URL. Those
    lines keep the resolver from looking such packages up on an index.
    """
    chosen = {name_of(each) for each in additions_to_lock(side)}
    addresses = (pin.requirement for pin in side.environment.locked if pin.url and pin.name not in chosen)
    own = side.environment.release.pins() if side.environment.release else {}
    return [*side.environment.constraints, *(each for each in addresses if name_of(each) not in own)]


def exact_pins(side: SideSpec, versions: Mapping[str, str], installer: Installer) -> list[ExactPin]:
    """Return an `ExactPin` for each of the resolved `versions` whose source is already known.

    These are the packages that come from a URL, and the versions that match the side's lock or were given
    with hashes.
    """
    known: dict[str, list[ExactPin]] = {}
    for pin in (*side.environment.pins, *side.environment.locked):
        known.setdefault(pin.name, []).append(pin)
    found = []
    for name, version in versions.items():
        if not version.startswith("@"):
            found += [pin for pin in known.get(name, ()) if same_version(pin.version, version)][:1]
        elif direct := [pin for pin in known.get(name, ()) if pin.url]:
            found.append(direct[0])
        # The URL came from another package or from a constraint.
        elif reference := reference_in(f"{name} {version}", VersionedPath(Path.cwd())):
            found.append(pinned(reference, installer))
    return found


def warn_of_moves(side: SideSpec, versions: Mapping[str, str]) -> None:
    """Warn about locked packages whose version changed although the user did not ask for that."""
    wanted = side.environment
    named = {name_of(each) for each in additions_to_lock(side)}
    moved = []
    for pin in wanted.locked:
        version = versions.get(pin.name, pin.version)
        if pin.name not in named and not same_version(version.split("+")[0], pin.version.split("+")[0]):
            moved.append(f"{pin.name} {pin.version} to {version}")
    if moved and wanted.lock:
        more = f", and {len(moved) - _MOST_NAMED} more" if len(moved) > _MOST_NAMED else ""
        listed = ", ".join(moved[:_MOST_NAMED]) + more
        warn(f"the side's other terms move packages of {wanted.lock.file.name}: {listed}")
