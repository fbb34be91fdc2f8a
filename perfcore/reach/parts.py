"""Splits a module into parts that run at different times: function bodies, and import-time statements."""

import ast
import warnings
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from importlib.util import decode_source
from pathlib import Path

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
Block = list[ast.stmt]


@dataclass(eq=False)
class Part:
    """An import-time statement or a function body: the unit in which two versions of a module are compared.

    - `statement` is the statement, or None for a function body.
    - `block` is the list of statements that contains `statement`. For a function body, it is the body.
    - `inner` lists the parts that are nested in this part.
    - `nodes` are this part's AST nodes, without the nodes of the nested parts.
    - `key` is the text by which parts are compared. It encodes the part's code and its enclosing code.
    - `scope` is the dotted name of the enclosing classes and functions.
    """

    statement: ast.stmt | None
    block: Block
    scope: str
    outer: "Part | None"
    key: str = ""
    nodes: list[ast.AST] = field(default_factory=list)
    inner: list["Part"] = field(default_factory=list)
    # Each name that an import statement binds is a part of its own.
    alias: ast.alias | None = None

    @property
    def owner(self) -> "Part | None":
        """The nearest enclosing class definition, if there is one."""
        outer = self.outer
        while outer and not isinstance(outer.statement, ast.ClassDef):
            outer = outer.outer
        return outer


class Module:
    """A parsed Python file, split into `parts`: its function bodies and its import-time statements.

    The constructor raises SyntaxError, ValueError or RecursionError if the file cannot be parsed.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.parent.name if path.stem == "__init__" else path.stem
        with warnings.catch_warnings(action="ignore"):
            self.tree = ast.parse(decode_source(path.read_bytes()))
        self.parts: list[Part] = []
        self._add_block(self.tree.body, "", None, "")

    def _add_block(self, block: Block, scope: str, outer: Part | None, place: str) -> None:
        for statement in filter(_does_something, block):
            if isinstance(statement, ast.Import | ast.ImportFrom):
                source = getattr(statement, "level", 0), getattr(statement, "module", "")
                for alias in statement.names:
                    key = f"{place} {source} {alias.name} {alias.asname}"
                    self._add(Part(statement, block, scope, outer, key, alias=alias))
                continue
            part = self._add(Part(statement, block, scope, outer))
            blocks = _blocks_of(statement)
            self._read(part, statement, place, blocks)
            if isinstance(statement, ast.ClassDef):
                name = _dotted(scope, statement.name)
                self._add_block(statement.body, name, part, f"{place} {name}")
                continue
            for number, each in enumerate(blocks):
                self._add_block(each, scope, part, f"{part.key} {number}")

    def _add(self, part: Part) -> Part:
        self.parts.append(part)
        if part.outer:
            part.outer.inner.append(part)
        return part

    def _read(self, part: Part, code: ast.AST | Block, place: str, blocks: list[Block]) -> None:
        """Fill in `part` from `code`: its AST nodes, and a text `key` that changes if the code does.

        A part is a function body, or a statement that runs at import. The nested `blocks` are skipped.
        The body of each function defined in `code` becomes a separate part.
        """
        words = [place]
        functions = []
        skipped_ids = set(map(id, blocks))
        waiting: list[object] = [code]
        while waiting:
            value = waiting.pop()
            if isinstance(value, list):
                words.append(str(len(value)))
                waiting += value
            elif isinstance(value, ast.AST):
                words.append(type(value).__name__)
                part.nodes.append(value)
                if isinstance(value, FUNCTIONS):
                    skipped_ids.add(id(value.body))
                    functions.append(value)
                # An annotation is part of the key, so an edit to it counts. Its names are not followed.
                if isinstance(value, (ast.arg, *FUNCTIONS)):
                    annotation = value.annotation if isinstance(value, ast.arg) else value.returns
                    if annotation:
                        words.append(ast.dump(annotation))
                        skipped_ids.add(id(annotation))
                waiting += [each for _, each in ast.iter_fields(value) if id(each) not in skipped_ids]
            else:
                words.append(repr(value))
        part.key = " ".join(words)
        for function in functions:
            name = _dotted(part.scope, function.name)
            body = self._add(Part(None, function.body, name, part if part.statement else None))
            # A nested function's key uses its name, so an edit to the enclosing body does not change the key.
            around = part.key if part.statement else name
            self._read(body, list(filter(_does_something, function.body)), around, [])


def _does_something(statement: ast.stmt) -> bool:
    """Return False for a docstring or other bare constant, `pass`, and an `if TYPE_CHECKING:` block."""
    if isinstance(statement, ast.If) and not statement.orelse:
        return ast.unparse(statement.test) not in ("TYPE_CHECKING", "typing.TYPE_CHECKING")
    is_constant = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return not (is_constant or isinstance(statement, ast.Pass))


def _blocks_of(statement: ast.stmt) -> list[Block]:
    """Return the statement lists nested in a `class`, `if` or `try`, or [] for other statements."""
    if isinstance(statement, ast.ClassDef):
        return [statement.body]
    if isinstance(statement, ast.If):
        return [statement.body, statement.orelse]
    if isinstance(statement, ast.Try):
        handlers = [each.body for each in statement.handlers]
        return [statement.body, *handlers, statement.orelse, statement.finalbody]
    return []


def _dotted(scope: str, name: str) -> str:
    return f"{scope}.{name}" if scope else name


def differing_parts(old: Module | None, new: Module | None) -> tuple[list[Part], list[Part]]:
    """Diff two versions of a module, and return the function bodies and statements that differ in each.

    Code that has only moved also counts as different.
    """
    olds, news = (module.parts if module else [] for module in (old, new))
    matcher = SequenceMatcher(None, [each.key for each in olds], [each.key for each in news], autojunk=False)
    runs = [places for kind, *places in matcher.get_opcodes() if kind != "equal"]
    return (
        [part for start, end, _, _ in runs for part in olds[start:end]],
        [part for _, _, start, end in runs for part in news[start:end]],
    )
