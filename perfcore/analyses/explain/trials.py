"""Changes to a side, each tried against that side in a paired run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from perfcore.analyses.compare import rows_of
from perfcore.sides.batches import Seat
from perfcore.sides.side import Side
from perfcore.subjects.matching import Match
from perfcore.timing.interleaving import Entrant
from perfcore.timing.sampling import Rules
from perfcore.timing.summary import Row

_MOST_AT_A_SITTING = 7
# A single pair is off by a few percent, so less than this is not worth a second look.
_WORTH_CONFIRMING = 1.05


@dataclass(frozen=True)
class Trial:
    """The `side` has the environment of the one that it changes. Only a mode has its own `entrant`."""

    kind: str
    label: str
    side: Side
    entrant: Entrant | None = None


@dataclass(frozen=True)
class Base:
    seat: Seat
    entrant: Entrant
    rules: Rules

    def screen(self, trials: Sequence[Trial], timeout: float, wanted: int) -> list[tuple[Trial, Row]]:
        """One pair each. Gives those that failed, or moved the time the `wanted` way, where -1 is down."""
        rows = self._rows(
            trials, replace(self.rules, budget=0, assured_pairs=1, timeout=timeout), together=False
        )
        return [
            (trial, row)
            for trial, row in zip(trials, rows, strict=True)
            if row.verdict == "failed" or wanted * math.log(row.ratio or 1) > math.log(_WORTH_CONFIRMING)
        ]

    def confirm(self, trials: Sequence[Trial]) -> list[tuple[Trial, Row]]:
        """With fresh pairs, so that having been picked for a lucky one cannot count in their favour."""
        return list(zip(trials, self._rows(trials, self.rules, together=True), strict=True))

    def _rows(self, trials: Sequence[Trial], rules: Rules, together: bool) -> list[Row]:
        """Modes share an interpreter, so only one of them can take its turns `together` with the rest."""
        rows = []
        for start in range(0, len(trials), _MOST_AT_A_SITTING):
            some = trials[start : start + _MOST_AT_A_SITTING]
            sides = list(dict.fromkeys(trial.side for trial in some))
            matches = [
                Match(
                    # Those that can take turns together share one build of the side that they change.
                    ""
                    if trial.side.threads == self.entrant.threads and (together or not trial.entrant)
                    else trial.label,
                    (self.entrant, trial.entrant or replace(self.entrant, threads=trial.side.threads)),
                    seats=(0, 1 + sides.index(trial.side)),
                )
                for trial in some
            ]
            rows += rows_of(matches, [self.seat, *(replace(self.seat, side=side) for side in sides)], rules)
        return rows
