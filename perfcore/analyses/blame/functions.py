"""Listing the changed functions and constants of a package that causes a slowdown.

Only code that the case may use is listed, with the most likely cause first.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache

from perfcore.analyses.blame.definitions import Change, DefiningFile, Definition, change_between
from perfcore.analyses.explain.changes import SourceComparison
from perfcore.analyses.explain.contrast import Contrast
from perfcore.sides.patched import CodeTree
from perfcore.worker.protocol import Function


@dataclass
class ChangedCode:
    """The changed functions and constants of a package that causes a slowdown.

    The `likely` changes appear in the case's profile. The `others` are only in modules that the case loads.
    """

    likely: list[Change] = field(default_factory=list)
    others: list[Change] = field(default_factory=list)

    def callers_of(self, changes: Sequence[Change]) -> list[Change]:
        """Return the other changed definitions that may call a function in `changes`.

        A function in `changes` counts only if its signature differs between the two versions.
        """
        names = {each.new.short_name for each in changes if each.has_other_parameters}
        return [
            each for each in (*self.likely, *self.others) if each not in changes and names & each.new.mentions
        ]

    def related_to(self, change: Change) -> list[Change]:
        return [each for each in self.likely if each != change and each.is_related_to(change)]


def changed_code(
    old: CodeTree, new: CodeTree, loaded: Iterable[str], contrast: Contrast, sources: SourceComparison
) -> ChangedCode:
    """Return the `loaded` files' changed definitions, with the likeliest cause of a slowdown first.

    The ranking is based on `contrast`, which compares the profiles of the two sides.
    """
    read = cache(DefiningFile)

    @cache
    def definition_of(tree_is_new: bool, path: str, line: int) -> Definition | None:
        tree = new if tree_is_new else old
        name = tree.name_of(path) if line else None
        return read(tree.folder / name).at(line) if name else None

    changes: dict[Definition, Change | None] = {}
    for name in filter(None, map(new.name_of, loaded)):
        before = old.folder / name
        after = new.folder / name
        if name.endswith(".py") and before.is_file() and before.read_bytes() != after.read_bytes():
            for key, each in read(after).definitions.items():
                changes[each] = change_between(name, read(before).definitions.get(key), each)
    ran: dict[Function, Definition] = {}
    for function in contrast.slow.functions:
        if not (running := definition_of(True, function.path, function.line)):
            continue
        ran[function] = running
        # The function may have moved to another file or class.
        earlier = sources.counterpart_of(function)
        if earlier and not changes.get(running) and running.short_name == function.name:
            was = definition_of(False, earlier.path, earlier.line)
            changes[running] = change_between(str(new.name_of(function.path)), was, running)
    suspicion = _suspicion(ran, contrast, [each for each in changes.values() if each])
    ranked = sorted(suspicion, key=lambda each: -suspicion[each])
    files = {each.file for each in ran.values()}
    others = [each for each in changes.values() if each and each not in suspicion]
    return ChangedCode(ranked, sorted(others, key=lambda each: each.new.file not in files))


def _suspicion(
    ran: dict[Function, Definition], contrast: Contrast, changes: list[Change]
) -> dict[Change, float]:
    """Return how many seconds slower each changed function got, including its callees.

    Functions that did not run are left out. A changed constant is assigned the largest slowdown of
    any function that mentions it.
    """
    grown: dict[Definition, float] = defaultdict(float, dict.fromkeys(ran.values(), 0.0))
    for timed in contrast.path_times:
        on_path = list(dict.fromkeys(ran[each] for each in timed.stack if each in ran))
        # Among the functions on one path, slightly favour the deepest.
        for depth, definition in enumerate(on_path):
            grown[definition] += (timed.slow - timed.fast) * (1 + depth / 100)
    found = {}
    for change in changes:
        is_constant = not hasattr(change.new.node, "body")
        users = [each for each in grown if is_constant and change.new.short_name in each.mentions]
        if change.new in grown or users:
            found[change] = max(grown[each] for each in users or [change.new])
    return found
