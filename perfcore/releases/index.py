"""What the user's package indexes offer of a package."""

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

# In order of preference: the catalogue's two are the likeliest to be here already.
PYTHONS: tuple[str, ...] = ("3.11", "3.7", "3.10", "3.12", "3.9", "3.8", "3.13", "3.14", "3.15")
if (platform.system(), platform.machine()) == ("Darwin", "arm64"):
    # Python 3.7 was never built for these machines.
    PYTHONS = tuple(each for each in PYTHONS if each != "3.7")


@dataclass(frozen=True)
class IndexFile:
    """A file on an index. A source archive has no `tags`. `uploaded` is None where the index gives none."""

    version: Version
    tags: frozenset[tags.Tag]
    requires_python: str = ""
    uploaded: date | None = None
    yanked: bool = False

    @property
    def made(self) -> date | None:
        """The day of its upload, or else the day in a nightly version such as 2.9.0.dev20250801."""
        if not self.uploaded and len(stamp := str(self.version.dev)) == len("20250801"):
            with suppress(ValueError):
                return date.fromisoformat(stamp)
        return self.uploaded

    def fits(self, python: str) -> bool:
        """Whether that Python can install it here. A faulty `requires_python` rules out none."""
        with suppress(InvalidSpecifier):
            if f"{python}.99" not in SpecifierSet(self.requires_python):
                return False
        return not self.tags or not self.tags.isdisjoint(wheel_tags(python))


@dataclass(frozen=True)
class Published:
    """A version, and the Pythons that it can be installed on here, the preferred first."""

    version: Version
    pythons: tuple[str, ...]


def files_of(name: str, settings: PipSettings, yanked: bool = False) -> list[IndexFile]:
    """A package's files from every index and folder of links. The `yanked` are left out unless asked for."""
    name = canonicalize_name(name)

    def on(indexes: Iterable[str], links: Iterable[str] = ()) -> list[IndexFile]:
        pages = [f"{settings.with_login(index).rstrip('/')}/{name}/" for index in indexes]
        files = (file for page in (*pages, *links) for file in _listed(name, page, settings))
        return [file for file in files if yanked or not file.yanked]

    if own := settings.own_index_of(name):
        return on([own])
    for index in settings.first_indexes:
        if found := on([index]):
            return found
    indexes = [] if settings.no_index else [settings.main_index, *settings.extra_indexes]
    return on(indexes, settings.find_links)


def _listed(name: str, address: str, settings: PipSettings) -> Iterator[IndexFile]:
    for link in links_on(address, name, settings):
        if (parsed := parse_filename(link.filename)) and parsed[0] == canonicalize_name(name):
            yield IndexFile(parsed[1], parsed[2], link.requires_python, link.uploaded, link.yanked)


def parse_filename(filename: str) -> tuple[str, Version, frozenset[tags.Tag]] | None:
    """The package, version and tags in the name of a wheel or a source archive."""
    with suppress(ValueError):
        if not filename.endswith(".whl"):
            return (*parse_sdist_filename(filename), frozenset())
        package, version, _, marks = parse_wheel_filename(filename)
        return package, version, marks
    return None


def release_dates(files: Iterable[IndexFile]) -> dict[Version, date | None]:
    """The day of each version's first file. A copy or a local build without a date has its version's."""
    days: dict[Version, list[date | None]] = {}
    for file in files:
        days.setdefault(Version(file.version.public), []).append(file.made)
    return {version: min(filter(None, each), default=None) for version, each in days.items()}


def published(name: str, settings: PipSettings) -> list[Published]:
    """A package's versions, oldest first. A local build such as 2.13.0+cpu counts as its version."""
    versions: dict[Version, list[IndexFile]] = {}
    for file in files_of(name, settings):
        versions.setdefault(Version(file.version.public), []).append(file)
    return [Published(version, pythons_for(files)) for version, files in sorted(versions.items())]


def pythons_for(files: Sequence[IndexFile]) -> tuple[str, ...]:
    """The Pythons that can install one of a version's files, the preferred first."""
    with_wheel = [python for python in PYTHONS if any(file.tags and file.fits(python) for file in files)]
    # A version whose only wheels are for older Pythons is no likelier to build on ours.
    if any(tag.abi != "none" for file in files for tag in file.tags):
        return tuple(with_wheel)
    allowed = with_wheel or [python for python in PYTHONS if any(file.fits(python) for file in files)]
    day = min(filter(None, (file.made for file in files)), default=None)
    return tuple(python for python in pythons_as_of(day) if python in allowed)


def pythons_as_of(day: date | None) -> list[str]:
    """The Pythons by preference: those that were in use on that day, and then the others from the oldest."""
    # 3.7 came out in 2018, and there has been one each autumn since; dependencies follow by the spring.
    in_use = [python for python in PYTHONS if not day or date(2012 + int(python[2:]), 4, 1) <= day]
    return [*in_use, *sorted(set(PYTHONS) - set(in_use), key=Version)]


def newest(word: str, settings: PipSettings, device: str, asof: date | None = None) -> list[str]:
    """The requirements that a word such as torch-nightly stands for now, or stood for on a date."""
    framework, _, kind = word.partition("-")
    # A nightly build also accepts the last release's binaries, and would get those.
    binaries = FRAMEWORKS[framework].binaries if kind == "nightly" else ""
    built = (
        {file.version for file in files_of(binaries, settings) if pythons_for([file])} if binaries else None
    )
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
            if of_its_kind and not too_late and pythons_for([file]) and (built is None or version in built):
                found[version, name] = days[version]
    if not found:
        raise PerfcoreError(
            f"The package index has no {kind} build of {names[-1]} for this machine"
            f"{f' from {asof} or before' if asof else ''}. "
            f'Name an index that has one, as in "{word} index=URL". '
            "Some frameworks keep their nightly builds on an index of their own."
        )
    version, name = max(found, key=lambda each: (each[0], -names.index(each[1])))
    if asof and not found[version, name]:
        warn(f"the index gives no upload date for {name} {version}, so it may be later than {asof}.")
    return [for_device(name, f"{name}=={version}", device), *([f"{binaries}=={version}"] if binaries else [])]
