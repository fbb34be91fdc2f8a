"""Merges chosen definitions from several modules, with everything they use, into one source text."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count

from perfcore.site.programs.modules import Edit, SourcePart, TopLevelName, WorkloadModule, module_named

_LINTER_COMMENT = re.compile(r" *# (type: ignore|noqa).*")


@dataclass(frozen=True)
class JoinedCode:
    """Merged source code and the import lines it needs. `names` gives each definition's name in that code."""

    definitions: str
    imports: set[str]
    names: dict[TopLevelName, str]


def joined(roots: Collection[TopLevelName], reads: Iterable[str], reserved: Iterable[str]) -> JoinedCode:
    """Return the source code of the `roots` and of everything that they use.

    `reads` has the attributes that the calling code reads, so their definitions are kept. `reserved` has the
    names that the calling code uses itself, which no definition may take.
    """
    top_level, kept = _needed_parts(roots, set(reads))
    imports = {each for part in kept for each in part.imports}
    taken = {*reserved, *(each.split()[-1].partition(".")[0] for each in imports)}
    names = _unique_names(roots, kept, taken)
    texts = []
    for module in _in_import_order(root.module for root in roots):
        own = sorted((part for part in top_level if top_level[part] is module), key=lambda part: part.start)
        texts += [_edited_source(part, module, kept, names) for part in own]
    return JoinedCode(_LINTER_COMMENT.sub("", _spaced(texts)), imports, names)


def _needed_parts(
    roots: Iterable[TopLevelName], reads: set[str]
) -> tuple[dict[SourcePart, WorkloadModule], dict[SourcePart, None]]:
    """Find the pieces of source code that the `roots` need, directly or indirectly.

    Return two dictionaries. The first maps each needed top-level statement to its module. The second serves
    as an ordered set of all the needed pieces, including nested ones such as methods.
    """
    top_level: dict[SourcePart, WorkloadModule] = {}
    kept: dict[SourcePart, None] = {}
    undecided: list[SourcePart] = []

    def define(target: TopLevelName) -> None:
        module = module_named(target.module)
        for part in (module.defining[target.name], *module.always_run):
            if part not in top_level:
                top_level[part] = module
                keep(part)

    def keep(part: SourcePart) -> None:
        kept[part] = None
        reads.update(part.reads)
        undecided.extend(part.inner)
        for reference in part.references:
            define(reference.target)

    for root in roots:
        define(root)
    # A kept method may read more attributes, so repeat until no further part is needed.
    while newly_used := [part for part in undecided if part not in kept and _is_used(part, reads)]:
        for part in newly_used:
            keep(part)
    return top_level, kept


def _is_used(part: SourcePart, reads: set[str]) -> bool:
    """Return whether the part defines an attribute that is read, or a special one such as `__init__`."""
    return any(name in reads or name.startswith("__") for name in part.provides)


def _unique_names(
    roots: Iterable[TopLevelName], kept: Iterable[SourcePart], taken: set[str]
) -> dict[TopLevelName, str]:
    """Return a unique name in the merged code for each definition in `roots` or used by `kept`.

    If a name would clash with another, it is prefixed with the name of its module.
    """
    shadowing: dict[TopLevelName, set[str]] = {root: set() for root in roots}
    for part in kept:
        for reference in part.references:
            shadowing.setdefault(reference.target, set()).update(reference.local_names)
    names = {}
    for target, local_names in shadowing.items():
        free = (name for name in _candidates(target) if name not in taken and name not in local_names)
        names[target] = next(free)
        taken.add(names[target])
    return names


def _candidates(target: TopLevelName) -> Iterator[str]:
    """Yield names to try for a definition in the merged code: `f`, `module_f`, `module_f_2`, etc."""
    yield target.name
    qualified = f"{target.module.rpartition('.')[2]}_{target.name.lstrip('_')}"
    if target.name.isupper():
        qualified = qualified.upper()
    yield qualified
    yield from (f"{qualified}_{number}" for number in count(2))


def _in_import_order(names: Iterable[str]) -> list[WorkloadModule]:
    """Return the named modules and the modules they import, each after its own imports."""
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


def _edited_source(
    top: SourcePart, module: WorkloadModule, kept: Collection[SourcePart], names: Mapping[TopLevelName, str]
) -> str:
    text = bytearray(module.source[top.start : top.end])
    for start, end, new in sorted(_edits(top, module, kept, names), reverse=True):
        text[start - top.start : end - top.start] = new.encode()
    return text.decode().strip("\n")


def _edits(
    part: SourcePart, module: WorkloadModule, kept: Collection[SourcePart], names: Mapping[TopLevelName, str]
) -> Iterator[Edit]:
    """Yield the text edits needed to copy the statement `part` into a standalone program.

    Each top-level name that the statement uses is replaced by its new name in `names`. Nested
    statements, such as methods, are removed unless they are in `kept`.
    """
    yield from part.edits
    yield from (Edit(each.start, each.end, names[each.target]) for each in part.references)
    for inner in part.inner:
        if inner in kept:
            yield from _edits(inner, module, kept, names)
        elif (
            part.has_only_inner_parts
            and inner is part.inner[0]
            and not any(each in kept for each in part.inner)
        ):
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
