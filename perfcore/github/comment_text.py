"""The text of the comment that perfcore posts on a pull request.

Slowdowns, their causes and any warnings come first. Unchanged, faster and skipped cases go in a
collapsed section.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from perfcore.github.documents import JobResult, ReportedBlame, ReportedCase
from perfcore.github.markup import LARGEST_BODY, fits, literal, table_head, table_row
from perfcore.github.upgrades import upgrade_texts
from perfcore.results.cases import UNREACHED
from perfcore.support.units import counted, format_change

# The verdicts in the order in which they are shown. The first four are never folded.
_ORDER = ("slower", "failed", "inconclusive", "new", "faster", "same", "skipped")
_UNFOLDED = _ORDER[:4]
# No line is shorter than ten bytes, so no more than these can fit.
_MOST_LINES = LARGEST_BODY // 10


@dataclass(frozen=True)
class CommentSection:
    """A table or list in a comment, which may be cut short to fit GitHub's size limit."""

    head: Sequence[str]
    lines: Sequence[str]

    def text(self, most: int) -> str:
        shown = "\n".join([*self.head, *self.lines[:most]]) if self.lines and most else ""
        left = len(self.lines[most:])
        return _paragraphs(shown, f"{left:,} more did not fit here: see the run's summary." if left else "")


def comment_text(opening: str, results: Sequence[JobResult], unreadable: Sequence[str]) -> str:
    """Return the comment, cut to GitHub's size limit. `opening` is Markdown that says what was measured."""
    cases = [(each.title, case) for each in results if each.comparison for case in each.comparison.cases]
    cases.sort(key=lambda titled: _sort_key(titled[1]))
    gaps = list(_missing_results(results, unreadable))
    warnings = list(_warnings(results))
    has_job_column = len(results) > 1
    columns = ["case", "old", "new", "ratio", "interval", "verdict"]
    head = table_head(["job", *columns] if has_job_column else columns)

    def table(*verdicts: str) -> CommentSection:
        rows = []
        for title, case in cases:
            if _verdict(case) in verdicts and case.basis != UNREACHED:
                cells = _cells(case)
                rows.append(table_row([literal(title), *cells] if has_job_column else cells))
        return CommentSection(head, rows)

    heading = _heading([case for _, case in cases], complete=not gaps)
    doubts = [CommentSection([], gaps), table(*_UNFOLDED[1:]), CommentSection([], warnings)]
    unfolded = [table("slower"), CommentSection([], list(_culprits(results))), *doubts]
    if unreached := sum(case.basis == UNREACHED for _, case in cases):
        unfolded.append(CommentSection([], [f"The change does not reach {counted(unreached, 'case')}."]))
    answers, details = upgrade_texts(results)
    known = CommentSection([], details)
    folded = [table(*_ORDER[4:]), CommentSection([], list(_sides(results)))]
    others = len(folded[0].lines)
    summary = f"{counted(others, 'other case')}, and the sides" if others else "The sides"

    most_unfolded = most_folded = _MOST_LINES
    while True:
        text = _paragraphs(
            heading,
            opening,
            *(section.text(most_unfolded) for section in unfolded),
            _fold(summary, *(section.text(most_folded) for section in folded)),
            CommentSection([], answers).text(most_unfolded),
            _fold("The known slowdowns, with their causes and remedies", known.text(most_folded)),
        )
        if fits(text):
            return text
        # Cut the folded sections first. Then cut the others equally, so that none crowds out another.
        if most_folded:
            most_folded = most_folded * 4 // 5
        else:
            most_unfolded = most_unfolded * 4 // 5


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _fold(summary: str, *texts: str) -> str:
    content = _paragraphs(*texts)
    return content and _paragraphs(f"<details><summary>{summary}</summary>", content, "</details>")


def _verdict(case: ReportedCase) -> str:
    return "new" if case.only_new else case.verdict or "inconclusive"


