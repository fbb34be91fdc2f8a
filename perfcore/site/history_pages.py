"""The History and Regressions pages: one machine's commits and changes in speed, newest first."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from markupsafe import Markup

from perfcore.site.rendering import Page
from perfcore.site.shown_history import ShownHistory
from perfcore.stats.change_points import LEAST_STEP
from perfcore.workloads import cases

_ROWS_PER_SECTION = 500


def history_pages(shown: ShownHistory) -> Iterator[Page]:
    if shown.history.commits:
        yield Page("commits", "History", _commit_sections(shown))
        yield Page("regressions", "Regressions", _regression_sections(shown))


def _commit_sections(shown: ShownHistory) -> Iterator[Markup]:
    history = shown.history
    workloads = sorted({cases()[name].workload for name in (*history.own, *history.earlier)})
    yield shown.render("commits_heading.html", workloads=workloads)
    counts = Counter((step.new, step.estimate.ratio > 1, step.confirmed) for step in shown.steps)
    places = range(len(history.commits))[::-1]
    for start in range(0, len(places), _ROWS_PER_SECTION):
        yield shown.render("commits.html", places=places[start:][:_ROWS_PER_SECTION], counts=counts)


def _regression_sections(shown: ShownHistory) -> Iterator[Markup]:
    rising = [step for step in shown.steps if step.estimate.ratio > 1]
    yield shown.render("regressions_heading.html", rising=rising, least_step=LEAST_STEP)
    for place, at_commit in groupby(shown.steps, key=lambda step: step.new):
        steps = list(at_commit)
        for start in range(0, len(steps), _ROWS_PER_SECTION):
            part = steps[start : start + _ROWS_PER_SECTION]
            yield shown.render("regressions.html", place=place, steps=part, continued=start > 0)
