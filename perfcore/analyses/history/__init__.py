"""`perfcore run`: measuring a repository's commits, and finding those at which the speed changes.

Each commit is timed against a reference commit, called its anchor. A lasting change in speed is a step.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby

from perfcore.analyses.history.causes import blame_new_slowdowns
from perfcore.analyses.history.cluster import ClusterRun, measure_on_cluster
from perfcore.analyses.history.report import HistoryReport, progress_line
from perfcore.analyses.history.series import BenchmarkedRepository, SeriesSource
from perfcore.analyses.history.series_run import SeriesRun
from perfcore.analyses.history.sides import CommitSides
from perfcore.analyses.history.steps import StepSearch
from perfcore.analyses.history.stored import StoredHistory
from perfcore.analyses.question import Question
from perfcore.analyses.survey import survey
from perfcore.analyses.survey.plan import SurveyOptions, jobs_for
from perfcore.analyses.survey.records import StoredSurvey
from perfcore.axes.axis import release_axis
from perfcore.environments.commit_graph import CommitGraph
from perfcore.results.history_files import Entry, HistoryFiles
from perfcore.site.folder import front_page_of, require_own_folder
from perfcore.stats.stopping import Goal, Precision
from perfcore.support.errors import PerfcoreError
from perfcore.support.progress import say, warn
from perfcore.timing.policy import SamplingPolicy

# The budget is for one case at one commit, and most cases need far less. The margin is about five standard
# errors, so the values of two equally fast commits nearly always lie within 3% of each other.
USUAL_MARGIN = 0.04
USUAL_POLICY = SamplingPolicy(
    budget=20, timeout=3600, goal=Precision(margin=USUAL_MARGIN), skips_unreached=True
)


@dataclass(frozen=True)
class RunOptions:
    """The options for measuring the speed of a repository's commits.

    - `steps` says whether to search for the commits at which the speed changes.
    - `is_kept` returns true for a stored value that must never be measured again.
    - `from_parent` also measures the first commit's parent, if no earlier commit has results. Without the
      parent's value, a change in speed at the first commit could not be detected.
    - `blames` says whether to search for the causes of new slowdowns.
    """

    machine: str
    policy: SamplingPolicy = USUAL_POLICY
    redo: bool = False
    shard: tuple[int, int] = (1, 1)
    steps: bool = True
    cluster: ClusterRun | None = None
    is_kept: Callable[[Entry], bool] = lambda entry: False
    from_parent: bool = False
    blames: bool = False


def run_history(
    project: BenchmarkedRepository, commits: Sequence[str], options: RunOptions, patterns: Sequence[str]
) -> Iterator[HistoryReport]:
    """Benchmark the commits, and build the results website.

    If the commits were benchmarked on several releases of a framework, such as torch, those
    releases are also compared with each other. The report is yielded once, at the start, and is
    filled in as the work goes on.
    """
    require_own_folder(project.site)
    report = HistoryReport(CommitGraph(project.repository, commits), commits)
    yield report
    if options.cluster:
        report.problems += measure_on_cluster(
            options.cluster, project.results, len(project.sources()) * len(commits)
        )
        if report.problems:
            return
    measure_history(project, report, replace(options, redo=options.redo and not options.cluster))
    if options.shard != (1, 1):
        report.closing = (
            "To finish, copy all shards' results into one folder and run the same command without --shard."
        )
        return
    _compare_releases(report, options, patterns)
    if not report.errors() and not any(_has_a_value(run, commits) for run in report.runs):
        report.problems.append("Every case was skipped. --json gives the reasons.")
    if any(len(run.history.files) for run in report.runs):
        _publish(project, report, options.machine)


def _has_a_value(run: SeriesRun, commits: Sequence[str]) -> bool:
    entries = (run.history.entry(commit, case.slot) for commit in commits for case in run.series.cases)
    return any(entry.number is not None for entry in entries)


def measure_history(project: BenchmarkedRepository, report: HistoryReport, options: RunOptions) -> None:
    """Measure the report's commits, one environment at a time to limit the use of disk space."""
    commits = report.commits
    sources = project.sources()
    question = project.results, options.machine, commits, [each.name for each in sources], options.shard
    # Stored values are never measured again, so only --redo ignores the stored pairs.
    with options.policy.answering(
        "run", question, options.redo, afresh="always" if options.redo else "never"
    ) as policy:
        options = replace(options, policy=policy)
        for source, share in _commits_of_shard(sources, commits, options.shard):
            try:
                with started_run(source, project, report, options) as run:
                    _measure_series(run, share, commits[0], options)
            except PerfcoreError as error:
                if len(sources) > 1:
                    say(f"error: {error}")
                report.problems.append(str(error))


