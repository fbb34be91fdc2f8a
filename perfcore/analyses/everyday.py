"""Default arguments for commands that are run inside the user's own project.

The sides default to git revisions, and the script defaults to the project's benchmark suite.
"""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from perfcore.analyses.question import Question
from perfcore.environments.branches import fork_point, require_revision, short, usual_base
from perfcore.environments.git import is_checkout, repository_of
from perfcore.environments.pip_settings import read_pip_settings_ahead
from perfcore.environments.project_settings import ProjectSettings, project_around, settings_of
from perfcore.environments.snapshots import LAST
from perfcore.sides.meanings import names_release
from perfcore.sides.revisions import is_revision
from perfcore.subjects.builtin import built_in_names
from perfcore.subjects.finding import suite_of
from perfcore.subjects.scripts import has_script_suffix, looks_like_script
from perfcore.support.errors import PerfcoreError, suppress_unless_outage
from perfcore.support.progress import say
from perfcore.timing.policy import SamplingPolicy

_WORKING_TREE = "."
# perfcore's own commits are compared in an environment without a framework, unless one is named.
_OWN_USUAL_RELEASE = "baseline"


def sides_and_script(arguments: Sequence[str | None]) -> tuple[list[str], str | None]:
    """Split a command's positional arguments into the sides and the script, which may be None.

    A folder can name either a side or a script. `old/ new/` gives two sides, but `HEAD~1 bench/`
    gives one side and a script, because the first argument is a git revision.
    """
    words = [each for each in arguments if each is not None]
    if not words or len(words) == 3:
        return list(words[:2]), words[2] if words else None
    *others, last = words
    is_side = (
        last == _WORKING_TREE or names_release(last) or (is_revision(last) and not has_script_suffix(last))
    )
    is_script = looks_like_script(last.removesuffix(":benchmarks")) and all(map(_is_of_git, others))
    return (others, last) if is_script and not is_side else (list(words), None)


def is_about_a_project(question: Question) -> bool:
    return not question.sides or any(map(_is_of_git, question.sides)) or bool(_project_named(question))


def completed(question: Question) -> tuple[Question, ProjectSettings]:
    """Fill in the sides and the script that the user left out. Also return the project's settings."""
    if not is_about_a_project(question):
        if len(question.sides) == 2:
            return question, ProjectSettings()
        if _is_bare_word(question.sides[0]) and repository_of(Path.cwd()):
            require_revision(Path.cwd(), question.sides[0])
        raise PerfcoreError(
            f"{question.sides[0]!r} is neither a revision nor a script, so it needs a second side. Write "
            "`perfcore compare OLD NEW SCRIPT`, or a git revision alone to compare the working tree with it."
        )
    read_pip_settings_ahead()
    named = _project_named(question)
    project = named or project_around(Path.cwd())
    settings = settings_of(project)
    has_script = bool(question.script) or "script=" in " ".join([*question.sides, question.with_terms])
    is_own = is_checkout(project) and not (has_script or named)
    sides, description = _two_sides(question.sides, project, "" if is_own else _as_side(project))
    question = replace(question, sides=sides, with_terms=_joined(settings.with_terms, question.with_terms))
    if is_own and not any(map(names_release, " ".join([*sides, question.with_terms]).split())):
        question = replace(question, with_terms=f"{_OWN_USUAL_RELEASE} {question.with_terms}".strip())
    script = None if has_script or is_own else _script_of(project, settings, question.patterns)
    suite = "this folder" if script == "." else script
    if description:
        say(f"Comparing {description}" + (f", on {suite}." if suite else "."))
    elif suite:
        say(f"The suite is {suite}.")
    return replace(question, script=script or question.script), settings


def with_configured_script(question: Question) -> Question:
    """Return `question` with the script and side options that [tool.perfcore] sets in pyproject.toml."""
    project = project_around(Path.cwd())
    settings = settings_of(project)
    if not settings.script:
        return question
    script = _script_of(project, settings, question.patterns)
    return replace(question, script=script, with_terms=_joined(settings.with_terms, question.with_terms))


def with_suite(question: Question) -> Question:
    """Return a copy of `question` whose script defaults to the project's benchmark suite.

    `question` holds a command's arguments, and must name exactly one side. If that side is a range
    of git revisions, the result has two sides: the start and the end of the range.
    """
    (side,) = question.sides
    if _range_in(side):
        return completed(question)[0]
    both, _ = completed(replace(question, sides=[side, side]))
    return replace(both, sides=both.sides[:1])


