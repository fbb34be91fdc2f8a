"""Finding which of a package's changed functions cause a slowdown.

The new side is measured again with the changes to some of those functions undone.
"""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from perfcore.analyses.blame.comparisons import MixtureComparisons, Span
from perfcore.analyses.blame.definitions import Change, patch_of, undone
from perfcore.analyses.blame.functions import ChangedCode, changed_code
from perfcore.analyses.blame.proof import GuiltyFunction, Proof
from perfcore.analyses.explain.changes import SourceComparison
from perfcore.analyses.explain.contrast import Contrast
from perfcore.analyses.explain.flame import flame_graph
from perfcore.analyses.explain.repeating import profiled_case
from perfcore.analyses.explain.screening import TrialBase
from perfcore.analyses.explain.sources import SourceFiles
from perfcore.environments.git import repository_of, tree_of
from perfcore.results.cases import CaseResult
from perfcore.sides.batches import Planned, SideBatch, measure_in_batches
from perfcore.sides.changes import code_folders
from perfcore.sides.patched import CodeTree, patched_side
from perfcore.sides.side import ResolvedSide
from perfcore.sides.upgrade import PROJECT, SideContents
from perfcore.stats.shares import share_won_back
from perfcore.stats.stopping import Confirmation
from perfcore.stats.undoing import UndoingSearch
from perfcore.support.progress import say
from perfcore.support.units import first_few
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.pool import CaseError

Group = tuple[Change, ...]

# A group gets enough pairs for its share to have this standard error, given this noise in one pair.
_PAIR_NOISE = 0.025
_SHARE_ERROR = 0.08
_MOST_PAIRS = 6
# The search may take this many budgets, or the time of this many runs of a long program.
_BUDGETS = 3
_RUNS = 40
# A larger group is too vague to report.
_LARGEST_GROUP = 5


