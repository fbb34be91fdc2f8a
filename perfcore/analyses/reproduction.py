"""Shell commands that reproduce a measurement on another machine, which has none of this machine's files."""

import os
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib.util import decode_source
from pathlib import Path

from perfcore.analyses.question import Question
from perfcore.environments.distributions import needs
from perfcore.environments.git import repository_of, unedited_head
from perfcore.reports.model import Paragraph
from perfcore.results.cases import CaseResult
from perfcore.sides.upgrade import SideContents
from perfcore.subjects.script_file import ScriptFile
from perfcore.subjects.scripts import Script
from perfcore.subjects.subject import Subject
from perfcore.support.files import read_limited

_MAX_QUOTED_BYTES = 20_000
_MAX_INLINE_PINS = 4
# Matches a term that names a local file or folder. An index URL is the same on every machine.
_LOCAL = re.compile(r"(?!index=http)(\S*[/\\~]|(requirements|script|project)=|-|current$)")


def reproduction(
    command: str, question: Question, sides: Sequence[SideContents], results: Sequence[CaseResult]
) -> Paragraph:
    """Return a shell block that writes the script and pinned versions to a new folder, and runs `command`."""
    folder = _NewFolder()
    loaded = {Path(file) for result in results for file in result.sources}
    scripts = [folder.add_script(side.prepared.side.spec.subject, loaded) for side in sides]
    script = question.script
    if script and scripts[0]:
        script = _with_entry(scripts[0].partition(":")[0], ScriptFile.named(script, ()).entry)
    own_scripts = [None] * len(sides) if script and len(set(scripts)) == 1 else scripts
    # Data may be private, so it is only named.
    data = {each: Path(each).name for each in question.arguments if os.path.isfile(each)}
    folder.missing += data.values()
    question = replace(
        question, script=script, arguments=[data.get(each, each) for each in question.arguments]
    )
    if not _is_portable(question, sides):
        terms = list(map(_terms, sides, own_scripts))
        pins = [_pins(side, place, results) for place, side in enumerate(sides)]
        question = _with_terms(question, terms, pins, folder.files)
    projects = [project for side in sides if (project := side.prepared.side.spec.project)]
    where = " at the top of a clone of the project" if projects else ""
    if not all(each.commit or unedited_head(each.folder) for each in projects):
        where += ", with the uncommitted edits that were measured"
    code = "\n".join([*folder.commands(), question.command(command)])
    return Paragraph(f"With perfcore installed, run this{where}:", code=code, language="sh")


@dataclass
class _NewFolder:
    """The folder in which a bug report's reader reproduces the measurement.

    `files` maps names to the contents that the report's commands write. `missing` names the files that the
    report does not quote, and that the reader must supply.
    """

    files: dict[str, str] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)

    def add_script(self, subject: Subject, loaded: Collection[Path]) -> str | None:
        """Add a script to this folder, with the `loaded` files that are in or below the script's folder.

        Return the command-line argument that names the added script, or None if nothing was added.
        """
        if not isinstance(subject, Script) or subject.option:
            return None
        beside = [each for each in sorted(loaded) if each.is_relative_to(subject.path.parent)]
        files = beside if subject.path.is_dir() else [subject.path, *beside]
        for file in files:
            self._add(file, file.relative_to(subject.path.parent).as_posix())
        return _with_entry(subject.path.name, subject.function)

    def commands(self) -> Iterator[str]:
        if self.files or self.missing:
            yield "mkdir perfcore-report && cd perfcore-report"
        yield from (f"# Put {name!r} here, which is not quoted in this report." for name in self.missing)
        for name, text in self.files.items():
            end = "END"
            while end in text.splitlines():
                end += "_"
            if "/" in name:
                yield f"mkdir -p {shlex.quote(name.rpartition('/')[0])}"
            yield from (f"cat > {shlex.quote(name)} <<'{end}'", text.rstrip("\n"), end)

    def _add(self, file: Path, name: str) -> None:
        if name in self.files or name in self.missing:
            return
        try:
            room = _MAX_QUOTED_BYTES - sum(map(len, self.files.values()))
            self.files[name] = decode_source(read_limited(file, room))
        except (OSError, SyntaxError, ValueError):
            self.missing.append(name)