def policy_for_project(
    policy: SamplingPolicy, settings: ProjectSettings, has_own_threshold: bool, all_cases: bool
) -> SamplingPolicy:
    """Return the sampling policy with the thresholds from the project's settings.

    `has_own_threshold` means that the user passed a threshold, which overrides the project's. With
    `all_cases`, cases are timed even if they run none of the changed code.
    """
    policy = replace(policy, skips_unreached=not all_cases)
    if has_own_threshold:
        return policy
    threshold = policy.threshold if settings.threshold is None else settings.threshold
    return replace(policy, threshold=threshold, thresholds=tuple(settings.thresholds.items()))


def _is_of_git(side: str) -> bool:
    first = side.strip().partition(" ")[0]
    return bool(_range_in(side)) or is_revision(first)


def _is_bare_word(side: str) -> bool:
    return bool(re.fullmatch(r"\w[\w./-]*", side)) and not (names_release(side) or os.path.exists(side))


def _range_in(side: str) -> tuple[str, str, str] | None:
    found = re.fullmatch(r"([^\s=./][^\s=]*?)(\.\.\.?)((?:[^\s=./][^\s=]*)?)", side)
    return (found[1], found[2], found[3]) if found else None


def _project_named(question: Question) -> Path | None:
    for text in (question.with_terms, *question.sides[::-1]):
        try:
            terms = shlex.split(text)
        except ValueError:
            continue
        for folder in (each.removeprefix("project=") for each in terms if each.startswith("project=")):
            return Path(os.path.expanduser(folder)).resolve()
    return None


def _as_side(project: Path) -> str:
    return shlex.quote(f"project={os.path.relpath(project)}")


def _two_sides(given: Sequence[str], project: Path, working_tree: str) -> tuple[list[str], str]:
    """Return the old and the new side to compare, filling in any that `given` leaves out.

    Also return a description of the comparison if perfcore chose the old commit, or else "".
    """
    if not given:
        if not repository_of(project):
            raise PerfcoreError(
                f"{project} is not in a git repository, so there is no earlier version to compare with. "
                "Name two sides, as in `perfcore compare numpy==1.26.4 numpy==2.2.0 my_script.py`."
            )
        base = usual_base(project)
        return [base.revision, working_tree], base.description
    if len(given) == 1 and (ends := _range_in(given[0])):
        old, dots, new = ends
        for end in {old, new} - {"", LAST}:
            require_revision(project, end)
        if dots == "..":
            return [old, new or working_tree], ""
        fork = short(project, fork_point(project, new or "HEAD", old))
        return [fork, new or working_tree], f"{new or 'the working tree'} with {fork}, where it left {old}"
    if not any(map(_is_of_git, given)):
        return [*given, working_tree][:2], ""
    # A slip in a branch's name must not install a stranger's package.
    for word in (side for side in given if _is_bare_word(side) and not is_revision(side)):
        require_revision(project, word)
    return [_with_project(side, working_tree) for side in [*given, _WORKING_TREE][:2]], ""


def _with_project(side: str, working_tree: str) -> str:
    """Make a side given on the command line use the project in the user's working tree.

    `working_tree` is the text that selects that project. It replaces a leading "." in `side`. Otherwise it
    is prepended, unless `side` starts with a git revision or already has `project=`.
    """
    first, _, others = side.strip().partition(" ")
    if first == _WORKING_TREE:
        return f"{working_tree} {others}".strip()
    return side if is_revision(first) or "project=" in side else f"{working_tree} {side}".strip()


def _joined(usual: str, given: str) -> str:
    """Merge the side options from the project's [tool.perfcore] table with those `given` by --with.

    `usual` holds the project's options. If both set the same NAME=VALUE option, --with takes precedence.
    """
    if usual in given:
        return given
    settings = set(re.findall(r"(?:^|\s)(\w+=)(?!=)", given))
    kept = (each for each in shlex.split(usual) if each[: each.find("=") + 1] not in settings)
    return f"{shlex.join(kept)} {given}".strip()


def _script_of(project: Path, settings: ProjectSettings, patterns: Sequence[str]) -> str | None:
    if settings.script:
        is_option = settings.script.startswith("-")
        return settings.script if is_option else os.path.relpath(project / settings.script)
    if script := suite_of(project):
        return script
    # Whoever builds a framework may ask for built-in cases by name.
    with suppress_unless_outage():
        if patterns and all("/" in each for each in patterns) and built_in_names(patterns):
            return None
    raise PerfcoreError(
        f"No benchmarks were found in {project}: neither an asv.conf.json, nor a test that uses the fixture "
        "`benchmark`. Add what to time to the end of the command, such as `bench.py:work`, or add "
        'script = "bench.py:work" under [tool.perfcore] in its pyproject.toml.'
    )
