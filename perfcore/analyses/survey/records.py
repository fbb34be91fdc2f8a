"""The results of `perfcore survey`, which compares cases across releases or environments.

Results of built-in cases are stored for the website. Results of other cases are only printed.
"""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from perfcore.analyses.survey.plan import Job, SurveyOptions, jobs_for, neighbours
from perfcore.analyses.survey.report import printed_blocks, stored_blocks
from perfcore.axes.axis import Axis, release_axis
from perfcore.environments.git import checkout_here
from perfcore.reports.model import Block, Paragraph, Report
from perfcore.results.cases import VALUES, CaseResult
from perfcore.results.hardware import machine_name
from perfcore.results.surveys import Batch, Link, Ratio, code_of, current_links, read_batches, write_batch
from perfcore.sides.side import SideSpec
from perfcore.stats.verdicts import verdict_of
from perfcore.support.errors import PerfcoreError
from perfcore.support.progress import say
from perfcore.support.units import counted
from perfcore.timing.policy import SamplingPolicy
from perfcore.workloads import cases


class SurveyRecord(Report):
    """The progress of `perfcore survey`, which compares a series of sides, such as releases.

    `axis` gives the sides, and `due` lists the batches of comparisons that have yet to run.
    """

    axis: Axis[str]
    due: list[Job]
    problems: list[str]

    @abstractmethod
    def add(self, batch: Batch) -> None:
        """Add the time ratios from a finished batch of comparisons to this record."""


class StoredSurvey(SurveyRecord):
    """A run of `perfcore survey` that saves its results in this machine's folder, for the website."""

    def __init__(self, sides: Sequence[SideSpec], options: SurveyOptions, policy: SamplingPolicy) -> None:
        if options.relative_to:
            raise PerfcoreError(
                "--relative-to applies only to a script. The built-in modes have their own baselines."
            )
        if others := [s.title for s in sides if s.custom or s.project or "mode" in s.subject.settings()]:
            raise PerfcoreError(
                f"A survey cannot take {others[0]!r}. Its sides are releases or your own environments, and "
                "-b chooses the modes. `perfcore compare`, or a survey of a script, takes the other terms."
            )
        results = options.results or (checkout_here() or Path.cwd()) / "results"
        self._folder = results / "releases" / machine_name(options.machine)
        self.axis = release_axis(sides)
        # The whole plan is divided, so that the shards agree on the division whatever each has stored.
        shard, shards = options.shard
        self._shard_jobs = jobs_for(self.axis, options.patterns, options.modes)[shard - 1 :: shards]
        self.problems = []
        self._measured = 0
        self._settles = options.settle and not options.redo
        self._threshold = policy.threshold
        # Cache the code's digests before measuring, so that an edit during the survey counts as a change.
        for name in cases():
            code_of(name)
        self._links = current_links(read_batches(self._folder, self.problems))
        # A failure is tried again, and so is a skip that was discovered only at run time.
        done = {(old, new) for (old, new), link in self._links.items() if link.row.pairs or old == new}
        asked = done.intersection(key for job in self._shard_jobs for key in job.keys)
        if edited := {key for key in asked if self._links[key].row.is_of_other_code}:
            names = ", ".join(sorted({cases()[new.case].workload for _, new in edited}))
            say(f"The code of {names} has changed, so {counted(len(edited), 'comparison')} will be redone.")
        done = set() if options.redo else done - edited
        if options.settle:
            done = {key for key in done if self._links[key].row.verdict != "inconclusive"}
        self.due = [rest for job in self._shard_jobs for rest in job.without(done)]
        left = sum(len(job.keys) for job in self.due)
        whole = sum(len(job.keys) for job in self._shard_jobs)
        say(f"{left} of {whole} comparisons to make")

    def add(self, batch: Batch) -> None:
        if self._settles:
            batch = replace(
                batch, ratios=[self._widened_to_earlier(Link(batch, row)) for row in batch.ratios]
            )
        batch = batch.for_storing()
        write_batch(self._folder, batch)
        self._links |= current_links([batch])
        self._measured += sum(row.pairs > 0 for row in batch.ratios)

    def _widened_to_earlier(self, link: Link) -> Ratio:
        """Return the time ratio just measured in `link`, made less certain if an earlier run disagrees.

        If the new and the stored confidence intervals do not overlap, the new one is widened to cover
        both. This can happen when the earlier run's measurements could not be reused, because they are
        no longer cached or came from another machine.
        """
        row = link.row
        stored = self._links.get((link.old, link.new))
        earlier = stored.row if stored and not stored.row.is_of_other_code else None
        if not (earlier and earlier.low and earlier.high and row.estimate and row.low and row.high):
            return row
        if earlier.low <= row.high and row.low <= earlier.high:
            return row
        both = replace(row.estimate, low=min(row.low, earlier.low), high=max(row.high, earlier.high))
        return replace(row, estimate=both, verdict=verdict_of(both, self._threshold))

    def blocks(self) -> Iterable[Block]:
        yield from stored_blocks(self.asked())
        if self.asked():
            yield Paragraph("`perfcore site` draws these ratios. They are kept in:", code=str(self._folder))

    def data(self) -> dict[str, Any]:
        ratios = [link.flat() | link.row.as_json(VALUES) for link in self.asked()]
        found = {"ratios": ratios, "measured": self._measured}
        return found | {"problems": self.errors(), "folder": str(self._folder)}

    def errors(self) -> list[str]:
        failed = (link for link in self.asked() if link.row.verdict == "failed")
        messages = (
            f"{link.failing_end.case} failed on {link.failing_end.side}: {link.row.reason}" for link in failed
        )
        return list(dict.fromkeys([*self.problems, *messages]))

    def asked(self) -> list[Link]:
        return [self._links[key] for job in self._shard_jobs for key in job.keys if key in self._links]


