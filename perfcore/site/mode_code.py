"""A mode's code, as a page shows it."""

import ast
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from perfcore.support.files import PACKAGE
from perfcore.workloads.declaration import Case


@dataclass(frozen=True)
class ModeCode:
    """A mode's function or class, and then all that it uses of its own file."""

    path: str
    text: str


def code_of(case: Case) -> ModeCode:
    module, _, builder = case.mode.builder.partition(".")
    path = f"workloads/{case.workload}/{module}.py"
    source, definitions = _parsed(PACKAGE / path)
    if case.operation.file:
        return ModeCode(f"perfcore/{path}", source)
    used = [definitions[builder]]
    for definition in used:
        names = (node.id for node in ast.walk(definition) if isinstance(node, ast.Name))
        found = dict.fromkeys(definitions[name] for name in names if name in definitions)
        used += [each for each in found if each not in used]
    lines = source.splitlines()
    texts = ("\n".join(lines[_first_line(each) - 1 : each.end_lineno]) for each in used)
    return ModeCode(f"perfcore/{path}", "\n\n\n".join(texts))


@cache
def _parsed(path: Path) -> tuple[str, dict[str, ast.stmt]]:
    """A file's text, and its top-level statements by the names that they define."""
    source, definitions = path.read_text(encoding="utf-8"), dict[str, ast.stmt]()
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            definitions[statement.name] = statement
        elif isinstance(statement, ast.Assign):
            targets = (node for target in statement.targets for node in ast.walk(target))
            definitions |= {node.id: statement for node in targets if isinstance(node, ast.Name)}
    return source, definitions


def _first_line(statement: ast.stmt) -> int:
    return min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ())))
