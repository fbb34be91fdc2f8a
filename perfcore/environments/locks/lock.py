"""The base class of lock file formats, and the helpers that they share."""

import hashlib
import re
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar
from urllib.parse import unquote, urlsplit

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from perfcore.environments.pins import ExactPin
from perfcore.environments.places import Places
from perfcore.environments.references import Reference, local_file
from perfcore.environments.requirement_files import require_few
from perfcore.environments.versioned_paths import VersionedPath
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import reason_for

Table = dict[str, Any]
Locked = ExactPin | Reference


class Lock(ABC):
    """A parsed lock file, which gives a project's exact package versions.

    The packages may depend on the Python version and on the selected dependency groups.
    """

    usual_name: ClassVar[str]
    # A pattern for a line that only this format has.
    sign: ClassVar[str]
    # The command that writes a lock in this format.
    command: ClassVar[str]

    def __init__(self, text: str, file: VersionedPath) -> None:
        self.file = file
        self.digest = hashlib.sha256(text.encode()).hexdigest()
        # The names of the lock's dependency groups, followed by the names of its extras.
        self.groups: list[str] = []
        # Where to find the packages that do not name their own index.
        self.places = Places()
        # The packages that were deliberately locked at versions that the project's requirements exclude.
        self.overridden: set[str] = set()
        self._requires_python = SpecifierSet()
        self._selections: dict[tuple[str, frozenset[str]], dict[str, Locked]] = {}
        with self._reporting_errors():
            self._read(text)

    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"Lock({self.file!r}, {self.digest})"

    @property
    def requires_python(self) -> str:
        return str(self._requires_python)

    def allows(self, python: str) -> bool:
        """Return whether the lock supports a Python version, given in three parts such as "3.11.0"."""
        return python in self._requires_python

    def packages(self, python: str, groups: Collection[str] = ()) -> dict[str, Locked]:
        """Return the packages to install on this machine for these dependency groups, keyed by name.

        They are the ones that the tool which wrote the lock file would install, without the project.
        """
        key = (python, frozenset(groups))
        if key not in self._selections:
            with self._reporting_errors():
                self._selections[key] = {each.name: _validated(each) for each in self._packages(*key)}
        return self._selections[key]

    def versions(self, python: str, groups: Collection[str] = ()) -> dict[str, str | None]:
        """Return the version of each package that `packages()` selects, keyed by name.

        The version is None for a package that the lock gives only by its URL or path.
        """
        packages = self.packages(python, groups).values()
        return {each.name: each.version if isinstance(each, ExactPin) else None for each in packages}

    def member(self, folder: VersionedPath) -> "Lock | None":
        """Return a copy of this workspace lock that selects the packages of the member project in `folder`.

        Return None if `folder` is not a member, or if the lock's format has no workspaces.
        """
        return None

    def on_disk(self, pin: ExactPin) -> ExactPin:
        """Return the pin with its `file:` URL pointing to a file that can be read now.

        If the lock was read from a commit, the URL points to a copy of the file from that commit. The file's
        hash is added if the pin has none. A pin without a `file:` URL is returned unchanged.
        """
        if not pin.url.startswith("file:"):
            return pin
        url, hashes = local_file(self.file.parent / unquote(urlsplit(pin.url).path), pin.hashes)
        return replace(pin, url=url, hashes=hashes)

    @abstractmethod
    def _read(self, text: str) -> None: ...

    @abstractmethod
    def _packages(self, python: str, groups: frozenset[str]) -> Iterable[Locked]: ...

    def _toml(self, text: str) -> Table:
        # Count the packages first, because parsing a very long lock is slow.
        require_few(len(re.findall(r"^\[\[(?:packages?|distribution)\]\]", text, re.MULTILINE)), self.file)
        return tomllib.loads(text)

    def _require_version(self, version: object, newest: int) -> None:
        if int(str(version).partition(".")[0]) > newest:
            raise PerfcoreError(
                f"{self.file} is in version {version} of its format, which is newer than this perfcore. "
                "Export it as a requirements file, and pass that file instead."
            )

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise PerfcoreError(
                f"{self.file} cannot be read as a {self.usual_name}: {reason_for(error)}. "
                f"Regenerate it with `{self.command}`."
            ) from None


def sha256_hashes(files: Sequence[Table]) -> tuple[str, ...]:
    """Return the SHA-256 hashes of a package's files, or () if any file lacks one.

    Given only some of the hashes, the installer would reject a file that has none. That file may be the only
    one that suits this machine.
    """
    hashes = tuple(each["hash"] for each in files if each.get("hash", "").startswith("sha256:"))
    return hashes if len(hashes) == len(files) else ()


def _validated(package: Locked) -> Locked:
    """Return the package, or raise ValueError if its name is invalid or another field has whitespace.

    The fields go into a requirements file, where a space or a line break could inject an option for uv.
    """
    canonicalize_name(package.name, validate=True)
    if isinstance(package, ExactPin):
        words = [package.version, package.url, package.index, *package.hashes]
    else:
        words = [package.location if isinstance(package.location, str) else "", *package.hashes]
    if re.search(r"\s", "".join(words)):
        raise ValueError(f"{package.name} has a space in its version, address or hashes")
    return package
