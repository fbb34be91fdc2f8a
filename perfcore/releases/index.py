"""The versions and files of a package that the user's package indexes offer."""

import platform
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from perfcore.environments.markers import wheel_tags
from perfcore.environments.pip_settings import PipSettings
from perfcore.releases.frameworks import FRAMEWORKS, for_device
from perfcore.releases.pages import links_on
from perfcore.support.errors import PerfcoreError
from perfcore.support.progress import warn

# In order of preference. The first two are the catalogue's, so they are the most likely to be installed.
PYTHONS: tuple[str, ...] = ("3.11", "3.7", "3.10", "3.12", "3.9", "3.8", "3.13", "3.14", "3.15")
if (platform.system(), platform.machine()) == ("Darwin", "arm64"):
    # Python 3.7 was never built for these machines.
    PYTHONS = tuple(each for each in PYTHONS if each != "3.7")


@dataclass(frozen=True)
class IndexFile:
    """A file on a package index. A source archive has no `tags`. `uploaded` is None if no date is given."""

    version: Version
    tags: frozenset[tags.Tag]
    requires_python: str = ""
    uploaded: date | None = None
    yanked: bool = False

    @property
    def made(self) -> date | None:
        """The file's upload date, or else the date in a nightly version such as 2.9.0.dev20250801."""
        stamp = str(self.version.dev)
        if not self.uploaded and len(stamp) == len("20250801"):
            with suppress(ValueError):
                return date.fromisoformat(stamp)
        return self.uploaded

    def fits(self, python: str) -> bool:
        """Return whether that Python can install the file here. An invalid `requires_python` is ignored."""
        with suppress(InvalidSpecifier):
            if f"{python}.99" not in SpecifierSet(self.requires_python):
                return False
        return not self.tags or not self.tags.isdisjoint(wheel_tags(python))


@dataclass(frozen=True)
class Published:
    """A version of a package, and the Pythons that can install it on this machine, in order of preference."""

    version: Version
    pythons: tuple[str, ...]


def files_of(name: str, settings: PipSettings, yanked: bool = False) -> list[IndexFile]:
    """Return a package's files from the configured indexes and find-links folders.

    Yanked files are left out unless `yanked` is true.
    """
    name = canonicalize_name(name)

    def files_on(indexes: Iterable[str], links: Iterable[str] = ()) -> list[IndexFile]:
        pages = [f"{settings.with_login(index).rstrip('/')}/{name}/" for index in indexes]
        files = (file for page in (*pages, *links) for file in _files_on_page(name, page, settings))
        return [file for file in files if yanked or not file.yanked]

    if own := settings.own_index_of(name):
        return files_on([own])
    for index in settings.first_indexes:
        if found := files_on([index]):
            return found
    indexes = [] if settings.no_index else [settings.main_index, *settings.extra_indexes]
    return files_on(indexes, settings.find_links)


def _files_on_page(name: str, address: str, settings: PipSettings) -> Iterator[IndexFile]:
    for link in links_on(address, name, settings):
        if parsed := parse_filename(link.filename):
            package, version, file_tags = parsed
            if package == canonicalize_name(name):
                yield IndexFile(version, file_tags, link.requires_python, link.uploaded, link.yanked)


def parse_filename(filename: str) -> tuple[str, Version, frozenset[tags.Tag]] | None:
    """Return the package, version and tags in a wheel's or source archive's name, or None if invalid."""
    with suppress(ValueError):
        if not filename.endswith(".whl"):
            return (*parse_sdist_filename(filename), frozenset())
        package, version, _, file_tags = parse_wheel_filename(filename)
        return package, version, file_tags
    return None


def release_dates(files: Iterable[IndexFile]) -> dict[Version, date | None]:
    """Return each version's release date, which is the earliest date of any of its files.

    A local build such as 2.13.0+cpu counts as version 2.13.0. Files without a date, such as a mirror's
    copies, are ignored. The date is None if none of the version's files has one.
    """
    days: dict[Version, list[date | None]] = {}
    for file in files:
        days.setdefault(Version(file.version.public), []).append(file.made)
    return {version: min(filter(None, each), default=None) for version, each in days.items()}


def published(name: str, settings: PipSettings) -> list[Published]:
    """Return a package's versions, oldest first. A local build such as 2.13.0+cpu counts as 2.13.0."""
    versions: dict[Version, list[IndexFile]] = {}
    for file in files_of(name, settings):
        versions.setdefault(Version(file.version.public), []).append(file)
    return [Published(version, pythons_for(files)) for version, files in sorted(versions.items())]


def pythons_for(files: Sequence[IndexFile]) -> tuple[str, ...]:
    """Return the Pythons that can install at least one of a version's files, in order of preference."""
    with_wheel = [python for python in PYTHONS if any(file.tags and file.fits(python) for file in files)]
    # A compiled package is unlikely to build from source on a Python that it has no wheel for.
    if any(tag.abi != "none" for file in files for tag in file.tags):
        return tuple(with_wheel)
    allowed = with_wheel or [python for python in PYTHONS if any(file.fits(python) for file in files)]
    day = min(filter(None, (file.made for file in files)), default=None)
    return tuple(python for python in pythons_as_of(day) if python in allowed)


def pythons_as_of(day: date | None) -> list[str]:
    """Return all supported Python versions, in order of preference for packages released on `day`.

    The versions that were in use on that day come first. Later versions follow, oldest first.
    """
    # 3.7 came out in 2018, and a new Python has come out each autumn since. Packages support it by April.
    in_use = [python for python in PYTHONS if not day or date(2012 + int(python[2:]), 4, 1) <= day]
    return [*in_use, *sorted(set(PYTHONS) - set(in_use), key=Version)]


def newest(word: str, settings: PipSettings, device: str, asof: date | None = None) -> list[str]:
    """Return requirements that pin a framework's newest release or nightly build, today or on `asof`.

    `word` names the framework and the kind of build, as in torch-nightly.
    """
    framework, _, kind = word.partition("-")
    # A nightly build would accept the last release's binaries, so pin binaries of its own version.
    binaries = FRAMEWORKS[framework].binaries if kind == "nightly" else ""
    with_binaries = None
    if binaries:
        with_binaries = {file.version for file in files_of(binaries, settings) if pythons_for([file])}
    builds = FRAMEWORKS[framework].nightlies if kind == "nightly" else FRAMEWORKS[framework].distributions
    names = builds if device == "cpu" else builds[-1:]
    found: dict[tuple[Version, str], date | None] = {}
    for name in names:
        files = files_of(name, settings)
        days = release_dates(files)
        for file in files:
            version = Version(file.version.public)
            of_its_kind = version.is_devrelease if kind == "nightly" else not version.is_prerelease
            too_late = asof and (days[version] or asof) > asof
            has_binaries = with_binaries is None or version in with_binaries
            if of_its_kind and not too_late and has_binaries and pythons_for([file]):
                found[version, name] = days[version]
    if not found:
        when = f" from {asof} or before" if asof else ""
        raise PerfcoreError(
            f"The package index has no {kind} build of {names[-1]} for this machine{when}. "
            f'Name an index that has one, as in "{word} index=URL". '
            "Some frameworks keep their nightly builds on an index of their own."
        )
    version, name = max(found, key=lambda each: (each[0], -names.index(each[1])))
    if asof and not found[version, name]:
        warn(f"the index gives no upload date for {name} {version}, so it may be later than {asof}.")
    requirements = [for_device(name, f"{name}=={version}", device)]
    if binaries:
        requirements.append(f"{binaries}=={version}")
    return requirements
