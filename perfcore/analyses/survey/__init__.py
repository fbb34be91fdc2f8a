"""`perfcore survey`: paired ratios along releases and between modes, kept as they are finished."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from perfcore.analyses.survey import jobs, plan
from perfcore.results.surveys import Batch, Link, batch_files, current_links, read_batch, write_batch
from perfcore.sides.side import Side
from perfcore.support.errors import PerfcoreError
from perfcore.support.progress import say
from perfcore.timing.sampling import Rules
from perfcore.workloads.declaration import Case


@dataclass(frozen=True)
class Surveyed:
    """`links` are all that is stored of what was asked for. `measured` counts those of this run."""

    links: list[Link]
    measured: int
    problems: list[str]


def survey(
    sides: Sequence[Side],
    cases: Sequence[Case],
    folder: Path,
    rules: Rules,
    *,
    shard: tuple[int, int] = (1, 1),
    scheduler: str | None = None,
    redo: bool = False,
    modes: bool = True,
) -> Surveyed:
    whole = plan.jobs_for(sides, cases, modes)
    # Shares are of the whole plan, so that shards agree on them whatever each has stored.
    share = whole[shard[0] - 1 :: shard[1]]
    stored, problems = _stored(folder)
    links = current_links(stored)
    done = {key for key, link in links.items() if _is_finished(link) and not redo}
    due = [rest for job in share for rest in job.without(done)]
    say(f"{sum(len(job.pairs) for job in due)} of {sum(len(job.pairs) for job in share)} comparisons to make")

    measured = 0
    with closing(_outcomes(due, rules, scheduler)) as outcomes:
        for number, (job, outcome) in enumerate(outcomes, 1):
            if isinstance(outcome, Batch):
                write_batch(folder, outcome)
                links |= current_links([outcome])
                measured += sum(row.pairs > 0 for row in outcome.ratios)
            else:
                problems.append(f"{job}: {outcome}")
            say(f"[{number} of {len(due)}] {job}: {'done' if isinstance(outcome, Batch) else outcome}")
    asked = [links[key] for job in share for key in job.keys if key in links]
    for link in asked:
        if link.row.verdict == "failed":
            side, case = link.old if link.row.side == "old" else link.new
            problems.append(f"{case} failed on {side}: {link.row.reason}")
    return Surveyed(asked, measured, list(dict.fromkeys(problems)))


def _stored(folder: Path) -> tuple[list[Batch], list[str]]:
    batches, problems = [], []
    for path in batch_files(folder):
        try:
            batches.append(read_batch(path))
        except PerfcoreError as error:
            problems.append(str(error))
    return batches, problems


def _is_finished(link: Link) -> bool:
    """A failure is tried again, and so is a skip that only the run itself brought to light."""
    return link.row.pairs > 0 or link.old == link.new


def _outcomes(
    due: Sequence[plan.Job], rules: Rules, scheduler: str | None
) -> Generator[tuple[plan.Job, Batch | str], None, None]:
    if scheduler and due:
        from perfcore.analyses.survey.cluster import outcomes_on

        yield from outcomes_on(scheduler, due, rules)
    else:
        yield from jobs.outcomes_of(due, rules)
