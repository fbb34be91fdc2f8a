"""Reading uv.lock.

`uv export` is run to find which packages the selected dependency groups need. The files of those packages are
then looked up in the lock.
"""

import copy
import json
import os
import re
import tempfile
import tomllib
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlsplit

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from perfcore.environments.locks.lock import Lock, Locked, Table
from perfcore.environments.markers import applies, best_wheel
from perfcore.environments.pins import ExactPin
from perfcore.environments.pip_settings import own_index
from perfcore.environments.places import Places
from perfcore.environments.references import Reference, git_reference, local_reference
from perfcore.environments.requirement_files import MOST_PACKAGES
from perfcore.environments.uv_settings import uv_places
from perfcore.environments.versioned_paths import VersionedPath
from perfcore.support.errors import PerfcoreError
from perfcore.support.processes import output_of

_FOLDER_SOURCES = ("editable", "directory", "virtual")
# This matches the file lists of a package from an index. They are removed before `uv export`, which would
# download any file that has no hash.
_FILES = re.compile(r"^(wheels = \[\n( +\{ (url|path) = .*\n)+\]|sdist = \{ (url|path) = .*)\n", re.MULTILINE)


class UvLock(Lock):
    usual_name = "uv.lock"
    sign = r"^source = \{ \w+ = "
    command = "uv lock"

    def _read(self, text: str) -> None:
        table = self._toml(text)
        self._require_version(table["version"], 1)
        self._text = text
        self._manifest = table.get("manifest", {})
        self._requires_python = SpecifierSet(table.get("requires-python", ""))
        self._environments = table.get("supported-markers", [])
        self.overridden = {each["name"] for each in self._manifest.get("overrides", ())}
        self.overridden |= set(map(str, self._manifest.get("excludes", ())))
        # Before uv 0.3 a package was called a distribution.
        self._entries: list[Table] = table.get("package") or table.get("distribution", [])
        self._by_name: dict[str, list[Table]] = {}
        for entry in self._entries:
            self._by_name.setdefault(entry["name"], []).append(entry)
        registries = ((each["name"], each["source"].get("registry")) for each in self._entries)
        own_indexes = tuple((name, self._index(registry)) for name, registry in registries if registry)
        self.places = uv_places(self.file.parent) + Places(own_indexes=own_indexes)
        self._set_project(self.file.parent)

    def __repr__(self) -> str:
        return f"{super().__repr__()} for {self._project.get('name')}"

    def member(self, folder: VersionedPath) -> Lock | None:
        chosen = copy.copy(self)
        chosen._set_project(folder)
        return chosen if chosen._project.get("name") in self._members() else None

    def _set_project(self, folder: VersionedPath) -> None:
        """Select the project in `folder` as the one to install.

        The root of a uv workspace may have no project. Then only its dependency groups are available.
        """
        self._project = next((each for each in self._entries if self._folder(each) == folder), {})
        if self._project:
            self._dependency_groups = list(self._project.get("dev-dependencies", ()))
        else:
            self._dependency_groups = list(self._manifest.get("dependency-groups", ()))
        self._extras = list(self._project.get("optional-dependencies", ()))
        self.groups = list(dict.fromkeys(self._dependency_groups + self._extras))
        self._exports: dict[frozenset[str], list[tuple[Table, str]]] = {}
        self._selections = {}

    def versions(self, python: str, groups: Collection[str] = ()) -> dict[str, str | None]:
        # This avoids `packages`, whose choice of files takes longer than all the rest of `perfcore known`.
        with self._reporting_errors():
            entries = self._selected_entries(python, frozenset(groups))
            return {canonicalize_name(each["name"]): each.get("version") for each in entries}

    def _packages(self, python: str, groups: frozenset[str]) -> Iterator[Locked]:
        return (self._locked(entry, python) for entry in self._selected_entries(python, groups))

    def _selected_entries(self, python: str, groups: frozenset[str]) -> Iterator[Table]:
        if self._environments and not any(applies(each, python) for each in self._environments):
            raise PerfcoreError(
                f"{self.file} is only for {' or '.join(self._environments)}, and not for Python {python} "
                "on this machine. Add it to tool.uv.environments, and run `uv lock`."
            )
        if groups not in self._exports:
            self._exports[groups] = self._export(groups)
        for entry, marker in self._exports[groups]:
            if applies(marker, python) and entry is not self._project:
                yield entry

    def _export(self, groups: frozenset[str]) -> list[tuple[Table, str]]:
        """Run `uv export` for these groups, and return each selected package's lock entry and marker."""
        from uv import find_uv_bin

        command = [find_uv_bin(), "export", "--frozen", "--offline", "--no-config", "--no-cache"]
        command += ["--color=never", "--format=pylock.toml", "--no-default-groups"]
        if not self._project:
            command.append("--all-packages")
        command += [f"--group={name}" for name in sorted(groups.intersection(self._dependency_groups))]
        command += [f"--extra={name}" for name in sorted(groups.intersection(self._extras))]
        variables = {name: value for name, value in os.environ.items() if not name.startswith("UV_")}
        with tempfile.TemporaryDirectory() as folder:
            self._write_workspace(Path(folder))
            done = output_of(command, cwd=folder, env=variables, encoding="utf-8", errors="replace")
        if done.returncode:
            said = done.stderr.strip()[-1000:]
            raise PerfcoreError(
                f"uv cannot read {self.file}:\n{said}\nCheck that `uv export --frozen` works."
            )
        exported = tomllib.loads(done.stdout).get("packages", [])
        return [(self._entry_of(each, Path(folder).resolve()), each.get("marker", "")) for each in exported]

    def _write_workspace(self, folder: Path) -> None:
        """Write the lock into a folder, with stub pyproject.toml files that declare only names.

        uv cannot read an older lock without those files.
        """

        def lists(table: str, names: Iterable[str]) -> str:
            return f"[{table}]\n" + "".join(f"{json.dumps(name)} = []\n" for name in names)

        def project(name: str) -> str:
            return f'[project]\nname = {json.dumps(name)}\nversion = "0"\n'

        root = lists("dependency-groups", self._dependency_groups)
        if self._project:
            root += project(self._project["name"]) + lists("project.optional-dependencies", self._extras)
        else:
            root += '[tool.uv.workspace]\nmembers = ["member-*"]\n'
            for at, name in enumerate(self._members()):
                (folder / f"member-{at}").mkdir()
                (folder / f"member-{at}/pyproject.toml").write_text(project(name), encoding="utf-8")
        (folder / "pyproject.toml").write_text(root, encoding="utf-8")
        (folder / "uv.lock").write_text(_without_files(self._text), encoding="utf-8")

    def _members(self) -> list[str]:
        return list(self._manifest.get("members", ()))

    def _entry_of(self, exported: Table, folder: Path) -> Table:
        """Return the uv.lock entry that corresponds to a package in the output of `uv export`.

        `folder` is the folder in which the export ran. Entries are matched by source as well as by name and
        version, because two indexes may have the same version.
        """
        entries = self._by_name[exported["name"]]
        if len(entries) == 1:
            return entries[0]
        (entry,) = (each for each in entries if _is_exported_as(each, exported, folder))
        return entry

    def _index(self, registry: str) -> str:
        return own_index(_as_url(registry, self.file.path.parent))

    def _path(self, entry: Table) -> VersionedPath | None:
        source = entry["source"]
        return self.file.parent / source["path"] if "path" in source else self._folder(entry)

    def _folder(self, entry: Table) -> VersionedPath | None:
        source = entry["source"]
        return next((self.file.parent / source[kind] for kind in _FOLDER_SOURCES if kind in source), None)

    def _locked(self, entry: Table, python: str) -> Locked:
        name = canonicalize_name(entry["name"])
        source = entry["source"]
        files = list(entry.get("wheels", ()))
        if "sdist" in entry:
            files.append(entry["sdist"])
        hashes = tuple(file["hash"] for file in files if "hash" in file)
        if path := self._path(entry):
            return local_reference(path, name, hashes)
        if "git" in source:
            parts = urlsplit(source["git"])
            subdirectory = dict(parse_qsl(parts.query)).get("subdirectory")
            return git_reference(
                name, source["git"].partition("#")[0].partition("?")[0], parts.fragment, subdirectory
            )
        if "url" in source:
            inside = f"#subdirectory={quote(source['subdirectory'])}" if "subdirectory" in source else ""
            return Reference(source["url"] + inside, name, hashes=hashes)
        located = {file.get("url") or file.get("path", ""): file for file in files}
        wheels = tuple(each for each in located if each.endswith(".whl"))
        index = self._index(source["registry"])
        if not index:
            return ExactPin(name, entry["version"], hashes, wheels=wheels)
        # Use the file's URL, as `uv sync` does, because the registry may be an index or a plain page of
        # links.
        chosen = best_wheel(wheels, python) or next((each for each in located if each not in wheels), "")
        url = chosen and _as_url(chosen, self.file.path.parent / source["registry"])
        own = (located[chosen]["hash"],) if "hash" in located.get(chosen, ()) else ()
        return ExactPin(name, entry["version"], own, url, index, wheels)


@lru_cache(maxsize=2 * MOST_PACKAGES)
def _as_url(address: str, folder: Path) -> str:
    """Return a URL unchanged, or turn a path relative to `folder` into a file URL."""
    return address if "://" in address else Path(os.path.normpath(folder / address)).as_uri()


def _without_files(text: str) -> str:
    entries = re.split(r"(?m)^(?=\[\[)", text)
    return "".join(_FILES.sub("", each) if "\nsource = { registry" in each else each for each in entries)


def _is_exported_as(entry: Table, exported: Table, folder: Path) -> bool:
    source = entry["source"]
    if "registry" in source:
        index = _as_url(source["registry"], folder).rstrip("/")
        return (entry["version"], index) == (exported.get("version"), exported.get("index", "").rstrip("/"))
    if "git" in source:
        return bool(source["git"].endswith(f"#{exported.get('vcs', {}).get('commit-id')}"))
    found = exported.get("directory") or exported.get("archive") or {}
    return (found.get("path") or found.get("url")) in source.values()
