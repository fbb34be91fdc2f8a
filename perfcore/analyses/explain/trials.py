"""The experiments that `perfcore explain` runs: trying remedies, and reverting dependencies."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from perfcore.analyses.explain.answers import Answer
from perfcore.analyses.explain.causes import Cause
from perfcore.analyses.explain.profiles import Profile
from perfcore.analyses.explain.remedies import Trial, known_switches
from perfcore.analyses.explain.report import Explained, Remedy
from perfcore.analyses.explain.screening import TrialBase, Tried
from perfcore.analyses.explain.swaps import Swaps
from perfcore.analyses.explain.switches import Group, SwitchSearch
from perfcore.analyses.explain.switches.candidates import candidates, grouped
from perfcore.analyses.explain.switches.confined import confined, importing_late, trial_of
from perfcore.analyses.explain.switches.consulted import consulted_by
from perfcore.releases.frameworks import FRAMEWORKS
from perfcore.results.cases import CaseResult
from perfcore.results.modes import break_even
from perfcore.sides.upgrade import SideContents
from perfcore.support.progress import bar
from perfcore.support.units import format_duration
from perfcore.timing.plans import CaseRef
from perfcore.timing.pool import CaseError

# Which switches to try: the "known" ones, those "found" by watching what the side reads, or both ("safe").
# "all" is like "safe", but tries the found switches even if the side cannot be sandboxed.
Switches = Literal["safe", "all", "known", "found"]

# If more packages than this differ, first revert them all at once, which usually clears them all.
_MAX_SINGLE_SWAPS = 3
# A single pair is off by a few percent, so a smaller effect is not worth confirming.
_WORTH_CONFIRMING = 1.05
# Screened ratios within this factor of the best count as equally good.
_AS_GOOD = 1.25
# The search follows switches that win back this share of the difference.
_WORTH_FINDING = 0.2
# The search stops once a switch wins back this share.
_ENOUGH = 0.7
_BUDGETS_FOR_SWITCHES = 2.5
_LEAST_SECONDS = 30
# The shortest possible search runs the case this many times.
_FEWEST_RUNS = 7


@dataclass
class Trials:
    """The changes tried to speed up one case, such as settings or older packages, and their results.

    `ratio` is the case's new time divided by its old time, or None if there is only one side.
    """

    base: TrialBase
    profile: Profile
    ratio: float | None
    _helped: Tried = field(default_factory=dict)
    _answers: dict[Trial, Answer] = field(default_factory=dict)
    _tried: list[str] = field(default_factory=list)
    _notes: list[str] = field(default_factory=list)

    @property
    def is_gain(self) -> bool:
        """Whether the new side is faster than the old side."""
        return self.ratio is not None and self.ratio < 1

    def try_first_guesses(self, seconds: float, swaps: Swaps | None, with_switches: bool) -> None:
        """Try the likeliest remedies: settings known to help, and old versions of dependencies."""
        trials: list[Trial] = []
        if with_switches and not self.is_gain:
            trials += known_switches(self.base.side, self.profile, seconds, self.ratio is None)
        singles = swaps.trials([[name] for name in swaps.movable]) if swaps else []
        together = swaps.trials([swaps.movable]) if swaps and len(singles) > _MAX_SINGLE_SWAPS else []
        screened = self._screened([*trials, *(together or singles)])
        if together and together[0] in screened:
            del screened[together[0]]
            screened |= self._screened(singles)
        finalists = sorted((t for t in screened if screened[t].ratio), key=lambda t: screened[t].ratio or 1)
        runners_up = [each for each in finalists if each.kind == "switch"][1:]
        self._confirm([each for each in finalists if each not in runners_up])
        skipped = runners_up if self._is_won_back() else []
        self._confirm([each for each in runners_up if each not in skipped])
        shown = (*self._answers, *skipped, *self._note_failures(screened))
        self._tried += [each.label for each in trials]
        if ineffective := [each.label for each in (*trials, *singles) if each not in shown]:
            self._notes.append(f"These made no measurable difference: {', '.join(ineffective)}.")
        if swaps and swaps.refused:
            reasons = "; ".join(f"{name} ({reason})" for name, reason in swaps.refused.items())
            self._notes.append(f"These packages differ too, but cannot be reverted alone: {reasons}.")

    def search_switches(
        self, sides: Sequence[SideContents], cases: Sequence[CaseRef], anywhere: bool
    ) -> None:
        """Search the environment variables and flags that the new side reads for a value that speeds it up.

        The search runs in a sandbox. If no sandbox can be used, the search is skipped, unless `anywhere`
        allows it to run without one.
        """
        if self.is_gain or self._is_won_back():
            return
        seconds = max(_BUDGETS_FOR_SWITCHES * self.base.policy.budget, _LEAST_SECONDS)
        if (needed := _FEWEST_RUNS * self.base.build.first_call) > seconds:
            budget = format_duration(needed / _BUDGETS_FOR_SWITCHES)
            self._notes.append(
                f"The case runs too long to search its switches. Pass --budget {budget} to search them."
            )
            return
        if not (base := self._base_for_search(anywhere)):
            return
        used = (each for name, each in FRAMEWORKS.items() if name in self.profile.modules)
        flags = {name: code for each in used for name, code in each.flag_variables.items()}
        try:
            with bar:
                bar.show("Listing the switches that the case reads")
                asked = flags if self.profile.may_use_xla else {}
                consulted = consulted_by(sides, cases, asked, base.policy.timeout)
        except CaseError as error:
            self._notes.append(f"The case's switches could not be listed: {error}.")
            return
        *old, new = consulted.sides
        offered = list(candidates(new, old[0] if old else None, base.side.spec.settings.device))
        untried = [each for each in offered if trial_of(base, [each.assignment]).label not in self._tried]
        search = SwitchSearch(
            [*grouped(untried)], partial(_screen_groups, base), self._promising_ratio(), seconds
        )
        for each in search.winners():
            self._confirm([trial_of(base, [each.assignment])], base)
            if self._is_won_back():
                break
        tried = {each.switch.name for each in search.settled}
        left = 0 if self._is_won_back() else len({each.switch.name for each in untried} - tried)
        valueless = len(new.keys() - {each.switch.name for each in offered})
        sentences = ["The case reads no variable or flag."]
        if new:
            sentences = [
                f"perfcore tried {len(tried)} of the {len(new)} variables and flags that the case reads."
            ]
        if valueless:
            sentences.append(f"It knows no value worth trying for {valueless}.")
        if left:
            sentences.append(f"The time ran out before it reached another {left}.")
        if not consulted.saw_native:
            sentences.append("Switches that native code reads were not found, since that needs a C compiler.")
        self._notes.append(" ".join(sentences))

    def _base_for_search(self, anywhere: bool) -> TrialBase | None:
        try:
            return confined(self.base)
        except CaseError as error:
            if anywhere:
                return importing_late(self.base)
            self._notes.append(
                "Other switches were not searched, since the case does not run when it is cut off from the "
                f"network and your files ({error}). --switches all searches them without that protection."
            )
            return None

    def try_modes(self) -> None:
        """Try the other implementations (modes) of a built-in case as remedies.

        Modes are tried after all other remedies, since a user would have to rewrite code to switch mode.
        """
        side = self.base.side
        case = self.base.case
        if self.is_gain or self._is_won_back():
            return
        modes = side.spec.subject.other_modes(case, side.packages(), side.spec.settings.device)
        screened = self._screened([Trial("mode", label, side, mode) for label, mode in modes.items()])
        self._confirm(_fastest_mode(screened, case))
        self._note_failures(screened)

    def added_to(self, found: Explained) -> Explained:
        """Return the explanation `found`, extended with the changes that were tried and that helped.

        Each such change is listed as a remedy, unless the new side is already faster. If the change
        reverted a dependency, that dependency is also listed as a cause of the time difference.
        """
        swapped = [trial for trial in self._helped if trial.kind == "dependency"]
        causes = [_dependency(trial, self._helped[trial], found.result) for trial in swapped]
        remedies = []
        if not self.is_gain:
            remedies = [_remedy(t, result, self._answers[t]) for t, result in self._helped.items()]
        return replace(
            found,
            causes=sorted([*causes, *found.causes], key=lambda cause: -cause.share),
            remedies=sorted(remedies, key=lambda remedy: remedy.estimate.ratio),
            notes=[*self._notes, *found.notes],
        )

    def _screened(self, trials: Sequence[Trial]) -> Tried:
        """Time each candidate fix (`Trial`) briefly, and return those that fail or seem to save time.

        If the new side is faster than the old, the aim is to find the change that undoes the speedup.
        The candidates that seem to add time are then returned instead of those that seem to save it.
        """
        results = self.base.screen(trials)
        way = 1 if self.is_gain else -1
        # The bar is higher for dependencies, since a false lead would have each of them tried alone.
        least = {
            t: 1 / self._promising_ratio() if t.kind == "dependency" else _WORTH_CONFIRMING for t in results
        }
        moved = [trial for trial in results if (results[trial].ratio or 1) ** way > least[trial]]
        # One run of a program may be off by more than a remedy gains, so always confirm the best switch.
        switches = [trial for trial in results if trial.kind == "switch" and results[trial].ratio]
        if self.base.case.runs_once and self.ratio is None:
            moved += sorted(switches, key=lambda trial: results[trial].ratio or 1)[:1]
        return {t: result for t, result in results.items() if t in moved or result.verdict == "failed"}

    def _note_failures(self, screened: Tried) -> list[Trial]:
        failed = [trial for trial, result in screened.items() if result.verdict == "failed"]
        self._notes += [f"Could not be tried: {trial.label} ({screened[trial].cause})." for trial in failed]
        return failed

    def _confirm(self, trials: Sequence[Trial], base: TrialBase | None = None) -> None:
        base = base or self.base
        for trial, result in base.confirm(trials).items():
            if result.verdict != ("slower" if self.is_gain else "faster"):
                continue
            self._answers[trial] = base.answer(trial.side, result)
            if trial.kind == "switch" and self._answers[trial] == "different":
                self._notes.append(f"{trial.label} makes it {result.change}, but changes its answer.")
            else:
                self._helped[trial] = result

    def _promising_ratio(self) -> float:
        """Return the time ratio (with a candidate fix / without it) below which the fix looks promising.

        Promising fixes are measured again. The limit is well below 1, since the first, quick
        measurement can be off by a few percent.
        """
        if not self.ratio:
            return 0.9
        difference = 1 - min(self.ratio, 1 / self.ratio)
        return min(0.93, 1 - _WORTH_FINDING * difference)

    def _is_won_back(self) -> bool:
        ratios = [result.ratio or 1 for trial, result in self._helped.items() if trial.kind == "switch"]
        return bool(self.ratio and ratios and _share(min(ratios), self.ratio) >= _ENOUGH)


def _screen_groups(base: TrialBase, groups: Sequence[Group]) -> list[float | None]:
    trials = [trial_of(base, [each.assignment for each in group]) for group in groups]
    results = base.screen(trials)
    return [results[trial].ratio for trial in trials]


def _fastest_mode(screened: Mapping[Trial, CaseResult], present: CaseRef) -> list[Trial]:
    """Return the fastest of a case's alternative implementations, as a list of one item.

    `screened` maps each alternative to its measured result. The list is empty if none of them ran.
    If several are about equally fast, prefer the one whose name is most like that of the `present`
    case, since switching to it needs the least change.
    """
    ratios = {trial: result.ratio for trial, result in screened.items() if result.ratio}
    equals = [trial for trial in ratios if ratios[trial] <= _AS_GOOD * min(ratios.values())]
    words = set(re.split("[/_]", present.name))
    return sorted(equals, key=lambda t: (-len(words.intersection(t.label.split("_")[1:])), ratios[t]))[:1]


def _share(with_trial: float, ratio: float) -> float:
    """Return the fraction of the time difference between the sides that a candidate fix removes.

    `with_trial` is the new side's time with the fix divided by its time without the fix. `ratio` is
    the new side's time divided by the old side's.
    """
    return (1 - with_trial) / (1 - 1 / ratio)


def _dependency(trial: Trial, result: CaseResult, whole: CaseResult) -> Cause:
    part, interval = result.ratio_cells()
    detail = f"With {trial.label}, it takes {part} of the time ({interval}). This share overlaps the others."
    names = ", ".join(each.partition("==")[0] for each in trial.label.split())
    share = _share(result.ratio or 1, whole.ratio or 0)
    ends = [_share(a, b) for a in (result.low, result.high) for b in (whole.low, whole.high) if a and b]
    return Cause("dependency", names, share, detail, [], min(ends, default=None), max(ends, default=None))


def _remedy(trial: Trial, result: CaseResult, answer: Answer) -> Remedy:
    assert result.estimate
    times = [result.new_first_call, result.new_seconds, result.old_first_call, result.old_seconds]
    compiles = result.watched_calls and (result.new_first_call or 0) > (result.old_first_call or 0) + 1
    calls = break_even(*(each or 0 for each in times)) if trial.case or compiles else None
    return Remedy(trial.label, result.estimate, calls, result.warnings, answer)
