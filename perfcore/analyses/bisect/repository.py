"""Interpretation of the arguments of a commit bisection: which commits to search, and which cases to run."""

import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

from perfcore.analyses.question import Question
from perfcore.axes.commits import CommitAxis, commits_between, repository_folder
from perfcore.environments.commit_log import has_uncommitted_changes
from perfcore.environments.git import is_checkout, repository_of
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import read_configuration
from perfcore.support.progress import say

_CONFIGURATIONS = ("asv.conf.json", "asv.conf.jsonc")


def names_folder(word: str) -> bool:
    return word in (".", "..") or "/" in word


def repository_axis(word: str, first: str, last: str, question: Question) -> tuple[CommitAxis, Question]:
    """Return the commits to bisect, from `first` to `last`, and the command's updated inputs.

    `word` is the repository's folder as the user typed it. Unless perfcore's built-in workloads are
    being bisected, the returned copy of `question` names the project in that folder. If the user
    gave no script, the copy uses the project's asv.conf.json as its script.
    """
    if term := re.search(r"""(?:^|[\s'"])(commit|project)=(?!=)""", question.with_terms):
        raise PerfcoreError(
            f"--with names {term[1]}=, but the arguments DIR, FROM and TO already set that. Leave it out."
        )
    folder = repository_folder(word)
    ancestry, line = commits_between(folder, first, last)
    has_script = question.script or re.search(r"""(?:^|[\s'"])script=""", question.with_terms)
    if not has_script and is_checkout(top := repository_of(folder) or folder):
        folder = top
        if not question.with_terms:
            say(
                "The workloads run in the current environment. "
                "To use a framework's release instead, add for example --with tensorflow-2.18."
            )
    else:
        if not has_script:
            configuration = _configuration_in(folder)
            folder = _project_of(configuration, folder)
            question = replace(question, script=_short_path(configuration))
        # A path with spaces needs no quotes while it is the only term.
        own = question.with_terms
        is_path = "/" in own and os.path.exists(os.path.expanduser(own))
        terms = [shlex.quote(f"project={_short_path(folder)}"), shlex.quote(own) if is_path else own]
        question = replace(question, with_terms=" ".join(filter(None, terms)))
    (common,) = replace(question, sides=[""]).each_side()
    if has_uncommitted_changes(folder):
        script = ", apart from the script, which is taken as it is now" if common.project else ""
        say(f"Uncommitted changes are not measured{script}.")
    return CommitAxis(folder, ancestry, line, common), question


def _configuration_in(folder: Path) -> Path:
    """Return the folder's own asv.conf.json, or else the only one in its immediate subfolders."""
    own = [folder / name for name in _CONFIGURATIONS if (folder / name).exists()]
    found = own[:1] or sorted(each for name in _CONFIGURATIONS for each in folder.glob(f"*/{name}"))
    if not found:
        raise PerfcoreError(
            f"There is nothing to time: no SCRIPT was given, and {folder} has no asv.conf.json. "
            "Add a script or a folder of benchmarks after TO, or -m, --command or --stmt."
        )
    if found[1:]:
        raise PerfcoreError(
            f"There are several asv suites: {', '.join(map(_short_path, found))}. "
            "Give one as the argument after TO."
        )
    return found[0]


def _project_of(configuration: Path, folder: Path) -> Path:
    """Return the folder of the project that an asv configuration file says to build.

    The fallback is `folder`, for example if the file names a different repository. This function also tells
    the user which configuration file is used, and which of its settings are ignored.
    """
    settings = read_configuration(configuration)
    unused = [key for key in ("matrix", "build_command") if settings.get(key)]
    remedy = f", but not its {' or '.join(unused)}. Use --with to add packages" if unused else ""
    say(f"Using the benchmarks of {_short_path(configuration)}{remedy}.")
    top = repository_of(folder) or folder
    is_of_top = os.path.realpath(configuration.parent / str(settings.get("repo", ""))) == str(top)
    named = Path(os.path.realpath(top / str(settings.get("repo_subdir") or "")))
    is_meant = "repo" in settings and (is_of_top or folder == top)
    return named if is_meant and named.is_dir() and named.is_relative_to(top) else folder


def _short_path(path: Path) -> str:
    """Return a path relative to the current directory, or unchanged if it is two or more levels up."""
    relative = os.path.relpath(path)
    return str(path) if relative.startswith("../..") else relative
