"""A survey of the user's script: its cases along the sides, and against one of them on each side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from perfcore.analyses.compare import meeting, rows_of
from perfcore.sides.batches import seated
from perfcore.sides.resolving import on_one_python, resolve
from perfcore.sides.side import Side
from perfcore.subjects.matching import Match
from perfcore.subjects.subject import offer_of, selected
from perfcore.support.errors import PerfcoreError
from perfcore.support.progress import say
from perfcore.timing.interleaving import Entrant
from perfcore.timing.journal import Journal, Key
from perfcore.timing.sampling import Rules
from perfcore.timing.summary import Row
from perfcore.timing.workers import Failed


@dataclass(frozen=True)
class ScriptRatio:
    old: str
    new: str
    old_case: str
    new_case: str
    row: Row


def survey_script(
    sides: dict[str, Side], patterns: Sequence[str], relative_to: str | None, rules: Rules
) -> tuple[list[ScriptRatio], list[str]]:
    """`sides` go by their names, in order. Gives the ratios, and what could not be measured."""
    journal = Journal((list(sides), patterns, relative_to, rules), sides.values())
    variants = [(name, name) for name in sides] if relative_to or len(sides) == 1 else []
    problems = []
    for old, new in [*variants, *pairwise(sides)]:
        if any(key[:2] == (old, new) for key in journal.rows):
            continue
        say(f"the cases of {old}" if old == new else f"{old} to {new}")
        try:
            if old == new:
                rows = dict(_variants(sides[old], patterns, relative_to, rules))
            else:
                with meeting(on_one_python(sides[old], sides[new]), patterns, rules.timeout) as met:
                    rows = {(row.name, row.name): row for row in met.compare((old, new), rules).cases}
        except (PerfcoreError, Failed) as error:
            problems.append(f"{' to '.join(dict.fromkeys([old, new]))}: {error}")
            continue
        journal.add({(old, new, *names): row for names, row in rows.items()})
    ratios = [ScriptRatio(old, new, hub, case, row) for (old, new, hub, case), row in journal.rows.items()]
    problems += [
        f"{each.new_case} failed: {each.row.reason}" for each in ratios if each.row.verdict == "failed"
    ]
    journal.close()
    return ratios, problems


def _variants(
    side: Side, patterns: Sequence[str], relative_to: str | None, rules: Rules
) -> Iterator[tuple[Key, Row]]:
    with seated(resolve([side], for_cases=False)[0]) as seat:
        every = {
            name: each
            for name, each in offer_of(seat, (), rules.timeout).items()
            if isinstance(each, Entrant)
        }
        assert side.script
        names = selected(list(every), patterns, side.script)
        hub = _hub(relative_to, list(every)) if relative_to else names[0]
        matches = [Match(name, (every[hub], every[name])) for name in names if name != hub]
        if not matches:
            raise PerfcoreError(
                f"There is only the case {hub}. Give the script variants, or add a side with -r."
            )
        for row in rows_of(matches, [seat, seat], rules):
            yield (hub, row.name), row


def _hub(word: str, names: Sequence[str]) -> str:
    """A whole name, or else its end, or else any part of it."""
    for found in (
        [n for n in names if n == word],
        [n for n in names if n.endswith(word)],
        [n for n in names if word in n],
    ):
        if len(found) == 1:
            return found[0]
    raise PerfcoreError(
        f"--relative-to {word} does not name one case. Choose from: {', '.join((found or names)[:20])}."
    )
