"""The result of `perfcore blame`, and its rendering as a report."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from perfcore.analyses.blame.comparisons import Span
from perfcore.analyses.blame.pins import ESTIMATE_KEYS, MeasuredPin
from perfcore.analyses.blame.proof import Proof
from perfcore.analyses.blame.releases import SlowReleases
from perfcore.analyses.compare.report import Comparison
from perfcore.reports.model import Block, FlameBox, Paragraph, RatioRow, Report, Table
from perfcore.results.cases import CaseResult
from perfcore.results.metrics import TIME
from perfcore.sides.upgrade import Suspect
from perfcore.support.units import counted, first_few

_MOST_NAMED = 12


@dataclass(frozen=True)
class Culprit:
    """A package, or another difference between the sides, that was found to change a case's time.

    `span` holds two environments that differ only in this culprit, and `result` compares them.
    `together` lists the packages that must change version with it. `only_with` lists the packages
    whose new versions must be present for the slowdown to appear.
    """

    suspect: Suspect
    span: Span
    result: CaseResult
    together: list[str]
    only_with: list[str] = field(default_factory=list)
    releases: SlowReleases | None = None
    proof: Proof | None = None

    def as_json(self) -> dict[str, Any]:
        found = asdict(self.suspect) | self.result.as_json(("ratio", "low", "high"))
        found |= {"with": self.together, "only_with": self.only_with} | (self.proof or Proof()).as_json()
        return found | {key: self.releases and getattr(self.releases, key) for key in ("since", "fixed_in")}

    def cells(self) -> list[str]:
        notes = []
        if self.together:
            notes.append(f"moves together with {', '.join(self.together)}")
        if self.only_with:
            notes.append(f"only with the new {' and '.join(self.only_with)}")
        versions = [self.suspect.old or "-", self.suspect.new or "-"]
        word = self.result.measured.word_for(self.result.verdict) or ""
        return [self.suspect.package, *versions, *self.result.ratio_cells(), "; ".join([word, *notes])]

    def sentence(self) -> str:
        suspect = self.suspect
        releases = self.releases
        what = str(suspect)[:1].upper() + str(suspect)[1:]
        result = self.result
        if releases:
            what = f"{suspect.package} {releases.since}"
            result = releases.result
            if releases.unmeasured:
                what += f" (or {', '.join(releases.unmeasured)}, which could not be run)"
        others = f", with {', '.join(self.together)}," if self.together else ""
        only = f" beside the new {' and '.join(self.only_with)}" if self.only_with else ""
        fixed = f", and {releases.fixed_in} fixed that" if releases and releases.fixed_in else ""
        return f"{what}{others} made it {result.change}{only}{fixed}."


@dataclass(frozen=True)
class Blamed:
    """The findings of `perfcore blame` for one case.

    - `culprits` are the differences between the sides, usually packages, that cause the slowdown.
    - `partners` are packages that must also be upgraded for a culprit's slowdown to appear.
    - `cleared` names the differences that were ruled out. `not_loaded` names those among them that the case
      never loads.
    - `remainder` compares the old side with a copy of the new side in which the culprits are reverted.
    """

    result: CaseResult
    culprits: list[Culprit] = field(default_factory=list)
    partners: list[Culprit] = field(default_factory=list)
    speed_ups: list[Culprit] = field(default_factory=list)
    cleared: list[str] = field(default_factory=list)
    not_loaded: list[str] = field(default_factory=list)
    not_cleared: list[str] = field(default_factory=list)
    remainder: CaseResult | None = None
    pin: MeasuredPin | None = None
    mixtures: int = 0
    notes: list[str] = field(default_factory=list)

    @property
    def unaccounted(self) -> float | None:
        """The fraction of the slowdown that remains when the culprits are reverted."""
        if self.result.verdict != "slower" or not (self.result.ratio and self.remainder):
            return None
        left = (self.remainder.ratio or 1) - 1 if self.remainder.verdict != "same" else 0
        return min(max(left / (self.result.ratio - 1), 0), 1)

    def as_json(self) -> dict[str, Any]:
        found = {
            key: getattr(self, key) for key in ("cleared", "not_loaded", "unaccounted", "mixtures", "notes")
        }
        found["culprits"] = [each.as_json() for each in (*self.culprits, *self.partners)]
        found["speed_ups"] = [each.as_json() for each in self.speed_ups]
        found["remainder"] = self.remainder and self.remainder.as_json(ESTIMATE_KEYS)
        return self.result.as_json() | found | {"pin": self.pin and self.pin.as_json()}

    def blocks(self, whole_patch: bool = False) -> Iterator[Block]:
        yield Paragraph(self.result.name, "heading")
        if rows := [each.cells() for each in (*self.culprits, *self.partners, *self.speed_ups)]:
            yield Table(["what changed", "old", "new", "ratio", "interval", "verdict"], rows, ["ratio"])
        if summary := " ".join(self._summary_sentences()):
            yield Paragraph(summary)
        yield from (Paragraph(note, "warning") for note in self.notes)
        if self.culprits:
            yield Paragraph(self.conclusion(), "strong")
        if self.pin:
            yield Paragraph(_measured(self.pin), "faint")
        for proof in filter(None, (each.proof for each in self.culprits)):
            yield from proof.blocks(whole_patch)
            yield Paragraph(proof.sentence(), "strong" if proof.functions else "plain")

    def conclusion(self) -> str:
        """Return the sentences that say what made the case slower, and which version pins avoid that."""
        sentences = [each.sentence() for each in self.culprits]
        if pin := self.pin:
            changes = [f"`{' '.join(pin.requirements)}`"] if pin.requirements else []
            if pin.remove:
                changes.append(f"removing {', '.join(pin.remove)}")
            restores = pin.against_old.verdict in ("same", "faster")
            effect = "restores the old speed" if restores else f"makes the new side {pin.against_new.change}"
            others = "upgrade" if pin.kept == 1 else f"{pin.kept} upgrades"
            said = f"{' and '.join(changes) or 'Going back'} {effect}"
            if pin.kept:
                said += f", with the other {others} kept"
            sentences.append(f"{said[0].upper()}{said[1:]}.")
        return " ".join(sentences)

    def _summary_sentences(self) -> Iterator[str]:
        if unused := first_few(self.not_loaded, _MOST_NAMED):
            yield f"These are ruled out, since the case never loads them: {unused}."
        if measured := [name for name in self.cleared if name not in self.not_loaded]:
            mixtures = counted(self.mixtures, "mixture")
            yield f"Measuring {mixtures} of the two sides cleared {first_few(measured, _MOST_NAMED)}."
        if self.not_cleared:
            yield f"It is not known whether {first_few(self.not_cleared, _MOST_NAMED)} played a part."
        if not self.culprits:
            if self.result.verdict == "slower":
                yield "No single change accounts for the difference."
        elif (left := self.remainder) and left.estimate:
            ratio, interval = left.ratio_cells()
            rest = self._what_is_left(left)
            yield f"With the culprits reverted, the ratio to the old side is {ratio} ({interval}){rest}."

    def _what_is_left(self, left: CaseResult) -> str:
        if self.unaccounted is None or not (left.high and self.result.ratio):
            return ""
        if left.verdict == "inconclusive":
            most = min((left.high - 1) / (self.result.ratio - 1), 1)
            return f", so up to {max(most, 0.01):.0%} of the difference may be unaccounted for"
        part = f"{self.unaccounted:.0%} of the difference" if self.unaccounted else "nothing"
        return f", so {part} is unaccounted for"


def _measured(pin: MeasuredPin) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in pin.versions.items())
    results = {"new": pin.against_new, "old": pin.against_old}
    ratios = [
        f"{r.ratio_cells()[0]} times as long as on the {side} side ({r.ratio_cells()[1]})"
        for side, r in results.items()
        if r.ratio
    ]
    return f"With {versions or 'that change'}, the case takes {', and '.join(ratios)}."


@dataclass(frozen=True)
class Blame(Report):
    """The report of `perfcore blame`: the comparison of the two sides, and the findings for each case.

    `finished` is the number of cases, from the start of `cases`, whose findings are final.
    """

    comparison: Comparison
    cases: list[Blamed]
    finished: int | None = None

    @property
    def exit_status(self) -> int:
        return self.comparison.exit_status

    def data(self) -> dict[str, Any]:
        return self.comparison.data() | {"cases": [case.as_json() for case in self.cases]}

    def ratios(self) -> list[RatioRow]:
        return self.comparison.ratios()

    def graphs(self) -> dict[str, FlameBox]:
        return {
            f"{case.result.name} with the new {each.suspect.package}": each.proof.graph
            for case in self.cases
            for each in case.culprits
            if each.proof and each.proof.graph
        }

    def settled_blocks(self) -> Iterator[Block]:
        if self.finished is not None:
            yield from self.result_blocks(self.cases[: self.finished])

    def blocks(self) -> Iterator[Block]:
        yield from self.result_blocks(self.cases)
        guilty = [case.result for case in self.cases if case.culprits]
        if not (guilty or any(case.result.verdict == "slower" for case in self.cases)):
            conclusion = list(self.comparison.conclusion())
            yield from conclusion[:1] if self.exit_status == 0 else conclusion
        elif timed := [each for each in guilty if each.measured is TIME]:
            question = self.comparison.question
            question = question.only(timed[0].name) if self.cases[1:] else question
            yield Paragraph("To see why:", code=question.command("explain"))

    def result_blocks(self, cases: Sequence[Blamed], whole_patch: bool = False) -> Iterator[Block]:
        yield from self.comparison.result_blocks()
        for case in cases:
            if case.culprits or (case.result.verdict == "slower" and case.remainder):
                yield from case.blocks(whole_patch)
