"""Finds the code whose behaviour a change may alter, even though that code was not edited.

An edit to a statement such as `LIMIT = 10` affects all code that mentions `LIMIT`. Names are matched by
spelling alone, so the search may include code that is not really affected. A statement has an "unknown
effect" if it may do more than assign names, for example by calling one of the project's functions.
"""

import ast
import builtins
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from perfcore.reach.parts import FUNCTIONS, Module, Part

_BINDING = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Delete)
_DEFINING = (*FUNCTIONS, ast.ClassDef, ast.Import, ast.ImportFrom, ast.If, ast.Try)
_HARMLESS_BUILTINS = set(vars(builtins)) - {"exec", "eval", "setattr", "delattr", "globals", "__import__"}
# Tools read these, and no code's speed depends on them.
_METADATA_NAMES = ("__all__", "__version__")


@dataclass(frozen=True)
class ChangedName:
    """The name of a variable, class or import whose value may differ between the sides.

    `module` is the defining module's name without its package, such as `utils` for `pkg.utils`. It is empty
    for a class attribute. `is_imported` is true if the name comes from an import statement.
    """

    name: str
    module: str = ""
    is_imported: bool = False


class Affected:
    """The function bodies and statements on one side that were edited, or that depend on a changed name.

    A changed name is a variable, class or import whose value may differ between the sides. `texts()` returns
    the contents of every file to search for such names. `read(path)` parses one file.
    """

    def __init__(
        self, texts: Callable[[], Mapping[Path, bytes]], read: Callable[[Path], Module | None]
    ) -> None:
        self._texts = cache(texts)
        self._read = read
        self.parts: dict[Part, Module] = {}
        self.with_unknown_effect: set[Part] = set()
        self.names: set[ChangedName] = set()
        # Files that mention a changed name, and cannot be parsed.
        self.unreadable: set[Path] = set()
        self._waiting: list[ChangedName] = []

    def add_part(self, part: Part, module: Module) -> None:
        if part in self.parts:
            return
        self.parts[part] = module
        inner_parts = _methods_of(part) if isinstance(part.statement, ast.ClassDef) else part.inner
        for inner in inner_parts:
            self.add_part(inner, module)
        if not part.statement:
            return
        if not _only_binds_names(part, module) or self._sets_unread_name(part):
            self.with_unknown_effect.add(part)
        owner = part.owner
        for name in _bound_by(part):
            self.add_name(ChangedName(name, "" if owner else module.name, part.alias is not None))
        # A base class, a decorator or a metaclass may read any attribute.
        if owner and not isinstance(part.statement, FUNCTIONS):
            self.add_part(owner, module)

    def add_name(self, name: ChangedName) -> None:
        if name not in self.names and name.name not in _METADATA_NAMES:
            self.names.add(name)
            self._waiting.append(name)

    def follow_names(self) -> None:
        """Mark all code that mentions a changed name as affected.

        The names that this code binds count as changed too, so the search repeats until it finds no new
        names.
        """
        while self._waiting:
            changed = self._waiting.pop()
            for path in self._files_with(changed):
                if not (module := self._read(path)):
                    self.unreadable.add(path)
                    continue
                for part in module.parts:
                    if _imports_all_of(part, changed, module):
                        self.add_name(ChangedName(changed.name, module.name, changed.is_imported))
                    elif part not in self.parts and _mentions(part, changed, module):
                        self.add_part(part, module)

    def _files_with(self, changed: ChangedName) -> Iterator[Path]:
        name = changed.name.encode()
        module = changed.module.encode()
        for path, text in self._texts().items():
            is_near = not changed.is_imported or module in text or changed.module in str(path)
            if (name in text and is_near) or (module and b"import *" in text):
                yield path

    def _sets_unread_name(self, part: Part) -> bool:
        """Return whether the statement `part` assigns a name that appears nowhere else in the project.

        Such a name is probably read from outside the project, in the way that a framework reads a settings
        module. The effect of changing its value is therefore unknown.
        """
        if not isinstance(part.statement, _BINDING) or (part.outer and part.owner in self.parts):
            return False
        names = _bound_by(part.owner or part)
        return any(self._is_mentioned_once(name) for name in names if name not in _METADATA_NAMES)

    def _is_mentioned_once(self, name: str) -> bool:
        word = re.compile(rb"\b%s\b" % name.encode())
        # The files beside a script may be copies of the project's files, so identical texts count once.
        texts = {text for text in self._texts().values() if name.encode() in text}
        return sum(len(word.findall(text)) for text in texts) < 2


def _methods_of(part: Part) -> Iterator[Part]:
    """Yield the body of each method of the class `part`, and the definition of each nested class."""
    for inner in part.inner:
        if inner.statement and not isinstance(inner.statement, ast.ClassDef):
            yield from _methods_of(inner)
        else:
            yield inner


