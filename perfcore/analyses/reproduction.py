"""Shell commands that repeat a question on another machine, which has none of this one's files."""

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

_MOST_QUOTED = 20_000
_MOST_TERMS = 4
# A term that names a file or a folder. An index's address is the same everywhere.
_LOCAL = re.compile(r"(?!index=http)(\S*[/\\~]|(requirements|script|project)=|-|current$)")


def reproduction(
    command: str, question: Question, sides: Sequence[SideContents], results: Sequence[CaseResult]
) -> Paragraph:
    """A block that writes the script and the sides' versions to a new folder, and runs the command."""
    folder = _NewFolder()
    loaded = {Path(file) for result in results for file in result.sources}
    scripts = [folder.add_script(side.prepared.side.spec.subject, loaded) for side in sides]
    script = question.script
    if script and scripts[0]:
        script = _with_entry(scripts[0].partition(":")[0], ScriptFile.named(script, ()).entry)
    own_scripts = [None] * len(sides) if script and len(set(scripts)) == 1 else scripts
    # Data may be private, so it is only named.
    data = {each: Path(each).name for each in question.arguments if os.path.isfile(each)}
    folder.lacking += data.values()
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
    """The texts of the `files` to write there, by name, and the names of those that the reader has to add."""

    files: dict[str, str] = field(default_factory=dict)
    lacking: list[str] = field(default_factory=list)

    def add_script(self, subject: Subject, loaded: Collection[Path]) -> str | None:
        """Adds a script's file and those beside it that were `loaded`. Gives the word for it there."""
        if not isinstance(subject, Script) or subject.option:
            return None
        beside = [each for each in sorted(loaded) if each.is_relative_to(subject.path.parent)]
        for file in beside if subject.path.is_dir() else [subject.path, *beside]:
            self._add(file, file.relative_to(subject.path.parent).as_posix())
        return _with_entry(subject.path.name, subject.function)

    def commands(self) -> Iterator[str]:
        if self.files or self.lacking:
            yield "mkdir perfcore-report && cd perfcore-report"
        yield from (f"# Put {name!r} here, which is not quoted in this report." for name in self.lacking)
        for name, text in self.files.items():
            end = "END"
            while end in text.splitlines():
                end += "_"
            if "/" in name:
                yield f"mkdir -p {shlex.quote(name.rpartition('/')[0])}"
            yield from (f"cat > {shlex.quote(name)} <<'{end}'", text.rstrip("\n"), end)

    def _add(self, file: Path, name: str) -> None:
        if name in self.files or name in self.lacking:
            return
        try:
            room = _MOST_QUOTED - sum(map(len, self.files.values()))
            self.files[name] = decode_source(read_limited(file, room))
        except (OSError, SyntaxError, ValueError):
            self.lacking.append(name)


def _with_entry(name: str, entry: str) -> str:
    """A script's word: its file, and any function or pytest node in it."""
    return name + (entry if entry[:1] in ("", ":") else f":{entry}")


def _is_portable(question: Question, sides: Sequence[SideContents]) -> bool:
    words = " ".join([*question.sides, question.with_terms]).replace("'", "").replace('"', "").split()
    is_own = any(isinstance(side.prepared.side.contents, Path) for side in sides)
    return not (is_own or any(map(_LOCAL.match, words)))


def _terms(side: SideContents, script: str | None) -> list[str]:
    """All of a side but its packages."""
    spec = side.prepared.side.spec
    terms = [f"python={side.minor}", *spec.settings_as_terms(), *([f"script={script}"] if script else [])]
    if (index := spec.environment.index or "").startswith("http"):
        terms.append(f"index={index}")
    if project := spec.project:
        within = project.folder.relative_to(repository_of(project.folder) or project.folder)
        commit = project.commit or unedited_head(project.folder)
        terms += [f"project={Path('..', within)}", *([f"commit={commit}"] if commit else [])]
    return terms


def _pins(side: SideContents, place: int, results: Sequence[CaseResult]) -> list[str]:
    """The packages that the cases load and all that those require, or if that is not known, all."""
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
    """The question with these sides. What two share goes to --with, and many pins go to the `files`."""

    def text(words: list[str], pinned: list[str], name: str) -> str:
        if pinned[_MOST_TERMS:]:
            files[name], pinned = "\n".join(pinned), [f"requirements={name}"]
        # A side is quoted as a whole later, so within it only these need quotes.
        return " ".join(shlex.quote(w) if re.search(r"""[\s'"\\]""", w) else w for w in (*pinned, *words))

    if len(terms) == 1:
        return replace(question, sides=[text(terms[0], pins[0], "requirements.txt")], with_terms="")
    shared_terms, shared_pins = ([word for word in old if word in new] for old, new in (terms, pins))
    sides = []
    for words, pinned, name in zip(terms, pins, ("old.txt", "new.txt"), strict=True):
        own = text(
            [w for w in words if w not in shared_terms], [p for p in pinned if p not in shared_pins], name
        )
        # A side without a term would be the reader's own environment.
        sides.append(own or words[0])
    return replace(question, sides=sides, with_terms=text(shared_terms, shared_pins, "common.txt"))