def _commits_of_shard(
    sources: Sequence[SeriesSource], commits: Sequence[str], shard: tuple[int, int]
) -> list[tuple[SeriesSource, list[str]]]:
    """Return the commits that one shard of a split run must measure in each environment.

    A shard gets consecutive commits, so that a commit can reuse the value of a neighbour with the same code.
    """
    whole = [(source, commit) for source in sources for commit in commits]
    number, count = shard
    own = whole[len(whole) * (number - 1) // count : len(whole) * number // count]
    return [(source, [commit for _, commit in each]) for source, each in groupby(own, lambda each: each[0])]


@contextmanager
def started_run(
    source: SeriesSource,
    project: BenchmarkedRepository,
    report: HistoryReport,
    options: RunOptions,
) -> Iterator[SeriesRun]:
    """Open the environment that `source` describes, and yield a `SeriesRun` to measure commits in it.

    The run is also added to `report.runs`.
    """
    with source.open(report.commits) as series, CommitSides(series) as sides:
        history = StoredHistory(HistoryFiles(project.results, options.machine, series.header), report.graph)
        if series.only_paths:
            history.changing = report.graph.changing(series.only_paths, report.commits)
        if history.files.commits and not report.graph.in_order(history.files.commits):
            warn(
                f"none of the commits with results for {source.name} is on a branch, as after a rebase. "
                "If this clone is shallow, run `git fetch --unshallow`."
            )
        # A shard writes only its own commits' files, or the shards could not be copied into one folder.
        if options.shard == (1, 1):
            history.align(series.slots)
        run = SeriesRun(series, history, sides, options.policy, options.redo, options.is_kept)
        report.runs.append(run)
        yield run


def _measure_series(run: SeriesRun, commits: list[str], first: str, options: RunOptions) -> None:
    search = StepSearch(run)
    is_unsharded = options.shard == (1, 1)
    wanted = _needing_files(run.history, commits)
    # All shards of a new history start at the same commit, so that their values have the same anchor.
    if not len(run.history.files):
        wanted.insert(0, first)
    parent = next(run.history.graph.ancestors(first), None)
    if options.from_parent and parent and first in wanted and not any(run.history.earlier(first)):
        wanted.insert(0, parent)
    for finished in run.measure(dict.fromkeys(wanted, run.series.cases)):
        # Search now, while these commits are still built. Under --redo the search must wait, since the
        # later values are not yet on the new scale.
        if options.steps and is_unsharded and not run.redo:
            search.run(finished, stops_there=True)
    if is_unsharded:
        run.history.align(run.series.slots)
    if is_unsharded and options.steps:
        search.run(commits)
    if is_unsharded and options.blames:
        blame_new_slowdowns(run, commits)
    say(progress_line(run, commits))


def _needing_files(history: StoredHistory, commits: list[str]) -> list[str]:
    """Return the commits that need a result file of their own.

    A commit needs one if its changes could affect a benchmark, if it already has a file, or if it
    is at either end of the range `commits`.
    """
    asked = set(commits)
    parents = {commit: next(history.graph.ancestors(commit), None) for commit in commits}
    inner = {commit for commit in parents.values() if commit in asked and parents[commit] in asked}
    return [
        each for each in commits if each not in inner or history.can_change(each) or each in history.files
    ]


def _compare_releases(report: HistoryReport, options: RunOptions, patterns: Sequence[str]) -> None:
    """Compare the measured framework releases with each other, and add the ratios to the report.

    Do nothing if the releases have no case in common.
    """
    sides = [run.series.side for run in report.runs if run.series.side and len(run.history.files)]
    try:
        jobs = jobs_for(release_axis(sides), patterns, modes=False)
    except PerfcoreError:
        return
    asked = SurveyOptions(patterns, modes=False, redo=options.redo, machine=options.machine)
    # Most ratios settle in a few pairs, and leave the rest of their budget to the inconclusive ones.
    share = options.policy.budget / 4
    budget = max(share * max(len(job.pairs or ()) for job in jobs), options.policy.budget)
    policy = replace(options.policy, budget=budget, goal=Goal())
    for record in survey(Question([side.terms for side in sides], patterns=patterns), asked, policy):
        assert isinstance(record, StoredSurvey)
        report.links = [link for link in record.asked() if link.old.side != link.new.side]
    report.problems += record.errors()


def _publish(project: BenchmarkedRepository, report: HistoryReport, machine: str) -> None:
    say("Building the site")
    try:
        report.problems += project.publish()
    except PerfcoreError as error:
        report.problems.append(str(error))
        return
    report.pages = list(dict.fromkeys([project.site / "index.html", front_page_of(project.site, machine)]))
