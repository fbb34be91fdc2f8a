"""Adding new framework releases to perfcore's catalogue, and writing a lock file for each."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from packaging.version import Version

from perfcore.environments.installer import Installer
from perfcore.environments.interpreters import find_python
from perfcore.environments.pip_settings import PipSettings, read_pip_settings
from perfcore.environments.requirement_files import format_pins
from perfcore.releases.catalogue import ADDITIONS, SHORTLY, Release, read
from perfcore.releases.frameworks import FRAMEWORKS, Framework, excluded_beside
from perfcore.releases.index import files_of
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import write_atomically
from perfcore.support.ordering import name_order
from perfcore.support.progress import say

# Using few Pythons means that neighbouring releases rarely differ in their interpreter too.
_PREFERRED_PYTHONS = ("3.7", "3.11", "3.12")


@dataclass(frozen=True)
class Wheel:
    """A framework's wheel for one Python, and the day that it was uploaded."""

    distribution: str
    version: Version
    python: str
    date: date


def lock_catalogue(folder: Path) -> list[Release]:
    """Add new minor releases, write every missing lock, and return the releases that were locked.

    Existing locks are never changed.
    """
    # Use only the main index. Local files have no dates, and a CPU wheel would leave CUDA's packages
    # unpinned.
    settings = read_pip_settings().main_index_only()
    known = read(folder)
    found = []
    for name, framework in FRAMEWORKS.items():
        listed = listed_releases(name, _wheels(framework, settings), folder)
        found += [release for release in listed if release.name not in known]
    locked = []
    for release in [*known.values(), *found]:
        if release.name in known and release.lock_path.exists():
            continue
        say(f"{release.name}: locking {release.requirement} on Python {release.python}")
        write_atomically(release.lock_path, format_pins(_resolve(release, settings)))
        known[release.name] = release
        _write_catalogue(folder, known.values())
        locked.append(release)
    return locked


def listed_releases(name: str, wheels: list[Wheel], folder: Path) -> list[Release]:
    """Return the releases of a framework that perfcore should list, given its published wheels.

    Normally only the last patch release of each minor version is listed. If `Framework.patches`
    names patch releases of a minor version, those are listed instead.
    """
    framework = FRAMEWORKS[name]
    releases = []
    listed_by_patch = {patch[:2] for patch in framework.patches}

    def series(wheel: Wheel) -> tuple[int, ...]:
        numbers = wheel.version.release
        return numbers[:3] if numbers[:2] in listed_by_patch else numbers[:2]

    offered_series = {series(wheel) for wheel in wheels if wheel.version.release >= framework.oldest}
    for numbers in sorted(each for each in offered_series if len(each) == 2 or each in framework.patches):
        last = max(
            (wheel for wheel in wheels if series(wheel) == numbers),
            key=lambda wheel: (wheel.version, -framework.distributions.index(wheel.distribution)),
        )
        files = [w for w in wheels if (w.distribution, w.version) == (last.distribution, last.version)]
        offered = sorted({wheel.python for wheel in files}, key=Version)
        python = next((python for python in _PREFERRED_PYTHONS if python in offered), offered[-1])
        title = f"{name}-{'.'.join(map(str, numbers))}"
        released = min(wheel.date for wheel in files)
        requirement = f"{last.distribution}=={last.version}"
        extras = _extras(framework, last.version)
        releases.append(Release(title, requirement, python, released, extras, folder))
    return releases


def _extras(framework: Framework, version: Version) -> tuple[str, ...]:
    for_workloads = (name for name, since in framework.extras.items() if version >= Version(since))
    return tuple(filter(None, [framework.binaries, *for_workloads]))


def _wheels(framework: Framework, settings: PipSettings) -> list[Wheel]:
    """Return a framework's final, unyanked CPython 3 wheels for Linux on x86-64.

    If its compiled code is a separate distribution, such as jaxlib, that distribution's wheels are used.
    """
    wheels = []
    for distribution in framework.distributions:
        for file in files_of(framework.binaries or distribution, settings):
            if file.uploaded is None:
                raise PerfcoreError(
                    "A lock needs upload dates, and this package index gives none. "
                    "Set PIP_INDEX_URL to one that does."
                )
            if file.version.is_prerelease or file.version.local:
                continue
            for tag in file.tags:
                is_linux_x86 = "linux" in tag.platform and tag.platform.endswith("x86_64")
                if is_linux_x86 and tag.interpreter.startswith("cp3"):
                    python = f"3.{tag.interpreter[3:]}"
                    wheels.append(Wheel(distribution, file.version, python, file.uploaded))
    return wheels


def _resolve(release: Release, settings: PipSettings) -> dict[str, str]:
    """Return the package versions to write in a release's lock file.

    First, the framework's dependencies are resolved as of its release date. Then the packages that the
    benchmarks need are added: `ADDITIONS` and the release's extras. A version from the first step changes
    only if an added package requires that.
    """
    with tempfile.TemporaryDirectory() as scratch:
        installer = Installer(find_python(release.python), Path(scratch), settings)
        framework = FRAMEWORKS.get(release.framework)
        matched = [f"{framework.binaries}=={release.version}"] if framework and framework.binaries else []
        # An extra with a pinned version is not limited to the release's date.
        dated = [extra for extra in release.extras if "==" not in extra]
        own = [release.requirement, *matched, "numpy", "setuptools"]
        try:
            period = installer.lock(own, asof=release.date + SHORTLY)
            period = installer.lock([*own, *dated], asof=release.date + SHORTLY, keep=period)
            return installer.lock(
                [*own, *ADDITIONS, *release.extras],
                keep=period,
                constraints=[release.requirement, *limits_for_gym(period, release.python)],
                exclude=excluded_beside(release.distribution),
            )
        except PerfcoreError as error:
            raise error.with_context(f"{release.name} could not be locked:\n") from error


def limits_for_gym(period: dict[str, str], python: str) -> list[str]:
    """Return upper bounds on NumPy and importlib-metadata, for use when adding the package `gym`.

    `period` maps each package to the version chosen so far. If either version is too old for gym,
    the resolver must upgrade it, and without a bound it would jump to the newest release.
    """
    limits = ["numpy<1.19"] if Version(period["numpy"]) < Version("1.18") else []
    if Version(python) < Version("3.10") and Version(period.get("importlib-metadata", "0")) < Version("4.8"):
        limits.append("importlib-metadata<4.9")
    return limits


def _write_catalogue(folder: Path, releases: Iterable[Release]) -> None:
    lines = ["# `perfcore releases lock` adds to this list. A pin never moves.", "[releases]"]
    for release in sorted(releases, key=lambda release: name_order(release.name)):
        fields = f'requirement = "{release.requirement}", python = "{release.python}", date = {release.date}'
        if release.extras:
            extras = ", ".join(f'"{extra}"' for extra in release.extras)
            fields += f", extras = [{extras}]"
        lines.append(f'"{release.name}" = {{ {fields} }}')
    write_atomically(folder / "catalogue.toml", "\n".join(lines) + "\n")
