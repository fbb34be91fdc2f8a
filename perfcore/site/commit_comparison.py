"""The page that compares any two commits or environments, and the data files that its script loads."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from perfcore.site.rendering import File, Page, data_script, day_of
from perfcore.site.shown_history import ShownHistory

# A visitor loads two files of about this many values, however long the history is.
_VALUES_PER_FILE = 20_000


def comparison_page(shown: ShownHistory) -> Page:
    return Page("compare", "Compare two commits or environments", [shown.render("compare.html")])


def comparison_files(shown: ShownHistory) -> Iterator[File]:
    """Yield the data files that the page for comparing commits loads.

    The first file lists the commits and the benchmarks. Each further file has all the values for one range of
    commits.
    """
    history = shown.history
    commits_per_file = max(1, _VALUES_PER_FILE // len(history.lines))
    steps = defaultdict(list)
    for step in reversed(shown.steps):
        change = shown.change(step.line, step.estimate.ratio)
        steps[step.line].append([step.new, step.estimate.ratio, change, step.confirmed])
    description = {
        "commits": [
            [commit, shown.project.subject_of(commit), day_of(date)] for commit, date in history.commits
        ],
        "newest": history.newest,
        "offBranch": sorted(history.off_branch),
        "environments": list(history.labels.items()),
        "commitsInAFile": commits_per_file,
        "lines": [
            [
                line.name,
                shown.parameters(line),
                line.environment,
                shown.unit(line),
                shown.address(line),
                steps[line],
            ]
            for line in history.lines
        ],
    }
    yield data_script("compare/index.js", description)

    values: list[dict[int, Any]] = [{} for _ in history.commits]
    for index, line in enumerate(history.lines):
        for place, value in line.values.items():
            number = value.number
            values[place][index] = value.status if number is None else number
    for number, start in enumerate(range(0, len(values), commits_per_file)):
        yield data_script(f"compare/{number}.js", values[start : start + commits_per_file])
