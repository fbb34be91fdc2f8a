"""`perfcore run`."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from perfcore.cli import options
from perfcore.cli.application import command
from perfcore.reports.model import Report
from perfcore.support.errors import PerfcoreError

if TYPE_CHECKING:
    from perfcore.analyses.history.series import BenchmarkedRepository
    from perfcore.analyses.question import Question

_EXAMPLES = """
  perfcore run HEAD~20..HEAD                     use the benchmarks of asv.conf.json
  perfcore run v1.0..HEAD tests/benchmarks       use these benchmarks
"""
_RELEASES = "A release or a side, or one of asv's environments, as in virtualenv:3.12. May be repeated."
_BUDGET = "The time for one case at one commit. Default: 20 s, but at least three pairs."
_NO_BLAME = "Do not look for the functions responsible for each slowdown."
_TIMEOUT = "The longest that an import, a setup or a call may take. Default: the suite's own limits."


@command("run", _EXAMPLES)
def run(
    context: typer.Context,
    revisions: Annotated[str, typer.Argument(metavar="RANGE", help="A commit, or a range A..B.")] = "HEAD",
    script: options.Script = None,
    patterns: options.Patterns = None,
    releases: Annotated[
        options.Texts, typer.Option("--release", "-r", metavar="SIDE", help=_RELEASES)
    ] = None,
    with_terms: options.WithTerms = None,
    device: options.OnDevice = options.Device.cpu,
    machine: options.Machine = None,
    threshold: options.Threshold = "2%",
    budget: Annotated[str | None, typer.Option(metavar="TIME", help=_BUDGET)] = None,
    timeout: Annotated[str | None, typer.Option(metavar="TIME", help=_TIMEOUT)] = None,
    jobs: options.Jobs = None,
    plain: options.Plain = False,
    shard: options.Shard = "1/1",
    scheduler: options.Scheduler = None,
    redo: options.Redo = False,
    no_blame: Annotated[bool, typer.Option("--no-blame", help=_NO_BLAME)] = False,
) -> Iterator[Report]:
    """Measure a repository's commits, and find those that changed its speed.

    Each commit is timed against an earlier one, and stored in asv's format. perfcore then builds the site.
    """
    from perfcore.analyses.everyday import with_configured_script
    from perfcore.analyses.history import USUAL_POLICY, RunOptions, run_history
    from perfcore.analyses.history.cluster import ClusterRun
    from perfcore.environments.git import commits_in, is_revision
    from perfcore.results.hardware import machine_name
    from perfcore.subjects.scripts import looks_like_script

    if not script and looks_like_script(revisions) and not is_revision(Path.cwd(), revisions):
        revisions, script = "HEAD", revisions
    question = options.question(context, releases, script, patterns, with_terms)
    # Without a script, -- only ends the options.
    if len(question.arguments) == 1 and not question.script and revisions == "HEAD":
        revisions = question.arguments[0]
        question = replace(question, arguments=())
    configuration = _asv_configuration(question.script)
    if not (question.script or configuration):
        question = with_configured_script(question)
    limits = options.limits(threshold, budget, timeout or "1h")
    policy = USUAL_POLICY.asked(*limits, jobs=jobs, plain=plain)
    asked = RunOptions(machine_name(machine), policy, redo, options.share(shard))
    asked = replace(asked, from_parent=".." in revisions, blames=not no_blame)
    if scheduler and asked.shard != (1, 1):
        raise PerfcoreError("--scheduler makes the shards itself. Leave out --shard.")
    if scheduler:
        given = [f"--machine={asked.machine}", *_options_given(context), revisions, *filter(None, [script])]
        asked = replace(asked, cluster=ClusterRun(scheduler, Path.cwd(), [*given, "--", *question.arguments]))
    with _project(question, configuration, device.value, policy.timeout if timeout else None) as project:
        yield from run_history(project, commits_in(project.repository, revisions), asked, question.patterns)


def _options_given(context: typer.Context) -> Iterator[str]:
    """Yield the command's options as command-line arguments, so that the command can be repeated.

    The options that choose the scheduler, the shard, the machine and the output format are left out.
    """
    for option in context.command.params:
        value = context.params[str(option.name)]
        flag = option.opts[0]
        if (
            value
            and flag[0] == "-"
            and option.name not in ("scheduler", "shard", "machine", "json", "markdown")
        ):
            for each in value if isinstance(value, list | tuple) else [value]:
                yield flag
                if each is not True:
                    yield str(each)


def _project(
    question: "Question", configuration: Path | None, device: str, timeout: float | None
) -> AbstractContextManager["BenchmarkedRepository"]:
    if question.script and not configuration:
        from perfcore.analyses.history.scripts import ScriptRepository

        terms = question.with_terms + (f" device={device}" if device != "cpu" else "")
        return nullcontext(ScriptRepository(Path.cwd(), replace(question, with_terms=terms)))
    if question.with_terms or question.arguments:
        raise PerfcoreError("--with, and arguments after --, are for a SCRIPT. Give one, or leave them out.")
    from perfcore.asv_plugin.hosting import repository_at

    if not configuration:
        raise PerfcoreError(
            "There is no asv.conf.json here. Say what to time, as in `perfcore run HEAD~5..HEAD benchmarks`, "
            "or run it in a checkout of perfcore to measure its own workloads."
        )
    return repository_at(configuration, question.sides, question.patterns, device, timeout)


def _asv_configuration(script: str | Path | None) -> Path | None:
    """Return the asv configuration that the command names, or the nearest one if it names no script."""
    if not script:
        return _configuration_near(Path.cwd())
    is_configuration = str(script).endswith((".json", ".jsonc")) and os.path.isfile(script)
    return Path(script).absolute() if is_configuration else None


def _configuration_near(here: Path) -> Path | None:
    """Find asv.conf.json here, in a parent folder, or in a folder at the top of the repository."""
    above = [here, *here.parents]
    top = next((each for each in above if (each / ".git").exists()), here)
    places = [(folder, "asv.conf.json*") for folder in above[: above.index(top) + 1] or above]
    for folder, pattern in [
        *places,
        (top, "[!.]*/asv.conf.json*"),
        *((each, "asv.conf.json") for each in above),
    ]:
        found = sorted(each for each in folder.glob(pattern) if each.suffix in (".json", ".jsonc"))
        if found[1:]:
            names = " and ".join(os.path.relpath(each) for each in found)
            raise PerfcoreError(f"There are several configurations: {names}. Give one as SCRIPT.")
        if found:
            return found[0]
    return None