def _bound_by(part: Part) -> list[str]:
    """Return the names that the statement `part` assigns, deletes, imports or defines as a class.

    The names are used to find code that a change to the statement affects. A `def` gives no names,
    because calls to a changed function are detected at run time instead.
    """
    if part.alias:
        return [part.alias.asname or part.alias.name.partition(".")[0]]
    if isinstance(part.statement, ast.ClassDef):
        return [part.statement.name]
    if isinstance(part.statement, FUNCTIONS):
        return []
    return [
        each.id for each in part.nodes if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Load)
    ]


def _only_binds_names(part: Part, module: Module) -> bool:
    statement = part.statement
    if part.alias:
        return part.alias.name != "*"
    if not isinstance(statement, (*_BINDING, *_DEFINING)):
        return False
    # A metaclass, or a base class that takes keywords, runs arbitrary code when the class is created.
    if isinstance(statement, ast.ClassDef) and statement.keywords:
        metaclasses = [each.value for each in statement.keywords if each.arg == "metaclass"]
        if not all(_is_standard_callable(each, module) for each in [*statement.bases, *metaclasses]):
            return False
    targets = (each for each in part.nodes if isinstance(each, ast.Attribute | ast.Subscript))
    # An operator such as += changes a list in place, which affects every alias of the list.
    if isinstance(statement, ast.AugAssign) or any(not isinstance(each.ctx, ast.Load) for each in targets):
        return _bound_by(part) == ["__all__"]
    called = [each.func for each in part.nodes if isinstance(each, ast.Call)]
    return all(
        _is_standard_callable(each, module) for each in [*called, *getattr(statement, "decorator_list", ())]
    )


def _is_standard_callable(function: ast.expr, module: Module) -> bool:
    """Return whether calling `function` can be assumed to have no side effects on the project.

    This is assumed for standard-library functions, for methods of literals, for property decorators, and for
    builtins other than the likes of `exec` and `setattr`.
    """
    if isinstance(function, ast.Attribute) and function.attr in ("getter", "setter", "deleter"):
        return True
    while isinstance(function, ast.Attribute | ast.Call):
        function = function.value if isinstance(function, ast.Attribute) else function.func
    if not isinstance(function, ast.Name):
        return isinstance(function, ast.Constant | ast.JoinedStr)
    binders = [part for part in module.parts if part.statement and function.id in _names_of(part)]
    return all(map(_imports_from_stdlib, binders)) and bool(binders or function.id in _HARMLESS_BUILTINS)


def _names_of(part: Part) -> Iterable[str]:
    if isinstance(part.statement, FUNCTIONS):
        return [] if part.owner else [part.statement.name]
    return _bound_by(part)


def _imports_from_stdlib(part: Part) -> bool:
    if not part.alias or getattr(part.statement, "level", None):
        return False
    source = getattr(part.statement, "module", None) or part.alias.name
    return source.partition(".")[0] in {*sys.stdlib_module_names, "typing_extensions"}


def _imported_from(part: Part, module: Module) -> str | None:
    """Return the last component of `x.y` if `part` is `from x.y import ...`, and otherwise None."""
    if not isinstance(part.statement, ast.ImportFrom):
        return None
    if part.statement.module:
        return part.statement.module.rpartition(".")[2]
    return (module.path / ("../" * part.statement.level)).resolve().name


def _imports_all_of(part: Part, changed: ChangedName, module: Module) -> bool:
    return bool(part.alias and part.alias.name == "*" and _imported_from(part, module) == changed.module)


def _may_have_attribute(owner: ast.expr, changed: ChangedName) -> bool:
    """Return whether the attribute access `owner.NAME` may refer to `changed`, where NAME is `changed.name`.

    The type of `owner` is unknown, so the answer is normally yes. The rule is stricter if `changed` is an
    import, such as `import numpy as np` in the module `utils`. Other code rarely accesses a module's imports,
    so `owner` must then name that module, as in `utils.np`.
    """
    return not changed.is_imported or ast.unparse(owner).endswith(changed.module)


def _mentions(part: Part, changed: ChangedName, module: Module) -> bool:
    if part.alias:
        return part.alias.name == changed.name and _imported_from(part, module) == changed.module
    for node in part.nodes:
        if isinstance(node, ast.Name) and node.id == changed.name and module.name == changed.module:
            return True
        if (
            isinstance(node, ast.Attribute)
            and node.attr == changed.name
            and _may_have_attribute(node.value, changed)
        ):
            return True
        if isinstance(node, ast.Constant) and node.value == changed.name and not changed.is_imported:
            return True
    return False
