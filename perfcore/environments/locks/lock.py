"""What the formats of lock files have in common."""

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
from perfcore.support.files import why

Table = dict[str, Any]
Locked = ExactPin | Reference


class Lock(ABC):
    """A lock file: the exact packages of a project, for each Python and each choice of groups."""

    usual_name: ClassVar[str]
    # A pattern for a line that only this format has.
    sign: ClassVar[str]
    # The command that writes one.
    command: ClassVar[str]

    def __init__(self, text: str, file: VersionedPath) -> None:
        self.file = file
        self.digest = hashlib.sha256(text.encode()).hexdigest()
        # Its dependency groups, and then its extras.
        self.groups: list[str] = []
        # Where its packages are, apart from those that name an index of their own.
        self.places = Places()
        # Packages that were locked against the project's own requirements on purpose.
        self.overridden: set[str] = set()
        self._requires_python = SpecifierSet()
        self._selections: dict[tuple[str, frozenset[str]], dict[str, Locked]] = {}
        with self._faults():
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
        """Whether it was made for that Python, whose version has three parts."""
        return python in self._requires_python

    def packages(self, python: str, groups: Collection[str] = ()) -> dict[str, Locked]:
        """What its tool would install on this machine, with these groups, apart from the project itself."""
        if (key := (python, frozenset(groups))) not in self._selections:
            with self._faults():
                self._selections[key] = {each.name: _checked(each) for each in self._packages(*key)}
        return self._selections[key]

    def versions(self, python: str, groups: Collection[str] = ()) -> dict[str, str | None]:
        """Those of its `packages`. One from an address may have none."""
        packages = self.packages(python, groups).values()
        return {each.name: each.version if isinstance(each, ExactPin) else None for each in packages}

    def member(self, folder: VersionedPath) -> "Lock | None":
        """The lock for that project, if it is of a workspace that has it as a member."""
        return None

    def on_disk(self, pin: ExactPin) -> ExactPin:
        """The pin, with a local file as it was at the lock's commit, and known by its content."""
        if not pin.url.startswith("file:"):
            return pin
        url, hashes = local_file(self.file.parent / unquote(urlsplit(pin.url).path), pin.hashes)
        return replace(pin, url=url, hashes=hashes)

    @abstractmethod
    def _read(self, text: str) -> None: ...

    @abstractmethod
    def _packages(self, python: str, groups: frozenset[str]) -> Iterable[Locked]: ...

    def _toml(self, text: str) -> Table:
        # Counted first, since reading a very long one takes a while.
        require_few(len(re.findall(r"^\[\[(?:packages?|distribution)\]\]", text, re.MULTILINE)), self.file)
        return tomllib.loads(text)

    def _require_version(self, version: object, newest: int) -> None:
        if int(str(version).partition(".")[0]) > newest:
            raise PerfcoreError(
                f"{self.file} is in version {version} of its format, which is newer than this perfcore. "
                "Export it as a requirements file, and give that."
            )

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise PerfcoreError(
                f"{self.file} cannot be read as a {self.usual_name}: {why(error)}. "
                f"Write it again with `{self.command}`."
            ) from None


def sha256_hashes(files: Sequence[Table]) -> tuple[str, ...]:
    """Return the files' hashes, or none if one of them has no SHA-256, since it may be the one that fits."""
    hashes = tuple(each["hash"] for each in files if each.get("hash", "").startswith("sha256:"))
    return hashes if len(hashes) == len(files) else ()


def _checked(package: Locked) -> Locked:
    """Its words go into a requirements file, where a space or a line break would start an option of uv's."""
    canonicalize_name(package.name, validate=True)
    if isinstance(package, ExactPin):
        words = [package.version, package.url, package.index, *package.hashes]
    else:
        words = [package.location if isinstance(package.location, str) else "", *package.hashes]
    if re.search(r"\s", "".join(words)):
        raise ValueError(f"{package.name} has a space in its version, address or hashes")
    return package
