"""Direct references: packages that come from a file, a folder or a git URL instead of an index."""

import hashlib
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from perfcore.environments.versioned_paths import VersionedPath
from perfcore.support.errors import PerfcoreError

ARCHIVES = (".whl", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar", ".zip")
LONGEST_REQUIREMENT = 2000
_NAME = r"([A-Za-z0-9][A-Za-z0-9._-]*)\s*(?:\[([\w\s,.-]*)\])?"
_HASHES = ("sha256", "sha384", "sha512", "md5")
# The groups are the URL, the revision and the fragment. An @ before the first slash ends a user name.
GIT_ADDRESS = re.compile(r"(git\+\w+://[^/]*/[^@#]*)(?:@([^#]*))?(#.*)?")


@dataclass(frozen=True)
class Reference:
    """A package at a URL or a path. `name` is empty if only the package's own metadata can supply it."""

    location: str | VersionedPath
    name: str = ""
    extras: tuple[str, ...] = ()
    marker: str = ""
    hashes: tuple[str, ...] = ()

    @property
    def folder(self) -> VersionedPath | None:
        return self.location if isinstance(self.location, VersionedPath) and self.location.is_dir() else None

    @property
    def url(self) -> str:
        return self.location if isinstance(self.location, str) else self.location.on_disk().as_uri()

    @property
    def file_name(self) -> str:
        """The last component of the URL or path. Unlike the whole location, it is safe to publish."""
        where = self.location
        return where.path.name if isinstance(where, VersionedPath) else os.path.basename(urlsplit(where).path)


def reference_in(text: str, folder: VersionedPath) -> Reference | None:
    """Parse a direct reference in any syntax that pip accepts, or return None if the text is not one.

    A relative path is relative to `folder`.
    """
    if len(text) > LONGEST_REQUIREMENT or not text.replace("\t", " ").isprintable() or text.startswith("-"):
        return None
    # A URL may contain a semicolon, so there a marker's semicolon needs a space beside it.
    separator = r"\s;|;\s" if "://" in text else ";"
    location, *marker = re.split(separator, text, maxsplit=1)
    location = location.strip()
    name = ""
    extras = ""
    if named := re.fullmatch(rf"{_NAME}\s*@\s*(.+)", location):
        name, extras, location = named.groups("")
    elif (ending := re.fullmatch(r"(.+)\[([\w\s,.-]*)\]", location)) and "#egg=" not in location:
        location, extras = ending.groups()
    if not (name or "/" in location or location.startswith((".", "file:")) or location.endswith(ARCHIVES)):
        return None
    try:
        found = _parse_location(location, folder)
    except ValueError as error:
        raise PerfcoreError(f"{location[:100]} is not an address ({error}). Correct it.") from None
    return replace(
        found,
        name=canonicalize_name(name) or found.name,
        extras=(*found.extras, *map(canonicalize_name, re.findall(r"[\w.-]+", extras))),
        marker="".join(marker).strip(),
    )


def _parse_location(location: str, folder: VersionedPath) -> Reference:
    if not re.match(r"file:|[\w+]+://", location):
        return local_reference(folder / location)
    parts = urlsplit(location)
    fragment = dict(parse_qsl(parts.fragment))
    egg = re.match(_NAME, fragment.get("egg", ""))
    if parts.scheme == "file":
        found = local_reference(folder / unquote(parts.path) / fragment.get("subdirectory", "."))
    elif parts.scheme in ("http", "https") or GIT_ADDRESS.fullmatch(location):
        inside = f"#subdirectory={quote(fragment['subdirectory'])}" if "subdirectory" in fragment else ""
        address = location.partition("#")[0].replace(" ", "%20") + inside
        found = Reference(address, _package_of_wheel(parts.path))
    else:
        raise ValueError("it starts with none of https://, http://, git+ and file:")
    return replace(
        found,
        name=found.name or (canonicalize_name(egg[1]) if egg else ""),
        extras=tuple(re.findall(r"[\w.-]+", egg[2] or "")) if egg else (),
        hashes=tuple(f"{kind}:{fragment[kind]}" for kind in _HASHES if kind in fragment),
    )


def local_reference(path: VersionedPath, name: str = "", hashes: tuple[str, ...] = ()) -> Reference:
    return Reference(path, canonicalize_name(name) or _package_of_wheel(path.path.name), hashes=hashes)


def git_reference(name: str, address: str, revision: str | None, subdirectory: str | None) -> Reference:
    """Return a reference to a git repository. The address may be a URL, a path or git@host:path."""
    address = re.sub(r"^([\w.-]+@[\w.-]+):/?", r"ssh://\1/", address.removeprefix("git+"))
    if address.startswith("/"):
        address = Path(address).as_uri()
    if revision:
        address += f"@{revision}"
    if subdirectory:
        address += f"#subdirectory={quote(subdirectory)}"
    return Reference(f"git+{address}", canonicalize_name(name))


def wheel_named(path: str) -> tuple[str, str] | None:
    """Return the package name and version in a wheel's file name, or None if it is not a wheel's name."""
    try:
        name, version, *_ = parse_wheel_filename(unquote(os.path.basename(path)))
    except InvalidWheelFilename:
        return None
    return name, str(version)


def _package_of_wheel(path: str) -> str:
    wheel = wheel_named(path)
    return wheel[0] if wheel else ""


def local_file(file: VersionedPath, hashes: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    """Return a local file's URL and its hashes. If no `hashes` are given, compute the file's SHA-256."""
    found = file.or_untracked()
    if not (found.exists() and os.path.isfile(path := found.on_disk())):
        raise PerfcoreError(
            f"{file} cannot be installed: there is no such file. Correct its path, "
            "or write NAME==VERSION for the index's release."
        )
    if hashes:
        return path.as_uri(), hashes
    with path.open("rb") as data:
        return path.as_uri(), (f"sha256:{hashlib.file_digest(data, 'sha256').hexdigest()}",)
