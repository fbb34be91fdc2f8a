"""The report of a bisection over commits."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, takewhile

from perfcore.analyses.bisect.report import HEADER, Bisection
from perfcore.analyses.bisect.steps import Step
from perfcore.reports.model import Block, Paragraph, Table
from perfcore.support.masking import without_secrets

_LONGEST_SUBJECT = 100
_LONGEST_REASON = 300
_MOST_LISTED = 4


class CommitBisection(Bisection):
    """The report of a bisection over git commits.

    The inherited field `package` names the repository's folder, and `versions` holds commit hashes.
    """

    def _short(self, point: str) -> str:
        return point[:8]

    def _table_of_steps(self) -> Table:
        rows = [[*step.cells(), *step.value_cells(), step.verdict_cell()] for step in self.steps]
        return Table([*HEADER, "old", "new", "verdict"], rows, ["ratio"], ["old", "new"])

    def _notes(self) -> Iterator[Block]:
        """For each commit that changed the speed, yield its subject, `explain` commands and any notes."""
        by_span: dict[tuple[str, str], list[Step]] = defaultdict(list)
        for step in self.steps:
            by_span[step.old, step.new].append(step)
        for steps in by_span.values():
            title = f"{self._short(steps[0].new)} {_one_line(steps[0].subject or '')}"
            yield Paragraph(title, "strong", code="\n".join(step.explain for step in steps if step.explain))
            notes = (note for step in steps for note in (*self._of_merges(step), *step.notes()))
            yield from (Paragraph(note, "detail") for note in dict.fromkeys(notes))

    def _of_merges(self, step: Step) -> Iterator[str]:
        if step.merged_by:
            yield f"It came in with the merge {', and that with '.join(map(self._short, step.merged_by))}."
        if step.merge_itself:
            yield (
                f"For {step.name}, the merge itself is a cause, since its branch alone does not account for "
                "this. It has changes of its own, or the two branches have this effect only together."
            )
        elif step.is_merge:
            yield (
                f"For {step.name}, no commit of the branch that was merged here could be shown to account "
                "for this, so the cause is in the branch or in the merge itself."
            )

    def _table_of_unmeasured(self) -> Table:
        """Return the table of unmeasured commits. Commits that fail with the same message share a row."""
        commits: dict[tuple[str, str], list[str]] = defaultdict(list)
        for each in self.unmeasured:
            commits[each.name or "all", _short_reason(each.reason)].append(self._short(each.version))
        rows = []
        for (name, reason), own in commits.items():
            listed = f"{len(own)} from {own[0]} to {own[-1]}" if len(own) > _MOST_LISTED else ", ".join(own)
            rows.append([listed, name, reason])
        return Table(["commits", "case", "why"], rows)

    def _left_out(self) -> Iterator[Block]:
        left = set(self.not_looked_at)
        if runs := [len(list(run)) for is_left, run in groupby(self.versions, left.__contains__) if is_left]:
            yield Paragraph(
                f"Not measured: {sum(runs)} of {len(self.versions)} commits, at most {max(runs)} in a row. "
                "A slowdown that began and ended among them would be missed. --all measures every commit.",
                "faint",
            )

    def _worst(self, found: str, worst: Step) -> Iterator[Block]:
        if worst.gone_round:
            where = f"between {self._short(worst.old)} and {self._short(worst.new)}"
            what = f"where {worst.name} became"
        else:
            where = self._short(worst.new)
            what = f"which made {worst.name}"
        yield Paragraph(f"{found} The worst is {where}, {what} {worst.change}.", "strong")


def _one_line(text: str, longest: int = _LONGEST_SUBJECT) -> str:
    """Return untrusted text as one short line, without secrets or terminal control characters."""
    plain = " ".join("".join(each if each.isprintable() else " " for each in without_secrets(text)).split())
    return plain if len(plain) <= longest else f"{plain[: longest - 3]}..."


def _short_reason(reason: str) -> str:
    """Shorten a failure to one line, without its commit hash.

    Of a build's output, keep only the last error and its causes.
    """
    first, *rest = reason.strip().splitlines() or [""]
    errors = [at for at, line in enumerate(rest) if re.search(r"\w(Error|Exception): |\berror: ", line)]
    if errors:
        error, *after = rest[errors[-1] :]
        rest = [error, *takewhile(lambda line: line.lstrip().startswith("cause: "), after)]
    first = re.sub(r" from [0-9a-f]{8}:$", ":", first)
    return _one_line(" ".join([first, *rest]), _LONGEST_REASON)
