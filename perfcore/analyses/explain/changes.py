"""The changed lines: diffs of the functions on the causes' paths, the one most to blame first."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from perfcore.analyses.explain.contrast import Contrast
from perfcore.analyses.explain.profiles import Stack
from perfcore.analyses.explain.sources import Code, SourceFiles
from perfcore.analyses.explain.tree import PathTime
from perfcore.reports.model import Block, Paragraph
from perfcore.sides.upgrade import SideContents
from perfcore.support.units import counted
from perfcore.worker.protocol import Function

_MOST_LISTED = 4
_CONTEXT = 2
_MOST_LINES_SHOWN = 40
# A path's growth is laid in full on one function. The others on it get these parts: below that, and above.
_BELOW = 0.4
_ABOVE = 0.1
_LEAST_BLAME = 0.03


@dataclass(frozen=True)
class SourceChange:
    """A function's unified diff from the old side to the new. `package` is None for the user's own files."""

    package: str | None
    file: str
    function: str
    diff: str

    def blocks(self, costly: Collection[str]) -> Iterator[Block]:
        """Of a long diff, the part around the first of the `costly` lines of code, or else its start."""
        lines = self.diff.split("\n")[2:]
        focus = next((at for at, line in enumerate(lines) if line[1:].strip() in costly), 0)
        start = max(0, min(focus - _MOST_LINES_SHOWN // 2, len(lines) - _MOST_LINES_SHOWN))
        end = start + _MOST_LINES_SHOWN
        before, after = (
            [f"... {counted(n, 'line')} more, in --json"] * (n > 0) for n in (start, len(lines) - end)
        )
        text = f"{self.function}, in {self.file}" + " (new)" * all(line[0] in "@+" for line in lines)
        yield Paragraph(text, code="\n".join([*before, *lines[start:end], *after]), language="diff")


@dataclass(frozen=True)
class _TwoVersions:
    """A function's code on the faster side, if that has it, and on the slower."""

    name: str
    fast: Code | None
    slow: Code


class SourceComparison:
    """Compares the source of a contrast's functions. `fast` and `slow` are its sides."""

    def __init__(
        self, contrast: Contrast, fast: SideContents, slow: SideContents, files: SourceFiles
    ) -> None:
        self._contrast = contrast
        self._fast = fast
        self._slow = slow
        self._files = files
        ran = contrast.fast.functions if contrast.fast else ()
        self._counterparts = {contrast.moved.get(each, each): each for each in ran}
        self._changed: dict[tuple[str, int], _TwoVersions | None] = {}

    def changes(self, lines: Iterable[PathTime]) -> list[SourceChange]:
        """The changes on these paths."""
        blame: dict[tuple[str, str], float] = defaultdict(float)
        functions: dict[tuple[str, str], tuple[Function, _TwoVersions]] = {}
        for line in lines:
            on_path: dict[tuple[str, str], float] = {}
            for function, versions, part in self._blamed(line.stack):
                functions[key := (function.path, versions.name)] = function, versions
                on_path[key] = max(part, on_path.get(key, 0))
            for key, part in on_path.items():
                blame[key] += part * (line.slow - line.fast)
        most = sorted(blame, key=lambda key: -blame[key])[:_MOST_LISTED]
        return [
            self._change(*functions[key]) for key in most if blame[key] >= _LEAST_BLAME * self._contrast.whole
        ]

    def counterpart_of(self, function: Function) -> Function | None:
        """Return the function that ran in its place on the faster side, perhaps in another file or class."""
        if function in self._counterparts:
            return self._counterparts[function]
        namesakes = [each for each in self._counterparts.values() if each.name == function.name and each.line]
        is_distinct = len(namesakes) == 1 and not function.name.startswith(("__", "<"))
        return namesakes[0] if is_distinct else None

    def _blamed(self, stack: Stack) -> Iterator[tuple[Function, _TwoVersions, float]]:
        """The changed functions of a path, each with its part in the path's growth.

        If the function at which the sides part has changed, it does more, or it calls more. If not, the first
        changed function below it is to blame, or else the nearest above.
        """
        changed = {at: found for at, each in enumerate(stack) if (found := self._versions(each))}
        parting = self._contrast.parting(stack)
        callee = next(
            (at for at in changed if at > parting and not self._contrast.counts(stack[at])[0]), None
        )
        # Its caller may have named it before, when it was native code, say.
        if callee and (before := changed.get(parting)) and before.fast and callee == parting + 1:
            parting += repr(stack[callee].name) in before.fast.meaning
        guilty = min((at for at in changed if at >= parting), default=max(changed, default=0))
        for at, versions in changed.items():
            yield stack[at], versions, 1 if at == guilty else _BELOW if at > guilty else _ABOVE

    def _versions(self, function: Function) -> _TwoVersions | None:
        """Return a function's code on the two sides, if it has changed."""
        if (key := (function.path, function.line)) not in self._changed:
            file = self._files[function.path] if function.line and function.owner else None
            name = file and file.name_at(function.line)
            slow = file.code_of(name, function.line) if file and name else None
            found = _TwoVersions(name, self._on_faster(function, name), slow) if name and slow else None
            unchanged = found and found.fast and found.fast.meaning == found.slow.meaning
            self._changed[key] = None if unchanged else found
        return self._changed[key]

    def _on_faster(self, function: Function, name: str) -> Code | None:
        """Return the function's code on the faster side, whether or not it ran."""
        if ran := self.counterpart_of(function):
            file = self._files[ran.path]
            if code := file.code_of(file.name_at(ran.line) or name, ran.line):
                return code
        places = [
            (str(each / function.file), 0)
            for each in (*self._fast.by_path.folders, *self._fast.installed.folders)
        ]
        # A file of the user's, which neither side brought, is the same for both.
        places += [] if self._slow.suspect_in(function.path) else [(function.path, function.line)]
        return next(filter(None, (self._files[path].code_of(name, line) for path, line in places)), None)

    def _change(self, function: Function, versions: _TwoVersions) -> SourceChange:
        codes = [versions.fast or Code([], [], ""), versions.slow]
        old, new = codes if self._contrast.new_is_slower else codes[::-1]
        hunks = [*unified(old.constants, new.constants), *unified(old.lines, new.lines)]
        diff = [f"--- a/{function.file}", f"+++ b/{function.file}", *hunks]
        package = self._slow.package_of(function.path)
        return SourceChange(package.name if package else None, function.file, versions.name, "\n".join(diff))


def unified(old: Sequence[tuple[int, str]], new: Sequence[tuple[int, str]]) -> Iterator[str]:
    """The hunks of a diff between numbered lines. `difflib` would number them from 1, and not by the file."""
    matcher = SequenceMatcher(None, [text for _, text in old], [text for _, text in new], autojunk=False)
    for group in matcher.get_grouped_opcodes(_CONTEXT):
        before = old[group[0][1] : group[-1][2]]
        after = new[group[0][3] : group[-1][4]]
        yield "@@ -{} +{} @@".format(
            *(f"{each[0][0] if each else 0},{len(each)}" for each in (before, after))
        )
        for kind, start, end, new_start, new_end in group:
            yield from (f"{' ' if kind == 'equal' else '-'}{text}" for _, text in old[start:end])
            yield from (f"+{text}" for _, text in new[new_start:new_end] if kind != "equal")
