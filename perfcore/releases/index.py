"""What the user's package indexes offer of a package."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from perfcore.environments.pip_settings import PipSettings
from perfcore.releases.frameworks import FRAMEWORKS
from perfcore.support.errors import Outage, PerfcoreError

# In order of preference: the catalogue's two are the likeliest to be here already.
PYTHONS = ("3.11", "3.7", "3.10", "3.12", "3.9", "3.8", "3.13", "3.14")


@dataclass(frozen=True)
class IndexFile:
    """A file on an index. A source archive has no `tags`. `uploaded` is None where the index gives none."""

    version: Version
    tags: frozenset[tags.Tag]
    requires_python: str = ""
    uploaded: date | None = None

    def fits(self, python: str) -> bool:
        """Whether that Python can install it here. A faulty `requires_python` rules out none."""
        with suppress(InvalidSpecifier):
            if f"{python}.99" not in SpecifierSet(self.requires_python):
                return False
        return not self.tags or bool(self.tags & _tags_of(python))


@dataclass(frozen=True)
class Published:
    """A version, and the Pythons that it can be installed on here, the preferred first."""

    version: Version
    pythons: tuple[str, ...]


def files_of(name: str, settings: PipSettings) -> list[IndexFile]:
    """A package's files that are not yanked, from every index and folder of links."""
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    indexes = [] if settings.no_index else [settings.index or PYPI_SIMPLE_ENDPOINT, *settings.extra_indexes]
    pages = [f"{index.rstrip('/')}/{canonicalize_name(name)}/" for index in indexes]
    return [file for page in (*pages, *settings.find_links) for file in _listed(name, page, settings)]


def _listed(name: str, address: str, settings: PipSettings) -> Iterator[IndexFile]:
    from pypi_simple import ACCEPT_JSON_PREFERRED, ProjectPage, PyPISimple, UnsupportedContentTypeError

    try:
        if re.match("https?://", address):
            with PyPISimple(address) as index:
                trusted = urlsplit(address).hostname in settings.trusted_hosts
                index.s.verify = False if trusted else settings.certificate or True
                index.s.cert = settings.client_certificate
                index.s.proxies = {"all": settings.proxy} if settings.proxy else {}
                answer = index.s.get(address, headers={"Accept": ACCEPT_JSON_PREFERRED}, timeout=60)
                if answer.status_code == 404:
                    return
                answer.raise_for_status()
                packages = ProjectPage.from_response(answer, name).packages
        else:
            path = Path(unquote(urlsplit(address).path) if address.startswith("file:") else address)
            page = path if path.is_file() else path / "index.html"
            if not page.exists():
                yield from filter(None, (_file(name, each.name) for each in path.glob("*")))
                return
            packages = ProjectPage.from_html(name, page.read_bytes()).packages
    except (OSError, ValueError, UnsupportedContentTypeError) as error:
        raise Outage(
            f"The package index did not list {name}: {error}. Check the network and pip's index-url."
        ) from None
    for each in packages:
        uploaded = each.upload_time.date() if each.upload_time else None
        if not each.is_yanked and (file := _file(name, each.filename, each.requires_python or "", uploaded)):
            yield file


def _file(name: str, filename: str, requires: str = "", uploaded: date | None = None) -> IndexFile | None:
    """The file, if its name is that of a wheel or a source archive of this package."""
    with suppress(ValueError):
        if filename.endswith(".whl"):
            project, version, _, marks = parse_wheel_filename(filename)
        else:
            (project, version), marks = parse_sdist_filename(filename), frozenset()
        if project == canonicalize_name(name):
            return IndexFile(version, marks, requires, uploaded)
    return None


def published(name: str, settings: PipSettings) -> list[Published]:
    """A package's versions, oldest first. A local build such as 2.13.0+cpu counts as its version."""
    versions: dict[Version, list[IndexFile]] = {}
    for file in files_of(name, settings):
        versions.setdefault(Version(file.version.public), []).append(file)
    return [Published(version, pythons_for(files)) for version, files in sorted(versions.items())]


def pythons_for(files: Sequence[IndexFile]) -> tuple[str, ...]:
    """The Pythons that have a wheel. Pure Python gets those of its time, for its dependencies' sake."""
    with_wheel = [python for python in PYTHONS if any(file.tags and file.fits(python) for file in files)]
    # A version whose only wheels are for older Pythons is no likelier to build on ours.
    if any(tag.abi != "none" for file in files for tag in file.tags):
        return tuple(with_wheel)
    allowed = with_wheel or [python for python in PYTHONS if any(file.fits(python) for file in files)]
    uploaded = min(filter(None, (file.uploaded for file in files)), default=date.max)
    # 3.7 came out in 2018, and there has been one each autumn since; dependencies follow by the spring.
    in_use = [python for python in allowed if date(2012 + int(python[2:]), 4, 1) <= uploaded]
    return tuple(in_use or sorted(allowed, key=Version)[:1])


@cache
def _tags_of(python: str) -> frozenset[tags.Tag]:
    version, short = (3, int(python[2:])), f"cp3{python[2:]}"
    abis = [f"{short}m" if python == "3.7" else short]
    return frozenset([*tags.cpython_tags(version, abis), *tags.compatible_tags(version, short)])


def newest(word: str, settings: PipSettings, device: str, asof: date | None = None) -> str:
    """The requirement that a word such as torch-nightly stands for now, or stood for on a date."""
    framework, _, kind = word.partition("-")
    builds = FRAMEWORKS[framework].nightlies if kind == "nightly" else FRAMEWORKS[framework].distributions
    names = builds if device == "cpu" else builds[-1:]
    found = [
        (Version(file.version.public), name)
        for name in names
        for file in files_of(name, settings)
        if (file.version.is_devrelease if kind == "nightly" else not file.version.is_prerelease)
        and not (asof and file.uploaded and file.uploaded > asof)
        and pythons_for([file])
    ]
    if not found:
        raise PerfcoreError(
            f"The package index has no {kind} build of {names[-1]} for this machine. "
            f'Name an index that has one, as in "{word} index=URL". '
            "Some frameworks keep their nightly builds on an index of their own."
        )
    version, name = max(found, key=lambda each: (each[0], -names.index(each[1])))
    return f"{name}=={version}"
