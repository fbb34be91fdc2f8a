"""The report of `perfcore run`.

It shows the newest results (or the time ratios between framework releases), the commits at
which the speed changed, and links to the generated website.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from perfcore.analyses.history.series import HistoryCase
from perfcore.analyses.history.series_run import SeriesRun
from perfcore.analyses.history.spans import CaseHistory, ValueSpan
from perfcore.environments.commit_graph import CommitGraph
from perfcore.reports.model import Block, Paragraph, Report, Table
from perfcore.results.history_files import Slot
from perfcore.results.surveys import Link
from perfcore.support.units import counted, format_change, format_ratio

# More would not fit one screen. --json and the site have them all.
_MAX_ROWS = 20
_MAX_NOTES = 5
_LONGEST_SUBJECT = 50
_LONGEST_TITLE = 40
# A value gets a warning if its interval reaches further than this fraction from it.
_WIDE_MARGIN = 0.08


@dataclass
class HistoryReport(Report):
    """The report of `perfcore run` on the requested `commits`.

    `runs` has an entry for each environment in which measuring has started. The values are read from the
    result files.
    """

    graph: CommitGraph
    commits: Sequence[str]
    runs: list[SeriesRun] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    pages: list[Path] = field(default_factory=list)
    closing: str = ""
    shows_values: bool = True

    def blocks(self) -> Iterable[Block]:
        if self.shows_values and self.links:
            yield from self._between_releases()
        elif self.shows_values:
            yield from self._newest_values()
        yield from self._steps()
        for warning in [*self._wide_interval_warnings(), *_truncated(self._case_warnings())]:
            yield Paragraph(warning, "warning")
        for title, page in zip(["The site:", "This machine's pages:"], self.pages, strict=False):
            yield Paragraph(title, code=page.as_uri())
        if self.closing:
            yield Paragraph(self.closing)

    def data(self) -> dict[str, Any]:
        cases = [
            row
            for commit in self.commits
            for run in self.runs
            for case in run.series.cases
            if (row := _case_row(run, commit, case))
        ]
        confirmed = [span for span in self._spans() if span.check and span.check.is_step]
        return {
            "cases": cases,
            "steps": [self._step_row(span) for span in confirmed if not span.is_drift],
            "drifts": [self._step_row(span) for span in confirmed if span.is_drift],
            "ratios": [link.flat() for link in self.links],
            "site": str(self.pages[0]) if self.pages else None,
        }

    def errors(self) -> list[str]:
        failures: dict[tuple[str, str, str], list[str]] = defaultdict(list)
        for run in self.runs:
            for each in run.outcomes.values():
                # The search for a step also tries commits that were not requested. They may fail quietly.
                if each.result and each.status == "failed" and each.commit in self.commits:
                    failures[run.series.header.name, each.commit, each.result.cause].append(each.case.name)
        messages = []
        for (series, commit, cause), names in failures.items():
            subject = names[0] if len(names) == 1 else counted(len(names), "case")
            messages.append(f"{subject} failed on {series} at {commit[:8]}: {cause}")
        damaged = [fault for run in self.runs for fault in run.history.files.damaged.values()]
        return list(dict.fromkeys([*self.problems, *damaged, *_truncated(messages)]))

    def _case_warnings(self) -> list[str]:
        warnings = []
        for run in self.runs:
            for outcome in run.outcomes.values():
                if outcome.result:
                    warnings += [f"{outcome.case.name}: {warning}" for warning in outcome.result.warnings]
        return list(dict.fromkeys(warnings))

    def _between_releases(self) -> Iterator[Block]:
        columns: dict[str, dict[str, str]] = defaultdict(dict)
        for link in self.links:
            framework = link.old.side.rpartition("-")[0]
            title = f"{link.old.side} to {link.new.side.removeprefix(f'{framework}-')}"
            columns[title][link.row.name] = _ratio_text(link)
        names = dict.fromkeys(link.row.name for link in self.links)
        yield Paragraph("Between releases: the new time over the old, and its interval", "heading")
        if len(columns) <= 3:
            yield Table(
                ["case", *columns], [[n, *(each.get(n, "") for each in columns.values())] for n in names]
            )
        else:
            rows = [[name, title, text] for title, own in columns.items() for name, text in own.items()]
            yield Table(["case", "releases", "ratio"], rows)

    def _newest_values(self) -> Iterator[Block]:
        commit = self.commits[-1]
        columns = dict[str, dict[str, str]]()
        for run in self.runs:
            numbers = {case: run.history.entry(commit, case.slot).number for case in run.series.cases}
            shown = {case.name: case.metric.format(n) for case, n in numbers.items() if n is not None}
            if shown:
                columns[self._title(run.series.header.name)] = shown
        names = list(dict.fromkeys(name for each in columns.values() for name in each))
        if 0 < len(names) <= _MAX_ROWS:
            yield Paragraph(f"At {commit[:8]}", "heading")
            rows = [[name, *(each.get(name, "-") for each in columns.values())] for name in names]
            yield Table(["case", *columns], rows, numbers=list(columns))
        if len(columns) > 1 and len(names) <= _MAX_ROWS:
            yield Paragraph(
                "The columns were not paired with each other. `perfcore compare` does that.", "faint"
            )

    def _steps(self) -> Iterator[Block]:
        spans = self._spans()
        confirmed = [span for span in spans if span.check and span.check.is_step]
        steps = [span for span in confirmed if not span.is_drift]
        unconfirmed = [span for span in spans if span not in confirmed]
        stored = {
            commit
            for run in self.runs
            for commit in (*run.history.files.commits, *self.commits)
            if commit in self.graph and run.history.stored_under(commit) in run.history.files
        }
        if not steps and len(stored) > 1:
            yield Paragraph(f"No step in the history of {len(stored)} commits.", "strong")
        elif stored and not steps:
            yield Paragraph("The history starts here. `perfcore run A..B` adds other commits.")
        elif steps:
            yield Paragraph(f"Changes in speed among {len(stored)} commits, the newest first", "heading")
            yield self._step_table(steps[:_MAX_ROWS])
            if len(steps) > _MAX_ROWS:
                yield Paragraph(f"And {len(steps) - _MAX_ROWS} earlier ones, which --json lists.", "faint")
            remarks = filter(None, map(self._remark, steps))
            yield from map(Paragraph, _truncated(list(dict.fromkeys(remarks))))
            causes = [f"At {s.new[:8]}: {s.check.cause}" for s in steps if s.check and s.check.cause]
            yield from map(Paragraph, _truncated(list(dict.fromkeys(causes))))
        drifts = [self._drift(span) for span in confirmed if span.is_drift]
        for drift in _truncated(drifts):
            yield Paragraph(drift, "strong")
        for warning in _truncated(list(map(_unconfirmed_warning, unconfirmed))):
            yield Paragraph(warning, "warning")

    def _step_table(self, steps: Sequence[ValueSpan]) -> Table:
        header = ["commit", "case", "environment", "ratio", "interval", "change"]
        rows = list(map(self._step_cells, steps))
        if len(self.runs) == 1:
            column = header.index("environment")
            for row in (header, *rows):
                del row[column]
        return Table(header, rows, ["ratio"])

    def _drift(self, span: ValueSpan) -> str:
        assert span.check
        metric = span.case.metric
        estimate = span.check.estimate
        change = metric.word_for(span.check.verdict)
        if estimate:
            change = f"{format_change(estimate.ratio, metric.more, metric.less)} ({estimate.interval})"
        where = f" on {self._title(span.series)}" if len(self.runs) > 1 else ""
        return (
            f"{span.case.name}{where} became {change} from {span.old[:8]} to {span.new[:8]}, in changes too "
            "small to find one by one."
        )

    def _title(self, series: str) -> str:
        return short_title(series, [run.series.header.name for run in self.runs])

    def _wide_interval_warnings(self) -> list[str]:
        """Return a warning if a result of this run is so imprecise that a change in speed may be missed."""
        margins: dict[str, float] = {}
        for run in self.runs:
            for commit, case in run.outcomes:
                pairing = run.history.pairing(commit, case.slot)
                if pairing and pairing.margin > max(_WIDE_MARGIN, margins.get(case.name, 0)):
                    margins[case.name] = pairing.margin
        if not margins:
            return []
        worst = max(margins, key=margins.__getitem__)
        others = ""
        if len(margins) > 1:
            others = f" ({counted(len(margins) - 1, 'other case')}: over {_WIDE_MARGIN:.0%})"
        return [
            f"{worst} is known only to within {margins[worst]:.0%} at some commit{others}, so a smaller "
            "step may be missed. --redo with a larger --budget narrows that."
        ]

    def _spans(self) -> list[ValueSpan]:
        spans = (
            span
            for run in self.runs
            for case in run.series.cases
            for span in CaseHistory(run.series, run.history, case, run.policy.threshold).spans()
        )
        return sorted(spans, key=lambda span: -self.graph.order[span.new])

    def _step_cells(self, span: ValueSpan) -> list[str]:
        assert span.check
        subject = self.graph.subject(span.new)
        estimate = span.check.estimate
        metric = span.case.metric
        if len(subject) > _LONGEST_SUBJECT:
            subject = f"{subject[: _LONGEST_SUBJECT - 1]}…"
        figures = [format_ratio(estimate.ratio), estimate.interval] if estimate else ["", ""]
        return [
            span.new[:8],
            span.case.name,
            self._title(span.series),
            *figures,
            f"{metric.word_for(span.check.verdict)}: {subject}",
        ]

    def _between(self, span: ValueSpan) -> list[str]:
        history = next(run.history for run in self.runs if run.series.header.name == span.series)
        return history.between(span.old, span.new)

    def _remark(self, span: ValueSpan) -> str:
        if between := self._between(span):
            return (
                f"The step at {span.new[:8]} may lie in the {counted(len(between), 'commit')} before it, "
                f"where {span.case.name} has no value."
            )
        if self.graph.is_merge(span.new):
            old = span.old[:8]
            new = span.new[:8]
            return f"{new} is a merge. `perfcore bisect . {old} {new}` looks inside it."
        return ""

    def _step_row(self, span: ValueSpan) -> dict[str, Any]:
        assert span.check
        row = {"name": span.case.name, "release": span.series, "from": span.old, "to": span.new}
        commits = len(self._between(span)) + 1
        found = {key: getattr(span.check, key) for key in ("verdict", "ratio", "low", "high")}
        metric = {"metric": span.case.metric.name, "unit": span.case.metric.unit}
        values = {"old_value": span.old_value, "new_value": span.new_value}
        return {
            **row,
            "subject": self.graph.subject(span.new),
            "commits": commits,
            **found,
            **metric,
            **values,
            "cause": span.check.cause or None,
            "patch": span.check.patch or None,
        }


def short_title(name: str, names: Sequence[str]) -> str:
    """Return an environment's name, shortened for use in a table.

    If the name is long, the packages that appear in all the environments' `names` are removed from it.
    """
    if len(name) <= _LONGEST_TITLE:
        return name
    shared = set.intersection(*(set(each.split("-")[2:]) for each in names))
    return "-".join(part for part in name.split("-") if part not in shared)


def progress_line(run: SeriesRun, commits: Sequence[str]) -> str:
    """Return a line that counts one environment's results by status, such as "3 reused".

    A case is not counted if the environment lacks the framework that the case needs.
    """
    asked = [(commit, case) for commit in commits for case in run.series.cases if _has_framework(case)]
    counts = Counter(_status(run, commit, case) for commit, case in asked)
    tally = ", ".join(f"{count} {status}" for status, count in counts.items())
    return f"{run.series.header.name}: {counted(len(commits), 'commit')}; values: {tally or 'none'}"


def _status(run: SeriesRun, commit: str, case: HistoryCase) -> str:
    if outcome := run.outcomes.get((commit, case)):
        return outcome.status
    return "stored before" if commit in run.history.files else "reused"


def _has_framework(case: HistoryCase) -> bool:
    return not case.known or case.known.has_framework


def _case_row(run: SeriesRun, commit: str, case: HistoryCase) -> dict[str, Any] | None:
    stored = run.history.stored_under(commit)
    entry = run.history.entry(stored, case.slot)
    reason = run.history.files.notes(stored).reasons.get(case.name)
    if entry.number is None and not reason:
        return None
    if entry.value is None:
        status = "failed"
    elif entry.number is None:
        status = "skipped"
    else:
        status = "ok"
    numbers = {_metric_name(slot): run.history.entry(stored, slot).number for slot in case.reported}
    paired = {
        key: getattr(entry.pairing, key, None) for key in ("raw", "anchor", "ratio", "low", "high", "reused")
    }
    if stored != commit:
        paired["reused"] = paired["reused"] or stored
    return {
        "name": case.name,
        "release": run.series.header.name,
        "commit": commit,
        "status": status,
        "reason": reason,
        "seconds": entry.number if case.metric.unit == "seconds" else None,
        "metrics": {name: each for name, each in numbers.items() if each is not None},
        "value": entry.number,
        "unit": case.metric.unit,
        **paired,
    }


def _metric_name(slot: Slot) -> str:
    kind, _, name = slot.benchmark.rpartition(".")[2].partition("_")
    return "peak_memory" if kind == "peakmem" else name


def _ratio_text(link: Link) -> str:
    row = link.row
    if not row.estimate:
        return str(row.verdict)
    ends = [format_ratio(each, 2) for each in (row.low, row.high) if each]
    word = {"inconclusive": "?", "same": ""}.get(str(row.verdict), row.verdict)
    return f"{format_ratio(row.estimate.ratio, 2)} ({' to '.join(ends) or 'none'}) {word}".strip()


def _unconfirmed_warning(span: ValueSpan) -> str:
    ratio = span.check.ratio if span.check else None
    if ratio:
        seen = f"may be {format_change(ratio, span.case.metric.more, span.case.metric.less)}"
        why = "it was too noisy to tell; try a larger --budget"
    else:
        seen = "may differ"
        why = "the two were not compared"
    return f"{span.case.name} on {span.series} {seen} at {span.new[:8]} than at {span.old[:8]}, but {why}."


def _truncated(lines: list[str]) -> list[str]:
    more = len(lines) - _MAX_NOTES
    return lines if more < 2 else [*lines[:_MAX_NOTES], f"And {more} more of this kind."]
