"""Benchmarking a script at each commit of a repository that has no asv.conf.json.

The results are stored in the repository's `.perfcore/` folder.
"""

import json
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from perfcore.analyses.history.series import (
    BenchmarkedRepository,
    HistoryCase,
    Series,
    SeriesSource,
    digest_of_files,
)
from perfcore.analyses.question import Question
from perfcore.environments.git import repository_of
from perfcore.environments.project_settings import project_around
from perfcore.environments.projects import ProjectSpec
from perfcore.results.archive import SCRIPT_HISTORY, read_archive
from perfcore.results.history_files import SeriesHeader, Slot
from perfcore.results.masked_files import masked_listing
from perfcore.results.metrics import TIME
from perfcore.samples.contents import digest
from perfcore.sides.batches import SideBatch
from perfcore.sides.resolving import resolve
from perfcore.sides.side import ResolvedSide, SideSpec
from perfcore.site.project import project_of
from perfcore.subjects.scripts import option_form
from perfcore.subjects.versions import version_of_case
from perfcore.support.errors import PerfcoreError, suppress_unless_outage
from perfcore.support.files import locked, read_json, write_atomically
from perfcore.support.masking import masked_case_name, publishable, without_secrets
from perfcore.timing.plans import CaseRef

# If a script cannot be imported at this many of the newest commits, the script itself is taken to be broken.
_LISTING_ATTEMPTS = 3


