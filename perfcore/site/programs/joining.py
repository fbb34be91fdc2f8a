"""Joining some definitions and all that they use, from several modules, into the text of one."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count

from perfcore.site.programs.modules import Edit, SourcePart, TopLevelName, WorkloadModule, module_named

_FOR_TOOLS = re.compile(r" *# (type: ignore|noqa).*")


@dataclass(frozen=True)
class JoinedCode:
    """The `definitions` as text, and the `imports` that they need. `names` has what each is called there."""

    definitions: str
    imports: set[str]
    names: dict[TopLevelName, str]


def joined(roots: Collection[TopLevelName], reads: Iterable[str], reserved: Iterable[str]) -> JoinedCode:
    """Return the code for a caller that uses the `roots`, `reads` attributes and has `reserved` names."""
    tops, kept = _needed(roots, set(reads))
    imports = {each for part in kept for each in part.imports}
    taken = {*reserved, *(each.split()[-1].partition(".")[0] for each in imports)}
    names = _names(roots, kept, taken)
    texts = []
    for module in _in_import_order(root.module for root in roots):
        own = sorted((part for part in tops if tops[part] is module), key=lambda part: part.start)
        texts += [_text(part, module, kept, names) for part in own]
    return JoinedCode(_FOR_TOOLS.sub("", _spaced(texts)), imports, names)


def _needed(
    roots: Iterable[TopLevelName], reads: set[str]
) -> tuple[dict[SourcePart, WorkloadModule], dict[SourcePart, None]]:
    """Return the needed top-level parts with their modules, and all needed parts in a fixed order."""
    tops: dict[SourcePart, WorkloadModule] = {}
    kept: dict[SourcePart, None] = {}
    undecided: list[SourcePart] = []

    def define(target: TopLevelName) -> None:
        module = module_named(target.module)
        for part in (module.defining[target.name], *module.always_run):
            if part not in tops:
                tops[part] = module
                keep(part)

    def keep(part: SourcePart) -> None:
        kept[part] = None
        reads.update(part.reads)
        undecided.extend(part.inner)
        for reference in part.references:
            define(reference.target)

    for root in roots:
        define(root)
    while due := [part for part in undecided if part not in kept and _is_used(part, reads)]:
        for part in due:
            keep(part)
    return tops, kept


def _is_used(part: SourcePart, reads: set[str]) -> bool:
    return any(name in reads or name.startswith("__") for name in part.provides)


def _names(
    roots: Iterable[TopLevelName], kept: Iterable[SourcePart], taken: set[str]
) -> dict[TopLevelName, str]:
    """Give each definition its own name, or where that would clash, its module's name before it."""
    hiding: dict[TopLevelName, set[str]] = {root: set() for root in roots}
    for reference in (each for part in kept for each in part.references):
        hiding.setdefault(reference.target, set()).update(reference.local_names)
    names = {}
    for target, local_names in hiding.items():
        free = (name for name in _candidates(target) if name not in taken and name not in local_names)
        names[target] = next(free)
        taken.add(names[target])
    return names


def _candidates(target: TopLevelName) -> Iterator[str]:
    yield target.name
    qualified = f"{target.module.rpartition('.')[2]}_{target.name.lstrip('_')}"
    qualified = qualified.upper() if target.name.isupper() else qualified
    yield qualified
    yield from (f"{qualified}_{number}" for number in count(2))


def _in_import_order(names: Iterable[str]) -> list[WorkloadModule]:
    ordered: dict[str, WorkloadModule] = {}

    def add(name: str) -> None:
        if name not in ordered:
            module = module_named(name)
            for each in module.needed_modules:
                add(each)
            ordered[name] = module

    for name in names:
        add(name)
    return list(ordered.values())


def _text(
    top: SourcePart, module: WorkloadModule, kept: Collection[SourcePart], names: Mapping[TopLevelName, str]
) -> str:
    text = bytearray(module.source[top.start : top.end])
    for start, end, new in sorted(_edits(top, module, kept, names), reverse=True):
        text[start - top.start : end - top.start] = new.encode()
    return text.decode().strip("\n")


def _edits(
    part: SourcePart, module: WorkloadModule, kept: Collection[SourcePart], names: Mapping[TopLevelName, str]
) -> Iterator[Edit]:
    yield from part.edits
    yield from (Edit(each.start, each.end, names[each.target]) for each in part.references)
    for inner in part.inner:
        if inner in kept:
            yield from _edits(inner, module, kept, names)
        elif part.is_hollow and inner is part.inner[0] and not any(each in kept for each in part.inner):
            first_line = module.source[inner.start : inner.end].decode().lstrip("\n")
            indentation = first_line[: -len(first_line.lstrip())]
            yield Edit(inner.start, inner.end, f"{indentation}pass\n")
        else:
            yield Edit(inner.start, inner.end, "")


def _spaced(texts: Iterable[str]) -> str:
    """Join the definitions, with two blank lines around a function or a class."""
    blocks = [
        f"\n\n{text}\n\n" if re.search(r"^(def|class) ", text, re.MULTILINE) else text for text in texts
    ]
    return re.sub(r"\n{4,}", "\n\n\n", "\n".join(blocks)).strip("\n").replace(":\n\n    ", ":\n    ")
