"""Parses a built-in benchmark's modules into parts, such as functions and methods.

The site turns a benchmark into a standalone program by keeping only the parts that it needs.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from perfcore.support.files import PACKAGE

_Function = ast.FunctionDef | ast.Lambda
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

# These expressions become constants, since a standalone program runs on the CPU with a fixed thread count.
_CONSTANT_EXPRESSIONS = {
    b'"cuda" if process.device() == "gpu" else "cpu"': '"cpu"',
    b"process.device()": '"cpu"',
    b"process.threads()": "THREADS",
}
_GPU_CONDITIONS = (b'process.device() == "gpu"', b'DEVICE.type == "cuda"')
# Unlike a framework's base classes, these never call a subclass's methods, so unused methods can be dropped.
_PLAIN_BASES = ("ABC", "NamedTuple", "Exception")
# This base class only declares an interface, so removing it saves a dependency.
_INTERFACE_BASE = "gym.Env"


class TopLevelName(NamedTuple):
    """A name at the top level of a module."""

    module: str
    name: str


class Edit(NamedTuple):
    """A replacement of the bytes from `start` to `end` of a module's source with `text`."""

    start: int
    end: int
    text: str


class NameUse(NamedTuple):
    """A reference to a top-level definition, between the byte offsets `start` and `end`.

    `local_names` are the local variables in scope at the reference. The definition must not be renamed to one
    of them, since the variable would shadow it.
    """

    start: int
    end: int
    target: TopLevelName
    local_names: frozenset[str]


@dataclass(eq=False)
class SourcePart:
    """The source lines of one statement, including the comments and blank lines above it.

    `provides` names the attributes that the statement defines. `inner` holds the nested methods and
    attribute assignments. Each of those is left out of the generated program if the program never
    reads an attribute that it defines.
    """

    start: int
    end: int
    provides: frozenset[str] = frozenset()
    reads: set[str] = field(default_factory=set)
    imports: set[str] = field(default_factory=set)
    references: list[NameUse] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    inner: list["SourcePart"] = field(default_factory=list)
    # Whether removing all inner parts leaves an empty body, which then needs a `pass`.
    has_only_inner_parts: bool = False


@cache
def module_named(name: str) -> "WorkloadModule":
    return WorkloadModule(name)


