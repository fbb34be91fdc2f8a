"""Converting a notebook, or a file with IPython magics, to plain Python. Line numbers are preserved."""

import ast
import builtins
import keyword
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from perfcore.subjects.script_file import LARGEST
from perfcore.subjects.scripts import as_case_name
from perfcore.subjects.syntax import require_syntax
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import read_limited, reason_for
from perfcore.support.units import format_bytes
from perfcore.worker.programs import magics
from perfcore.worker.programs.invocation import Capture, Notebook, Timeit

# The limit in bytes. It is large because it includes the cells' outputs, which are not used.
_LARGEST_NOTEBOOK = 100_000_000
_CALL = r"get_ipython\(\)\.(?:run_line_magic|run_cell_magic|system|getoutput)\("
_MAGIC_LINE = r"^[ \t]*(?:In \[\d*\]: )?(?:\w[\w, ]*=[ \t]*)?(?:%%?[A-Za-z]|![^=])"
HAS_MAGIC = re.compile(_MAGIC_LINE.encode(), re.MULTILINE)
# A call of %time or %timeit, as it appears in a notebook that was saved as a script.
CALLS_MAGIC = re.compile(rf"^[ \t]*(?:\w[\w, ]*=[ \t]*)?{_CALL}['\"]time".encode(), re.MULTILINE)
# Where a cell begins in a plain file: at an editor's marker, a pasted prompt, or a cell magic.
_CELL_START = re.compile(r"^(?=# ?%%|# In\[|In \[\d*\]:|%%[A-Za-z])", re.MULTILINE)
# Clock readings to put around code. The program form then finds that code as a timed stretch.
_BEGIN = "import time as _time; _began = _time.perf_counter()"
_END = f"{magics.ELAPSED} = _time.perf_counter() - _began"
_WRAPPER = re.compile(r"\s*%%(time|capture)\b(?!it)(.*)")


@dataclass(frozen=True)
class Converted:
    """A notebook's code as plain Python.

    `installs` lists the locations of commands such as `%pip install`, which perfcore does not run.
    """

    notebook: Notebook
    installs: tuple[str, ...]


@dataclass(frozen=True)
class _Magic:
    line: int
    name: str
    text: str
    cell: str | None
    indented: bool


def notebook_cells(path: Path) -> list[str]:
    """Return the source of the cells that Run All would run, from a notebook of any format version."""
    # Imported late, since nbformat and its validators are slow to import.
    import nbformat

    try:
        with warnings.catch_warnings(action="ignore"):
            text = read_limited(path, _LARGEST_NOTEBOOK)
            found = nbformat.convert(nbformat.reader.reads(text), 4)  # type: ignore[no-untyped-call]
        about = found.get("metadata", {})
        language = about.get("kernelspec", {}).get("language") or about.get("language_info", {}).get("name")
        code = [each for each in found["cells"] if each["cell_type"] == "code"]
        skipped = ["skip-execution" in each.get("metadata", {}).get("tags", ()) for each in code]
        cells = ["pass" if skip else each["source"] for each, skip in zip(code, skipped, strict=True)]
        cells = [each for each in cells if each.strip()]
    except Exception as error:
        # nbformat can raise any exception if a field has the wrong type.
        reason = "it is not JSON" if isinstance(error, nbformat.reader.NotJSONError) else reason_for(error)
        raise PerfcoreError(
            f"{path} cannot be read as a notebook: {reason}. Save it again from Jupyter."
        ) from None
    if language and "python" not in str(language).lower():
        raise PerfcoreError(f"{path} is a notebook in {language}. Give one in Python.")
    if sum(map(len, cells)) > LARGEST:
        raise PerfcoreError(f"The code in {path} is past the limit of {format_bytes(LARGEST)}. Split it.")
    return cells


def from_notebook(cells: Sequence[str], name: str) -> Converted:
    texts = []
    starts = []
    captures = []
    line = 1
    for number, cell in enumerate(cells, 1):
        cell = _with_automagic(cell)
        texts.append(_python_of(cell, name))
        require_syntax(texts[-1], f"{name}, cell {number}", is_cell=True)
        starts.append(line)
        captures += _captures(cell, line, texts[-1])
        line += texts[-1].count("\n")
    return _converted(Notebook("".join(texts), tuple(starts), captures=tuple(captures)), name)


def from_file(text: str, name: str) -> Converted:
    python = ""
    captures = []
    for cell in filter(None, _CELL_START.split(text)):
        converted = _python_of(cell, name, may_grow=False)
        captures += _captures(cell, python.count("\n") + 1, converted)
        python += converted
    require_syntax(python, name, is_cell=True)
    return _converted(Notebook(python, captures=tuple(captures)), name)


def _with_automagic(cell: str) -> str:
    """Add the % to a one-line cell such as `pip install x`, which IPython treats as a magic."""
    found = re.fullmatch(r"\s*(([a-z]\w*)[ \t]+[^=\s].*)\s*", cell)
    if (
        not found
        or keyword.iskeyword(found[2])
        or hasattr(builtins, found[2])
        or not _needs_ipython(found[1])
    ):
        return cell
    return f"{cell[: found.start(1)]}%{found[1]}"


