"""Looking for the cause of each slowdown that a run has confirmed, and storing it for the site."""

from collections import deque
from collections.abc import Collection
from dataclasses import replace

from perfcore.analyses.blame import USUAL_POLICY
from perfcore.analyses.blame.case import CaseBlame
from perfcore.analyses.blame.comparisons import MixtureComparisons
from perfcore.analyses.blame.report import Culprit
from perfcore.analyses.compare import measure_cases
from perfcore.analyses.history.series_run import SeriesRun
from perfcore.analyses.history.sides import CommitPair
from perfcore.results.metrics import TIME
from perfcore.results.pairings import Check
from perfcore.sides.batches import SideBatch
from perfcore.sides.mixtures import Mixtures
from perfcore.sides.upgrade import OTHER_SOURCE, SideContents, Upgrade
from perfcore.support.errors import suppress_unless_outage
from perfcore.support.masking import publishable, without_secrets
from perfcore.support.progress import say, warn
from perfcore.timing.plans import PlannedComparison

# Each search may take a minute, so only this many of the newest commits with a slowdown are examined.
_MAX_COMMITS = 3
_MAX_PATCH_LINES = 80
_NOT_FOUND = "No single function was found to be the cause."


def blame_new_slowdowns(run: SeriesRun, commits: Collection[str]) -> None:
    """Find and store the causes of slowdowns, for the newest few of the `commits` that have a slowdown.

    Only the largest slowdown at each commit is examined. It is skipped if its cause is already stored.
    """
    due = [
        found
        for commit in run.history.graph.in_order(commits)
        if (found := _largest_slowdown_at(commit, run))
    ]
    for pair, check in due[::-1][:_MAX_COMMITS]:
        if check.cause:
            continue
        say(f"Looking for the cause of the slowdown of {pair.case.name} at {pair.new[:8]}")
        with suppress_unless_outage() as errors:
            cause, patch = _conclusion(_culprits(pair, run), pair)
            check = replace(check, cause=publishable(cause), patch=without_secrets(patch))
            run.history.add_checks(pair.new, pair.case.slot, {"check": check})
        for error in errors:
            warn(f"the search for the cause of the slowdown at {pair.new[:8]} failed: {error}")


def _largest_slowdown_at(commit: str, run: SeriesRun) -> tuple[CommitPair, Check] | None:
    slowdowns = []
    for case in run.series.cases:
        # Functions cannot be reverted in the built-in workloads, whose cases are `known`.
        if case.metric is not TIME or case.known:
            continue
        pairing = run.history.pairing(commit, case.slot)
        if pairing and pairing.check and pairing.check.verdict == "slower":
            slowdowns.append((CommitPair(pairing.check.since, commit, case), pairing.check))
    return max(slowdowns, key=lambda each: each[1].ratio or 0, default=None)


def _culprits(pair: CommitPair, run: SeriesRun) -> list[Culprit]:
    policy = replace(run.policy, goal=USUAL_POLICY.goal, skips_unreached=False)
    with SideBatch(policy.timeout, policy.plain) as batch:
        planned = run.sides.planned(pair, batch)
        if not isinstance(planned, PlannedComparison):
            return []
        (result,) = deque(measure_cases([planned], policy, batch), maxlen=1).pop()
        old = run.sides.side(pair.old)
        new = run.sides.side(pair.new)
        # asv gives each build its own folders in environment variables, which must not count as suspects.
        old = replace(old, spec=replace(old.spec, settings=new.spec.settings))
        upgrade = Upgrade(SideContents.of(batch.prepared(old)), SideContents.of(batch.prepared(new)))
        mixtures = batch.enter_context(Mixtures(upgrade))
        compared = MixtureComparisons(mixtures, planned, result, policy)
        stages = list(CaseBlame(compared, planned, result, {}, policy).stages(versions=False, undo=True))
        return stages[-1].culprits if stages else []


def _conclusion(culprits: list[Culprit], pair: CommitPair) -> tuple[str, str]:
    """Return a description of a slowdown's cause, and a patch that undoes it ("" if there is none).

    A long patch is truncated.
    """
    sentences = [each.sentence() for each in culprits if not _is_the_project(each, pair)]
    proofs = [each.proof for each in culprits if each.proof]
    for proof in proofs:
        if proof.functions:
            sentences.append(proof.sentence())
        elif proof.likely:
            sentences.append(
                f"A profile points to the change to `{proof.likely[0].function}`, but that is not proved."
            )
    lines = "".join(each.patch for each in proofs).splitlines(keepends=True)
    if len(lines) > _MAX_PATCH_LINES:
        lines[_MAX_PATCH_LINES:] = ["... `perfcore blame --report FILE` writes the whole patch.\n"]
    return " ".join(sentences) or _NOT_FOUND, "".join(lines)


def _is_the_project(culprit: Culprit, pair: CommitPair) -> bool:
    """Return whether the cause of a slowdown is the project's own code, and not a dependency."""
    # The project's new version is shown as the commit's hash. If asv installed the project as a package, its
    # version number may be unchanged, and is then followed by OTHER_SOURCE.
    return culprit.suspect.new == pair.new[:8] or str(culprit.suspect.new).endswith(OTHER_SOURCE)
