"""Rejecting code that no version of Python accepts, before anything is installed for it."""

import ast
import json
import warnings
from importlib.util import decode_source

from perfcore.support.errors import PerfcoreError
from perfcore.support.processes import output_of

_LATEST_PYTHON = "py315"
_PARSER_SECONDS = 20


def require_syntax(source: str | bytes, name: str, is_cell: bool = False) -> None:
    """Raise PerfcoreError for a syntax error, unless a later version of Python accepts the code."""
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if is_cell else 0
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, name, "exec", flags, dont_inherit=True)
    except (RecursionError, MemoryError):
        # Another Python has other limits.
        return
    except (SyntaxError, ValueError) as error:
        message = getattr(error, "msg", str(error))
        line = getattr(error, "lineno", None)
        if found := _error_in_every_python(source, message, line):
            place = f"{name}, line {found[1]}," if found[1] else name
            raise PerfcoreError(f"{place} has a SyntaxError: {found[0]}. Fix it.") from None


def _error_in_every_python(
    source: str | bytes, message: str, line: int | None
) -> tuple[str, int | None] | None:
    """Return the message and line of a syntax error in `source`, or None if the latest Python accepts it.

    `message` and `line` describe the error that the running Python reported, and are normally the result. But
    the running Python may have failed on newer syntax that is valid. In that case the result is the first
    real error further on, if there is one.
    """
    try:
        text = source if isinstance(source, str) else decode_source(source)
        data = text.encode()
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except SyntaxError as error:
        if "encod" in error.msg or "unicode" in error.msg:
            return f"{message}. Save it as UTF-8", line
    except ValueError:
        return f"{message}. Save it as UTF-8", line
    else:
        # The code parses but does not compile, such as a `return` outside a function.
        return message, line
    errors = _by_latest_grammar(data)
    if not errors:
        return None
    return (message, line) if line and errors[0][1] <= line + 1 else errors[0]


def _by_latest_grammar(source: bytes) -> list[tuple[str, int]]:
    """Return the message and line of each syntax error that Ruff finds for the latest Python."""
    from tempfile import TemporaryFile

    from ruff import find_ruff_bin

    options = ["--isolated", "--no-cache", "--preview", "--select=E902", "--output-format=json"]
    with TemporaryFile() as stream:
        stream.write(source)
        stream.seek(0)
        command = [find_ruff_bin(), "check", *options, f"--target-version={_LATEST_PYTHON}", "-"]
        found = json.loads(output_of(command, _PARSER_SECONDS, stdin=stream).stdout or "[]")
    return [(each["message"], each["location"]["row"]) for each in found]
