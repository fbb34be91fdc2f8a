"""`perfcore bisect`: find every change in speed across versions of a package or Python, or across commits."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from perfcore.analyses.bisect.comparisons import Comparisons
from perfcore.analyses.bisect.findings import findings_of
from perfcore.analyses.bisect.report import Bisection
from perfcore.analyses.bisect.repository import names_folder, repository_axis
from perfcore.analyses.question import Question
from perfcore.axes import python_versions
from perfcore.axes.searched import SearchedAxis
from perfcore.axes.versions import PackageAxis, VersionAxis
from perfcore.releases.frameworks import package_named
from perfcore.results.metrics import metric_named
from perfcore.stats.ancestry import Commit
from perfcore.stats.search import Point, Span, Strategy
from perfcore.stats.stopping import USUAL_PAIRS, Confirmation
from perfcore.support.errors import PerfcoreError, system_errors
from perfcore.support.progress import run_warnings, say
from perfcore.support.units import format_bytes
from perfcore.timing.policy import SamplingPolicy

# A quick script needs about 2 s per comparison, and a framework needs no more than the assured pairs.
USUAL_POLICY = SamplingPolicy(budget=5, assured_pairs=USUAL_PAIRS, skips_unreached=True)
# A placeholder requirement. Without any requirement, the --with terms would mean the current environment.
_PLACEHOLDER = "bisected-package"
# Every version is measured if there are few, or if there are not many and each installs in about a second.
_FEW_VERSIONS = 12
_MOST_SMALL_VERSIONS = 50
_SMALL_BYTES = 25e6
_ANNOUNCEMENTS = {
    "all": "Measuring every version (--all)",
    "minors": "Searching by minor release (--minors), not every version (--all)",
}


@system_errors()
def bisect(
    package: str | Path,
    first: str,
    last: str,
    script: str | Path | None = None,
    *,
    arguments: Sequence[str] = (),
    bench: str | Sequence[str] = (),
    with_terms: str = "",
    strategy: Strategy | None = None,
    pre: bool = False,
    threshold: float = 0.02,
    budget: float | None = None,
    timeout: float = 120,
    first_call: bool = False,
    metric: str = "time",
    jobs: int | None = None,
    plain: bool = False,
) -> Bisection:
    """Find the versions or commits at which the time changed. The arguments are those of `perfcore bisect`.

    `package` means a repository's folder if it is a Path, is `.` or contains a slash. Times are in seconds.
    `strategy` is "minors", "all" or "first", and by default is chosen as the command chooses it. Raises
    PerfcoreError if nothing could start.
    """
    run_warnings.clear()
    if strategy not in (None, "minors", "all", "first"):
        raise PerfcoreError(f"There is no strategy {strategy!r}. Choose minors, all or first.")
    question = Question([], script, arguments, [bench] if isinstance(bench, str) else bench, with_terms)
    policy = USUAL_POLICY.asked(threshold, budget, timeout, metric_named(metric, first_call), jobs, plain)
    word = str(package.absolute()) if isinstance(package, Path) else package
    (found,) = find_steps(word, (first, last), question, policy, strategy, pre)
    return found


def find_steps(
    package: str,
    ends: Sequence[str],
    question: Question,
    policy: SamplingPolicy,
    how: Strategy | None,
    pre: bool,
) -> Iterator[Bisection]:
    """Search a package's versions, or a repository's commits, for changes in speed.

    Yield a single report. After a KeyboardInterrupt, it holds the findings so far.
    """
    if names_folder(package):
        if pre or how == "minors":
            flag = "--pre" if pre else "--minors"
            raise PerfcoreError(f"{flag} is for a package's versions, and these are commits. Leave it out.")
        commits, question = repository_axis(package, ends[0], ends[1], question)
        return _findings(commits, question, policy, how or "sampled", _begin_with_commits)
    versions = _axis(package, ends, question, pre)
    return _findings(versions, question, policy, how or "minors", None if how else _choose_strategy)


def _findings(
    axis: SearchedAxis[Point],
    question: Question,
    policy: SamplingPolicy,
    how: Strategy,
    begin: Callable[[Comparisons[Point], SamplingPolicy], bool] | None,
) -> Iterator[Bisection]:
    """Run the bisection and yield its report, which is partial if the user interrupts the search.

    The optional callback `begin` is called first, and returns False to skip the search.
    """
    say(f"{axis.package}: {len(axis.points)} {axis.noun}s, from {axis.points[0]} to {axis.points[-1]}")
    compared = Comparisons(axis, question.patterns, how, policy.threshold)
    with policy.answering("bisect", axis.package, axis.points[0], axis.points[-1], question, how) as policy:
        try:
            if not begin or begin(compared, policy):
                _search(compared, policy)
        except KeyboardInterrupt:
            yield findings_of(compared, question, done=False)
            raise
    yield findings_of(compared, question, done=True)


def _begin_with_commits(compared: Comparisons[Commit], policy: SamplingPolicy) -> bool:
    """Check that at least one commit can be measured, and return whether the search should go on.

    The last, the first and the middle commit are tried, until one works. The check runs before the other
    commits are built, since a faulty script would fail on all of them. With --all, the search goes on even if
    the check fails.
    """
    points = compared.axis.points
    trials = dict.fromkeys([points[-1], points[0], points[len(points) // 2]])
    if not any(compared.can_measure(each, policy.timeout) for each in trials) and compared.strategy != "all":
        say("The first, last and middle commits could not be measured. Use --all to try every commit.")
        return False
    if compared.strategy == "sampled" and (count := len(compared.stops())) < len(points):
        say(f"Measuring {count} commits, then more wherever the time changed. --all measures every commit.")
    return True


def _choose_strategy(compared: Comparisons[Version], policy: SamplingPolicy) -> bool:
    compared.strategy, reason = _usual_strategy(compared)
    say(f"{_ANNOUNCEMENTS[compared.strategy]}, since {reason}.")
    return True


def _axis(package: str, ends: Sequence[str], question: Question, pre: bool) -> VersionAxis:
    if Path(package, ".git").exists() and not all(re.fullmatch(r"v?\d+(\.\w+)*|latest", end) for end in ends):
        raise PerfcoreError(
            f"{package} is read as a package name. To search that folder's commits, write ./{package}."
        )
    (common,) = replace(question, sides=[_PLACEHOLDER]).each_side()
    own = tuple(each for each in common.environment.requirements if each != _PLACEHOLDER)
    common = common.with_environment(requirements=own)
    if package.lower() in python_versions.NAMES:
        return python_versions.PythonAxis(ends, pre, common)
    return PackageAxis(package_named(package), ends, pre, common)


def _usual_strategy(compared: Comparisons[Version]) -> tuple[Strategy, str]:
    """Return which versions to measure by default, "all" or "minors", and the reason.

    "minors" measures one version of each minor release. It would miss a slowdown that one patch
    release introduces and another fixes, so "all" is chosen whenever it is cheap.
    """
    count = len(compared.axis.points)
    if count <= _FEW_VERSIONS:
        return "all", f"there are only {count}"
    if count == len(compared.stops()):
        return "all", "there are no patch releases to skip"
    if count > _MOST_SMALL_VERSIONS:
        return "minors", f"there are more than {_MOST_SMALL_VERSIONS}"
    sizes = []
    for size in compared.sizes_at_the_ends():
        if size > _SMALL_BYTES:
            return "minors", f"one takes {format_bytes(size)} with its dependencies"
        sizes.append(size)
    if not sizes:
        return "minors", "their size is not known"
    return "all", f"one takes only {format_bytes(max(sizes))} with its dependencies"


def _search(compared: Comparisons[Point], policy: SamplingPolicy) -> None:
    """Find the changes in speed, then measure each further until it is confirmed or proves small."""
    strict = replace(policy, budget=3 * policy.budget, goal=Confirmation(len(compared.axis.points) - 1 or 1))
    strict = replace(strict, skips_unreached=False)
    while True:
        lines = compared.lines()
        states = [(name, each.state) for name in lines for each in lines[name].with_branches()]
        if scans := _by_span((name, state.due) for name, state in states):
            compared.measure("scan", scans, policy)
        elif checks := _by_span((name, compared.unchecked(name, state)) for name, state in states):
            compared.measure("check", checks, strict)
        else:
            return


def _by_span(wanted: Iterable[tuple[str, list[Span[Point]]]]) -> dict[Span[Point], list[str]]:
    names: dict[Span[Point], list[str]] = defaultdict(list)
    for span, name in dict.fromkeys((span, name) for name, spans in wanted for span in spans):
        names[span].append(name)
    return dict(sorted(names.items()))
