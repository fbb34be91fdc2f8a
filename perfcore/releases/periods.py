"""Resolving requirements to the versions that were available on a given date.

This needs each file's upload date, which some indexes do not give. Under a date limit, uv skips every undated
file on an index, and accepts every file in a find-links folder. This module corrects both by giving a version
the date of its earliest file on any index. A version with no date anywhere may still be chosen, and the user
is then warned.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from perfcore.environments.installer import ONLY_WHEELS, Chosen, Installer, Selection
from perfcore.releases.catalogue import SHORTLY
from perfcore.releases.index import IndexFile, files_of, parse_filename, release_dates
from perfcore.support.errors import PerfcoreError
from perfcore.support.progress import warn
from perfcore.support.units import first_few

_PAGES_AT_ONCE = 8
_MOST_NAMED = 10
# uv builds a setup.py with setuptools 40.8 or later, which no earlier period has.
_NEEDS_SETUPTOOLS = "setuptools>=40.8"
_FIRST_SETUPTOOLS = "--exclude-newer-package=setuptools=2019-02-28"
# The release date of Python 3.12, the first whose virtual environments lack setuptools.
_LAST_DAY_OF_SETUPTOOLS = date(2023, 10, 2)


@dataclass(frozen=True)
class Period:
    """The package versions (`pins`) that were chosen for the date `asof`.

    `asof` is None if no date could be determined. `undated` names the packages for which the index gives no
    upload date, so their versions may be newer than `asof`.
    """

    asof: date | None
    pins: dict[str, str]
    undated: tuple[str, ...] = ()


def period_of(
    requirements: Sequence[str],
    asof: date | None,
    installer: Installer,
    exclude: Sequence[str] = (),
    held: Iterable[str] = (),
) -> Period:
    """Resolve the requirements and their dependencies to the versions that were available on a date.

    If `asof` is None, the date used is shortly after the latest release date of the required packages. A
    warning lists the packages whose upload date is unknown. The `held` packages are left out of that warning,
    because their versions will be copied from another side.
    """
    if not requirements:
        return Period(asof, {})
    names = {each: canonicalize_name(Requirement(each).name) for each in requirements}
    # These packages get the version that the user intended, whatever their date.
    meant = {name for each, name in names.items() if not asof or is_exact(each)}.union(held)
    dated = list(requirements)
    if not asof:
        # A local build such as 2.13.0+cpu has the date of its public version.
        public = [re.sub(r"(==[\w.]+)\+[\w.]+", r"\1", each) for each in requirements]
        own = chosen_as_of(public, None, installer, "--no-deps")
        dated = [each for each, name in names.items() if name not in own or own[name].uploaded]
        days = [each.uploaded for each in own.values() if each.uploaded]
        asof = max(days) + SHORTLY if days else None
    then = chosen_as_of(dated, asof, installer, exclude=exclude) if asof else {}
    pins = {name: each.version for name, each in then.items()}
    if len(dated) < len(requirements):
        pins = installer.lock(requirements, keep=pins, exclude=exclude)
    from_the_period = {
        name for name, each in then.items() if each.uploaded and each.version == pins.get(name)
    }
    # A package from a URL has no version among the pins, and needs no date.
    versioned = {name for name, version in pins.items() if version[:1].isdigit()}
    period = Period(asof, pins, tuple(sorted(versioned - from_the_period - meant)))
    if period.undated:
        warn(undated_warning(period.undated))
    return period


def undated_warning(names: Sequence[str]) -> str:
    return (
        f"{first_few(names, _MOST_NAMED)} could not be dated, since the index lacks upload dates. "
        "The newest version that fits is used, which may be later than the side's period. "
        "To choose another, pin it, or use an index that has dates."
    )


def chosen_as_of(
    requirements: Sequence[str],
    asof: date | None,
    installer: Installer,
    *options: str,
    exclude: Sequence[str] = (),
) -> dict[str, Chosen]:
    """Return the packages that the requirements resolve to on the date `asof`, or else today.

    If one package index gives no upload date for a release, the date is taken from another index.
    """
    if not requirements:
        return {}
    listed: dict[str, list[IndexFile]] = {}
    # For each package that uv dates wrongly, the versions that are known to be newer than `asof`.
    too_late: dict[str, list[Version]] = {}
    while True:
        exempt = [f"--exclude-newer-package={name}=false" for name in too_late]
        ruled_out = [f"{name}!={version}" for name, versions in too_late.items() for version in versions]
        found = installer.select(
            requirements, *options, *exempt, asof=asof, constraints=ruled_out, exclude=exclude
        )
        found, in_doubt = _add_dates_from_main_index(found, asof, installer)
        new = _fetch_listings(in_doubt - listed.keys(), installer, bool(asof))
        listed |= new
        if not asof:
            break
        misjudged = [name for name, files in new.items() if _is_misjudged(files, found, name, asof)]
        if not misjudged:
            break
        for name in misjudged:
            too_late[name] = [each for each, day in release_dates(new[name]).items() if day and day > asof]
    if found.error and asof:
        if _NEEDS_SETUPTOOLS in str(found.error) and _FIRST_SETUPTOOLS not in options:
            return chosen_as_of(requirements, asof, installer, *options, _FIRST_SETUPTOOLS, exclude=exclude)
        if option := _option_for_oldest_files(found.error, asof, installer, options):
            return chosen_as_of(requirements, asof, installer, *options, option, exclude=exclude)
    if found.error:
        raise found.error
    return {name: _with_date(each, listed.get(name, ())) for name, each in found.packages.items()}


def _option_for_oldest_files(
    error: PerfcoreError, asof: date, installer: Installer, options: Sequence[str]
) -> str | None:
    """Return a uv option that relaxes the date limit for a dependency that has no file as old as `asof`.

    The option allows the dependency's oldest files. It is needed if an index has lost a package's early
    files, or if they were uploaded again later. Return None if `error` names no such dependency.
    """
    for name in re.findall(r"there are no versions of ([\w.-]+)", " ".join(str(error).split())):
        days = [file.uploaded for file in files_of(name, installer.settings) if file.uploaded]
        oldest = min(days, default=asof)
        option = f"--exclude-newer-package={name}={oldest}T23:59:59Z"
        is_dependency = re.search(rf"depends?\s+on\s+{re.escape(name)}\b", str(error))
        if is_dependency and oldest > asof and option not in options:
            warn(f"the index has no file of {name} from the sides' period, so its oldest is used.")
            return option
    return None


def setuptools_as_of(asof: date | None, installer: Installer) -> dict[str, str]:
    """Return {"setuptools": version} with the version of setuptools that was current on `asof`.

    Virtual environments used to include setuptools, so old packages often import it without declaring it.
    Return {} if `asof` is None, or if a new environment for that date and Python did not include setuptools.
    """
    if asof and asof < _LAST_DAY_OF_SETUPTOOLS and Version(str(installer.target)) < Version("3.12"):
        found = installer.select(["setuptools"], *ONLY_WHEELS, asof=asof)
        return {name: each.version for name, each in found.packages.items()}
    return {}


def _add_dates_from_main_index(
    found: Selection, asof: date | None, installer: Installer
) -> tuple[Selection, set[str]]:
    """Return `found` with missing upload dates filled in, and the packages whose version is in doubt.

    A file without a date usually comes from a mirror, so uv is asked for its date on the main
    index. That is much faster than reading the index's pages.

    A version is in doubt if it may not have been the latest on the date `asof`. That is so if it
    still has no date, if it is too new, or if uv skipped a newer version that had no date.
    """
    chosen = dict(found.packages)
    left_out = dict[str, Version]()
    for name, version, _ in filter(None, map(parse_filename, found.undated_files)):
        if name not in chosen or _public(version) > _public(chosen[name].version):
            left_out[name] = max(_public(version), left_out.get(name, _public(version)))
    asked = {name: f"{name}<={version}" for name, version in left_out.items()}
    asked |= {name: f"{name}==={_public(each.version)}" for name, each in chosen.items() if not each.uploaded}
    settings = installer.settings
    if not asked or settings.no_index or not (settings.extra_indexes or settings.find_links):
        return found, set(asked)
    main = installer.with_settings(replace(settings, main_first=True, find_links=()))
    for name, on_main in main.select(asked.values(), "--no-deps", *ONLY_WHEELS).packages.items():
        if not on_main.uploaded:
            continue
        if name in chosen and not chosen[name].uploaded:
            chosen[name] = replace(chosen[name], uploaded=on_main.uploaded)
            if asof and on_main.uploaded > asof:
                # uv chose a version that is too new, so the package stays in doubt.
                continue
        del asked[name]
    return replace(found, packages=chosen), set(asked)


def _fetch_listings(
    names: Iterable[str], installer: Installer, needed: bool
) -> Mapping[str, list[IndexFile]]:
    """Fetch each package's list of files from the indexes in parallel, to learn the upload dates.

    With only one index, the lists add nothing to the dates that uv has already reported, so they
    are fetched only if `needed` is true.
    """
    settings = installer.settings
    names = sorted(names)
    if not (needed or settings.extra_indexes or settings.find_links):
        return {}
    with ThreadPoolExecutor(_PAGES_AT_ONCE) as pool:
        pages = pool.map(lambda name: files_of(name, settings, yanked=True), names)
        return dict(zip(names, pages, strict=True))


def _is_misjudged(files: Sequence[IndexFile], found: Selection, name: str, asof: date) -> bool:
    """Return whether uv may have picked the wrong version of `name` for the cutoff date `asof`.

    Either uv chose a version that was released after that date, or it ignored an earlier version
    because that version's files have no upload date.
    """
    uploaded = {_public(file.version) for file in files if file.uploaded}
    if name in found.packages and (_with_date(found.packages[name], files).uploaded or asof) > asof:
        return True
    days = release_dates(files)
    return any(version not in uploaded and (day or asof) <= asof for version, day in days.items())


def _with_date(chosen: Chosen, files: Iterable[IndexFile]) -> Chosen:
    return replace(chosen, uploaded=chosen.uploaded or release_dates(files).get(_public(chosen.version)))


def _public(version: Version | str) -> Version:
    return Version(Version(str(version)).public)


def is_pinned(requirement: str) -> bool:
    """Return whether a requirement has an exact version or an upper bound.

    Such a package may be old, so perfcore installs the versions of its dependencies that were
    current when it was released.
    """
    return any(each.operator in ("==", "===", "<", "<=", "~=") for each in Requirement(requirement).specifier)


def is_exact(requirement: str) -> bool:
    """Return whether a requirement names one version or URL, so that no later release can satisfy it."""
    parsed = Requirement(requirement)
    exact = (each.operator in ("==", "===") and "*" not in each.version for each in parsed.specifier)
    return bool(parsed.url) or any(exact)
