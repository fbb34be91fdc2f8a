"""What perfcore adds to an asv result file, under a key of its own that asv ignores."""

from dataclasses import dataclass, field
from typing import Any

from perfcore.support.masking import publishable

KEY = "perfcore"
FORMAT = 1


@dataclass
class Notes:
    """What was installed, and why each case without a time has none."""

    python: str = ""
    packages: dict[str, str] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, document: dict[str, Any]) -> "Notes":
        stored = document.get(KEY, {})
        packages, reasons = (
            {name: str(text) for name, text in stored.get(part, {}).items()}
            for part in ("packages", "reasons")
        )
        return cls(str(stored.get("python", "")), packages, reasons)

    def stored(self) -> dict[str, Any]:
        reasons = {case: publishable(reason) for case, reason in self.reasons.items()}
        return {"format": FORMAT, "python": self.python, "packages": self.packages, "reasons": reasons}
