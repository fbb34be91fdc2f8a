"""Reading Pipfile.lock. Its `default` packages are always installed, and each other category is a group."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from perfcore.environments.locks.lock import Lock, Locked, Table
from perfcore.environments.markers import applies, marker_environment
from perfcore.environments.pins import ExactPin
from perfcore.environments.pip_settings import own_index
from perfcore.environments.places import Places
from perfcore.environments.references import git_reference, local_reference, reference_in
from perfcore.environments.requirement_files import require_few


class PipenvLock(Lock):
    usual_name = "Pipfile.lock"
    sign = r'"_meta"\s*:'
    command = "pipenv lock"

    def _read(self, text: str) -> None:
        self._categories: Table = json.loads(text)
        meta = self._categories.pop("_meta")
        self._require_version(meta.get("pipfile-spec", 6), 6)
        require_few(sum(map(len, self._categories.values())), self.file)
        self.groups = [name for name in self._categories if name != "default"]
        requires = meta.get("requires", {})
        if python := requires.get("python_full_version") or requires.get("python_version"):
            self._requires_python = SpecifierSet(f"=={'.'.join(python.split('.')[:2])}.*")
        sources = meta.get("sources", [])
        self._indexes = {each.get("name"): own_index(os.path.expandvars(each["url"])) for each in sources}
        # Only the packages that the Pipfile names directly record their source.
        first, *others = [own_index(os.path.expandvars(each["url"])) for each in sources] or [""]
        entries = (each for category in self._categories.values() for each in category.items())
        own_indexes = tuple(
            (canonicalize_name(name), self._indexes[entry["index"]])
            for name, entry in entries
            if isinstance(entry, dict) and entry.get("index") in self._indexes
        )
        self.places = Places(first or None, tuple(filter(None, others)), own_indexes=own_indexes)

    def _packages(self, python: str, groups: frozenset[str]) -> Iterator[Locked]:
        # As in pipenv, `default` overrides the other categories.
        for category in (*sorted(groups), "default"):
            for name, entry in self._categories.get(category, {}).items():
                entry = {"version": entry} if isinstance(entry, str) else entry
                markers = [f"{key} {entry[key]}" for key in marker_environment(python).keys() & entry.keys()]
                if all(applies(each, python) for each in (entry.get("markers"), *markers)):
                    locked = self._locked(canonicalize_name(name), entry)
                    if isinstance(locked, ExactPin) or locked.location != self.file.parent:
                        yield locked

    def _locked(self, name: str, entry: Table) -> Locked:
        hashes = tuple(entry.get("hashes", ()))
        if "git" in entry:
            address = os.path.expandvars(entry["git"]).partition("#")[0]
            address = address.removesuffix(f"@{entry.get('ref')}")
            return git_reference(name, address, entry.get("ref"), entry.get("subdirectory"))
        if location := entry.get("file") or entry.get("path"):
            found = reference_in(os.path.expandvars(location), self.file.parent)
            found = found or local_reference(self.file.parent / location)
            return replace(found, name=name, hashes=hashes or found.hashes)
        if not entry.get("version", "").startswith("=="):
            raise ValueError(f"it gives no exact version of {name}")
        return ExactPin(
            name, entry["version"].lstrip("="), hashes, index=self._indexes.get(entry.get("index"), "")
        )
