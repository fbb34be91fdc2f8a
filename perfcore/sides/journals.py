"""The name of the journal for a question about some sides.

A journal is found by a digest of the text made here. So its words are part of the stored format, and stay.
"""

import math
import os
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from perfcore.environments.own import inspect
from perfcore.environments.project_copies import working_files
from perfcore.results.hardware import this_hardware
from perfcore.sides.identity import packages_asked
from perfcore.sides.side import ResolvedSide, SideSpec
from perfcore.subjects.scripts import Script
from perfcore.support.progress import VERBOSE
from perfcore.timing.carrying import CarriedSamples
from perfcore.timing.journal import Journal, digest, journals_folder
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.sources import data_files

_MOST_FILES = 5000
# Not a log or a report, which the command itself may be writing there.
_SOURCES = (".py", ".pyx", ".pxd", ".c", ".cc", ".cpp", ".cu", ".h", ".hpp", ".rs", ".f90", ".toml", ".lock")
# Variables that may differ between two runs of one command.
_OF_THE_SHELL = ("_", "OLDPWD", "COLUMNS", "LINES", VERBOSE)


def journal_for(
    question: Sequence[object], policy: SamplingPolicy, sides: Sequence[SideSpec], within: float = math.inf
) -> Journal:
    """Another machine, or other packages of the user's own, have another journal. `within` only names it."""
    limits = {name: getattr(policy, name) for name in ("threshold", "budget", "assured_pairs", "timeout")}
    metric = {"time": False, "first_call": True}.get(policy.metric.name, policy.metric.name)
    rules = _Record("Rules", **limits, first_call=metric, within=within, clear=policy.clear)
    asked = (*question, rules, "plain") if policy.plain else (*question, rules)
    hardware = this_hardware()
    described = [(_record_of(side), _own_packages(side), _suite_files(side)) for side in sides]
    files = [file for side in sides for file in (*side.subject.files()[:1], *_project_sources(side))]
    # Format 1 told a change of code by the journal's name, which any new file beside the script changed.
    earlier = asked, [(_record_of(side), _file_times(side)) for side in sides], hardware
    return Journal((asked, described, hardware), [*files, *_data_files(sides)], earlier)


def carried_samples(
    sides: Sequence[ResolvedSide], patterns: Sequence[str], policy: SamplingPolicy
) -> CarriedSamples:
    """The samples of an earlier `compare` of just these sides and cases. They are dropped as journals are."""
    described = [(_record_of(side.spec), sorted(side.packages().items())) for side in sides]
    variables = sorted((name, value) for name, value in os.environ.items() if name not in _OF_THE_SHELL)
    question = described, variables, list(patterns), policy.metric.name, policy.threshold, this_hardware()
    return CarriedSamples(
        journals_folder() / f"{digest(question)}.samples",
        policy.budget,
        _data_files([side.spec for side in sides]),
    )


def _data_files(sides: Sequence[SideSpec]) -> list[Path]:
    folders = [folder for side in sides for folder in side.subject.folders()]
    return data_files([*folders, Path.cwd()]) if folders else []


class _Record:
    """Prints as a dataclass of that name and those fields."""

    def __init__(self, title: str, **fields: object) -> None:
        self._text = f"{title}({', '.join(f'{name}={value!r}' for name, value in fields.items())})"

    def __repr__(self) -> str:
        return self._text


def _record_of(side: SideSpec) -> _Record:
    wanted, settings, subject, project = side.environment, side.settings, vars(side.subject), side.project
    script = None
    if isinstance(own := side.subject, Script):
        script = _Record("Script", **{k: getattr(own, k) for k in ("path", "form", "function", "arguments")})
        script = _Record("Fed", script=script, input=digested) if (digested := own.input_digest()) else script
    return _Record(
        "Side", source=wanted.source, device=settings.device, requirements=packages_asked(side),
        python=wanted.python, asof=wanted.asof, mode=subject.get("mode"), threads=settings.threads,
        seed=settings.seed, commit=project.commit if project else subject.get("commit"),
        checkout=subject.get("checkout"), assigned=settings.variables, recipe=None, index=wanted.index,
        newest=wanted.newest, project=project and project.folder, script=script, paths=(), prelude="",
    )  # fmt: skip


def _own_packages(side: SideSpec) -> list[tuple[str, str]]:
    source = side.environment.source
    return sorted(inspect(source).packages.items()) if isinstance(source, Path) else []


def _suite_files(side: SideSpec) -> list[Path]:
    """A new file in a folder of benchmarks may bring new cases."""
    in_folder = isinstance(side.subject, Script) and side.subject.path.is_dir()
    return sorted(side.subject.files()) if in_folder else []


def _project_sources(side: SideSpec) -> list[Path]:
    """A project's working tree is measured as a copy, so the files that a case loads do not tell of it."""
    if not side.project or side.project.commit:
        return []
    files = working_files(side.project.folder, side.project.folder).copied
    return [each for each in files if each.suffix in _SOURCES]


def _file_times(side: SideSpec) -> list[tuple[str, int]]:
    tree = side.project.folder.rglob("*.py") if side.project and not side.project.commit else iter(())
    files = [*islice(tree, _MOST_FILES), *side.subject.files()]
    return sorted((str(file), file.stat().st_mtime_ns) for file in files if file.exists())
