"""Reading pdm.lock.

In a lock written with PDM's default options, each package lists its dependency groups and its environment
marker.
"""

import os
from collections.abc import Iterator
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from perfcore.environments.declarations import pyproject_in
from perfcore.environments.locks.lock import Lock, Locked, Table, sha256_hashes
from perfcore.environments.markers import applies
from perfcore.environments.pins import ExactPin
from perfcore.environments.pip_settings import own_index
from perfcore.environments.places import Places
from perfcore.environments.references import git_reference, local_reference, reference_in


class PdmLock(Lock):
    usual_name = "pdm.lock"
    sign = r"^content_hash = "
    command = "pdm lock --strategy inherit_metadata"

    def _read(self, text: str) -> None:
        table = self._toml(text)
        metadata = table["metadata"]
        self._require_version(metadata["lock_version"], 4)
        if "inherit_metadata" not in metadata.get("strategy", ()):
            raise ValueError("its packages do not say which groups they are in")
        self._entries: list[Table] = table.get("package", [])
        self._targets = [SpecifierSet(each["requires_python"]) for each in metadata.get("targets", ())]
        self.groups = [name for name in metadata["groups"] if name != "default"]
        # The lock does not say which source a package is from. The hashes reject files from a wrong source.
        for source in pyproject_in(self.file.parent).get("tool", {}).get("pdm", {}).get("source", ()):
            url = own_index(os.path.expandvars(source.get("url", "")))
            if source.get("name") == "pypi":
                self.places += Places(index=url or None)
            elif url and source.get("type") == "find_links":
                self.places += Places(find_links=(url,))
            elif url:
                self.places += Places(extra_indexes=(url,))

    @property
    def requires_python(self) -> str:
        return " or ".join(map(str, self._targets))

    def allows(self, python: str) -> bool:
        return not self._targets or any(python in each for each in self._targets)

    def _packages(self, python: str, groups: frozenset[str]) -> Iterator[Locked]:
        for entry in self._entries:
            if (groups | {"default"}).intersection(entry["groups"]) and applies(entry.get("marker"), python):
                locked = self._locked(entry)
                if isinstance(locked, ExactPin) or locked.location != self.file.parent:
                    yield locked

    def _locked(self, entry: Table) -> Locked:
        name = canonicalize_name(entry["name"])
        files = entry.get("files", ())
        hashes = sha256_hashes(files)
        if "git" in entry:
            address = os.path.expandvars(entry["git"])
            return git_reference(name, address, entry["revision"], entry.get("subdirectory"))
        if location := entry.get("path") or entry.get("url"):
            location = os.path.expandvars(location.replace("file:///${PROJECT_ROOT}", "."))
            found = reference_in(location, self.file.parent) or local_reference(self.file.parent / location)
            return replace(found, name=name, hashes=hashes or found.hashes)
        if not hashes and self.places:
            raise ValueError(f"{name} has no hashes, so it could come from any of the project's sources")
        names = (each.get("file") or each["url"] for each in files)
        return ExactPin(name, entry["version"], hashes, wheels=tuple(n for n in names if n.endswith(".whl")))