@dataclass
class Undoing:
    """A search for the changed functions that make the package `name` slower, by reverting them.

    `span` holds two environments: one before the package's upgrade and one after it. `result` is
    the slowdown that was measured between them.
    """

    compared: MixtureComparisons
    name: str
    span: Span
    result: CaseResult
    policy: SamplingPolicy
    _sides: dict[frozenset[Change], ResolvedSide] = field(default_factory=dict)
    _broken: set[Group] = field(default_factory=set)

    def proof(self) -> Proof:
        with SideBatch(self.policy.timeout, self.policy.plain) as batch:
            self._old, self._new = (batch.prepared(self.compared.mixtures.side(each)) for each in self.span)
            self._case = self.compared.case_on(self.span[1])
            old_tree, self._tree = self._trees()
            targets = [self._old.target(self.compared.case_on(self.span[0])), self._new.target(self._case)]
            try:
                with profiled_case(targets, self.policy.timeout, compared=self.result) as profiled:
                    profiled.repeat()
            except CaseError as error:
                return Proof(reason=f"The case fails under the profiler, so no function was tested: {error}.")
            self._base = TrialBase(self._side(()), self._case, self.policy, profiled.builds[targets[1]])
            seconds = [self.result.old_seconds or 0, self.result.new_seconds or 0]
            contrast = Contrast.of(profiled.profiles(), seconds, new_is_slower=True)
            sides = SideContents.of(self._old), SideContents.of(self._new)
            sources = SourceComparison(contrast, *sides, SourceFiles())
            loaded = self.result.loaded[1].files if self.result.loaded else ()
            found = self._searched(changed_code(old_tree, self._tree, loaded, contrast, sources))
            likely = [] if found.functions else sources.changes(contrast.path_times)[:1]
            return replace(found, likely=likely, graph=flame_graph(contrast))

    def _trees(self) -> list[CodeTree]:
        if self.name == PROJECT:
            return [CodeTree.of_folder(code_folders(side)[0]) for side in (self._old, self._new)]
        packages = (self.compared.mixtures.packages(each)[self.name] for each in self.span)
        return [CodeTree(each.folder, each.entries) for each in packages]

    def _searched(self, changed: ChangedCode) -> Proof:
        if not (changed.likely or changed.others):
            return Proof(reason="There is no function to undo: the case loads no changed Python function.")
        say("Undoing changed functions, starting with the most likely cause")
        run = self._base.build.clocks.wall if self._base.build.clocks else 0
        end = time.monotonic() + max(_BUDGETS * self.policy.budget, _RUNS * run)
        search = UndoingSearch(self._shares_won_back, changed.related_to, lambda: time.monotonic() < end)
        groups = search.run(changed.likely, changed.others)
        if proof := self._confirmed([each for each in groups if len(each) <= _LARGEST_GROUP], changed):
            return proof
        reason = "Undoing changed functions did not win the time back"
        reason += " within the budget." if time.monotonic() > end else "."
        if broken := [group[0].new.name for group in self._broken if len(group) == 1]:
            reason += f" The case fails when only one of these is undone: {first_few(sorted(broken), 3)}."
        return Proof(reason=f"{reason} The cause may lie in compiled code, in data, or in many places.")

    def _shares_won_back(self, groups: Sequence[Group]) -> list[float | None]:
        difference = 1 - 1 / (self.result.ratio or 1)
        pairs = min(math.ceil((_PAIR_NOISE / _SHARE_ERROR / difference) ** 2), _MOST_PAIRS)
        brief = replace(self.policy, budget=0, assured_pairs=pairs, timeout=self._base.trial_timeout)
        results = self._measured([(self._side(group), self._base.side) for group in groups], brief)
        shares: list[float | None] = []
        for group, result in zip(groups, results, strict=True):
            names = first_few([each.new.name for each in group], 3)
            shares.append((1 - 1 / result.ratio) / difference if result.ratio else None)
            if result.ratio:
                say(f"Undoing {names}: about {max(shares[-1] or 0, 0):.0%} won back")
            else:
                self._broken.add(group)
                say(f"Undoing {names}: it does not run ({result.cause[:100]})")
        return shares

    def _confirmed(self, groups: Sequence[Group], changed: ChangedCode) -> Proof | None:
        """Measure again to confirm that the code changes in `groups` cause the slowdown.

        Return the evidence, or None if the measurements do not confirm it. Each group is first reverted
        alone, and is dropped if that gives no speed-up. The remaining groups are then reverted
        together, and the resulting code is compared with both the new side and the old.
        """
        policy = replace(self.policy, budget=self.policy.budget / 4, goal=Confirmation(len(groups) or 1))
        alone: list[CaseResult] = []
        if len(groups) > 1:
            alone = self._measured([(self._side(each), self._base.side) for each in groups], policy)
            groups = [group for group, each in zip(groups, alone, strict=True) if each.verdict == "slower"]
            alone = [each for each in alone if each.verdict == "slower"]
        if not groups:
            return None
        changes = [change for group in groups for change in group]
        # The case may not run every caller, and the patch must not leave one with the wrong arguments.
        callers = changed.callers_of(changes)
        if callers and (self._shares_won_back([(*changes, *callers)])[0] or 0) > 0:
            changes += callers
        side = self._side(changes)
        won, left = self._measured([(side, self._base.side), (self._old.side, side)], policy)
        if not (won.verdict == "slower" and won.estimate and left.estimate):
            return None
        files = undone(changes)
        paths = {name: self._path_of(name) for name in files}
        functions = [
            GuiltyFunction(paths[change.file], change.new.name, result)
            for group, result in zip(groups, alone or [won], strict=True)
            for change in group
        ]
        share = share_won_back(won.estimate, left.estimate)
        patch = patch_of(self._tree.folder, files, paths)
        reshaped = [each.new.name for each in changes if each.has_other_parameters]
        return Proof(functions, share, self._base.answer(side, won), patch, reshaped)

    def _measured(
        self, pairs: Sequence[tuple[ResolvedSide, ResolvedSide]], policy: SamplingPolicy
    ) -> list[CaseResult]:
        def plan(sides: tuple[ResolvedSide, ResolvedSide], batch: SideBatch) -> Planned:
            old_case = self.compared.case_on(self.span[0]) if sides[0] is self._old.side else self._case
            return batch.planned(*sides, {self.result.name: (old_case, self._case)})

        found = dict(measure_in_batches(list(dict.fromkeys(pairs)), plan, policy))
        return [next(iter(found[each].values())) for each in pairs]

    def _side(self, changes: Iterable[Change]) -> ResolvedSide:
        key = frozenset(changes)
        if key not in self._sides:
            self._sides[key] = patched_side(self._new, self._tree, undone(key))
        return self._sides[key]

    def _path_of(self, name: str) -> str:
        """Return a file's path in the project's repository, or else its path within site-packages."""
        project = self._new.side.spec.project
        repository = repository_of(project.folder) if project and self.name == PROJECT else None
        if not (project and repository):
            return name
        named = [
            each for each in tree_of(repository, project.commit or "HEAD") if f"/{each}".endswith(f"/{name}")
        ]
        within = [each for each in named if (repository / each).is_relative_to(project.folder)]
        return min(within or named, key=len, default=name)