class WorkloadModule:
    """One module of a built-in workload, split into its top-level statements.

    `defining` maps each top-level name to the statement that defines it. `always_run` holds the
    statements that define no name, such as one that sets an environment variable. A generated
    program that uses anything from this module includes all of `always_run`.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.source = _path_of(name).read_bytes()
        self._line_starts = [0, *(each.end() for each in re.finditer(rb"\n", self.source))]
        tree = ast.parse(self.source)
        code = tree.body[1:] if ast.get_docstring(tree) else tree.body
        self._imports: dict[str, str] = {}
        self._imported: dict[str, TopLevelName] = {}
        self._classes = {each.name: each for each in tree.body if isinstance(each, ast.ClassDef)}
        statements = []
        for statement in code:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                self._note_import(statement)
            else:
                statements.append(statement)
        # TorchScript needs type annotations. Elsewhere they are dropped, as they pull in more definitions.
        self._keeps_annotations = "torch" in self._imports and "annotations" not in self._imports
        self._defined = {name for each in statements for name in _bound_in(each)}
        self.defining: dict[str, SourcePart] = {}
        self.always_run: list[SourcePart] = []
        for statement in statements:
            part = self._part(statement, frozenset(), is_top=True)
            names = set(_bound_in(statement)) - {"_"}
            self.defining |= dict.fromkeys(names, part)
            if not names:
                self.always_run.append(part)

    @property
    def needed_modules(self) -> list[str]:
        """The names of the perfcore modules that this module imports."""
        return [_module_of(each) or each.module for each in self._imported.values()]

    def _note_import(self, statement: ast.Import | ast.ImportFrom) -> None:
        origin = getattr(statement, "module", None)
        for each in statement.names:
            name = (each.asname or each.name).partition(".")[0]
            if origin and origin.startswith("perfcore."):
                self._imported[name] = TopLevelName(origin, each.name)
            else:
                prefix = f"from {origin} " if origin else ""
                self._imports[name] = f"{prefix}import {ast.unparse(each)}"

    def _part(self, statement: ast.stmt, local_names: frozenset[str], is_top: bool = False) -> SourcePart:
        part = SourcePart(*self._lines_of(statement))
        if is_top and isinstance(statement, ast.FunctionDef | ast.ClassDef):
            heading = re.compile(rb"(?:def|class) (\w+)").search(self.source, self._span(statement)[0])
            assert heading
            part.references.append(
                NameUse(*heading.span(1), TopLevelName(self.name, statement.name), local_names)
            )
        if is_top and isinstance(statement, ast.ClassDef) and self._can_drop_members(statement):
            self._visit_class(statement, part)
        else:
            self._visit(statement, part, local_names)
        return part

    def _can_drop_members(self, definition: ast.ClassDef) -> bool:
        """Return whether methods and attributes that the workload never uses can be cut from a class.

        They cannot if the class inherits from a library's class, which might use them itself.
        """
        for base in map(ast.unparse, definition.bases):
            origin = self._imported.get(base, TopLevelName(self.name, base))
            module = self if origin.module == self.name else module_named(origin.module)
            if origin.name in module._classes:
                if not module._can_drop_members(module._classes[origin.name]):
                    return False
            elif base not in (*_PLAIN_BASES, _INTERFACE_BASE):
                return False
        return True

    def _visit_class(self, definition: ast.ClassDef, part: SourcePart) -> None:
        """Record in `part` the names that a class uses and the edits that its source text needs.

        Each method becomes a nested part, so that it can be left out if nothing calls it.
        """
        is_interface = list(map(ast.unparse, definition.bases)) == [_INTERFACE_BASE]
        if is_interface:
            start, end = self._span(definition.bases[0])
            part.edits.append(Edit(start - 1, end + 1, ""))
        for decorator in definition.decorator_list:
            self._visit(decorator, part, frozenset())
        if not is_interface:
            for base in definition.bases:
                self._visit(base, part, frozenset())
        # A program needs neither a task's expected answer nor the spaces that a gym environment declares.
        has_unused_attributes = is_interface or self.name.endswith(".task")
        for member in definition.body:
            if isinstance(member, ast.FunctionDef):
                inner = SourcePart(*self._lines_of(member), frozenset([member.name]))
                self._visit_function(member, inner, frozenset(), has_unused_attributes)
                part.inner.append(inner)
            elif isinstance(member, ast.Assign) and has_unused_attributes:
                part.inner.append(self._part(member, frozenset()))
                part.inner[-1].provides = frozenset(_bound_in(member))
            else:
                self._visit(member, part, frozenset())
        part.has_only_inner_parts = len(part.inner) == len(definition.body)

    def _visit_function(
        self,
        function: _Function,
        part: SourcePart,
        outer_names: frozenset[str],
        split_assignments: bool = False,
    ) -> None:
        """Record in `part` the names that a function uses, and the edits needed to copy it into a script.

        With `split_assignments`, each statement such as `self.x = 1` is recorded as a separate part
        inside `part`, so that the script can leave it out if nothing reads `x`.
        """
        body = function.body if isinstance(function.body, list) else [function.body]
        for each in (*getattr(function, "decorator_list", ()), function.args):
            self._visit(each, part, outer_names)
        if returns := getattr(function, "returns", None):
            self._visit_annotation(returns, b" ->", part, outer_names)
        arguments = {each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)}
        local_names = outer_names | arguments | {name for each in body for name in _bound_in(each)}
        for each in body:
            if (
                split_assignments
                and isinstance(each, ast.Assign)
                and (attributes := _attributes_set_by(each))
            ):
                part.inner.append(self._part(each, local_names))
                part.inner[-1].provides = attributes
            else:
                self._visit(each, part, local_names)
        if split_assignments:
            part.has_only_inner_parts = len(part.inner) == len(body)

    def _visit_annotation(
        self, node: ast.expr, separator: bytes, part: SourcePart, local_names: frozenset[str]
    ) -> None:
        """Record in `part` the names that a type annotation uses.

        If this module's annotations are being stripped, record an edit instead. The edit removes the
        annotation and the `separator` before it.
        """
        start, end = self._span(node)
        if self._keeps_annotations:
            self._visit(node, part, local_names)
        else:
            part.edits.append(Edit(self.source.rindex(separator, 0, start), end, ""))

    def _visit(self, node: ast.AST, part: SourcePart, local_names: frozenset[str]) -> None:
        """Walk `node`, and record in `part` the names it uses and the source edits it needs."""
        match node:
            case ast.Call() | ast.IfExp() if self._text(node) in _CONSTANT_EXPRESSIONS:
                part.edits.append(Edit(*self._span(node), _CONSTANT_EXPRESSIONS[self._text(node)]))
            case ast.If(orelse=[]) if self._text(node.test).startswith(_GPU_CONDITIONS):
                part.edits.append(Edit(*self._lines_of(node), ""))
            case ast.FunctionDef() | ast.Lambda():
                self._visit_function(node, part, local_names)
            case ast.arg(annotation=ast.expr() as annotation):
                self._visit_annotation(annotation, b":", part, local_names)
            case ast.AnnAssign() if not self._keeps_annotations:
                # A dataclass field must have an annotation, so it gets `object`.
                is_field = isinstance(node.target, ast.Name) and not local_names
                start = self._span(node.target)[1]
                end = self._span(node.annotation)[1]
                part.edits.append(Edit(start, end, ": object" if is_field or not node.value else ""))
                if node.value:
                    self._visit(node.value, part, local_names)
            case ast.Attribute(value=ast.Name(id=name)) if name not in local_names and self._submodule(name):
                target = TopLevelName(self._submodule(name), node.attr)
                part.references.append(NameUse(*self._span(node), target, local_names))
            case ast.Name(id=name) if name not in local_names:
                if name in self._imports:
                    part.imports.add(self._imports[name])
                elif name in self._imported or name in self._defined - {"_"}:
                    target = self._imported.get(name, TopLevelName(self.name, name))
                    part.references.append(NameUse(*self._span(node), target, local_names))
            case _:
                if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
                    part.reads.add(node.attr)
                if isinstance(node, _Comprehension):
                    local_names |= {name for each in node.generators for name in _bound_in(each.target)}
                for child in ast.iter_child_nodes(node):
                    self._visit(child, part, local_names)

    def _submodule(self, name: str) -> str:
        """Return the full name of the perfcore module that was imported as `name`, or "" if none was."""
        return _module_of(self._imported[name]) if name in self._imported else ""

    def _span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        """Return the byte offsets of the node's start and end."""
        assert node.end_lineno
        assert node.end_col_offset
        start = self._line_starts[node.lineno - 1] + node.col_offset
        return start, self._line_starts[node.end_lineno - 1] + node.end_col_offset

    def _text(self, node: ast.expr) -> bytes:
        return self.source[slice(*self._span(node))]

    def _lines_of(self, statement: ast.stmt) -> tuple[int, int]:
        """Return the byte offsets of the statement's lines, with the comments and blank lines above them."""
        assert statement.end_lineno
        first = min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ()))) - 1
        while first and self._line(first - 1).strip()[:1] in (b"", b"#"):
            first -= 1
        return self._line_starts[first], self._line_starts[statement.end_lineno]

    def _line(self, index: int) -> bytes:
        return self.source[self._line_starts[index] : self._line_starts[index + 1]]


def _path_of(module: str) -> Path:
    path = PACKAGE.parent.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


@cache
def _module_of(imported: TopLevelName) -> str:
    """Return the full name of the imported object if it is a module. Otherwise return ""."""
    name = ".".join(imported)
    path = _path_of(name)
    # `islower` keeps a case-insensitive file system from mistaking the class `Agent` for the module `agent`.
    return name if imported.name.islower() and path.exists() else ""


def _bound_in(node: ast.AST) -> Iterator[str]:
    """Yield the names that a statement binds in its own scope."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.alias):
        yield (node.asname or node.name).partition(".")[0]
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif not isinstance(node, ast.Lambda | _Comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _bound_in(child)


def _attributes_set_by(statement: ast.Assign) -> frozenset[str]:
    """Return the attribute names that an assignment sets on `self`, such as {"x"} for `self.x = 1`.

    Return an empty set if the assignment also has any other kind of target.
    """
    targets = [each for target in statement.targets for each in getattr(target, "elts", [target])]
    own = [
        each.attr for each in targets if isinstance(each, ast.Attribute) and ast.unparse(each.value) == "self"
    ]
    return frozenset(own if len(own) == len(targets) else ())