def _sort_key(case: ReportedCase) -> tuple[int, float]:
    """Return a key that sorts cases by verdict, and then with the largest change first."""
    sign = {"slower": -1, "faster": 1}.get(_verdict(case), 0)
    return _ORDER.index(_verdict(case)), sign * (case.ratio or 1)


def _heading(cases: Sequence[ReportedCase], complete: bool) -> str:
    """Return the comment's heading, which gives the number of cases with each verdict."""
    words = Counter(case.result().measured.word_for(_verdict(case)) for case in cases)
    counts = ", ".join(f"{count:,} {word}" for word, count in words.items())
    return f"### perfcore: {counts or 'no results'}" + (" (incomplete)" if counts and not complete else "")


def _cells(case: ReportedCase) -> list[str]:
    result = case.result()
    word, _, reason = result.verdict_cell().partition(": ")
    if case.verdict in ("slower", "faster"):
        word = result.change
    elif case.verdict is None:
        word = "inconclusive"
        reason = case.reason or ""
    if case.verdict in ("slower", "failed"):
        word = f"**{word}**"
    verdict = ": ".join(filter(None, [word, literal(reason)]))
    return [literal(case.name), *case.value_cells(), *result.ratio_cells(), verdict]


def _culprits(results: Sequence[JobResult]) -> Iterator[str]:
    """Yield a line for each case whose slowdown was traced to a package."""
    for result in results:
        where = f"{literal(result.title)}: " if len(results) > 1 else ""
        for case in result.blamed:
            if case.culprits:
                yield f"- **Culprit** of {where}{literal(case.name)}: {' '.join(_blame_sentences(case))}"


def _blame_sentences(case: ReportedBlame) -> Iterator[str]:
    for each in case.culprits:
        versions = each.since or f"{each.old or 'absent'} to {each.new or 'absent'}"
        what = literal(f"{each.package} {versions}")
        if others := [*each.together, *each.only_with]:
            what += f" with {literal(', '.join(others))}"
        yield f"{what} made it {format_change(each.ratio or 1, 'worse', 'better')}."
    if case.pin and case.pin.requirements and case.pin.ratio:
        pin = literal(" ".join(case.pin.requirements))
        yield f"{pin} makes it {format_change(case.pin.ratio, 'worse', 'better')} again."


def _missing_results(results: Sequence[JobResult], unreadable: Sequence[str]) -> Iterator[str]:
    """Yield a line for each result that is missing or unreadable."""
    for result in results:
        if not result.comparison:
            yield f"- **Failed:** {literal(result.title)} did not finish. Its log says why."
    yield from (f"- **Failed:** a result cannot be read: {literal(reason)}" for reason in unreadable)
    for job, legs in {result.job: result.legs for result in results}.items():
        if (reported := len({result.leg for result in results if result.job == job})) < legs:
            yield f"- Only {reported} of the {legs} jobs of {literal(job)} reported a result."


def _warnings(results: Sequence[JobResult]) -> Iterator[str]:
    """Yield a Markdown list item for each warning in the results.

    An item is also added if a case is not slower overall but a part of it is, such as its first call.
    """
    for result in results:
        if not (comparison := result.comparison):
            continue
        start = f"- **Warning:** {literal(result.title)}: " if len(results) > 1 else "- **Warning:** "
        if undated := ", ".join(sorted({*comparison.old.undated, *comparison.new.undated})):
            yield f"{start}the index has no dates for {literal(undated)}, which may be later than the side."
        yield from (start + literal(warning) for warning in comparison.warnings)
        for case in comparison.cases:
            yield from (f"{start}{literal(case.name)}: {literal(warning)}" for warning in case.warnings)
            for part in filter(None, [*case.parts, case.first_calls]):
                if part.verdict == "slower" and case.verdict != "slower":
                    yield f"{start}{literal(case.name)}: {literal(part.name)} is {part.result().change}."


def _sides(results: Sequence[JobResult]) -> Iterator[str]:
    for result in results:
        if comparison := result.comparison:
            old = literal(comparison.old.name)
            new = literal(comparison.new.name)
            yield f"- In {literal(result.title)}, old is {old} and new is {new}."
