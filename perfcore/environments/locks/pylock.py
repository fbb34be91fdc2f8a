"""Reading pylock.toml, the standard lock format, with `packaging`."""

from collections.abc import Iterator, Mapping
from typing import Any, cast
from urllib.parse import quote

from perfcore.environments.locks.lock import Lock, Locked, Table
from perfcore.environments.markers import marker_environment, wheel_tags
from perfcore.environments.pins import ExactPin
from perfcore.environments.pip_settings import is_mirrored, own_index
from perfcore.environments.places import Places
from perfcore.environments.references import Reference, git_reference, local_reference, reference_in
from perfcore.environments.uv_settings import uv_places
from perfcore.support.errors import PerfcoreError


class StandardLock(Lock):
    usual_name = "pylock.toml"
    sign = r"^created-by *="
    command = "pip lock"

    def _read(self, text: str) -> None:
        from packaging.pylock import Pylock, PylockValidationError

        # uv omits this key when there are no packages.
        table: Table = {"packages": []} | self._toml(text)
        self._require_version(table["lock-version"], 1)
        try:
            lock = Pylock.from_dict(table)
        except PylockValidationError as error:
            raise ValueError(error) from None
        self._lock = lock
        self._requires_python = lock.requires_python or self._requires_python
        self.groups = list(dict.fromkeys([*(lock.dependency_groups or ()), *(lock.extras or ())]))
        own_indexes = {each.name: own_index(each.index) for each in lock.packages if each.index}
        self.places = uv_places(self.file.parent) + Places(own_indexes=tuple(own_indexes.items()))

    def _packages(self, python: str, groups: frozenset[str]) -> Iterator[Locked]:
        from packaging import pylock

        lock = self._lock
        try:
            selected = list(
                lock.select(
                    environment=cast(Any, marker_environment(python)),
                    tags=list(wheel_tags(python)),
                    extras=groups.intersection(lock.extras or ()),
                    dependency_groups={
                        *groups.intersection(lock.dependency_groups or ()),
                        *(lock.default_groups or ()),
                    },
                )
            )
        except pylock.PylockSelectError as error:
            raise PerfcoreError(
                f"{self.file} cannot be installed on Python {python} on this machine: {error}. "
                "Set python=, or make the lock on this kind of machine."
            ) from None
        for package, source in selected:
            if isinstance(source, pylock.PackageVcs):
                if source.type != "git":
                    raise PerfcoreError(
                        f"{self.file} takes {package.name} from {source.type}. Only git is supported."
                    )
                address = source.url or str((self.file.parent / str(source.path)).path)
                yield git_reference(package.name, address, source.commit_id, source.subdirectory)
            elif isinstance(source, pylock.PackageDirectory):
                folder = self.file.parent / source.path / (source.subdirectory or ".")
                if folder != self.file.parent:
                    yield local_reference(folder, package.name)
            elif isinstance(source, pylock.PackageArchive) or not package.version:
                inside = getattr(source, "subdirectory", None)
                url = self._url(source.path, source.url)
                if inside:
                    url += f"#subdirectory={quote(inside)}"
                found = reference_in(url, self.file.parent)
                yield Reference(found.location if found else url, package.name, hashes=_hashes(source.hashes))
            else:
                index = own_index(package.index or "")
                hashes = _hashes(source.hashes)
                is_public = not index and (package.index or is_mirrored(source.url))
                if is_public:
                    files: list[Any] = [*(package.wheels or ()), *filter(None, [package.sdist])]
                    hashes = tuple(each for file in files for each in _hashes(file.hashes))
                url = "" if is_public else self._url(source.path, source.url)
                wheels = tuple(each.filename for each in package.wheels or ())
                yield ExactPin(package.name, str(package.version), hashes, url, index, wheels)

    def _url(self, path: str | None, url: str | None) -> str:
        return (self.file.parent / path).path.as_uri() if path else str(url)


def _hashes(hashes: Mapping[str, str]) -> tuple[str, ...]:
    """Return the preferred hash that the installer can check, as a tuple of at most one item."""
    for kind in ("sha256", "sha512", "sha384", "md5"):
        if kind in hashes:
            return (f"{kind}:{hashes[kind]}",)
    return ()
