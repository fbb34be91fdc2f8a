"""Reading poetry.lock.

From version 2.1 of the format, each package lists its dependency groups and environment markers. An older
lock lacks that information, so Poetry's solver is run to convert the lock to the newer format.
"""

import os
import sys
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from perfcore.environments.copies import kept_folder
from perfcore.environments.declarations import pyproject_in
from perfcore.environments.locks.lock import Lock, Locked, Table, sha256_hashes
from perfcore.environments.markers import marker_environment
from perfcore.environments.pins import ExactPin
from perfcore.environments.pip_settings import own_index
from perfcore.environments.places import Places, with_login_from
from perfcore.environments.recipe import Recipe
from perfcore.environments.references import git_reference, local_reference, reference_in
from perfcore.environments.requirement_files import LARGEST_FILE
from perfcore.environments.store import Store
from perfcore.support.errors import PerfcoreError
from perfcore.support.processes import output_of
from perfcore.support.scratch import scratch_folder

_SOLVER = Path(__file__).with_name("poetry_solver.py")


class PoetryLock(Lock):
    usual_name = "poetry.lock"
    sign = r"^content-hash = "
    command = "poetry lock"

    def _read(self, text: str) -> None:
        table = self._toml(text)
        self._metadata = table["metadata"]
        self._require_version(self._metadata.get("lock-version", 1), 2)
        # Parse the constraint now, so that an invalid one is reported as an error in the lock.
        _allows(self.requires_python, "3.0.0")
        if not all("groups" in entry for entry in table.get("package", [])):
            table = self._toml(self._in_newest_format(text))
        self._entries: list[Table] = table.get("package", [])
        self._extras = list(map(str, map(canonicalize_name, table.get("extras", {}))))
        groups = sorted({group for entry in self._entries for group in entry["groups"]})
        self.groups = [name for name in dict.fromkeys([*groups, *self._extras]) if name != "main"]
        self.places = self._sources()

    @property
    def requires_python(self) -> str:
        return str(self._metadata.get("python-versions", "*"))

    def allows(self, python: str) -> bool:
        return _allows(self.requires_python, python)

    def _packages(self, python: str, groups: frozenset[str]) -> Iterator[Locked]:
        extras = groups.intersection(self._extras)
        return (
            self._locked(each)
            for each in self._entries
            if _is_selected(each, groups | {"main"}, extras, python)
        )

    def _in_newest_format(self, text: str) -> str:
        project = self.file.parent / "pyproject.toml"
        if not project.exists():
            raise PerfcoreError(
                f"{self.file} is from Poetry 1, and does not say which of its packages the project needs. "
                "Put its pyproject.toml beside it, or give it as poetry.lock@REV."
            )
        files = {"pyproject.toml": project.read_text(LARGEST_FILE), "poetry.lock": text}

        def fill(folder: Path) -> None:
            for name, content in files.items():
                (folder / name).write_text(content, encoding="utf-8")
            (folder / "newest.lock").write_text(solved_by_poetry(folder), encoding="utf-8")

        try:
            folder = kept_folder((files, poetry_recipe().key), self.file.path, fill)
        except PerfcoreError as error:
            raise error.with_context(
                f"Poetry cannot read {self.file} with the pyproject.toml beside it:\n",
                "\nCheck that `poetry install` works.",
            ) from None
        return (folder / "newest.lock").read_text(encoding="utf-8")

    def _sources(self) -> Places:
        """Return the package sources that pyproject.toml declares, plus any that only the lock names."""
        indexes = {
            canonicalize_name(entry["name"]): entry.get("source", {})
            for entry in self._entries
            if entry.get("source", {}).get("type", "legacy") == "legacy"
        }
        sources = {each.get("reference", ""): each for each in indexes.values()}
        declared = pyproject_in(self.file.parent).get("tool", {}).get("poetry", {}).get("source", ())
        sources |= {each["name"]: each for each in declared}
        sources = {name: each for name, each in sources.items() if own_index(each.get("url", ""))}
        return Places(
            first_indexes=tuple(
                each["url"] for each in sources.values() if each.get("priority") != "explicit"
            ),
            own_indexes=tuple((name, own_index(each.get("url", ""))) for name, each in indexes.items()),
            logins=tuple(
                with_login_from("POETRY_HTTP_BASIC_{}", name, each["url"]) for name, each in sources.items()
            ),
        )

    def _locked(self, entry: Table) -> Locked:
        name = canonicalize_name(entry["name"])
        source = entry.get("source", {})
        files = entry.get("files", ())
        hashes = sha256_hashes(files)
        match source.get("type"):
            case "git":
                revision = source.get("resolved_reference") or source.get("reference")
                return git_reference(name, source["url"], revision, source.get("subdirectory"))
            case "directory" | "file":
                return local_reference(self.file.parent / source["url"], name, hashes)
            case "url" if found := reference_in(source["url"], self.file.parent):
                return replace(found, name=name, hashes=hashes or found.hashes)
        wheels = tuple(each["file"] for each in files if each["file"].endswith(".whl"))
        return ExactPin(name, entry["version"], hashes, index=own_index(source.get("url", "")), wheels=wheels)


def poetry_recipe() -> Recipe:
    """Return the recipe of the environment in which Poetry is run.

    The versions are pinned because perfcore calls Poetry's solver, which has no stable public API.
    """
    pins = _SOLVER.with_suffix(".txt").read_text(encoding="utf-8").split()
    return Recipe("poetry", f"3.{sys.version_info.minor}", ("poetry",), tuple(pins))


def solved_by_poetry(project: Path) -> str:
    """Run Poetry's solver on the project in a folder, and return the lock's text in the newest format."""
    with Store().use(poetry_recipe()) as poetry, scratch_folder() as scratch:
        output = project / "perfcore.lock"
        variables = os.environ | {"POETRY_CACHE_DIR": str(scratch)}
        done = output_of([poetry.python, "-I", _SOLVER, project, output], env=variables, errors="replace")
    if done.returncode:
        raise PerfcoreError(done.stderr.strip()[-1500:])
    return output.read_text(encoding="utf-8")


def _is_selected(entry: Table, groups: Collection[str], extras: Collection[str], python: str) -> bool:
    markers = entry.get("markers", "")
    for group in entry["groups"]:
        if group in groups:
            marker = markers if isinstance(markers, str) else markers.get(group, "")
            if _marker_holds(marker, extras, python):
                return True
    return False


def _marker_holds(marker: str, extras: Collection[str], python: str) -> bool:
    if not marker:
        return True
    from poetry.core.version.markers import parse_marker

    environment: dict[str, Any] = marker_environment(python)
    return parse_marker(marker).validate(environment | {"extra": set(extras)})


@cache
def _allows(constraint: str, version: str) -> bool:
    """Return whether a version satisfies a Poetry constraint, which may use ^, ~ and ||."""
    from poetry.core.constraints import version as poetry

    return constraint == "*" or poetry.parse_constraint(constraint).allows(poetry.Version.parse(version))
