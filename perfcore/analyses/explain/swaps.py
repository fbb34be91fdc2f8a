"""Dependencies that differ between two sides, put back as they were on the old one.

Nothing is installed or modified: the old side's files are linked into a folder that comes first on the path.
"""

import re
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from perfcore.analyses.explain.remedies import Trial
from perfcore.environments.own import import_folders
from perfcore.sides.prepared import PreparedSide

Installed = Mapping[str, Distribution]


@dataclass(frozen=True)
class Swaps:
    """Packages that can be put back, each with those that must move with it, and why others cannot."""

    new: PreparedSide
    old: Installed
    groups: dict[str, frozenset[str]]
    refused: dict[str, str]

    def trial(self, names: Collection[str]) -> Trial:
        moved = sorted({each for name in names for each in self.groups[name]})
        folder = Path(tempfile.mkdtemp(dir=self.new.scratch))
        for name in moved:
            for file in self.old[name].files or ():
                if ".." not in file.parts and not (folder / file).is_symlink():
                    (folder / file).parent.mkdir(parents=True, exist_ok=True)
                    (folder / file).symlink_to(Path(file.locate()))
        label = " ".join(f"{name}=={self.old[name].version}" for name in moved)
        return Trial("dependency", label, replace(self.new.side, paths=(*self.new.side.paths, folder)))


def swaps_between(old: PreparedSide, new: PreparedSide, imported: Collection[str]) -> Swaps:
    """The swaps among packages that the step loads. The one being compared is the question, not a cause."""
    before, after = _installed(old), _installed(new)
    differing = {name for name in before.keys() & after.keys() if before[name].version != after[name].version}
    wanted = [each.side.spec.environment for each in (old, new)]
    chosen: set[str] = {canonicalize_name(Requirement(r).name) for each in wanted for r in each.requirements}
    if wanted[0].source != wanted[1].source:
        chosen |= {each.release.distribution for each in wanted if each.release}
    # With several chosen, any may be the one. With nothing else changed, a swap would repeat the comparison.
    subject = chosen & (differing | (before.keys() ^ after.keys()))
    fixed = subject if len({name.removesuffix("-cpu") for name in subject}) == 1 else set()
    alike = old.environment.python_version == new.environment.python_version and before.keys() == after.keys()
    first, second = ((each.side.paths, each.side.spec.settings.variables) for each in (old, new))
    if len(differing) == 1 and alike and first == second:
        fixed = differing
    found = Swaps(new, before, {}, {})
    for name in sorted(differing - fixed):
        if _modules(after[name]).intersection(imported):
            pythons = old.environment.python_version, new.environment.python_version
            group = _closure(name, before, after, fixed, pythons)
            if isinstance(group, str):
                found.refused[name] = group
            else:
                found.groups[name] = group
    return found


def _installed(side: PreparedSide) -> Installed:
    found = distributions(path=import_folders(side.environment.python))
    return {canonicalize_name(each.name): each for each in reversed(list(found)) if each.name}


def _modules(distribution: Distribution) -> set[str]:
    return {file.parts[0].partition(".")[0] for file in distribution.files or ()}


def _closure(
    name: str, old: Installed, new: Installed, fixed: Collection[str], pythons: tuple[str, str]
) -> frozenset[str] | str:
    """The packages that have to go back with this one for every requirement to hold, or why they cannot."""
    group, tolerated = {name}, set(_conflicts(new, pythons[1]))
    while conflict := min(
        set(_conflicts({**new, **{each: old[each] for each in group}}, pythons[1])) - tolerated, default=None
    ):
        user, needed, requirement = conflict
        other = needed if user in group else user
        if other in fixed or other in group or other not in old:
            return f"{user} requires {requirement}"
        group.add(other)
    for each in sorted(group):
        pure = re.search(r"Tag: .*-none-any", old[each].read_text("WHEEL") or "")
        same_python = len({python.rpartition(".")[0] for python in pythons}) == 1
        needed = (old[each].metadata.get_all("Requires-Python") or [""])[0]
        allowed = pythons[1] in SpecifierSet(needed.replace(".*", ""))
        if not old[each].files or not (same_python or (pure and allowed)):
            return f"{each} {old[each].version} is installed for Python {pythons[0]}"
    return frozenset(group)


def _conflicts(installed: Installed, python: str) -> Iterator[tuple[str, str, str]]:
    markers = {"python_version": python.rpartition(".")[0], "python_full_version": python, "extra": ""}
    for user, distribution in installed.items():
        for text in distribution.requires or ():
            # Old packages wrote requirements that are no longer valid.
            with suppress(ValueError):
                requirement = Requirement(text)
                needed = canonicalize_name(requirement.name)
                met = needed in installed and requirement.specifier.contains(installed[needed].version, True)
                if not met and (requirement.marker is None or requirement.marker.evaluate(markers)):
                    yield user, needed, f"{needed}{requirement.specifier}"
