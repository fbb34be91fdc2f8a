"""Scripts that are timed as a whole program.

A section that the program times itself, by reading a clock before and after it, is called a stretch. Each
stretch is an additional case.
"""

import ast
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

from perfcore.subjects.script_file import ScriptFile
from perfcore.subjects.scripts import Script
from perfcore.subjects.selection import select_names
from perfcore.subjects.standard_input import MAY_READ_INPUT, NO_INPUT, READS_INPUT
from perfcore.subjects.subject import CasePairs
from perfcore.support.errors import PerfcoreError
from perfcore.timing.plans import CaseRef
from perfcore.worker.programs.definitions import contents_of, refusal
from perfcore.worker.programs.invocation import Invocation
from perfcore.worker.programs.own_files import OwnFile, read_own_files
from perfcore.worker.programs.stretches import MOST_STRETCHES, Stretch, stretches_in
from perfcore.worker.protocol import CaseSpec, Discovered

# Names that the worker treats as cases, even if they come from an import or an assignment.
_CASE_NAME = re.compile(r"\*|setup|(time|timeraw|mem|peakmem|track)_\w+|(Time|Mem|PeakMem|Track)[A-Z_]\w*")


@dataclass(frozen=True)
class ProgramScript(Script):
    """A script that is timed as a whole program.

    If `must_work` is true, a program that only defines functions and classes is refused, since it has nothing
    to time. The user turns that check off by writing FILE:__main__.
    """

    form = "program"
    precedence = 40
    is_whole_program = True
    # The worker form that runs the whole program.
    run_form: ClassVar[str] = "program"
    # Only cases with the same `framework` may share an interpreter.
    framework: ClassVar[str] = ""

    must_work: bool = False

    @classmethod
    def recognize(cls, file: ScriptFile) -> Self | None:
        program = cls(file.path, "", file.arguments, must_work=not file.entry)
        if file.entry:
            _ = file.source
            return program
        if file.body is None:
            offers_cases = re.search(rb"def (setup\(\)|time_)", file.source)
            return None if offers_cases and not file.arguments else program
        contents = contents_of(ast.Module(file.body, []))
        if contents.works:
            return program
        if not file.arguments and _may_offer_cases(file, contents.unused):
            return None
        program.require_work()
        return program

    @property
    def spec(self) -> CaseSpec:
        return self.invocation.spec(self.form, str(self.path))

    @cached_property
    def invocation(self) -> Invocation:
        """The description of how to start the program, with its arguments but not its standard input."""
        return replace(self.described(), arguments=self.arguments)

    def described(self) -> Invocation:
        """Return an `Invocation` that says what to run, without the program's arguments.

        A subclass overrides this method to fill in more fields, such as the module to run with -m.
        """
        return Invocation(self.name, os.getcwd(), must_work=self.must_work)

    def require_work(self) -> None:
        """Raise an error if the program only defines functions and classes, and so has nothing to time.

        A program that consists only of imports is accepted.
        """
        contents = contents_of(self.own_files[0].tree) if self.own_files else None
        if contents and not (contents.works or contents.only_imports):
            main = self.own_files[0]
            name = os.path.relpath(main.path) if self.described().module else main.name
            raise PerfcoreError(f"{refusal(name, contents)}.")

    def known_names(self) -> list[str] | None:
        return None if self._is_for_later_python() else [self.name, *(each.name for each in self.stretches)]

    def to_discover(self) -> CaseSpec | None:
        return self.spec if self._is_for_later_python() else None

    def cases(self, packages: Mapping[str, str], device: str, found: Discovered | None) -> list[CaseRef]:
        names = list(found.timeouts)[1:] if found else [each.name for each in self.stretches]
        return self.run_cases(names)

    def run_cases(self, stretches: Sequence[str]) -> list[CaseRef]:
        """Return a case for the whole program, then one for each section named in `stretches`.

        Those are the sections that the program times itself, such as with `time.perf_counter()`.
        """
        stdin = self.input_path()
        spec = replace(self.invocation, stdin=stdin).spec(self.run_form, str(self.path))
        whole = CaseRef(spec, runs_once=True, framework=self.framework)
        parts = [replace(whole, spec=replace(spec, name=name), is_stretch=True) for name in stretches]
        return [replace(whole, warnings=tuple(self.doubts(stdin))), *parts]

    def may_read_input(self) -> bool:
        sources = [file.source for file in self.own_files]
        reads = any(each.search(source) for source in sources for each in (READS_INPUT, MAY_READ_INPUT))
        told_to = any(re.search(r"(^|=)(-|/dev/stdin)$", each) for each in self.arguments)
        return reads or told_to or not sources

    def input_path(self) -> str:
        return self.stdin.path(self.may_read_input()) if self.stdin else os.devnull

    def doubts(self, stdin: str) -> Iterator[str]:
        """Yield warnings that the whole program's time may not measure what the user intends."""
        if self.own_files:
            main = self.own_files[0]
            if stdin == os.devnull and READS_INPUT.search(main.source):
                yield NO_INPUT
            if self.must_work and (uncalled := contents_of(main.tree).steps):
                yield f"it never calls {uncalled[0]}. To time that function, write {main.name}:{uncalled[0]}."
        if paced := [each.name for each in self.stretches if each.is_paced]:
            yield (
                f"a clock ends the loop in {paced[0]}, so the whole program's time may not show a change in "
                "speed. That loop's own case times one pass."
            )
        if len(self._all_stretches) > MOST_STRETCHES:
            yield f"it times many stretches, and only the first {MOST_STRETCHES} of them are cases."

    def pair(self, other: Self, old: list[CaseRef], new: list[CaseRef], patterns: Sequence[str]) -> CasePairs:
        """Match this program's cases with those of `other`, so that each match can be compared.

        The two whole programs are matched even if their names differ. Sections that a program times
        with its own clock calls are matched in order, if both programs have equally many. So are
        %timeit lines.
        """
        same = (self.path, self.function) == (other.path, other.function)
        if same or not (old[0].runs_once and new[0].runs_once) or len(old) == len(new) == 1:
            return super().pair(other, old, new, patterns)
        whole = old[0]
        pairs = CasePairs()
        for is_stretch, kind in ((True, "timed stretches"), (False, "%timeit lines")):
            olds, news = (
                [each for each in cases[1:] if each.is_stretch == is_stretch] for cases in (old, new)
            )
            if len(olds) == len(news):
                both = zip(olds, news, strict=True)
                pairs |= {" and ".join(dict.fromkeys([a.name, b.name])): (a, b) for a, b in both}
            else:
                doubt = f"the scripts have {len(olds)} and {len(news)} {kind}, so those are not compared."
                whole = replace(whole, warnings=(*whole.warnings, doubt))
        pairs = {":".join(dict.fromkeys([old[0].name, new[0].name])): (whole, new[0])} | pairs
        # A pattern may match the name of a pair, or the name of either of its cases.
        pair_names = {each.name: name for name, cases in pairs.items() for each in cases}
        pair_names |= {name: name for name in pairs}
        chosen = {pair_names[name] for name in select_names(patterns or [""], list(pair_names))}
        return {name: cases for name, cases in pairs.items() if name in chosen}

    @cached_property
    def own_files(self) -> list[OwnFile]:
        return read_own_files(str(self.path), self.described())

    @cached_property
    def _all_stretches(self) -> list[Stretch]:
        return stretches_in(self.own_files)

    @property
    def stretches(self) -> list[Stretch]:
        return self._all_stretches[:MOST_STRETCHES]

    def _is_for_later_python(self) -> bool:
        """Return whether the file cannot be parsed by the Python that runs perfcore.

        The file may use newer syntax, so a worker on the side's own Python must then list its cases.
        """
        return self.path.is_file() and not self.own_files


def _may_offer_cases(file: ScriptFile, unused: Sequence[str]) -> bool:
    """Return whether the file might import, inherit or generate benchmarks or a `setup` function.

    Only importing the file can show whether it really does.
    """
    nodes = [node for each in file.statements for node in ast.walk(each)]
    names = [getattr(node, "asname", None) or getattr(node, "name", None) or "" for node in nodes]
    names += [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    inherits = any(isinstance(c, ast.ClassDef) and c.bases and c.name in unused for c in file.statements)
    imported = [ast.unparse(each) for each in file.statements if isinstance(each, ast.ImportFrom)]
    neighbours = read_own_files(str(file.path), Invocation("", ""))[1:] if imported else []
    return (
        inherits
        or b"benchmark_name" in file.source
        or any(map(_CASE_NAME.fullmatch, names))
        or any(re.search(r"(?i)bench|suite", each) for each in imported)
        or any(re.search(rb"def (time_|Time[A-Z_])", each.source) for each in neighbours)
    )
