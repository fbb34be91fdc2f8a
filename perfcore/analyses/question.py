"""The user's description of what to measure, which every analysis takes."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from perfcore.releases.catalogue import default_releases
from perfcore.sides.edited_programs import with_own_programs
from perfcore.sides.side import SideSpec
from perfcore.sides.terms import side_named, sides_named
from perfcore.subjects.scripts import option_form
from perfcore.subjects.standard_input import StandardInput
from perfcore.support.errors import PerfcoreError
from perfcore.support.masking import masked_arguments, without_secrets


@dataclass(frozen=True)
class Question:
    """What the user asked to measure, as unparsed command-line arguments.

    `sides` holds the text of each side, `patterns` the values of -b, and `with_terms` the value of --with.
    `script` is a path, or an option that replaces one, such as `-m json.tool`. `stdin` is the standard input
    for the script, and is set only when perfcore runs from the command line.
    """

    sides: Sequence[str]
    script: str | Path | None = None
    arguments: Sequence[str] = ()
    patterns: Sequence[str] = ()
    with_terms: str = ""
    stdin: StandardInput | None = field(default=None, repr=False)

    def each_side(self) -> list[SideSpec]:
        """Parse the old and the new side of a comparison. Each text in `sides` must name exactly one side."""
        sides = [side_named(text, self.with_terms, self.script, self.arguments) for text in self.sides]
        sides = self._checked(sides)
        if len(sides) == 2:
            sides = with_own_programs(*sides)
        others = zip(sides, reversed(sides), strict=True)
        return [replace(side, subject=side.subject.beside(other.subject)) for side, other in others]

    def all_sides(self) -> list[SideSpec]:
        """Parse the sides given with -r, where one name may stand for a group of releases.

        If no side is given, a script runs on the current interpreter, and the built-in cases run on the
        default releases.
        """
        texts = self.sides or ([""] if self.script else [release.name for release in default_releases()])
        named = (sides_named(text, self.with_terms, self.script, self.arguments) for text in texts)
        sides = self._checked(list(dict.fromkeys(side for group in named for side in group)))
        if sides[1:] and not sides[0].subject.publishable:
            neighbours = zip(sides, [sides[1], *sides], strict=False)
            sides = [replace(side, subject=side.subject.beside(other.subject)) for side, other in neighbours]
        return _titled_apart(sides)

    def only(self, case: str) -> "Question":
        """Return a copy of these arguments that selects only the named case."""
        named = re.sub(r"\.\w+(:|$)", r"\1", Path(self.script or "").name).replace(":", ".")
        if named == case or str(self.script).startswith(("--command ", "--stmt ")):
            return self
        return replace(self, patterns=[re.sub(r"[][(){}*+?|^$\\]", r"\\\g<0>", case) + "$"])

    def command(self, name: str, *options: str) -> str:
        """Return the command line that runs the subcommand `name` with these arguments, minus secrets."""
        script = str(self.script or "")
        words = [*self.sides, *(shlex.split(script) if option_form(script) else filter(None, [script]))]
        words += ["--with", self.with_terms] if self.with_terms else []
        words += [word for pattern in self.patterns for word in ("-b", pattern)]
        words = list(map(without_secrets, [*words, *options]))
        words += ["--", *masked_arguments(self.arguments)] if self.arguments else []
        return shlex.join(["perfcore", name, *words])

    def _checked(self, sides: list[SideSpec]) -> list[SideSpec]:
        """Validate the sides before anything is installed, and return them.

        If the user piped input to perfcore, each side's script gets that input as its standard input.
        """
        if len({side.subject.publishable for side in sides}) > 1:
            raise PerfcoreError("Only one side has a script. Give the other its script= too, or add SCRIPT.")
        # Equal subjects become one object, so that a program's files are read once.
        subjects = {s.subject: s.subject.given(self.stdin) if self.stdin else s.subject for s in sides}
        sides = [replace(side, subject=subjects[side.subject]) for side in sides]
        if len(subjects) == 1 and (names := sides[0].subject.known_names()):
            sides[0].subject.select(names, self.patterns)
        return sides


def _titled_apart(sides: Sequence[SideSpec]) -> list[SideSpec]:
    """Return the sides with unique titles, by appending the settings that differ or else the side's number.

    Different sides can have the same title, for example after the secrets in their titles are masked.
    """
    titled = []
    for number, side in enumerate(sides, 1):
        others = [each.shown_settings() for each in sides if each.title == side.title and each is not side]
        own = [f"{k}={v}" for k, v in side.shown_settings().items() if any(o.get(k) != v for o in others)]
        if side.shown_settings() in others:
            own.append(f"side {number}")
        titled.append(replace(side, title=f"{side.title} ({', '.join(own)})") if others else side)
    return titled
