"""Writing a case's measured or reused value to the result file of a commit."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from perfcore.analyses.history.series import HistoryCase
from perfcore.analyses.history.stored import StoredHistory
from perfcore.results.cases import CaseResult
from perfcore.results.history_files import Entry, Slot
from perfcore.results.metrics import TRACK
from perfcore.results.notes import Notes
from perfcore.results.pairings import Pairing


@dataclass(frozen=True)
class Outcome:
    """The outcome of a case at a commit: either a measured `result`, or a value reused from another commit.

    `source` is the commit whose value is reused. `anchor` is the reference commit that the result was timed
    against, or None if the commit was timed alone.
    """

    commit: str
    case: HistoryCase
    inputs: str
    result: CaseResult | None = None
    anchor: str | None = None
    source: str | None = None

    @property
    def status(self) -> str:
        if not self.result:
            return "reused"
        # Such a value says nothing about the commit. It counts as failed, so that the next run repeats it.
        if self.result.lacked_cores or (self.result.verdict == "inconclusive" and not self.result.old_value):
            return "failed"
        return str(self.result.verdict) if self.result.verdict in ("skipped", "failed") else "measured"


def record(
    history: StoredHistory, outcomes: Sequence[Outcome], installed: Mapping[str, Notes], words: Sequence[str]
) -> None:
    """Write each measurement in `outcomes` to the result file of its commit.

    If a commit was timed against a reference commit, its stored value is the measured ratio times
    the value of the reference. That value is read just before writing, since another perfcore
    process may have changed it.
    """
    by_commit = defaultdict(list)
    for each in outcomes:
        by_commit[each.commit].append(each)
    for commit, own in by_commit.items():
        others = {other for each in own if (other := each.anchor or each.source)}
        with history.files.changing(commit, *others):
            entries = {slot: entry for each in own for slot, entry in _entries(history, each).items()}
            sources = (history.files.notes(each.source) for each in own if each.source)
            notes = installed.get(commit) or next(sources, Notes())
            reasons = {each.case.name: _reason(history, each) for each in own}
            depth = history.graph.depths.get(commit, 0)
            notes = replace(notes, reasons=reasons, depth=depth, words=list(words))
            history.files.write(commit, history.graph.date(commit), entries, notes)


def _reason(history: StoredHistory, outcome: Outcome) -> str:
    if outcome.result:
        return outcome.result.cause if outcome.status != "measured" else ""
    return history.files.notes(outcome.source or "").reasons.get(outcome.case.name, "")


def _entries(history: StoredHistory, outcome: Outcome) -> dict[Slot, Entry]:
    case = outcome.case
    result = outcome.result
    if outcome.source:
        return {
            slot: _reused_entry(history.entry(outcome.source, slot), outcome.source) for slot in case.slots
        }
    if outcome.status == "failed" or not result:
        return dict.fromkeys(case.slots, Entry(None))
    if outcome.status == "skipped":
        skipped = Entry.of(Pairing(math.nan, inputs=outcome.inputs))
        return {**dict.fromkeys(case.figures, Entry(math.nan)), case.slot: skipped}
    entries = {}
    for slot in case.figures:
        figure = result.figures.get(slot.benchmark)
        pairing = _pairing(history, figure, outcome.anchor, slot) if figure else None
        entries[slot] = Entry.of(pairing) if pairing and not math.isnan(pairing.value) else Entry(math.nan)
    main = _pairing(history, result, outcome.anchor, case.slot)
    cores = None if case.known else result.cores
    return entries | {case.slot: Entry.of(replace(main, inputs=outcome.inputs, cores=cores))}


def _pairing(history: StoredHistory, result: CaseResult, anchor: str | None, slot: Slot) -> Pairing:
    raw = math.nan if result.new_value is None else result.new_value
    if result.exact or result.metric == TRACK.name:
        # A count that has been through a logarithm has rounding errors in its last digits.
        raw = float(f"{raw:.12g}")
    scale = history.entry(anchor, slot).number if anchor else None
    if not (scale and scale > 0 and result.estimate and not result.exact):
        return Pairing(raw, raw, anchor if result.pairs else None)
    ratio, low, high = (each and float(f"{each:.6g}") for each in vars(result.estimate).values())
    return Pairing(raw, raw, anchor, None, ratio, low, high, result.pairs).scaled_to(scale)


def _reused_entry(entry: Entry, source: str) -> Entry:
    if not (pairing := entry.pairing):
        return entry
    pairing = replace(pairing, reused=pairing.reused or source, check=None, drift=None)
    if not pairing.anchor and entry.number:
        return Entry.of(replace(pairing, anchor=source, anchor_value=pairing.value, ratio=1))
    return Entry.of(pairing)
