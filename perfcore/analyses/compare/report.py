"""The result of a comparison, and how it is shown."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from perfcore.analyses.compare.conclusion import conclusion, doubtful_cases
from perfcore.analyses.question import Question
from perfcore.releases.periods import undated_warning
from perfcore.reports.model import Block, Paragraph, RatioRow, Report, Table
from perfcore.results.cases import UNREACHED, CaseResult
from perfcore.results.metrics import FIRST_CALL
from perfcore.sides.prepared import PreparedSide
from perfcore.sides.protection import written_files_message
from perfcore.stats.verdicts import RISK
from perfcore.support.progress import run_warnings
from perfcore.support.units import counted, first_few, format_seconds, in_words
from perfcore.timing.policy import SamplingPolicy

_HEADER = ["case", "old", "new", "ratio", "interval", "verdict"]
_SIDE_NAMES = {"project=.": "your working tree"}
_MOST_IN_A_SENTENCE = 3
# Of more timed cases than this, the worst come first, and those that are the same get no row.
MOST_ROWS = 12


@dataclass(frozen=True)
class SideDescription:
    """A description of a side as it was run. `settings` are options such as the number of threads.

    `undated` lists the packages that have no upload date on the index. They may be newer than the cutoff date
    for which the side's versions were resolved.
    """

    name: str
    python: str
    packages: dict[str, str]
    settings: dict[str, str]
    undated: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, prepared: PreparedSide) -> "SideDescription":
        spec = prepared.side.spec
        environment = prepared.environment
        undated = list(prepared.side.undated)
        python = environment.python_version
        settings = spec.shown_settings()
        return cls(spec.title, python, environment.packages, settings, undated)


@dataclass(frozen=True)
class Comparison(Report):
    """The report of `perfcore compare`: the two sides, and a result for each case.

    With `strict`, an inconclusive case is an error. `written` lists the files that the benchmarks wrote.
    Those writes went to temporary copies, not to the user's files. `warnings` apply to the whole run.
    """

    old: SideDescription
    new: SideDescription
    cases: list[CaseResult]
    question: Question
    policy: SamplingPolicy
    strict: bool = False
    written: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=run_warnings.copy)
    # Files of the suite that differ from the old commit's, and that both sides take from the working tree.
    edited_suite: list[str] = field(default_factory=list)

    confidence = 1 - RISK

    @property
    def threshold(self) -> float:
        return self.policy.threshold

    @property
    def first_call(self) -> bool:
        return self.policy.metric is FIRST_CALL

    @property
    def moved_packages(self) -> int:
        old = self.old.packages
        new = self.new.packages
        return sum(old.get(name) != new.get(name) for name in old | new)

    @property
    def exit_status(self) -> int:
        if self.has_failures or (self.strict and any(case.verdict == "inconclusive" for case in self.cases)):
            return 2
        if any(case.is_regression for case in self.cases):
            return 1
        return 2 if doubtful_cases(self.cases, self.policy) else 0

    @property
    def has_failures(self) -> bool:
        """Whether a case has failed, or no case could be judged.

        An empty list of cases is not a failure, since one shard of a split run may get no cases.
        """
        is_judged = any(case.pairs or case.basis == UNREACHED or case.only_new for case in self.cases)
        return any(case.verdict == "failed" for case in self.cases) or bool(self.cases and not is_judged)

    def data(self) -> dict[str, Any]:
        found = {"old": asdict(self.old), "new": asdict(self.new), "cases": [c.as_json() for c in self.cases]}
        return found | {
            k: getattr(self, k)
            for k in ("threshold", "first_call", "strict", "confidence", "written", "warnings")
        }

    def differences(self) -> list[tuple[str, str | None, str | None]]:
        """Return each difference between the two sides, as its name, its old value and its new value.

        The Python version comes first, then the settings, and then the packages.
        """
        old, new = ({"Python": side.python} | side.settings for side in (self.old, self.new))
        names = [*(old | new), *sorted(self.old.packages | self.new.packages)]
        old = self.old.packages | old
        new = self.new.packages | new
        return [(name, old.get(name), new.get(name)) for name in names if old.get(name) != new.get(name)]

    def blocks(self) -> Iterator[Block]:
        """Yield the conclusion first, then the measurements, and last the command to try next."""
        answer, *hints = self.conclusion()
        yield answer
        yield from self.result_blocks()
        yield from hints

    def ratios(self) -> list[RatioRow]:
        timed = [case for case in self.cases if case.basis != UNREACHED]
        return [
            RatioRow(row.name, row.ratio, row.low or row.ratio, row.high or row.ratio, row.verdict or "")
            for case in _worth_a_row(timed)
            for row in case.rows
            if row.ratio
        ]

    def conclusion(self) -> Iterator[Paragraph]:
        return conclusion(self.cases, self.question, self.policy, self.moved_packages)

    def result_blocks(self) -> Iterator[Block]:
        """Yield the table of verdicts, a description of each side, and any warnings and tracebacks."""
        timed = [case for case in self.cases if case.basis != UNREACHED]
        shown = _worth_a_row(timed)
        if rows := [_cells(row) for case in shown for row in case.rows]:
            yield Table(_HEADER, rows, ["old", "new", "ratio"])
        if folded := _cases_without_a_row(len(timed) - len(shown), len(self.cases) - len(timed)):
            yield Paragraph(folded)
        yield from self.side_blocks(_how_measured(timed))
        if self.written:
            yield Paragraph(written_files_message(self.written))
        for case in self.cases:
            yield from (Paragraph(f"{case.name}: {warning}", "warning") for warning in case.warnings)
            if case.traceback:
                yield Paragraph(f"{case.name} failed on the {case.side} side:", code=case.traceback)

    def side_blocks(self, more: str = "") -> Iterator[Block]:
        """Yield report blocks that name the two sides and say how they differ.

        The text `more` is appended to the first paragraph.
        """
        differences = [(name, old or "none", new or "none") for name, old, new in self.differences()]
        old_name, new_name = (_SIDE_NAMES.get(each.name, each.name) for each in (self.old, self.new))
        sentences = [f"The sides are {old_name} (old) and {new_name} (new)."]
        if not differences:
            sentences.append("They have the same Python, packages and settings.")
        elif len(differences) <= _MOST_IN_A_SENTENCE:
            listed = in_words(f"{name} ({old} to {new})" for name, old, new in differences)
            sentences.append(f"They differ in {listed}.")
        yield Paragraph(" ".join([*sentences, more]).strip(), "faint")
        if len(differences) > _MOST_IN_A_SENTENCE:
            yield Table(["what differs", "old", "new"], differences)
        if self.edited_suite:
            files = first_few(self.edited_suite, 3)
            yield Paragraph(
                f"Both sides run your script as it is now, so the edits in {files} are not compared."
            )
        if undated := sorted({*self.old.undated, *self.new.undated}):
            yield Paragraph(undated_warning(undated), "warning")


def _how_measured(timed: list[CaseResult]) -> str:
    return " ".join([*_cores_used(timed), *_calls_covered(timed)])


def _cores_used(timed: list[CaseResult]) -> Iterator[str]:
    """Yield sentences that say how many cores the cases ran on, and which cases ran as with --plain."""
    groups = defaultdict(list)
    for case in timed:
        if case.cores and not case.lacked_cores:
            groups[case.cores, case.plain].append(case)
    for (cores, plain), cases in groups.items():
        way = f"{counted(cores, 'core')}, in plain runs" if plain else counted(cores, "core")
        if len(timed) == 1:
            yield f"The ratio is from {counted(cases[0].pairs, 'pair')} of processes on {way}."
        elif len(cases) == len(timed):
            yield f"Each case had {way}."
        else:
            yield f"{first_few([case.name for case in cases], 3)} had {way}."


def _calls_covered(timed: list[CaseResult]) -> Iterator[str]:
    """Yield a sentence on how many consecutive calls were timed for the cases judged "same".

    The sentence warns that a rarer cost would be missed: timing 100 calls may not show a pause that
    comes every 1,000 calls. It quotes the case with the fewest calls.
    """
    same = [case for case in timed if case.verdict == "same" and case.low and case.watched_calls]
    if not same:
        return
    fewest = min(same, key=lambda case: case.watched_calls or 0)
    calls = fewest.watched_calls or 0
    seconds = format_seconds(calls * (fewest.new_value or 0), 2)
    at_least = "at least " if len(same) > 1 else ""
    yield f"Same covers {at_least}{calls:,} calls in a row ({seconds}); a rarer cost would not show."


def _cells(case: CaseResult) -> list[str]:
    values = ["" if each is None else case.measured.format(each) for each in (case.old_value, case.new_value)]
    return [case.name, *values, *case.ratio_cells(), case.verdict_cell()]


def _worth_a_row(timed: list[CaseResult]) -> list[CaseResult]:
    """Return the cases to show in the table. If there are only a few, all are shown.

    Otherwise the cases with the verdict "same" are left out, and the worst slowdown comes first.
    """
    if len(timed) <= MOST_ROWS:
        return timed
    others = (case for case in timed if any(row.verdict != "same" for row in case.rows))
    return sorted(others, key=lambda case: (case.verdict != "slower", -(case.ratio or 1)))


def _cases_without_a_row(same: int, unreached: int) -> str:
    """Return a line that counts the cases left out of the table, by the reason for leaving them out."""
    sentences = []
    if same:
        sentences.append(f"Timed and the same: {counted(same, 'case')}, which --json lists.")
    if unreached:
        sentences.append(
            f"The change does not reach {counted(unreached, 'case')}. Add --all-cases to time every case."
        )
    return " ".join(sentences)