def _with_entry(name: str, entry: str) -> str:
    """Return the command-line argument for a script, such as `bench.py:main` or `test_x.py::test_y`.

    `name` is the file's name. `entry` is the function or pytest test to run, or is empty.
    """
    return name + (entry if entry[:1] in ("", ":") else f":{entry}")


def _is_portable(question: Question, sides: Sequence[SideContents]) -> bool:
    words = " ".join([*question.sides, question.with_terms]).replace("'", "").replace('"', "").split()
    is_own = any(isinstance(side.prepared.side.contents, Path) for side in sides)
    return not (is_own or any(map(_LOCAL.match, words)))


def _terms(side: SideContents, script: str | None) -> list[str]:
    """Return the command-line words, such as `python=3.12`, that describe a side apart from its packages."""
    spec = side.prepared.side.spec
    terms = [f"python={side.minor}", *spec.settings_as_terms()]
    if script:
        terms.append(f"script={script}")
    if (index := spec.environment.index or "").startswith("http"):
        terms.append(f"index={index}")
    if project := spec.project:
        within = project.folder.relative_to(repository_of(project.folder) or project.folder)
        commit = project.commit or unedited_head(project.folder)
        terms.append(f"project={Path('..', within)}")
        if commit:
            terms.append(f"commit={commit}")
    return terms


def _pins(side: SideContents, place: int, results: Sequence[CaseResult]) -> list[str]:
    """Return a `name==version` requirement for each package that the cases import or depend on.

    Indirect dependencies are included. If the imports are not known, list every installed package.
    Packages that did not come from an index are left out.
    """
    files = [file for result in results if result.loaded for file in result.loaded[place].files]
    names = (
        {each.name for each in map(side.installed.owner_of, files) if each} if files else set(side.installed)
    )
    required = [need[:2] for need in needs(side.installed, side.python, side.asked)]
    while more := {needed for user, needed in required if user in names and needed in side.installed} - names:
        names |= more
    indexed = (side.installed[name] for name in sorted(names))
    return [f"{each.name}=={each.version.partition('+')[0]}" for each in indexed if not each.source]


def _with_terms(
    question: Question, terms: Sequence[list[str]], pins: Sequence[list[str]], files: dict[str, str]
) -> Question:
    """Return a copy of the question in which each side is spelled out in full.

    For each side, `terms` holds words such as `python=3.12`, and `pins` holds the exact package versions.
    Whatever both sides share is moved to --with. A long list of pins is added to `files` as a requirements
    file.
    """

    def text(words: list[str], pinned: list[str], name: str) -> str:
        if pinned[_MAX_INLINE_PINS:]:
            files[name] = "\n".join(pinned)
            pinned = [f"requirements={name}"]
        # The whole side is quoted later, so only words with spaces, quotes or backslashes need quoting here.
        return " ".join(shlex.quote(w) if re.search(r"""[\s'"\\]""", w) else w for w in (*pinned, *words))

    if len(terms) == 1:
        return replace(question, sides=[text(terms[0], pins[0], "requirements.txt")], with_terms="")
    shared_terms = [word for word in terms[0] if word in terms[1]]
    shared_pins = [pin for pin in pins[0] if pin in pins[1]]
    sides = []
    for words, pinned, name in zip(terms, pins, ("old.txt", "new.txt"), strict=True):
        own = text(
            [w for w in words if w not in shared_terms], [p for p in pinned if p not in shared_pins], name
        )
        # A side without a term would be the reader's own environment.
        sides.append(own or words[0])
    return replace(question, sides=sides, with_terms=text(shared_terms, shared_pins, "common.txt"))
