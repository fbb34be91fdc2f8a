"""Source diffs of the changed functions on the slow call paths, the most likely cause first."""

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
# One changed function on a path is blamed for all its growth. Other changed functions get these weights, by
# whether they are below or above that function.
_WEIGHT_BELOW = 0.4
_WEIGHT_ABOVE = 0.1
_MIN_BLAMED_SHARE = 0.03


@dataclass(frozen=True)
class SourceChange:
    """A function's unified diff from the old side to the new. `package` is None for the user's own files."""

    package: str | None
    file: str
    function: str
    diff: str

    def blocks(self, costly: Collection[str]) -> Iterator[Block]:
        """Yield the diff as a block of the report, showing only an excerpt if the diff is long.

        `costly` holds the source text of the slowest lines. The excerpt is centred on the first of them
        that is in the diff. If there is none, the excerpt is the start of the diff.
        """
        lines = self.diff.split("\n")[2:]
        focus = next((at for at, line in enumerate(lines) if line[1:].strip() in costly), 0)
        start = max(0, min(focus - _MOST_LINES_SHOWN // 2, len(lines) - _MOST_LINES_SHOWN))
        end = start + _MOST_LINES_SHOWN
        shown = lines[start:end]
        if start > 0:
            shown.insert(0, f"... {counted(start, 'line')} more, in --json")
        if end < len(lines):
            shown.append(f"... {counted(len(lines) - end, 'line')} more, in --json")
        text = f"{self.function}, in {self.file}"
        if all(line[0] in "@+" for line in lines):
            text += " (new)"
        yield Paragraph(text, code="\n".join(shown), language="diff")


@dataclass(frozen=True)
class _TwoVersions:
    """A function's code on both sides. `fast` is None if the faster side does not have the function."""

    name: str
    fast: Code | None
    slow: Code


class SourceComparison:
    """A comparison of the profiled functions' source code between the `fast` and the `slow` side."""

    def __init__(
        self, contrast: Contrast, fast: SideContents, slow: SideContents, files: SourceFiles
    ) -> None:
        self._contrast = contrast
        self._fast = fast
        self._slow = slow
        self._files = files
        ran = contrast.fast.functions if contrast.fast else ()
        self._counterparts = {contrast.moved.get(each, each): each for each in ran}
        self._versions_cache: dict[tuple[str, int], _TwoVersions | None] = {}

    def changes(self, path_times: Iterable[PathTime]) -> list[SourceChange]:
        """Return the diffs of the changed functions on these call paths, the most likely cause first."""
        blame: dict[tuple[str, str], float] = defaultdict(float)
        functions: dict[tuple[str, str], tuple[Function, _TwoVersions]] = {}
        for timed in path_times:
            on_path: dict[tuple[str, str], float] = {}
            for function, versions, part in self._blamed(timed.stack):
                key = function.path, versions.name
                functions[key] = function, versions
                on_path[key] = max(part, on_path.get(key, 0))
            for key, part in on_path.items():
                blame[key] += part * (timed.slow - timed.fast)
        most = sorted(blame, key=lambda key: -blame[key])[:_MOST_LISTED]
        return [
            self._change(*functions[key])
            for key in most
            if blame[key] >= _MIN_BLAMED_SHARE * self._contrast.whole
        ]

    def counterpart_of(self, function: Function) -> Function | None:
        """Return the faster side's version of a function that ran on the slower side, or None.

        The function may have moved to another file or class between the two versions.
        """
        if function in self._counterparts:
            return self._counterparts[function]
        namesakes = [each for each in self._counterparts.values() if each.name == function.name and each.line]
        is_distinct = len(namesakes) == 1 and not function.name.startswith(("__", "<"))
        return namesakes[0] if is_distinct else None

    def _blamed(self, stack: Stack) -> Iterator[tuple[Function, _TwoVersions, float]]:
        """Yield the changed functions in a call stack, weighted by how likely each caused the slowdown.

        The likeliest gets weight 1. To find it, start at the deepest function that both sides call and
        that the slower side does not call more often. If its code did not change, take the nearest
        changed function deeper in the stack, or failing that, the nearest changed caller.
        """
        changed = {at: found for at, each in enumerate(stack) if (found := self._versions(each))}
        divergence = self._contrast.divergence_index(stack)
        callee = next(
            (at for at in changed if at > divergence and not self._contrast.counts(stack[at])[0]), None
        )
        # If the old caller already named this callee (as native code, say), the sides diverge at the callee.
        caller = changed.get(divergence)
        old_caller = caller.fast if caller else None
        if callee == divergence + 1 and old_caller and repr(stack[divergence + 1].name) in old_caller.meaning:
            divergence += 1
        guilty = min((at for at in changed if at >= divergence), default=max(changed, default=0))
        for at, versions in changed.items():
            if at == guilty:
                yield stack[at], versions, 1
            else:
                yield stack[at], versions, _WEIGHT_BELOW if at > guilty else _WEIGHT_ABOVE

    def _versions(self, function: Function) -> _TwoVersions | None:
        """Return a function's code on both sides, or None if it has not changed."""
        key = function.path, function.line
        if key not in self._versions_cache:
            self._versions_cache[key] = self._read_versions(function)
        return self._versions_cache[key]

    def _read_versions(self, function: Function) -> _TwoVersions | None:
        if not (function.line and function.owner):
            return None
        file = self._files[function.path]
        name = file.name_at(function.line)
        slow = file.code_of(name, function.line) if name else None
        if not (name and slow):
            return None
        fast = self._on_faster(function, name)
        if fast and fast.meaning == slow.meaning:
            return None
        return _TwoVersions(name, fast, slow)

    def _on_faster(self, function: Function, name: str) -> Code | None:
        """Return the faster side's version of a function, even if that side never called it."""
        if ran := self.counterpart_of(function):
            file = self._files[ran.path]
            if code := file.code_of(file.name_at(ran.line) or name, ran.line):
                return code
        places = [
            (str(each / function.file), 0)
            for each in (*self._fast.by_path.folders, *self._fast.installed.folders)
        ]
        # A user's file that belongs to neither side is the same for both.
        if not self._slow.suspect_in(function.path):
            places.append((function.path, function.line))
        return next(filter(None, (self._files[path].code_of(name, line) for path, line in places)), None)

    def _change(self, function: Function, versions: _TwoVersions) -> SourceChange:
        codes = [versions.fast or Code([], [], ""), versions.slow]
        old, new = codes if self._contrast.new_is_slower else codes[::-1]
        hunks = [*unified(old.constants, new.constants), *unified(old.lines, new.lines)]
        diff = [f"--- a/{function.file}", f"+++ b/{function.file}", *hunks]
        package = self._slow.package_of(function.path)
        return SourceChange(package.name if package else None, function.file, versions.name, "\n".join(diff))


def unified(old: Sequence[tuple[int, str]], new: Sequence[tuple[int, str]]) -> Iterator[str]:
    """Yield a unified diff of numbered lines. It keeps the files' line numbers, which `difflib` would not."""
    matcher = SequenceMatcher(None, [text for _, text in old], [text for _, text in new], autojunk=False)
    for group in matcher.get_grouped_opcodes(_CONTEXT):
        before = old[group[0][1] : group[-1][2]]
        after = new[group[0][3] : group[-1][4]]
        yield f"@@ -{_hunk_range(before)} +{_hunk_range(after)} @@"
        for kind, start, end, new_start, new_end in group:
            if kind == "equal":
                yield from (f" {text}" for _, text in old[start:end])
            else:
                yield from (f"-{text}" for _, text in old[start:end])
                yield from (f"+{text}" for _, text in new[new_start:new_end])


def _hunk_range(lines: Sequence[tuple[int, str]]) -> str:
    return f"{lines[0][0] if lines else 0},{len(lines)}"
