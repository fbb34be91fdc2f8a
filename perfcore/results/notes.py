"""What perfcore adds to an asv result file, under a key of its own that asv ignores."""

from dataclasses import dataclass, field
from typing import Any

from perfcore.results.pairings import Pairing, read_pairings, stored_pairings
from perfcore.support.masking import publishable

KEY = "perfcore"
FORMAT = 2
# A script's cases are stored with square brackets, since a round one opens asv's parameters.
_SQUARE = str.maketrans("()", "[]")


@dataclass
class Notes:
    """What was installed, why each case without a time has none, and how each paired value came about.

    `depth` is the commit's number along first parents, which orders results where git is not at hand.
    For a script, `words` are the arguments that name it and its terms in a command.
    """

    python: str = ""
    packages: dict[str, str] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    pairings: dict[str, Pairing] = field(default_factory=dict)
    depth: int = 0
    words: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, document: dict[str, Any]) -> "Notes":
        if not (stored := document.get(KEY)):
            return cls()
        packages, reasons = (
            {name: str(text) for name, text in stored.get(part, {}).items()}
            for part in ("packages", "reasons")
        )
        python = str(stored.get("python", ""))
        words = list(map(str, stored.get("words", ())))
        return cls(python, packages, reasons, read_pairings(stored), int(stored.get("depth", 0)), words)

    def reason_of(self, *names: str) -> str:
        """Return why the first case with one of these names has no value. Kinds of brackets do not count."""
        reasons = {case.translate(_SQUARE): reason for case, reason in self.reasons.items()}
        return next(filter(None, (reasons.get(name.translate(_SQUARE)) for name in names)), "")

    def stored(self) -> dict[str, Any]:
        reasons = {case: publishable(reason) for case, reason in self.reasons.items()}
        plain = {"format": FORMAT, "python": self.python, "packages": self.packages, "reasons": reasons}
        optional = {name: value for name in ("depth", "words") if (value := getattr(self, name))}
        return plain | optional | stored_pairings(self.pairings)
