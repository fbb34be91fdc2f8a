"""Support for benchmarking a Jupyter notebook, or a plain file with IPython magics."""

import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from importlib.util import decode_source
from typing import Self

from perfcore.environments.store import Environment
from perfcore.subjects import cells
from perfcore.subjects.lending import lent
from perfcore.subjects.program import ProgramScript
from perfcore.subjects.script_file import ScriptFile
from perfcore.subjects.scripts import Script
from perfcore.subjects.syntax import require_syntax
from perfcore.support.errors import PerfcoreError
from perfcore.support.units import first_few
from perfcore.timing.plans import CaseRef
from perfcore.worker.programs.invocation import Invocation, Notebook, Timeit
from perfcore.worker.programs.magics import ELAPSED
from perfcore.worker.protocol import CaseSpec, Discovered

# Since this version, IPython runs each cell as a coroutine.
_IPYTHON = "ipython>=7"
_NOTHING = cells.Converted(Notebook(""), ())


@dataclass(frozen=True)
class NotebookScript(ProgramScript):
    """A notebook to benchmark. Running the whole notebook is one case, and each %timeit is another.

    If `function` is set, the only case is a call of that function after the cells have run.
    """

    form = "notebook"
    precedence = -10
    suffixes = (".ipynb", ".ipy")
    framework = "notebook"
    is_python = False

    code: cells.Converted = _NOTHING

    @classmethod
    def recognize(cls, file: ScriptFile) -> Self | None:
        if file.entry.startswith(":") or not (code := _converted(file)):
            return None
        if file.entry not in ("", "__main__"):
            text = code.notebook.text
            name = f"{file.path.stem}.{file.entry}"
            call = Timeit(text.count("\n") + 1, name, repeats=False)
            text += f"get_ipython().run_line_magic('timeit', '{file.entry}()')\n"
            notebook = replace(code.notebook, text=text, timeits=(call,))
            return cls(file.path, file.entry, code=replace(code, notebook=notebook))
        must_work = not (file.entry or code.notebook.timeits)
        script = cls(file.path, "", file.arguments, must_work=must_work, code=code)
        if must_work:
            script.require_work()
        return script

    @property
    def name(self) -> str:
        return self.path.stem

    def described(self) -> Invocation:
        described = replace(super().described(), notebook=self.code.notebook)
        # Jupyter runs a notebook in its own folder.
        return replace(described, folder=str(self.path.parent)) if self.path.suffix == ".ipynb" else described

    def variables_in(self, environment: Environment) -> AbstractContextManager[dict[str, str]]:
        # IPython needs nbformat to %run another notebook.
        reader = ["nbformat"] if ".ipynb" in self.code.notebook.text else []
        return lent(environment, _IPYTHON, *reader)

    def known_names(self) -> list[str] | None:
        timeits = self.code.notebook.timeits
        if any(each.repeats for each in timeits):
            return None
        whole = [] if self.function else [self.name, *(each.name for each in self.stretches)]
        return [*whole, *(each.name for each in timeits)]

    def to_discover(self) -> CaseSpec | None:
        return self.spec if self.code.notebook.timeits else None

    def cases(self, packages: Mapping[str, str], device: str, found: Discovered | None) -> list[CaseRef]:
        timeits = Script.cases(self, packages, device, found) if found else []
        if self.function:
            return timeits
        return [*self.run_cases([each.name for each in self.stretches]), *timeits]

    def doubts(self, stdin: str) -> Iterator[str]:
        if self.code.installs:
            places = first_few(self.code.installs, 5)
            yield f"it is run without installing anything at {places}. Its packages are the side's."
        yield from super().doubts(stdin)


def _converted(file: ScriptFile) -> cells.Converted | None:
    """Return the file's code as plain Python, or None if it is not a notebook and has no magics."""
    name = file.path.name
    suffix = file.path.suffix.lower()
    if suffix == ".ipynb" and not file.path.is_dir():
        return cells.from_notebook(cells.notebook_cells(file.path), name)
    if file.path.is_dir() or suffix in (".json", ".jsonc"):
        return None
    source = file.source.removeprefix(b"\xef\xbb\xbf").replace(b"\r", b"\n")
    if not (cells.CALLS_MAGIC.search(source) or (cells.HAS_MAGIC.search(source) and file.body is None)):
        return None
    try:
        text = decode_source(file.source)
    except (SyntaxError, ValueError):
        require_syntax(file.source, name)
        raise PerfcoreError(f"{file.path} cannot be decoded. Save it as UTF-8.") from None
    code = cells.from_file(text, name)
    # A file in a later Python's syntax may only look as if it had magics: a line can begin with %.
    has_magics = code.notebook.captures or re.search(rf"get_ipython\(\)|{ELAPSED}", code.notebook.text)
    return code if has_magics else None
