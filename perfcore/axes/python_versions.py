"""The sequence of Python minor versions, such as 3.9 to 3.12, that `perfcore bisect` searches.

The packages are kept at the same versions on every Python, where possible.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from packaging.version import Version

from perfcore.axes.versions import VersionAxis
from perfcore.environments.installer import Installer
from perfcore.environments.interpreters import find_python
from perfcore.environments.recipe import Recipe
from perfcore.environments.requirement_files import format_pins
from perfcore.environments.store import Environment
from perfcore.releases.index import PYTHONS
from perfcore.sides.pythons import common_pythons, for_side, resolver, unlike_builds
from perfcore.sides.side import ResolvedSide, SideSpec
from perfcore.support.errors import PerfcoreError, suppress_unless_outage

NAMES = ("python", "python3", "cpython")
# How many minor versions past the newest known Python are accepted. A higher number is taken for a typo.
_MOST_UNKNOWN = 5


class PythonAxis(VersionAxis):
    """An axis over Python's minor versions between two `ends`, such as 3.9 and 3.12.

    Every version uses the packages, settings and script of the side `common`.
    """

    def __init__(self, ends: Sequence[str], pre: bool, common: SideSpec) -> None:
        if common.environment.python:
            raise PerfcoreError("--with names python=, which is what varies. Leave it out.")
        if pre:
            raise PerfcoreError("Only final releases of Python are bisected. Leave out --pre.")
        first, last = map(_minor_named, ends)
        if first >= last:
            raise PerfcoreError(
                f"From 3.{first} to 3.{last} there is nothing to compare. Put the older version first."
            )
        pythons = [f"3.{minor}" for minor in range(first, last + 1)]
        with resolver() as installer:
            with_wheels = list(common_pythons([common], pythons, installer))
        # Skip the Pythons that lack wheels: a source build is slow, and would differ from the wheels.
        usable = with_wheels or pythons
        sides = {
            Version(each): common.with_environment(pythons=(each,) if each in usable else ())
            for each in pythons
        }
        super().__init__("python", common, sides)
        self._spans: dict[tuple[Version, Version], list[ResolvedSide]] = {}
        self._held: dict[tuple[Version, str], ResolvedSide] = {}

    def why_unusable(self, point: Version) -> str | None:
        return None if self.sides[point].environment.pythons else "a package of --with has no wheel for it"

    def pythons(self, old: Version, new: Version) -> list[str]:
        return [str(old), str(new)]

    def resolve(self, old: Version, new: Version) -> list[ResolvedSide]:
        """Resolve the sides for two Python versions, with the same package versions where possible.

        Both sides prefer the package versions that were chosen for the first Python that this axis resolved.
        """
        if (old, new) not in self._spans:
            older, newer = (self._resolved_on(each, str(each), alone=True) for each in (old, new))
            first = next(each for each in self._resolved.values() if isinstance(each, ResolvedSide))
            with resolver() as installer:
                older = self._with_versions(old, older, first.packages(), installer)
                newer = self._with_versions(new, newer, older.packages(), installer)
                older = self._with_versions(old, older, newer.packages(), installer)
            self._spans[old, new] = [older, newer]
        return self._spans[old, new]

    def terms(self, old: Version, new: Version) -> list[str]:
        return [f"python={old}", f"python={new}"]

    def caveat(self, old: Environment, new: Environment) -> str | None:
        return unlike_builds(*(each.python_version.rpartition(".")[0] for each in (old, new)))

    def _with_versions(
        self, python: Version, side: ResolvedSide, pins: Mapping[str, str], installer: Installer
    ) -> ResolvedSide:
        """Return the side with its packages changed to the versions in `pins`, where that is possible.

        A package keeps its version if the pinned version has no wheel for `python`, or conflicts with the
        side's own requirements.
        """
        own = side.packages()
        recipe = side.contents
        moved = {name: pins[name] for name in own if pins.get(name, own[name]) != own[name]}
        # A lock or a conda environment is installed as it is.
        if not (moved and isinstance(recipe, Recipe)) or side.spec.environment.lock:
            return side
        installer = replace(for_side(installer, side.spec, str(python)), python=find_python(str(python)))
        available = {name: each for name, each in moved.items() if _has_wheel(installer, name, each)}
        exact = [*(pin.requirement for pin in recipe.pins), *side.spec.environment.constraints]
        with suppress_unless_outage():
            if available:
                held = installer.lock(
                    recipe.requirements, keep=own | available, constraints=exact, exclude=recipe.exclude
                )
                lock = format_pins(held | {pin.name: pin.version for pin in recipe.pins})
                options = (each for each in recipe.constraints if each.startswith("-"))
                contents = replace(recipe, constraints=(*lock.split(), *options), custom=True)
                return self._held.setdefault((python, lock), replace(side, contents=contents))
        return side


def _has_wheel(installer: Installer, name: str, version: str) -> bool:
    with suppress_unless_outage() as errors:
        installer.published([f"{name}=={version}"], None, wheels=True)
    return not errors


def _minor_named(word: str) -> int:
    newest = max(Version(each).minor for each in PYTHONS)
    if word.lower() == "latest":
        return newest
    if named := re.fullmatch(r"3\.(\d{1,2})", word, re.ASCII):
        if 7 <= int(named[1]) <= newest + _MOST_UNKNOWN:
            return int(named[1])
    elif re.fullmatch(r"3\.\d+\.\w+", word):
        raise PerfcoreError(
            f"Python is bisected by minor version, so write {word.rpartition('.')[0]} for {word}. "
            "`perfcore compare` takes two patch releases by the paths of their interpreters."
        )
    raise PerfcoreError(f"{word!r} is not a Python that can be measured. Give 3.7 to 3.{newest}, or latest.")
