"""A view of one machine's history for the templates, with labels, charts and commands for each series."""

import re
import shlex
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from markupsafe import Markup

from perfcore.results.archive import DeclaredBenchmark
from perfcore.results.history_steps import HistoryStep, steps_in
from perfcore.results.pairings import key_of
from perfcore.results.series import History, Line
from perfcore.results.status import FailingLine, Status, status_of
from perfcore.site.charts import Chart, line_charts, points_of
from perfcore.site.project import Project
from perfcore.site.rendering import benchmark_page, render
from perfcore.support.units import format_change
from perfcore.workloads import cases


@dataclass(frozen=True)
class ShownHistory:
    """One machine's results across commits, with helpers for showing them on the site.

    `declared` maps each benchmark's name to its entry in asv's benchmarks.json.
    """

    history: History
    declared: dict[str, DeclaredBenchmark]
    project: Project

    @cached_property
    def steps(self) -> list[HistoryStep]:
        return steps_in(self.history)

    @cached_property
    def status(self) -> Status:
        return status_of(self.history, self.steps)

    def render(self, template: str, **values: Any) -> Markup:
        """Render a template with this history and its project as variables."""
        known = {"history": self.history, "declared": self.declared, "project": self.project}
        return render(template, shown=self, **known, **values)

    def unit(self, line: Line) -> str:
        return "seconds" if self._is_built_in(line) else self.declared[line.name].unit

    def parameters(self, line: Line) -> str:
        return "" if self._is_built_in(line) else self.declared[line.name].label(line.parameters)

    def label(self, line: Line) -> str:
        """Return a label for a series: its parameters, and its environment if the history has several."""
        environment = self.history.labels[line.environment] if len(self.history.labels) > 1 else ""
        return "; ".join(filter(None, [self.parameters(line), environment]))

    def address(self, line: Line) -> str:
        """Return the relative URL of the chart that plots `line`, one benchmark's values over time."""
        if self._is_built_in(line):
            return f"{cases()[line.name].workload}.html#history"
        return f"{benchmark_page(line.name)}.html"

    def change(self, line: Line, ratio: float) -> str:
        """Describe the ratio in words: slower or faster for a time, and otherwise higher or lower."""
        if self.unit(line) == "seconds":
            return format_change(ratio)
        return format_change(ratio, "higher", "lower")

    def chart(self, step: HistoryStep) -> Chart:
        lines = {"": points_of(self.history.on_branch(step.line))}
        return next(line_charts("", lines, self.history.short_hashes, self.unit(step.line), step.new))

    def command_for(self, step: HistoryStep) -> str:
        """Return the perfcore command that investigates `step`, a change in speed between two commits."""
        old, new = (self.history.short_hashes[place] for place in step.span)
        line = step.line
        if self._is_built_in(line):
            return self._command(line, "explain", old, new, "--with", line.environment)
        # Only asv's configuration knows how to fetch and build a project from another repository.
        if self.project.lies_elsewhere:
            return self._command(line, "run", f"{old}..{new}")
        return self._command(line, "blame", old, new)

    def command_for_failure(self, failure: FailingLine) -> str:
        """Return the command that reruns a benchmark at the commit where it failed, to show the error."""
        line = failure.line
        release = ["-r", line.environment] if self._is_built_in(line) else []
        return self._command(line, "run", self.history.short_hashes[failure.last], *release)

    def _command(self, line: Line, *words: str) -> str:
        """Return the shell command `perfcore WORDS...`, with options that select only the given benchmark."""
        script = self.history.words.get(line.environment, [])
        # Arguments after `--` belong to the script, so `-b` must come before them.
        end = script.index("--") if "--" in script else len(script)
        command = ["perfcore", *words, *script[:end], "-b", self._pattern(line), *script[end:]]
        return " ".join(map(_quoted, command))

    def _pattern(self, line: Line) -> str:
        """Return a pattern for the `-b` option that selects the benchmark whose values are in `line`."""
        literals = () if self._is_built_in(line) else next(iter(line.values.values())).literals
        # A pattern also matches as a literal substring of a case's name, so this one needs no escaping.
        if literals:
            return key_of(line.name, literals)
        name = re.sub(r" #[0-9a-f]{6}$", "", line.name)
        # Special characters become dots, not escapes. A dot needs no shell quoting, and it still matches
        # if a bracket was replaced by another kind of bracket when the name was stored.
        return re.sub(r"[][(){}*+?|^$\\'\"]", ".", name) + "$"

    def _is_built_in(self, line: Line) -> bool:
        return line.name in self.history.own


def _quoted(word: str) -> str:
    """Quote a word for a shell. A word that contains single quotes gets double quotes where that is safe."""
    if "'" in word and not re.search(r'["$`\\!]', word):
        return f'"{word}"'
    return shlex.quote(word)
