"""Parsing the user's description of a side, such as `torch==2.1 python=3.11 threads=2`.

Nothing is installed, and the network is not used.
"""

import os
import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

from perfcore.environments.git import commit_named, find_checkout
from perfcore.environments.projects import ProjectSpec
from perfcore.environments.requirement_files import (
    RequirementSet,
    name_of,
    requirement_in,
)
from perfcore.releases.catalogue import last_release_for, releases_named
from perfcore.releases.frameworks import for_device
from perfcore.sides.meanings import PIP_OPTIONS, is_environment, meaning_of, names_release
from perfcore.sides.revisions import with_revision_as_terms
from perfcore.sides.side import UNTITLED, EnvironmentSpec, RunSettings, SideSpec, usual_settings
from perfcore.subjects.builtin import BuiltIn
from perfcore.subjects.scripts import script_named
from perfcore.subjects.subject import Subject
from perfcore.support.errors import PerfcoreError
from perfcore.support.masking import remember, without_secrets


def sides_named(
    text: str, common: str = "", script: str | Path | None = None, arguments: Sequence[str] = ()
) -> list[SideSpec]:
    """Parse a side from the command line, such as "numpy==1.17.0 threads=1".

    Usually the result is one side, but `torch-all` gives one for each release of torch. `common` is the text
    of --with. That text and `script` supply defaults, which `text` overrides.
    """
    shared = _fields(common)
    has_script = bool(script) or "script=" in f"{text} {common}"
    own = _fields(with_revision_as_terms(text, shared.get("project"), has_script))
    fields = shared | own
    variables = shared.get("variables", {}) | own.get("variables", {})
    arguments = [*arguments, *fields.get("args", ())]
    remember(variables, arguments)
    if str(script).startswith("--command "):
        remember({"COMMAND": " ".join(shlex.split(str(script))[1:])})
    folder = fields.get("project")
    revision = fields.get("commit")
    project = None
    if folder:
        project = ProjectSpec(folder, commit_named(folder, revision) if revision else None)
    own_commit = None if folder else revision
    subject = _subject(fields.get("script", script), arguments, fields.get("mode"), own_commit)
    given = {name: fields[name] for name in ("device", "threads", "seed") if name in fields}
    settings = replace(usual_settings(subject), **given, variables=tuple(variables.items()))
    if "device" in given:
        settings = replace(settings, sees_any_gpu=False)
    wanted = EnvironmentSpec(**{k: fields[k] for k in ("python", "asof", "index", "groups") if k in fields})
    side = SideSpec(wanted, settings, subject, project, own_arguments=tuple(fields.get("args", ())))
    side = side.asking_for(_asked(shared).overridden_by(_asked(own)))
    # Choose each framework's build for the device, unless a file or a term like tensorflow-cpu already has.
    named = shared.get("named", {}) | own.get("named", {})
    asked = side.environment.requirements
    beside = set(map(name_of, asked))
    builds = (for_device(named.get(each, ""), each, settings.device, beside) for each in asked)
    side = side.with_environment(requirements=tuple(builds))
    if "lock" in fields:
        side = side.with_lock(fields["lock"])
    if wanted.groups and not (project or "lock" in fields):
        raise PerfcoreError(
            "groups= needs a project or a lock to choose from. Add project=DIR or requirements=LOCK."
        )
    if "files" in fields and "sources" not in fields and not side.custom:
        raise PerfcoreError(
            f"The requirements file of {text or common!r} names no package. "
            "For an empty environment, write python=3.11; for the running one, current."
        )

    sources = fields.get("sources", [None if side.custom else Path(sys.executable)])
    # A source that is still a word, such as torch-nightly, is looked up when the side is resolved.
    sides = [
        side.with_environment(newest=each) if isinstance(each, str) else side.with_environment(source=each)
        for each in sources
    ]
    if sides[0].custom and isinstance(sources[0], Path):
        raise PerfcoreError(
            f"{sources[0]} is your own environment, which is never modified, so it takes no requirement, "
            "python=, asof= or index=. Leave those out, or name a release or requirements in its place."
        )
    title = without_secrets(text) or UNTITLED
    return [replace(each, title=each.name if len(sides) > 1 else title) for each in sides]


