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
from perfcore.sides.protection import sentence_on
from perfcore.stats.verdicts import RISK, SAME_WITHIN
from perfcore.support.progress import run_warnings
from perfcore.support.units import counted, first_few, format_percent, format_seconds
from perfcore.timing.policy import SamplingPolicy

_HEADER = ["case", "old", "new", "ratio", "interval", "first calls", "verdict"]
# Of more timed cases than this, the worst come first, and those that are the same get no row.
MOST_ROWS = 12


@dataclass(frozen=True)
class SideDescription:
    """A side as it ran. `settings` are its terms other than the environment.

    `undated` are its packages that may be later than its period, since the index gives them no date.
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
    """Two sides, and a result for each case. With `strict`, an inconclusive case is an error.

    `written` are the files that the code wrote, each time to a copy. `warnings` are those of the whole run.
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
        """Whether a case has failed, or none could be judged. A shard may have been given no case."""
        is_judged = any(case.pairs or case.basis == UNREACHED or case.only_new for case in self.cases)
        return any(case.verdict == "failed" for case in self.cases) or bool(self.cases and not is_judged)

    def data(self) -> dict[str, Any]:
        found = {"old": asdict(self.old), "new": asdict(self.new), "cases": [c.as_json() for c in self.cases]}
        return found | {
            k: getattr(self, k)
            for k in ("threshold", "first_call", "strict", "confidence", "written", "warnings")
        }

    def differences(self) -> list[tuple[str, str | None, str | None]]:
        """What differs, and its value on each side: the Python, then settings, then packages."""
        old, new = ({"Python": side.python} | side.settings for side in (self.old, self.new))
        names = [*(old | new), *sorted(self.old.packages | self.new.packages)]
        old = self.old.packages | old
        new = self.new.packages | new
        return [(name, old.get(name), new.get(name)) for name in names if old.get(name) != new.get(name)]

    def settled_blocks(self) -> Iterator[Block]:
        yield Paragraph(f"old: {self.old.name}\nnew: {self.new.name}")
        if rows := [["-" if cell is None else cell for cell in row] for row in self.differences()]:
            yield Table(["what differs", "old", "new"], rows)
        else:
            yield Paragraph("The sides have the same Python, packages and settings.")
        if self.edited_suite:
            files = first_few(self.edited_suite, 3)
            yield Paragraph(
                f"Both sides run your suite as it is now, so the edits in {files} are not compared."
            )
        if undated := sorted({*self.old.undated, *self.new.undated}):
            yield Paragraph(undated_warning(undated), "warning")

    def blocks(self) -> Iterator[Block]:
        yield from self.result_blocks()
        yield from self.conclusion()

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
        """The sides, the table of verdicts, and any warnings and tracebacks."""
        yield from self.settled_blocks()
        timed = [case for case in self.cases if case.basis != UNREACHED]
        shown = _worth_a_row(timed)
        if rows := [self._cells(row) for case in shown for row in case.rows]:
            yield Table(_HEADER, rows, ["old", "new", "ratio"], optional=["first calls"])
        if folded := _on_folded(len(timed) - len(shown), len(self.cases) - len(timed)):
            yield Paragraph(folded)
        metric = self.policy.metric
        steps = {bool(case.watched_calls) for case in timed if case.pairs and metric.in_turns}
        least = format_percent(self.threshold)
        same = format_percent(max(SAME_WITHIN, self.threshold))
        what = "the time in one run of the program" if False in steps else metric.description
        what += ", or of one call after warm-up" if len(steps) == 2 else ""
        if any(case.metric != metric.name for case in self.cases):
            what = "what each benchmark measures"
        legend = (
            f"Old and new give {what}; the ratio is new / old. {metric.more.capitalize()} or {metric.less} "
            f"means a change of over {least} whose interval excludes 1, and same an interval within {same} "
            f"of 1. The chance that any interval here misses its true ratio is {RISK:.0%} at most."
        )
        if self.policy.thresholds:
            legend += " Some cases have thresholds of their own, from [tool.perfcore]."
        if any(case.pairs for case in shown):
            yield Paragraph(legend + self._period_covered(), "faint")
        if cores := self._cores_used():
            yield Paragraph(cores, "faint")
        if self.written:
            yield Paragraph(sentence_on(self.written))
        for case in self.cases:
            yield from (Paragraph(f"{case.name}: {warning}", "warning") for warning in case.warnings)
            if case.traceback:
                yield Paragraph(f"{case.name} failed on the {case.side} side:", code=case.traceback)

    def _cores_used(self) -> str:
        """Return a sentence for each group of cases that ran in one way, on one number of cores."""
        groups = defaultdict(list)
        timed = [case for case in self.cases if case.basis != UNREACHED]
        for case in timed:
            if case.cores and not case.lacked_cores:
                groups[case.cores, case.plain].append(case.name)
        sentences = []
        for (cores, plain), names in groups.items():
            which = first_few(names, 3)
            if len(names) == len(timed):
                which = "Each case" if names[1:] else "It"
            sentences.append(f"{which} had {counted(cores, 'core')}{', in plain runs' if plain else ''}.")
        return " ".join(sentences)

    def _period_covered(self) -> str:
        """How rare a cost `same` would have shown, going by the case with the fewest calls."""
        same = [case for case in self.cases if case.verdict == "same" and case.low and case.watched_calls]
        if not (least := min(same, key=lambda case: case.watched_calls or 0, default=None)):
            return ""
        calls = least.watched_calls or 0
        which = f" of {least.name}, the fewest" if len(same) > 1 else ""
        seconds = format_seconds(calls * (least.new_value or 0), 2)
        return f" Same covers {calls:,} calls in a row ({seconds}){which}; a rarer cost would not show."

    def _cells(self, case: CaseResult) -> list[str]:
        shown = case.measured.format
        values = ["" if each is None else shown(each) for each in (case.old_value, case.new_value)]
        first_calls = ", ".join(map(format_seconds, filter(None, [case.old_first_call, case.new_first_call])))
        first_calls = first_calls if case.old_seconds else ""
        return [case.name, *values, *case.ratio_cells(), first_calls, case.verdict_cell()]


def _worth_a_row(timed: list[CaseResult]) -> list[CaseResult]:
    if len(timed) <= MOST_ROWS:
        return timed
    others = (case for case in timed if any(row.verdict != "same" for row in case.rows))
    return sorted(others, key=lambda case: (case.verdict != "slower", -(case.ratio or 1)))


def _on_folded(same: int, unreached: int) -> str:
    """Return the line that stands for the cases without a row."""
    sentences = []
    if same:
        sentences.append(f"Timed and the same: {counted(same, 'case')}, which --json lists.")
    if unreached:
        sentences.append(
            f"Not reached by the change: {counted(unreached, 'case')}, which --all-cases would time."
        )
    return " ".join(sentences)
