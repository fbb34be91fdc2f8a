"""poetry.lock. From version 2.1 of the format, each package has its groups and markers.

Before that they follow from the dependencies, starting at those in the pyproject.toml beside the lock.
"""

import re
import sys
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from perfcore.environments.locks.lock import Lock, Locked, Table, own_index
from perfcore.environments.markers import marker_environment
from perfcore.environments.pins import ExactPin
from perfcore.environments.references import git_reference, local_reference, reference_in
from perfcore.environments.requirement_files import LARGEST_FILE
from perfcore.support.progress import warn

# A dependency: the package's name, and what Poetry says of it.
_Edge = tuple[str, Table]


class PoetryLock(Lock):
    usual_name, sign, command = "poetry.lock", r"^content-hash = ", "poetry lock"

    def _read(self, text: str) -> None:
        table = self._toml(text)
        self._metadata, self._entries = table["metadata"], table.get("package", [])
        self._require_version(self._metadata.get("lock-version", 1), 2)
        # A faulty constraint is to be reported here.
        _allows(self.requires_python, "3.0.0")
        self._by_name: dict[str, list[Table]] = {}
        for entry in self._entries:
            self._by_name.setdefault(canonicalize_name(entry["name"]), []).append(entry)
        self._extras = _extras_of(table)
        # Where the format before 2.0 lists them.
        self._files = {canonicalize_name(name): of for name, of in self._metadata.get("files", {}).items()}
        self._has_groups = all("groups" in entry for entry in self._entries)
        if self._has_groups:
            groups = sorted({group for entry in self._entries for group in entry["groups"]})
        else:
            self._roots = self._declared_roots() or self._inferred_roots()
            groups = list(self._roots)
        self.groups = [name for name in dict.fromkeys([*groups, *self._extras]) if name != "main"]

    @property
    def requires_python(self) -> str:
        return str(self._metadata.get("python-versions", "*"))

    def allows(self, python: str) -> bool:
        return _allows(self.requires_python, python)

    def _packages(self, python: str, groups: frozenset[str]) -> Iterator[Locked]:
        extras, groups = groups.intersection(self._extras), groups | {"main"}
        if self._has_groups:
            entries = [entry for entry in self._entries if _is_in(entry, groups, extras, python)]
        else:
            optional = {name for extra in extras for name in self._extras[extra]}
            roots = [edge for group in sorted(groups) for edge in self._roots.get(group, ())]
            entries = self._reached(list(_active(roots, optional, extras, python)), python)
        return map(self._locked, entries)

    def _declared_roots(self) -> dict[str, list[_Edge]]:
        """The direct dependencies of each group, from a pyproject.toml that this lock is of."""
        file = self.file.parent / "pyproject.toml"
        if self.file.path.name != self.usual_name or not file.exists():
            return {}
        project = self._toml(file.read_text(LARGEST_FILE))
        own = project.get("tool", {}).get("poetry", {})
        roots = {name: _edges(group.get("dependencies", {})) for name, group in own.get("group", {}).items()}
        roots["main"] = _edges(own.get("dependencies", {}))
        for each in map(Requirement, project.get("project", {}).get("dependencies", ())):
            edge = {
                "version": str(each.specifier) or "*",
                "markers": str(each.marker or ""),
                "extras": each.extras,
            }
            roots["main"].append((canonicalize_name(each.name), edge))
        if "dev-dependencies" in own:
            roots["dev"] = roots.get("dev", []) + _edges(own["dev-dependencies"])
        return roots if any(roots.values()) else {}

    def _inferred_roots(self) -> dict[str, list[_Edge]]:
        """For a lock on its own: whatever no other package of its category leads to, with all extras."""
        if doubled := [name for name, entries in self._by_name.items() if entries[1:]]:
            warn(
                f"{self.file.name} has several versions of {', '.join(doubled[:10])}, so the newest "
                "that fits is taken. For Poetry's own choice, keep poetry.lock beside its pyproject.toml."
            )
        roots: dict[str, list[_Edge]] = {}
        for category in dict.fromkeys(entry.get("category", "main") for entry in self._entries):
            members = {
                name: of for name, of in self._by_name.items() if of[0].get("category", "main") == category
            }
            needs = {
                name: {need for each in of for need, _ in _edges(each.get("dependencies", {}))}
                for name, of in members.items()
            }
            needed, reached = set().union(*needs.values()), set()
            # Those in a cycle come second.
            for name in sorted(members, key=needed.__contains__):
                if name not in reached:
                    roots.setdefault(category, []).append(
                        (name, {"optional": members[name][0].get("optional")})
                    )
                    waiting = [name]
                    while waiting:
                        reached.add(each := waiting.pop())
                        waiting += needs.get(each, set()) - reached
        for name, entries in self._by_name.items():
            for entry in entries:
                entry["all-extras"] = True
            if entries[0].get("optional") and any(name in of for of in self._extras.values()):
                roots.setdefault("main", []).append((name, {"optional": True}))
        return roots

    def _reached(self, roots: list[_Edge], python: str) -> list[Table]:
        """The packages that the roots lead to. Of several versions, the newest that all dependents allow."""
        candidates = {name: _newest_first(entries, python) for name, entries in self._by_name.items()}
        waiting, seen = deque(roots), dict[str, set[str]]()
        while waiting:
            name, edge = waiting.popleft()
            if name not in candidates:
                continue
            before = candidates[name][0]
            if len(candidates[name]) > 1:
                fitting = [
                    each for each in candidates[name] if _allows(edge.get("version", "*"), each["version"])
                ]
                candidates[name] = fitting or candidates[name]
            entry, extras = candidates[name][0], set(map(str, map(canonicalize_name, edge.get("extras", ()))))
            if name in seen and entry is not before:
                # The dependencies of the version that was dropped must go with it.
                waiting, seen = deque(roots), {}
            elif name not in seen or not extras <= seen[name]:
                offered = _extras_of(entry)
                seen[name] = extras = (
                    seen.get(name, set()) | extras | set(offered if "all-extras" in entry else ())
                )
                optional = {need for extra, needs in offered.items() if extra in extras for need in needs}
                waiting += _active(_edges(entry.get("dependencies", {})), optional, extras, python)
        return [candidates[name][0] for name in seen]

    def _locked(self, entry: Table) -> Locked:
        name, source = canonicalize_name(entry["name"]), entry.get("source", {})
        files = entry.get("files") or [
            each
            for each in self._files.get(name, ())
            if len(self._by_name[name]) == 1 or f"-{entry['version']}" in each["file"]
        ]
        # An installer checks no weaker kind, and one listed file without a hash may be the one that it takes.
        hashes = tuple(each["hash"] for each in files if each.get("hash", "").startswith("sha256:"))
        hashes = hashes if len(hashes) == len(files) else ()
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


