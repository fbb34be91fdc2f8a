"""Computes a version hash for a script's case, to detect that an edit has changed what the case measures."""

import ast
import re
from contextlib import suppress
from pathlib import Path

from perfcore.samples.contents import digest
from perfcore.subjects.subject import Subject
from perfcore.timing.plans import CaseRef


def version_of_case(subject: Subject, case: CaseRef) -> str:
    """Return a hash of a case's source code, ignoring comments, and of the script's arguments and input.

    As in asv, the code is the case's own function. The whole script is hashed if the case is a program or no
    such function is found.
    """
    path = Path(case.spec.path)
    trees = []
    words = re.findall(r"\w+", re.split(r"[\[(]", case.name)[0])
    files = [path] if path.is_file() else [each for each in subject.files() if each.stem in words]
    for file in files:
        with suppress(SyntaxError, ValueError, OSError):
            trees.append(ast.parse(file.read_bytes()))
    nodes = (node for tree in trees for node in ast.walk(tree))
    own = [
        n for n in nodes if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef) and [n.name] == words[-1:]
    ]
    hashed = own if own and not case.runs_once else trees
    code = [ast.unparse(each) for each in hashed]
    given = getattr(subject, "arguments", ()), subject.input_digest()
    return digest((sorted(code), given))