def _asked(fields: dict[str, Any]) -> RequirementSet:
    """Merge the requirements from all the packages and requirements files that a side names.

    A package that is named directly overrides the same package in a file, and a later file
    overrides an earlier one. A bare name such as `numpy` overrides nothing.
    """
    files = reduce(RequirementSet.completed_by, fields.get("files", ()), RequirementSet())
    return files.completed_by(sum(fields.get("packages", ()), RequirementSet()))


def _subject(
    script: str | Path | None, arguments: Sequence[str], mode: str | None, revision: str | None
) -> Subject:
    if script and mode:
        raise PerfcoreError(
            "mode= selects among perfcore's built-in cases, and modes mean nothing to a script. To compare "
            "variants of a script, set a variable that it reads, such as VARIANT=2."
        )
    if script and revision:
        raise PerfcoreError("commit= needs a project. Add project=. to measure this repository.")
    if script:
        return script_named(script, arguments)
    if arguments:
        raise PerfcoreError(
            "Arguments, after -- or in args=, are for a whole program. Name the program to run."
        )
    checkout = find_checkout() if revision else None
    return BuiltIn(mode, checkout, commit_named(checkout, revision) if checkout and revision else None)


def side_named(
    text: str, common: str = "", script: str | Path | None = None, arguments: Sequence[str] = ()
) -> SideSpec:
    side, *others = sides_named(text, common, script, arguments)
    if others:
        raise PerfcoreError(f"{text!r} is several releases, and this takes one, such as {side.name}.")
    return side


def series_named(text: str, device: str = "cpu") -> list[SideSpec]:
    """Parse `text` into the sides for which asv is to keep a history of results.

    asv tells histories apart only by environment and device. So `text` may name only a release or
    an environment, optionally with `device=`. Anything else raises PerfcoreError.
    """
    if re.fullmatch(r"[\w.-]+", text) and not (is_environment(text) or names_release(text)):
        releases_named(text)
    sides = sides_named(text, f"device={device}")
    if newest := sides[0].environment.newest:
        raise PerfcoreError(
            f"{newest} cannot have a history, because the build that it means changes over time. "
            f"Name one release, such as {last_release_for(newest).name}."
        )
    plain = SideSpec(EnvironmentSpec(sides[0].environment.source), RunSettings(sides[0].settings.device))
    if sides[0] != plain:
        raise PerfcoreError(
            f"{text!r} cannot have a history. Give a release or the path of an "
            "environment, with device= at most; `perfcore compare` takes the other terms."
        )
    return sides


def _fields(text: str) -> dict[str, Any]:
    """Parse a side's text into a dict of `sources`, `packages`, `files`, `lock`, `variables` and settings."""
    try:
        # A path with spaces may stand alone without a second pair of quotes.
        terms = [text] if "/" in text and os.path.exists(os.path.expanduser(text)) else shlex.split(text)
    except ValueError as error:
        raise PerfcoreError(f"The side {text!r} cannot be read: {error}.") from None
    fields: dict[str, Any] = {}
    for term in _rejoined(terms):
        for name, value in meaning_of(term).items():
            if name in ("variables", "named"):
                fields.setdefault(name, {}).update(value)
            elif name in ("packages", "files"):
                fields.setdefault(name, []).append(value)
            elif fields.setdefault(name, value) != value:
                what = {"sources": "its environment", "lock": "a lock"}.get(name, f"{name}=")
                raise PerfcoreError(f"The side {text!r} gives {what} twice. Keep one.")
    return fields


def _rejoined(words: Sequence[str]) -> list[str]:
    """Rejoin the words that belong together, such as `NAME @ URL`, or a pip option and its value."""
    terms: list[str] = []
    for word in words:
        last = terms[-1] if terms else ""
        if (
            last in PIP_OPTIONS
            or re.fullmatch(r"[^=/:]+@", last)
            or (word[:1] == "@" and requirement_in(last))
        ):
            terms[-1] += f" {word}"
        else:
            terms.append(word)
    return terms
