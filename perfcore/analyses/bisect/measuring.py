"""Carrying out a bisection's comparisons, and keeping track of the versions that cannot take part."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from packaging.version import Version

from perfcore.analyses.compare import rows_of
from perfcore.sides.batches import Seat, Table
from perfcore.sides.side import Side
from perfcore.sides.versions import Line
from perfcore.stats.search import Span
from perfcore.subjects.matching import Match
from perfcore.subjects.subject import Offer, offer_of
from perfcore.support.errors import Outage, PerfcoreError
from perfcore.support.progress import say
from perfcore.support.units import format_ratio
from perfcore.timing.cores import claimed
from perfcore.timing.interleaving import Entrant, Pair
from perfcore.timing.journal import Journal
from perfcore.timing.sampling import Rules
from perfcore.timing.summary import Row
from perfcore.timing.workers import Failed, Skipped, TimedOut

# In place of a case's name: all of them.
EVERY = ""


@dataclass(frozen=True)
class Trouble:
    reason: str
    timed_out: bool = False
    skipped: bool = False


class Bench:
    def __init__(self, line: Line, patterns: Sequence[str], journal: Journal) -> None:
        self.line, self._patterns, self._journal = line, patterns, journal
        self.names = list(dict.fromkeys(name for _, name, _, _ in journal.rows))
        self.troubles = {
            (version, EVERY): Trouble("it has no wheel for this machine on any Python from 3.7")
            for version in line.versions
            if not line.installable(version)
        }
        self._offers: dict[Side, Offer] = {}

    def known(self, stage: str, name: str) -> dict[Span, Row]:
        rows = self._journal.rows.items()
        return {(Version(key[2]), Version(key[3])): row for key, row in rows if key[:2] == (stage, name)}

    def trouble(self, version: Version, name: str) -> Trouble | None:
        found = filter(None, (self.troubles.get((version, each)) for each in (EVERY, name)))
        return min(found, key=lambda trouble: trouble.timed_out, default=None)

    def broken(self, name: str) -> set[Version]:
        """One that times out is not among them, since that is a finding."""
        troubles = {version: self.trouble(version, name) for version in self.line.versions}
        return {version for version, trouble in troubles.items() if trouble and not trouble.timed_out}

    def sides(self, span: Span) -> tuple[Side, Side] | None:
        """On the first Python that both resolve on. If there is none, the one at fault is set aside."""
        faults = []
        for python in self.line.pythons(*span)[:3]:
            found = []
            for version in span:
                try:
                    found.append(self.line.side(version, python))
                except Outage:
                    raise
                except PerfcoreError as error:
                    faults.append((version, error))
                    break
            else:
                return found[0], found[1]
        self._set_aside(faults[0][0], EVERY, Trouble(str(faults[0][1])))
        return None

    def measure(self, stage: str, due: Mapping[Span, Sequence[str]], rules: Rules) -> None:
        """As many of the spans as can share a sitting."""
        with ExitStack() as stack:
            table, matches = Table(stack), []
            for span, names in due.items():
                if not table.has_room():
                    break
                if not self.broken(EVERY).intersection(span) and (seats := self._seated(span, table, rules)):
                    found = (self._match(stage, span, name, seats, table.seats, rules) for name in names)
                    matches += [(span, match) for match in found if match]
            rows = rows_of([match for _, match in matches], table.seats, rules)
            for (span, match), row in zip(matches, rows, strict=True):
                if row.side:
                    reason = str(row.reason).removeprefix(f"{row.side}: ")
                    trouble = Trouble(reason, row.timed_out, row.verdict == "skipped")
                    self._set_aside(span[row.side == "new"], match.name, trouble)
                else:
                    self._record(stage, span, row)

    def _seated(self, span: Span, table: Table, rules: Rules) -> Pair | None:
        seats = []
        for version, side in zip(span, self.sides(span) or (), strict=False):
            try:
                seats.append(table.seat(side))
            except Outage:
                raise
            except PerfcoreError as error:
                self._set_aside(version, EVERY, Trouble(str(error)))
                return None
            if side not in self._offers:
                self._offers[side] = self._offer(version, table.seats[seats[-1]], rules)
                self.names += [name for name in self._offers[side] if name not in self.names]
            if version in self.broken(EVERY):
                return None
        return (seats[0], seats[1]) if seats else None

    def _offer(self, version: Version, seat: Seat, rules: Rules) -> Offer:
        try:
            offer = offer_of(seat, self._patterns, rules.timeout)
        except Failed as problem:
            # A slow import can be compared only once another version has shown what the cases are.
            hung = isinstance(problem, TimedOut) and bool(self.names)
            self._set_aside(version, EVERY, Trouble(str(problem), timed_out=hung))
            return {}
        except PerfcoreError:
            if not self.names:
                raise
            return {}
        if not (offer or self.names):
            raise PerfcoreError(
                "None of perfcore's cases can run there. Give a script, or choose cases with -b."
            )
        return offer

    def _match(
        self, stage: str, span: Span, name: str, pair: Pair, seats: Sequence[Seat], rules: Rules
    ) -> Match | None:
        if name == EVERY:
            return None
        offered = []
        for version, k in zip(span, pair, strict=True):
            hung = (version, EVERY) in self.troubles
            offers = [*self._offers.values()] if hung else [self._offers[seats[k].side]]
            entrant = next(
                (each[name] for each in offers if name in each), "the script does not define it there"
            )
            if isinstance(entrant, str):
                self._set_aside(version, name, Trouble(entrant, skipped=True))
            offered.append(replace(entrant, preload={}) if hung and isinstance(entrant, Entrant) else entrant)
        old, new = offered
        if isinstance(old, str) or isinstance(new, str) or self.broken(name).intersection(span):
            return None
        if any(self.trouble(version, name) for version in span):
            self._beside_timeout(stage, span, name, [(seats[pair[0]], old), (seats[pair[1]], new)], rules)
            return None
        return Match(name, (old, new), seats=pair)

    def _beside_timeout(
        self, stage: str, span: Span, name: str, ends: Sequence[tuple[Seat, Entrant]], rules: Rules
    ) -> None:
        """Each end runs alone. The ratio is then a bound: the time allowed over what the other took."""
        seconds: list[float | None] = []
        for version, (seat, entrant) in zip(span, ends, strict=True):
            try:
                known_to_hang = self.trouble(version, name) and stage == "scan"
                seconds.append(None if known_to_hang else _alone(seat, entrant, rules.timeout))
            except TimedOut as problem:
                self._set_aside(version, name, Trouble(str(problem), timed_out=True))
                seconds.append(None)
            except (Failed, Skipped) as problem:
                self._set_aside(version, name, Trouble(str(problem), skipped=isinstance(problem, Skipped)))
                return
        old, new = seconds
        limit = min(rules.timeout, ends[0][1].timeout or rules.timeout)
        bound = limit / (old or new or limit)
        if (old is None) == (new is None) or bound < 2:
            row = Row(name, "inconclusive", reason="both are near the timeout or past it; raise --timeout")
        elif old:
            row = Row(name, "slower", bound, low=bound, old_seconds=old)
        else:
            row = Row(name, "faster", 1 / bound, high=1 / bound, new_seconds=new)
        self._record(stage, span, replace(row, timed_out=True))

    def _record(self, stage: str, span: Span, row: Row) -> None:
        self._journal.add({(stage, row.name, *map(str, span)): row})
        ratio = f", {format_ratio(row.ratio)}" if row.ratio else ""
        say(f"{span[0]} to {span[1]}: {row.name}: {row.verdict}{ratio}")

    def _set_aside(self, version: Version, name: str, trouble: Trouble) -> None:
        if self.troubles.get((version, name)) != trouble:
            say(": ".join(filter(None, [str(version), name, trouble.reason])))
        self.troubles[version, name] = trouble


def _alone(seat: Seat, entrant: Entrant, timeout: float) -> float:
    """How long it takes to get ready and make its first call."""
    with closing(seat.start()) as worker, worker.fork(**entrant.preload), claimed(entrant.threads) as claim:
        start = time.monotonic()
        worker.ask("build", min(timeout, entrant.timeout or timeout), **entrant.build, cores=claim.cores)
        return time.monotonic() - start
