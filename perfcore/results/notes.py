"""The notes that perfcore adds to an asv result file, under a key that asv ignores."""

from dataclasses import dataclass, field
from typing import Any

from perfcore.results.pairings import Pairing, read_pairings, stored_pairings
from perfcore.support.masking import publishable

KEY = "perfcore"
FORMAT = 2
# A script's case names are stored with square brackets, since asv reads a parenthesis as parameters.
_TO_SQUARE_BRACKETS = str.maketrans("()", "[]")


@dataclass
class Notes:
    """The data that perfcore adds to one asv result file.

    - `python` and `packages` are the versions that were installed.
    - `reasons` maps each case that has no time to the reason.
    - `pairings` records how each value was obtained, such as which commit it was timed against.
    - `depth` is the commit's position in the first-parent history. It is used to order results when
      git is unavailable.
    - `words` are the command-line arguments that name the measured script and its settings.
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
        packages = {name: str(version) for name, version in stored.get("packages", {}).items()}
        reasons = {name: str(reason) for name, reason in stored.get("reasons", {}).items()}
        python = str(stored.get("python", ""))
        words = list(map(str, stored.get("words", ())))
        return cls(python, packages, reasons, read_pairings(stored), int(stored.get("depth", 0)), words)

    def reason_of(self, *names: str) -> str:
        """Return the stored reason why a case has no time, or "" if there is none.

        `names` are alternative names for the case, and are tried in order. Round and square brackets count as
        equal, so `f(x)` matches `f[x]`.
        """
        reasons = {case.translate(_TO_SQUARE_BRACKETS): reason for case, reason in self.reasons.items()}
        return next(filter(None, (reasons.get(name.translate(_TO_SQUARE_BRACKETS)) for name in names)), "")

    def stored(self) -> dict[str, Any]:
        reasons = {case: publishable(reason) for case, reason in self.reasons.items()}
        plain = {"format": FORMAT, "python": self.python, "packages": self.packages, "reasons": reasons}
        optional = {name: value for name in ("depth", "words") if (value := getattr(self, name))}
        return plain | optional | stored_pairings(self.pairings)
