"""Watching whether a case uses anything in which the sides differ. See `perfcore.reach.marks.Marks`.

Changed code runs with a call at its start, so a case that avoids it runs as it would unwatched. Whatever
cannot be seen in this way counts as a use. A whole program loads this too, so it imports very little.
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

# The variables that name the file of marks, and the log that a program shares with its fork.
MARKS = "PERFCORE_MARKS"
_LOG = "PERFCORE_REACH_LOG"
# The built-in names that marks call. The second is for a statement that only binds names, whose own time
# matters only if a case imports its module.
REACHED = "_perfcore_reached"
IMPORTED = "_perfcore_imported"
# A built-in name that is true once a changed statement has run. Until then, no name has a changed value.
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
# Turns all that is no part of a name into spaces.
_ONLY_WORDS = bytes(byte if byte > 127 or byte == 95 or chr(byte).isalnum() else 32 for byte in range(256))
_STANDARD = os.path.dirname(os.__file__)
_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep


class ReachWatch:
    """Writes to a log what this process, and any that is forked from it, uses of the change."""

    current: ReachWatch | None = None

    def __init__(self, marks: dict[str, Any], is_in_case: bool) -> None:
        self._sources: dict[str, str] = marks["sources"]
        self._watched: dict[str, str] = marks["watched"]
        self._dependent = set(marks["dependent"])
        # A use that counts as soon as a changed statement has run.
        self._possible_use = ""
        self._listed: dict[str, str] = marks["listed"]
        self._data: list[str] = marks["data"]
        self._names = {name.encode() for name in marks["names"]}
        self._searched = set(marks["searched"])
        self._leaves = set(marks["leaves"])
        # What importing each of those has used, by its module's name; and the one that is being imported.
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
        """In a new fork, begin a log of its own."""
        self.at_import = self.first_use()
        self._log = os.environ[_LOG] = _new_log()
        self._is_in_case = True

    def name_case(self, name: str) -> None:
        """Count what the import of the case's own file of benchmarks has used."""
        words = name.replace("/", ".").replace("::", ".").split(".")
        self._leaves = {file for file in self._leaves if _stem(file) not in words}
        for word in words:
            if word in self._uses_of_leaves:
                self._note(self._uses_of_leaves[word])

    def first_use(self) -> str:
        """Return words for the first use of the change, or nothing if there has been none."""
        with open(self._log, "rb") as log:
            return self.at_import or os.fsdecode(log.readline().strip())

    def other_modules(self, files: dict[str, str]) -> list[str]:
        """Return those of the loaded modules that are neither changed, nor Python's, nor ours."""
        others = (name for name, file in files.items() if not _is_of_python(file) and _OURS not in file)
        return sorted(name for name in others if not self._watched_as(files[name]))

    def _install(self) -> None:
        vars(builtins)[REACHED] = self._note_run
        vars(builtins)[IMPORTED] = self._note_import
        vars(builtins)[VALUES_DIFFER] = False
        usual_code = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            source = self._sources.get(_real(loader.path))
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
        """multiprocessing starts its interpreters with this function, which raises no audit event."""
        module: Any = __import__("_posixsubprocess")
        usual = module.fork_exec

        def fork_exec(command: Any, *arguments: Any) -> Any:
            self._on_program(command)
            return usual(command, *arguments)

        module.fork_exec = fork_exec

    def _note_run(self, place: str) -> None:
        use = f"it runs {place}"
        if not (self._has_noted or self._is_of_a_leaf(use)):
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

    def _is_of_a_leaf(self, use: str) -> bool:
        """Whether the top level of one of the `leaves` makes the use. If so, keep it for its cases."""
        if not self._leaves:
            return False
        if getattr(self._leaf, "_initializing", False):
            return True
        frame: Any = sys._getframe()
        while frame and frame.f_code.co_name != "<module>":
            frame = frame.f_back
        file = _real(frame.f_code.co_filename) if frame else ""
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
            # Only a compiled module has its file in this event.
            self._on_module(arguments[1] or "")
        elif event in _STARTING_A_PROGRAM:
            self._on_program(arguments[:2])
        elif subject:
            self._on_compiled_code()

    def _on_file(self, file: str) -> None:
        name = self._watched_as(file)
        if name:
            self._note(f"it uses {name}")
        elif self._dependent and "\0" not in file and _real(file) in self._dependent:
            self._note_if_values_differ(f"it uses {os.path.basename(file)}")

    def _on_listing(self, folder: Any) -> None:
        # The importer lists every folder on the path, and what it then loads is seen.
        is_importer = sys._getframe(2).f_code.co_name == "_fill_cache"
        if not (is_importer or isinstance(folder, int)):
            name = self._listed.get(_real(os.fsdecode(folder or ".")))
            if name:
                self._note(f"it lists the folder of {name}")

    def _on_module(self, file: str) -> None:
        """A module has been loaded without marks."""
        if not file or file.startswith("<") or _is_of_python(file):
            return
        self._on_file(file)
        if file.endswith(tuple(EXTENSION_SUFFIXES)):
            self._on_compiled_code()
        elif self._names and "-packages" not in file and _OURS not in file:
            self._search(file)

    def _search(self, file: str) -> None:
        if _real(file) not in self._searched and os.path.isfile(file):
            with open(file, "rb") as source:
                words = source.read().translate(_ONLY_WORDS).split()
            for name in self._names.intersection(words):
                self._note_if_values_differ(f"{os.path.basename(file)} may use {name.decode()}")

    def _on_compiled_code(self) -> None:
        if self._data:
            self._note(f"its compiled code may use {self._data[0]}")

    def _on_program(self, command: object) -> None:
        # As they are imported, libraries ask programs such as `uname` about the machine.
        may_use_change = self._is_in_case or self._data or "python" in str(command)
        if may_use_change:
            self._note("it starts a program, which may use anything")

    def _watched_as(self, file: str) -> str:
        if "\0" in file:
            return ""
        path = _real(file)
        if path.startswith(self._folders):
            return next(name for folder, name in self._watched.items() if path.startswith(folder + os.sep))
        return self._watched.get(path, "")


class Unwatched:
    """A block of the worker's own work, which is no use of the change."""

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


def _is_of_python(file: str) -> bool:
    return file.startswith(_STANDARD) and "-packages" not in file


def _real(file: str) -> str:
    """Return the path by which the host knows a file."""
    path = os.path.realpath(file)
    mirror = os.environ.get("PERFCORE_MIRROR")
    return os.path.realpath(path[len(mirror) :]) if mirror and path.startswith(mirror) else path