def _captures(cell: str, line: int, converted: str) -> list[Capture]:
    wrapper = _WRAPPER.match(cell)
    if not wrapper or wrapper[1] != "capture":
        return []
    return [Capture(line, line + converted.count("\n") - 1, wrapper[2].strip())]


def _converted(notebook: Notebook, name: str) -> Converted:
    timeits = []
    installs = []
    for magic in _magics_in(notebook.text):
        place = f"{name}:{notebook.place(magic.line)}"
        if magic.name == "timeit":
            setup, statement = magics.timeit_parts(magic.text, magic.cell)
            require_syntax(f"{setup}\n{statement}", f"The %timeit at {place}")
            code = [each for each in statement.splitlines() if each.strip()[:1] not in ("", "#")]
            if not code:
                raise PerfcoreError(
                    f"The %timeit at {place} has no code to time. Remove it, or give it some."
                )
            timeits.append(Timeit(magic.line, f"{place} {as_case_name(chr(10).join(code))}", magic.indented))
        elif _installs(magic):
            installs.append(place)
    return Converted(replace(notebook, timeits=tuple(timeits)), tuple(installs))


def _installs(magic: _Magic) -> bool:
    commands = magic.cell or magic.text
    if magic.name in magics.INSTALLERS:
        commands = f"{magic.name} {commands}"
    return (
        magic.name in (*magics.INSTALLERS, *magics.SHELLS) and magics.without_installs(commands) != commands
    )


def _magics_in(text: str) -> Iterator[_Magic]:
    """Yield the IPython magics in code where they have already been converted to Python calls.

    The search goes line by line, since the code may use syntax that this Python cannot parse.
    """
    for number, line in enumerate(text.split("\n"), 1):
        if not line.lstrip().startswith("#") and (found := re.search(rf"({_CALL})(.*['\"])\)", line)):
            try:
                given = ast.literal_eval(f"[{found[2]}]")
            except (SyntaxError, ValueError):
                continue
            if "magic" not in found[1]:
                given = ["!", *given]
            # A line magic has no cell, and may have no argument.
            given += [None, None]
            name, argument, cell = given[:3]
            yield _Magic(number, name, argument or "", cell, line[0].isspace())


def _python_of(cell: str, name: str, may_grow: bool = True) -> str:
    """Return a cell's code with its IPython magics replaced by plain Python.

    A %%time cell needs one extra line at its end, to read the clock. If `may_grow` is false, that line
    replaces a trailing blank line where there is one, so that later line numbers do not shift.
    """
    lines = re.split(r"\r\n|\r|\n", cell.removesuffix("\n").removesuffix("\r"))
    first = next((at for at, line in enumerate(lines) if line.strip()), len(lines))
    # %%time and %%capture wrap ordinary code, which may have magics of its own.
    if wrapper := _WRAPPER.match("".join(lines[first : first + 1])):
        body = _python_of("\n".join(lines[first + 1 :]) + "\n", name, may_grow) if lines[first + 1 :] else ""
        if wrapper[1] != "time":
            return "\n" * (first + 1) + body
        code = body.rstrip("\n")
        # In a plain file, the closing clock reading replaces a blank line, if there is one.
        blank = "" if may_grow else body[len(code) + 2 :]
        return "\n" * first + f"{_BEGIN}\n{code}\n{_END}\n{blank}"
    code = "\n".join(lines[first:])
    made = _transformed(code, name).split("\n") if _needs_ipython(code) else lines[first:]
    timed = [_as_stretch(line) for line in made]
    text = "\n".join([""] * first + timed).rstrip("\n")
    return text + "\n" * max(1, len(lines) - text.count("\n"))


def _needs_ipython(code: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return True
    return False


def _transformed(code: str, name: str) -> str:
    from IPython.core.inputtransformer2 import TRANSFORM_LOOP_LIMIT, TransformerManager

    # IPython joins the lines of a continued magic, so add blank lines to keep the line numbers.
    continued = re.compile(rf"{_MAGIC_LINE}.*\\\n(?:.*\\\n)*.*", re.MULTILINE)
    code = continued.sub(lambda found: found[0] + "\n" * found[0].count("\n"), code)
    too_many = f"A cell of {name} is past the limit of {TRANSFORM_LOOP_LIMIT - 1} magics. Split it."
    if len(HAS_MAGIC.findall(code.encode(errors="replace"))) >= TRANSFORM_LOOP_LIMIT:
        raise PerfcoreError(too_many)
    try:
        return str(TransformerManager().transform_cell(code))
    except SyntaxError:
        # The later syntax check reports the error with its line.
        return code
    except RuntimeError:
        raise PerfcoreError(too_many) from None


def _as_stretch(line: str) -> str:
    """Rewrite a %time line so that its statement runs between two readings of the clock."""
    timed = re.fullmatch(rf"(\s*)(\w[\w, ]*=\s*)?({_CALL}['\"]time['\"], (.*)\))\s*", line)
    if not timed:
        return line
    indent, target, call, argument = timed.groups("")
    # Inline the statement, so that IPython's overhead is not timed. A loop or a comment cannot be inlined.
    with suppress(SyntaxError, ValueError):
        code = ast.literal_eval(argument)
        if isinstance(ast.parse(f"pass; {target}{code}; pass").body[-1], ast.Pass) and "\n" not in code:
            call = code
    return f"{indent}{_BEGIN}; {target}{call}; {_END}"
