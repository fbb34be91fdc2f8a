"""The result of a comparison, and how it is shown."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from perfcore.analyses.question import Question
from perfcore.reports.model import Block, Paragraph, Report, Table
from perfcore.results.cases import CaseResult
from perfcore.sides.prepared import PreparedSide
from perfcore.stats.verdicts import RISK, SAME_WITHIN
from perfcore.support.units import counted, format_change, format_duration, format_number, format_seconds
from perfcore.timing.metrics import FIRST_CALL
from perfcore.timing.policy import SamplingPolicy

_HEADER = ["case", "old", "new", "ratio", "interval", "first calls", "verdict"]
_STATES = {"faster": "faster", "same": "the same", "inconclusive": "inconclusive", "skipped": "skipped"}


@dataclass(frozen=True)
class SideDescription:
    """A side as it ran. `settings` are its terms other than the environment."""

    name: str
    python: str
    packages: dict[str, str]
    settings: dict[str, str]

    @classmethod
    def of(cls, prepared: PreparedSide) -> "SideDescription":
        spec, environment = prepared.side.spec, prepared.environment
        settings = spec.subject.settings() | {
            k: str(getattr(spec.settings, k)) for k in ("device", "threads", "seed")
        }
        if spec.project:
            settings |= {"project": spec.project.folder.name, "commit": spec.project.commit or "working tree"}
        if settings.get("commit", "working tree") != "working tree":
            settings["commit"] = settings["commit"][:8]
        if spec.environment.newest:
            settings["newest"] = spec.environment.requirements[0]
        settings |= spec.settings.shown_variables()
        return cls(spec.title, environment.python_version, environment.packages, settings)


@dataclass(frozen=True)
class Comparison(Report):
    """Two sides, and a result for each case. With `strict`, an inconclusive case is an error."""

    old: SideDescription
    new: SideDescription
    cases: list[CaseResult]
    strict: bool
    question: Question
    policy: SamplingPolicy

    schema = 1
    confidence = 1 - RISK

    @property
    def threshold(self) -> float:
        return self.policy.threshold

    @property
    def first_call(self) -> bool:
        return self.policy.metric is FIRST_CALL

    @property
    def exit_status(self) -> int:
        found, unmeasured = {case.verdict for case in self.cases}, not any(case.pairs for case in self.cases)
        if "failed" in found or unmeasured or (self.strict and "inconclusive" in found):
            return 2
        return int("slower" in found)

    def as_json(self) -> dict[str, Any]:
        sides = {"old": asdict(self.old), "new": asdict(self.new), "cases": [c.as_json() for c in self.cases]}
        return (
            {"schema": 1}
            | sides
            | {k: getattr(self, k) for k in ("threshold", "first_call", "strict", "confidence")}
        )

    def differences(self) -> list[tuple[str, str | None, str | None]]:
        """What differs, and its value on each side: the Python, then settings, then packages."""
        old, new = ({"Python": side.python} | side.settings for side in (self.old, self.new))
        names = [*(old | new), *sorted(self.old.packages | self.new.packages)]
        old, new = self.old.packages | old, self.new.packages | new
        return [(name, old.get(name), new.get(name)) for name in names if old.get(name) != new.get(name)]

    def final_blocks(self) -> Iterator[Block]:
        yield Paragraph(f"old: {self.old.name}\nnew: {self.new.name}")
        rows = [[name, *("-" if v is None else v for v in values)] for name, *values in self.differences()]
        same = Paragraph("The sides have the same Python, packages and settings.")
        yield Table(["what differs", "old", "new"], rows) if rows else same

    def blocks(self) -> Iterator[Block]:
        yield from self.result_blocks()
        yield Paragraph(self._conclusion(), "strong")
        for purpose, command in self._next_commands():
            yield from (Paragraph(purpose), Paragraph(command, "code"))

    def result_blocks(self) -> Iterator[Block]:
        """All but the conclusion."""
        yield from self.final_blocks()
        rows = [
            row
            for case in self.cases
            for row in (
                case,
                *(replace(part, name=f"{case.name}: {part.name}") for part in case.part_results),
            )
        ]
        yield Table(_HEADER, list(map(self._cells, rows)), ["old", "new", "ratio"], ["first calls"])
        if any(case.pairs for case in self.cases):
            what = (
                "the time of a whole run" if len(rows) > len(self.cases) else self.policy.metric.description
            )
            least, same = (
                format_number(100 * each) for each in (self.threshold, max(SAME_WITHIN, self.threshold))
            )
            yield Paragraph(
                f"Old and new are {what}, and the ratio is new / old. There is a {RISK:.0%} chance at most that any "
                f"interval misses its true ratio. Slower or faster means by over {least}%; same, within {same}%.",
                "faint",
            )
        for case in self.cases:
            yield from (Paragraph(f"{case.name}: {warning}", "warning") for warning in case.warnings)
            if case.traceback:
                yield from (
                    Paragraph(f"{case.name} failed on the {case.side} side:"),
                    Paragraph(case.traceback, "code"),
                )

    def _cells(self, case: CaseResult) -> list[str]:
        values = (
            self.policy.metric.format(each) if each else "" for each in (case.old_seconds, case.new_seconds)
        )
        first_calls = ", ".join(map(format_seconds, filter(None, [case.old_first_call, case.new_first_call])))
        return [case.name, *values, *case.ratio_cells(), first_calls, case.verdict_cell()]

    def _having(self, verdict: str) -> list[CaseResult]:
        """The cases with that verdict, the largest change first."""
        found = (case for case in self.cases if case.verdict == verdict)
        return sorted(found, key=lambda case: -max(case.ratio or 1, 1 / (case.ratio or 1)))

    def _conclusion(self) -> str:
        total, slower = len(self.cases), self._having("slower")
        if total == 1:
            (case,) = self.cases
            states = {"same": "is the same on both sides", "failed": "failed", "skipped": "was skipped"}
            state = states.get(str(case.verdict), "has no verdict yet")
            return f"{case.name} {f'is {format_change(case.ratio or 1)}' if case.verdict in ('slower', 'faster') else state}."
        counts = {words: len(self._having(verdict)) for verdict, words in _STATES.items()}
        others = [
            f"{count} {'is' if count == 1 else 'are'} {words}" for words, count in counts.items() if count
        ]
        others += [f"{len(failed)} failed"] if (failed := self._having("failed")) else []
        if not slower:
            return f"None of {counted(total, 'case')} is shown to be slower: {', '.join(others)}."
        worst = f"{slower[0].name}, {format_change(slower[0].ratio or 1)}"
        verb = f"is slower: {worst}" if len(slower) == 1 else f"are slower; the worst is {worst}"
        return f"{len(slower)} of {total} cases {verb}." + f" Of the rest, {', '.join(others)}." * bool(
            others
        )

    def _next_commands(self) -> Iterator[tuple[str, str]]:
        question, metric = self.question, self.policy.metric
        limits = ["--threshold", f"{format_number(100 * self.threshold)}%"] * (self.threshold != 0.02)
        measured = ["--metric", metric.name.replace("_", "-")] * (not metric.in_turns)
        if failed := self._having("failed"):
            side = question.sides[failed[0].side == "new"]
            yield (
                "To run that side alone, without timing it:",
                replace(question, sides=[]).command("check", "-r", side or "current"),
            )
        elif (changed := self._having("slower") or self._having("faster")) and metric.in_turns:
            about = question.only(changed[0].name) if self.cases[1:] else question
            yield "To see why:", about.command("explain", *limits)
        elif self._having("inconclusive") and all(case.final for case in self.cases):
            budget = format_duration(max(4 * self.policy.budget, 60))
            yield "To sample for longer:", question.command("compare", *limits, *measured, "--budget", budget)
        elif self._having("same") or changed:
            yield (
                "To see where the new side's time goes:",
                replace(question, sides=question.sides[1:]).command("explain"),
            )
