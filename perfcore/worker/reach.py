"""Detects whether a case uses any code or file that differs between the sides.

Each changed function or statement is instrumented to report when it runs (see `perfcore.reach.marks.Marks`).
A case that avoids the changed code therefore runs at full speed. If a case does something that this module
cannot observe, the case is assumed to use the change.

This module is also loaded into measured programs, so it keeps its imports to a minimum.
"""

from __future__ import annotations

import builtins
import marshal
import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES, SourceFileLoader

from .prelude import module_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

# The environment variables with the path of the marks file, and of the log that a program shares with its
# fork.
MARKS = "PERFCORE_MARKS"
_LOG = "PERFCORE_REACH_LOG"
# The builtins that instrumented code calls. `IMPORTED` marks a statement that only binds names. The time of
# such a statement matters only if the case itself imports the module.
REACHED = "_perfcore_reached"
IMPORTED = "_perfcore_imported"
# A builtin that becomes true once a changed statement has run. Until then, no name has a changed value.
VALUES_DIFFER = "_perfcore_values_differ"

_STARTING_A_PROGRAM = ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.spawn", "os.system")
_LISTING = ("os.listdir", "os.scandir")
_WATCHED_EVENTS = {
    *_LISTING,
    "open",
    "exec",
    "import",
    "ctypes.dlopen",
    "sqlite3.connect",
    *_STARTING_A_PROGRAM,
}
# A translation table that replaces every byte that cannot be part of an identifier with a space.
_KEEP_IDENTIFIERS = bytes(
    byte if byte > 127 or byte == 95 or chr(byte).isalnum() else 32 for byte in range(256)
)
_STDLIB = os.path.dirname(os.__file__)
_PERFCORE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class ReachWatch:
    """A monitor that logs the first use of changed code or files by this process or its forks."""

    current: ReachWatch | None = None

    def __init__(self, marks: dict[str, Any], is_in_case: bool) -> None:
        self._sources: dict[str, str] = marks["sources"]
        self._watched: dict[str, str] = marks["watched"]
        self._dependent = set(marks["dependent"])
        # A use that will be logged if a changed statement runs later.
        self._possible_use = ""
        self._listed: dict[str, str] = marks["listed"]
        self._data: list[str] = marks["data"]
        self._names = {name.encode() for name in marks["names"]}
        self._searched = set(marks["searched"])
        self._leaves = set(marks["leaves"])
        # A leaf is a benchmark file that no other file imports. These two hold the use that importing each
        # leaf made, keyed by module name, and the spec of the leaf that is being imported.
        self._uses_of_leaves: dict[str, str] = {}
        self._leaf: Any = None
        self._folders = tuple(path + os.sep for path in self._watched)
        self._marked_code: list[CodeType] = []
        self._is_in_case = is_in_case
        self._has_noted = False
        self._log = os.environ[_LOG] if is_in_case else _new_log()
        self.at_import = ""
        self.is_suspended = False

    @classmethod
    def start_if_asked(cls, is_program: bool = False) -> None:
        if MARKS in os.environ:
            with open(os.environ[MARKS], "rb") as marks:
                cls.current = cls(marshal.load(marks), is_program)
            cls.current._install()

    def enter_case(self) -> None:
        """Start a separate log, for a newly forked process, of the changed code that the process uses.

        Changed code is code that differs between the sides. If the parent process already used some
        while importing, its first use is saved in `at_import`.
        """
        self.at_import = self.first_use()
        self._log = os.environ[_LOG] = _new_log()
        self._is_in_case = True

    def name_case(self, name: str) -> None:
        """Record that this process is running the case `name`.

        If importing a benchmark file ran changed code, only the cases in that file are affected. So if
        `name` is in such a file, log now that the case uses changed code.
        """
        words = name.replace("/", ".").replace("::", ".").split(".")
        self._leaves = {file for file in self._leaves if _stem(file) not in words}
        for word in words:
            if word in self._uses_of_leaves:
                self._note(self._uses_of_leaves[word])

    def first_use(self) -> str:
        """Describe the first time that the case ran code, or read a file, that differs between the sides.

        Return "" if it has not done so.
        """
        with open(self._log, "rb") as log:
            return self.at_import or os.fsdecode(log.readline().strip())

    def other_modules(self, files: dict[str, str]) -> list[str]:
        """Return the names of the unchanged modules in `files`, which maps module names to paths.

        Modules of the standard library and of perfcore are left out.
        """
        others = (name for name, file in files.items() if not _is_stdlib(file) and _PERFCORE not in file)
        return sorted(name for name in others if not self._watched_as(files[name]))

    def _install(self) -> None:
        vars(builtins)[REACHED] = self._note_run
        vars(builtins)[IMPORTED] = self._note_import
        vars(builtins)[VALUES_DIFFER] = False
        usual_code = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            source = self._sources.get(_host_path(loader.path))
            if source is None:
                return usual_code(loader, name)
            self._marked_code.append(compile(source, loader.path, "exec", dont_inherit=True))
            return self._marked_code[-1]

        type.__setattr__(SourceFileLoader, "get_code", get_code)
        self._watch_fork_exec()
        for file in module_files().values():
            self._on_module(file)
        if sys.version_info >= (3, 8):
            sys.addaudithook(self._on_event)
        elif self._data or "PERFCORE_PROTECTED" in os.environ:
            self._note("Python 3.7 does not tell which files it uses")

    def _watch_fork_exec(self) -> None:
        """Patch `_posixsubprocess.fork_exec` to report the programs that it starts.

        multiprocessing starts its interpreters with that function, which raises no audit event.
        """
        module: Any = __import__("_posixsubprocess")
        usual = module.fork_exec

        def fork_exec(command: Any, *arguments: Any) -> Any:
            self._on_program(command)
            return usual(command, *arguments)

        module.fork_exec = fork_exec

    def _note_run(self, place: str) -> None:
        use = f"it runs {place}"
        if not (self._has_noted or self._defer_if_in_leaf(use)):
            self._note(use)

    def _note_import(self, place: str) -> None:
        vars(builtins)[VALUES_DIFFER] = True
        if self._possible_use:
            self._note(self._possible_use)
        if self._is_in_case:
            self._note_run(place)

    def _note_if_values_differ(self, use: str) -> None:
        if vars(builtins)[VALUES_DIFFER]:
            self._note(use)
        elif not self.is_suspended:
            self._possible_use = use

    def _note(self, use: str) -> None:
        if not (self._has_noted or self.is_suspended):
            self._has_noted = True
            with open(self._log, "ab") as log:
                log.write(os.fsencode(use) + b"\n")

    def _defer_if_in_leaf(self, use: str) -> bool:
        """Postpone logging a `use` of changed code if it occurs while a leaf file is being imported.

        A leaf is a benchmark file that no other file imports, so the use affects only that file's
        cases. `name_case` logs the use if this process later runs one of those cases. Return whether
        the logging was postponed.
        """
        if not self._leaves:
            return False
        if getattr(self._leaf, "_initializing", False):
            return True
        frame: Any = sys._getframe()
        while frame and frame.f_code.co_name != "<module>":
            frame = frame.f_back
        file = _host_path(frame.f_code.co_filename) if frame else ""
        if file in self._leaves:
            self._leaf = frame.f_globals.get("__spec__")
            self._uses_of_leaves.setdefault(_stem(file), use)
        return file in self._leaves

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _WATCHED_EVENTS or self._has_noted:
            return
        subject = arguments[0]
        if event == "exec":
            self._leaf = None
        if event == "open":
            if isinstance(subject, (str, bytes, os.PathLike)):
                self._on_file(os.fsdecode(subject))
        elif event in _LISTING:
            self._on_listing(subject)
        elif event == "exec":
            if not any(subject is each for each in self._marked_code):
                self._on_module(getattr(subject, "co_filename", ""))
        elif event == "import":
            # This event includes a file only for extension modules.
            self._on_module(arguments[1] or "")
        elif event in _STARTING_A_PROGRAM:
            self._on_program(arguments[:2])
        elif subject:
            self._on_compiled_code()

    def _on_file(self, file: str) -> None:
        name = self._watched_as(file)
        if name:
            self._note(f"it uses {name}")
        elif self._dependent and "\0" not in file and _host_path(file) in self._dependent:
            self._note_if_values_differ(f"it uses {os.path.basename(file)}")

    def _on_listing(self, folder: Any) -> None:
        # Ignore the importer, which lists every folder on the path. The modules that it loads are seen
        # anyway.
        is_importer = sys._getframe(2).f_code.co_name == "_fill_cache"
        if not (is_importer or isinstance(folder, int)):
            name = self._listed.get(_host_path(os.fsdecode(folder or ".")))
            if name:
                self._note(f"it lists the folder of {name}")

    def _on_module(self, file: str) -> None:
        """Record the case as affected by the change if the module at `file` may use changed code or data.

        This is for a loaded module that was not instrumented, and so cannot report such a use itself.
        """
        if not file or file.startswith("<") or _is_stdlib(file):
            return
        self._on_file(file)
        if file.endswith(tuple(EXTENSION_SUFFIXES)):
            self._on_compiled_code()
        elif self._names and "-packages" not in file and _PERFCORE not in file:
            self._search(file)

    def _search(self, file: str) -> None:
        """Search `file` for the names of variables and classes that may differ between the sides.

        Their values can differ only after a changed statement has run during an import. A match is
        therefore logged as a use of changed code only once such a statement has run.
        """
        if _host_path(file) not in self._searched and os.path.isfile(file):
            with open(file, "rb") as source:
                words = source.read().translate(_KEEP_IDENTIFIERS).split()
            for name in self._names.intersection(words):
                self._note_if_values_differ(f"{os.path.basename(file)} may use {name.decode()}")

    def _on_compiled_code(self) -> None:
        if self._data:
            self._note(f"its compiled code may use {self._data[0]}")

    def _on_program(self, command: object) -> None:
        # Libraries run programs such as `uname` while they are imported. That alone is not a use.
        may_use_change = self._is_in_case or self._data or "python" in str(command)
        if may_use_change:
            self._note("it starts a program, which may use anything")

    def _watched_as(self, file: str) -> str:
        """Return the name to report for `file` if it differs between the sides, and otherwise "".

        If the file is inside a folder that differs, return the name for that folder.
        """
        if "\0" in file:
            return ""
        path = _host_path(file)
        if path.startswith(self._folders):
            return next(name for folder, name in self._watched.items() if path.startswith(folder + os.sep))
        return self._watched.get(path, "")


class Unwatched:
    """A context manager that suspends `ReachWatch`, the monitor that detects a case's use of changed files.

    The worker wraps its own file reads and process launches in it, so that they are not blamed on the case.
    """

    def __enter__(self) -> None:
        if ReachWatch.current:
            ReachWatch.current.is_suspended = True

    def __exit__(self, *error: object) -> None:
        if ReachWatch.current:
            ReachWatch.current.is_suspended = False


def _new_log() -> str:
    log = os.path.join(os.environ["PERFCORE_SCRATCH"], f"reach-{os.getpid()}")
    with open(log, "wb"):
        return log


def _stem(file: str) -> str:
    return os.path.basename(file).partition(".")[0]


def _is_stdlib(file: str) -> bool:
    return file.startswith(_STDLIB) and "-packages" not in file


def _host_path(file: str) -> str:
    """Return the real path of the user's original file, even if `file` is in the worker's private copy."""
    path = os.path.realpath(file)
    mirror = os.environ.get("PERFCORE_MIRROR")
    return os.path.realpath(path[len(mirror) :]) if mirror and path.startswith(mirror) else path
