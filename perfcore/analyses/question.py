"""What every analysis is told of the code to measure."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from perfcore.releases.catalogue import default_releases
from perfcore.sides.side import SideSpec
from perfcore.sides.terms import side_named, sides_named
from perfcore.subjects.builtin import BuiltIn
from perfcore.support.errors import PerfcoreError
from perfcore.support.masking import without_secrets


@dataclass(frozen=True)
class Question:
    """The user's words: each side's terms, the script and its arguments, -b, and the terms of --with."""

    sides: Sequence[str]
    script: str | Path | None = None
    arguments: Sequence[str] = ()
    patterns: Sequence[str] = ()
    with_terms: str = ""

    def each_side(self) -> list[SideSpec]:
        """One side for each text. Beside a commit of a checkout, the working tree is that checkout's."""
        sides = self._checked(
            [side_named(t, self.with_terms, self.script, self.arguments) for t in self.sides]
        )
        ours = [side.subject for side in sides if isinstance(side.subject, BuiltIn)]
        if checkout := next((each.checkout for each in ours if each.checkout), None):
            return [
                replace(s, subject=replace(own, checkout=checkout))
                for s, own in zip(sides, ours, strict=True)
            ]
        return sides

    def all_sides(self) -> list[SideSpec]:
        """The sides of -r, groups included. A script's default is the running interpreter, which has its imports."""
        texts = self.sides or ([""] if self.script else [release.name for release in default_releases()])
        named = (sides_named(text, self.with_terms, self.script, self.arguments) for text in texts)
        return self._checked(list(dict.fromkeys(side for group in named for side in group)))

    def only(self, case: str) -> "Question":
        """The same question about one case."""
        return replace(self, patterns=[re.sub(r"[][(){}*+?|^$\\]", r"\\\g<0>", case) + "$"])

    def command(self, name: str, *options: str) -> str:
        """The command line that asks it."""
        words = [
            *(text or "current" * (not self.with_terms) for text in self.sides),
            *filter(None, [self.script]),
        ]
        words += ["--with", self.with_terms] * bool(self.with_terms)
        words += [word for pattern in self.patterns for word in ("-b", pattern)]
        words += [*options, *["--", *self.arguments] * bool(self.arguments)]
        return shlex.join(["perfcore", name, *(without_secrets(str(word)) for word in words)])

    def _checked(self, sides: list[SideSpec]) -> list[SideSpec]:
        """Refuses a slip before anything is installed."""
        if len({side.subject.publishable for side in sides}) > 1:
            raise PerfcoreError(
                "Only one side has a script. Give the other its script= too, or add SCRIPT for it."
            )
        if len({side.subject for side in sides}) == 1 and (names := sides[0].subject.known_names()):
            sides[0].subject.select(names, self.patterns)
        return sides