class ScriptRepository(BenchmarkedRepository):
    """A git project that is benchmarked by a script, and has no asv.conf.json.

    Each commit is built in the same way as the side `project=FOLDER commit=REV`.
    """

    def __init__(self, folder: Path, question: Question) -> None:
        if not (top := repository_of(folder)):
            raise PerfcoreError(f"{folder} is not in a git repository, so it has no commits to measure.")
        self.repository = top
        self._question = question
        self._folder = project_around(folder)
        self.results = self._folder / SCRIPT_HISTORY / "results"
        self.site = self._folder / SCRIPT_HISTORY / "html"
        common = f"{question.with_terms} {shlex.quote(f'project={self._folder}')}"
        self._sides = replace(question, with_terms=common).all_sides()
        if any(side.project != ProjectSpec(self._folder) for side in self._sides):
            raise PerfcoreError(
                "RANGE says which commits to measure, so remove commit= and project= from the sides."
            )
        self._words = {side: " ".join([question.with_terms, side.title]) for side in self._sides}

    def sources(self) -> list[SeriesSource]:
        return [SeriesSource(self._name(side), partial(self._series, side)) for side in self._sides]

    def publish(self) -> list[str]:
        from perfcore.site.building import build_site

        project = project_of(self.results)
        archive = read_archive(self.results, list(project.subjects))
        build_site(archive, project, self.site)
        return archive.problems

    def _name(self, side: SideSpec, masked: bool = True) -> str:
        """Return a name for a side's environment that is safe in a file name.

        The name is made from the side's command-line text. A hash of that text is appended if the text had to
        be shortened, or if characters other than spaces had to be replaced.
        """
        words = self._terms(side) or "project"
        if masked:
            words = without_secrets(words)
        name = re.sub(r"[^\w.=+-]+", "-", publishable(words)).strip("-")[:60]
        return name if name == words.replace(" ", "-") else f"{name}-{digest(words)[:6]}"

    @contextmanager
    def _series(self, side: SideSpec, commits: Sequence[str]) -> Iterator[Series]:
        resolved: list[ResolvedSide] = []

        @cache
        def side_at(commit: str) -> ResolvedSide:
            # Unpinned dependencies keep the first resolved side's versions, so that only the commits differ.
            resolved.extend(resolve([replace(side, project=ProjectSpec(self._folder, commit))], resolved[:1]))
            return resolved[-1]

        subject = side.subject
        name = self._name(side)
        chosen, all_names = self._listed(side_at, commits)
        cases = [_case(side, case, all_names) for case in chosen]
        self._write_asv_files(cases)
        python = side.environment.python or "{}.{}".format(*sys.version_info)
        header = SeriesHeader(name, python, {"side": name}, former_name=self._name(side, masked=False))
        inputs = digest((digest_of_files(subject.files()), subject.input_digest()))
        words = self._command_words(side)
        yield Series(header, cases, lambda commit: nullcontext(side_at(commit)), inputs, words=words)

    def _command_words(self, side: SideSpec) -> list[str]:
        """Return the command-line arguments that select this script and the side's settings.

        The script's path is relative to the project's folder, so the command must be run there.
        """
        script = str(self._question.script)
        if not option_form(script):
            script = os.path.relpath(script, self._folder)
        asked = Question((), script, self._question.arguments, with_terms=self._terms(side))
        return [publishable(word) for word in shlex.split(asked.command("blame"))[2:]]

    def _terms(self, side: SideSpec) -> str:
        return " ".join(word for word in self._words[side].split() if word != "current")

    def _listed(
        self, side_at: Callable[[str], ResolvedSide], commits: Sequence[str]
    ) -> tuple[list[CaseRef], set[str]]:
        """Return the cases that the user selected, and the names of all the script's cases.

        Both come from the newest commit at which the script can be imported.
        """
        reasons = []
        for commit in commits[::-1][:_LISTING_ATTEMPTS]:
            with SideBatch() as batch:
                with suppress_unless_outage() as errors:
                    side = side_at(commit)
                    failure = batch.cases(side)[0][0].failure
                if not (errors or failure):
                    return batch.chosen(side, self._question.patterns), set(batch.cases_by_name(side))
                reasons.append(str(errors[0]) if errors else failure and failure.reason)
        raise PerfcoreError(f"The script's cases cannot be listed. At {commits[-1][:8]}: {reasons[0]}")

    def _write_asv_files(self, cases: Sequence[HistoryCase]) -> None:
        """Write the files that asv itself needs to publish the folder, and a .gitignore for the folder."""
        folder = self.results.parent
        listing = self.results / "benchmarks.json"
        with locked(folder):
            if not (conf := folder / "asv.conf.json").exists():
                settings = {
                    "version": 1,
                    "project": self._folder.name,
                    "repo": os.path.relpath(self.repository, folder),
                }
                write_atomically(conf, json.dumps(settings | {"branches": ["HEAD"]}, indent=4))
                write_atomically(folder / ".gitignore", "*\n")
            listed = {}
            with suppress(OSError, ValueError, TypeError, AttributeError, KeyError):
                listed = {
                    masked_case_name(name): masked_listing(each)
                    for name, each in read_json(listing).items()
                    if name != "version"
                }
            for case in cases:
                kind = "time" if case.metric.unit == TIME.unit else "track"
                entry = {"name": case.slot.benchmark, "version": case.slot.version, "unit": case.metric.unit}
                listed[case.slot.benchmark] = entry | {
                    "type": kind,
                    "code": "",
                    "params": [],
                    "param_names": [],
                }
            write_atomically(listing, json.dumps(listed | {"version": 2}, indent=4, sort_keys=True))


def _case(side: SideSpec, case: CaseRef, all_names: set[str]) -> HistoryCase:
    # asv reads a parenthesis in a name as parameters, and benchmarks.json has its own key `version`.
    name = re.sub(r"^version$", "version_", case.name).replace("(", "[").replace(")", "]")
    if name != case.name and _shares_stored_name(case.name, all_names):
        name = f"{name} #{digest(case.name)[:6]}"
    return HistoryCase(case.name, Slot(name, version_of_case(side.subject, case)), metric=case.metric or TIME)


def _shares_stored_name(name: str, all_names: set[str]) -> bool:
    """Return whether another name differs from `name` only in its brackets, as f[x] does from f(x).

    Parentheses are stored as square brackets, so the two names would collide in a result file.
    """
    pattern = re.compile(re.sub(r"\\[][()]", r"[][()]", re.escape(name)))
    return sum(1 for each in all_names if len(each) == len(name) and pattern.fullmatch(each)) > 1