class PrintedSurvey(SurveyRecord):
    """A survey (a batch of comparisons) whose results are printed and not stored."""

    def __init__(self, sides: Sequence[SideSpec], options: SurveyOptions, policy: SamplingPolicy) -> None:
        if any(
            (options.machine, options.results, options.scheduler, options.shard != (1, 1), options.settle)
        ):
            raise PerfcoreError(
                "A survey of a script, or of a metric other than time, cannot be stored or split up. "
                "Leave out --machine, --results, --shard, --scheduler and --settle; --json gives its figures."
            )
        self.axis = Axis({side.title: side for side in sides})
        self.problems = []
        points = self.axis.points
        self._ratios: dict[tuple[str, ...], CaseResult] = {}
        self._side_pairs: list[tuple[str, str]] = []
        if options.relative_to or len(points) == 1:
            self._side_pairs += [(point, point) for point in points]
        self._side_pairs += neighbours(self.axis.sides)
        self.due = [Job(old, new) for old, new in self._side_pairs]

    def add(self, batch: Batch) -> None:
        self._ratios |= {(batch.old.name, batch.new.name, r.old_case, r.name): r for r in batch.ratios}

    def blocks(self) -> Iterable[Block]:
        return printed_blocks(self._results())

    def data(self) -> dict[str, Any]:
        names = ("old", "new", "old_case", "new_case")
        results = self._results()
        ratios = [result.as_json() | dict(zip(names, key, strict=True)) for key, result in results.items()]
        measured = sum(result.pairs > 0 for result in results.values())
        return {"ratios": ratios, "measured": measured, "problems": self._failures(), "folder": None}

    def errors(self) -> list[str]:
        if self._failures() or any(result.pairs for result in self._results().values()):
            return self._failures()
        return ["Every case was skipped. `perfcore check` gives the reasons."]

    def _failures(self) -> list[str]:
        failed = (result for result in self._results().values() if result.verdict == "failed")
        return [*self.problems, *(f"{result.name} failed: {result.reason}" for result in failed)]

    def _results(self) -> dict[tuple[str, ...], CaseResult]:
        return dict(
            sorted(self._ratios.items(), key=lambda item: self._side_pairs.index((item[0][0], item[0][1])))
        )