def _is_in(entry: Table, groups: Collection[str], extras: Collection[str], python: str) -> bool:
    markers = entry.get("markers", "")
    return any(
        _holds(markers if isinstance(markers, str) else markers.get(group, ""), extras, python)
        for group in entry["groups"]
        if group in groups
    )


def _edges(dependencies: Table) -> list[_Edge]:
    """A dependency is a constraint, a table, or a list of tables."""
    return [
        (canonicalize_name(name), {"version": each} if isinstance(each, str) else each)
        for name, listed in dependencies.items()
        for each in (listed if isinstance(listed, list) else [listed])
        if name != "python"
    ]


def _active(
    edges: Iterable[_Edge], optional: Collection[str], extras: Collection[str], python: str
) -> Iterator[_Edge]:
    for name, edge in edges:
        is_wanted = not edge.get("optional") or name in optional
        is_here = edge.get("platform", "*") in ("*", sys.platform) and _allows(
            edge.get("python", "*"), python
        )
        if is_wanted and is_here and _holds(edge.get("markers") or edge.get("marker", ""), extras, python):
            yield name, edge


def _newest_first(entries: list[Table], python: str) -> list[Table]:
    if len(entries) == 1:
        return entries
    fitting = [each for each in entries if _allows(each.get("python-versions", "*"), python)]
    return sorted(fitting or entries, key=lambda each: Version(each["version"]), reverse=True)


def _extras_of(table: Table) -> dict[str, set[str]]:
    """The packages that each extra of a lock or of a package adds."""
    return {canonicalize_name(extra): _names(needs) for extra, needs in table.get("extras", {}).items()}


def _names(requirements: Iterable[str]) -> set[str]:
    """The names in lines such as `PySocks (>=1.5.6)`."""
    return {canonicalize_name(re.split(r"[^\w.-]", each)[0]) for each in requirements}


def _holds(marker: str, extras: Collection[str], python: str) -> bool:
    from poetry.core.version.markers import parse_marker

    environment: dict[str, Any] = marker_environment(python)
    return not marker or parse_marker(marker).validate(environment | {"extra": set(extras)})


@cache
def _allows(constraint: str, version: str) -> bool:
    """Poetry's constraints have ^, ~ and ||."""
    from poetry.core.constraints import version as poetry

    return constraint == "*" or poetry.parse_constraint(constraint).allows(poetry.Version.parse(version))
