"""Reading the dependencies, extras and dependency groups that a project declares."""

import re
import tomllib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from perfcore.environments.markers import applies
from perfcore.environments.references import reference_in
from perfcore.environments.requirement_files import LARGEST_FILE, RequirementSet
from perfcore.environments.versioned_paths import VersionedPath
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import reason_for


def pyproject_in(folder: VersionedPath) -> dict[str, Any]:
    return table_in(folder / "pyproject.toml")


def table_in(file: VersionedPath) -> dict[str, Any]:
    """Parse a TOML file. Return an empty dict if the file does not exist."""
    try:
        return _parsed(file.read_text(LARGEST_FILE)) if file.exists() else {}
    except (ValueError, RecursionError) as error:
        raise PerfcoreError(f"{file} cannot be read: {reason_for(error)}. Correct it.") from None


@lru_cache(maxsize=32)
def _parsed(text: str) -> dict[str, Any]:
    return tomllib.loads(text)


class Declarations:
    """The declared dependencies of the project in `folder`.

    `requires` holds the Requires-Dist lines of the built package's metadata. If it is None, the dependencies
    are read from pyproject.toml instead.
    """

    def __init__(self, folder: VersionedPath, name: str = "", requires: Sequence[str] | None = None) -> None:
        self.folder = folder
        self.name = name
        self._built_requires = requires

    @property
    def groups(self) -> list[str]:
        """The names of the project's dependency groups, followed by the names of its extras."""
        extras = re.findall(r"""extra == ["']([\w.-]+)""", " ".join(self._requires))
        return list(
            dict.fromkeys(map(canonicalize_name, [*self._table.get("dependency-groups", ()), *extras]))
        )

    def needs(self, python: str, groups: Collection[str] = ()) -> RequirementSet:
        """Return the dependencies to install for this Python version and these groups and extras.

        Environment markers are evaluated and removed. A dependency with a URL becomes a `Reference`.
        """
        with self._reporting_errors():
            return sum(map(self._as_requirement_set, self.requirements(python, groups)), RequirementSet())

    def requirements(self, python: str, groups: Collection[str] = ()) -> list[Requirement]:
        """Return the project's declared dependencies for a Python version, without resolving them.

        `groups` names the dependency groups and extras to include.
        """
        with self._reporting_errors():
            return list(self._requirements(python, set(groups)))

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError, ExceptionGroup) as error:
            raise PerfcoreError(
                f"The dependencies of {self.folder} cannot be read: {reason_for(error)}. "
                "Correct its pyproject.toml."
            ) from None

    @cached_property
    def _table(self) -> dict[str, Any]:
        return pyproject_in(self.folder)

    @cached_property
    def _requires(self) -> Sequence[str]:
        """The project's dependencies and extras, in the form of a built package's Requires-Dist lines."""
        if self._built_requires is not None:
            return self._built_requires
        project = self._table.get("project", {})
        listed = list(project.get("dependencies", ()))
        for extra, lines in project.get("optional-dependencies", {}).items():
            for line in lines:
                requirement, _, marker = line.partition(";")
                condition = f"({marker}) and " if marker else ""
                listed.append(f"{requirement} ; {condition}extra == '{extra}'")
        return listed

    def _requirements(self, python: str, groups: set[str]) -> Iterator[Requirement]:
        from packaging.dependency_groups import resolve_dependency_groups

        declared = self._table.get("dependency-groups", {})
        chosen = [name for name in declared if canonicalize_name(name) in groups]
        listed = list(map(Requirement, [*self._requires, *resolve_dependency_groups(declared, *chosen)]))
        own = self.name or canonicalize_name(self._table.get("project", {}).get("name", ""))
        while True:
            active = [each for each in listed if applies(each.marker, python, groups)]
            # An extra may require other extras of the same project.
            more = {extra for each in active if canonicalize_name(each.name) == own for extra in each.extras}
            if more <= groups:
                return (each for each in active if canonicalize_name(each.name) != own)
            groups = groups | more

    def _as_requirement_set(self, requirement: Requirement) -> RequirementSet:
        requirement.marker = None
        if requirement.url and (reference := reference_in(str(requirement), self.folder)):
            return RequirementSet(references=(reference,))
        return RequirementSet((str(requirement),))
