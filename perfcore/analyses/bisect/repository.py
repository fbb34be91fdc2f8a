"""From the user's words to the commits of a repository, and the cases to measure on them."""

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
    """The axis, and the question with the project and the script that its sides share."""
    if term := re.search(r"""(?:^|[\s'"])(commit|project)=(?!=)""", question.with_terms):
        raise PerfcoreError(f"--with names {term[1]}=, which DIR, FROM and TO give. Leave it out.")
    folder = repository_folder(word)
    ancestry, line = commits_between(folder, first, last)
    has_script = question.script or re.search(r"""(?:^|[\s'"])script=""", question.with_terms)
    if not has_script and is_checkout(top := repository_of(folder) or folder):
        folder = top
        if not question.with_terms:
            say("The workloads run in this environment. For a framework's, add --with tensorflow-2.18, say.")
    else:
        if not has_script:
            configuration = _configuration_in(folder)
            folder = _project_of(configuration, folder)
            question = replace(question, script=_near(configuration))
        # A path with spaces needs no quotes while it is the only term.
        own = question.with_terms
        is_path = "/" in own and os.path.exists(os.path.expanduser(own))
        terms = [shlex.quote(f"project={_near(folder)}"), shlex.quote(own) if is_path else own]
        question = replace(question, with_terms=" ".join(filter(None, terms)))
    (common,) = replace(question, sides=[""]).each_side()
    if has_uncommitted_changes(folder):
        script = ", apart from the script, which is taken as it is now" if common.project else ""
        say(f"Uncommitted changes are not measured{script}.")
    return CommitAxis(folder, ancestry, line, common), question


def _configuration_in(folder: Path) -> Path:
    """The folder's own asv.conf.json, or the only one in the folders just below."""
    own = [folder / name for name in _CONFIGURATIONS if (folder / name).exists()]
    found = own[:1] or sorted(each for name in _CONFIGURATIONS for each in folder.glob(f"*/{name}"))
    if not found:
        raise PerfcoreError(
            f"There is nothing to time: no SCRIPT was given, and {folder} has no asv.conf.json. "
            "Add a script or a folder of benchmarks after TO, or -m, --command or --stmt."
        )
    if found[1:]:
        raise PerfcoreError(f"There are several suites: {', '.join(map(_near, found))}. Give one after TO.")
    return found[0]


def _project_of(configuration: Path, folder: Path) -> Path:
    """The folder that asv would build, if that is in the same repository. Says what is used."""
    settings = read_configuration(configuration)
    unused = [key for key in ("matrix", "build_command") if settings.get(key)]
    remedy = f", but not its {' or '.join(unused)}. --with adds packages" if unused else ""
    say(f"Using the benchmarks of {_near(configuration)}{remedy}.")
    top = repository_of(folder) or folder
    is_of_top = os.path.realpath(configuration.parent / str(settings.get("repo", ""))) == str(top)
    named = Path(os.path.realpath(top / str(settings.get("repo_subdir") or "")))
    is_meant = "repo" in settings and (is_of_top or folder == top)
    return named if is_meant and named.is_dir() and named.is_relative_to(top) else folder


def _near(path: Path) -> str:
    """The path from the current folder, if it is at or below that or just above."""
    relative = os.path.relpath(path)
    return str(path) if relative.startswith("../..") else relative
