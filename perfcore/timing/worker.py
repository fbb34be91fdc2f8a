"""The host's end of one worker: an interpreter in a measured environment, and its current fork."""

import os
import random
import re
import signal
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from perfcore.support.errors import require_posix
from perfcore.support.files import PACKAGE
from perfcore.support.masking import without_private
from perfcore.support.processes import Child, Descendant
from perfcore.support.scratch import scratch_folder, scratch_root
from perfcore.support.suspension import SUSPENSIONS
from perfcore.support.units import format_bytes
from perfcore.timing.printed import PrintedError, errors_in
from perfcore.timing.probes import Probe
from perfcore.worker import protocol
from perfcore.worker.channel import Channel
from perfcore.worker.isolation.private_files import MIRROR_NAME, NO_OVERLAY
from perfcore.worker.protocol import END_FORK, SHOW_STACK, Ended, Exit, Fork, Message, Problem

_READ_AFTER_START = ("ASV_COMMIT", "PERFCORE_PATHS", "PERFCORE_SCRATCH", "PERFCORE_PRELUDE", "PERFCORE_MARKS")
# How long a fork may take over its exit handlers, and how long the worker may take to end one that does not.
_EXIT_SECONDS = 30
_END_SECONDS = 5
_POLL_SECONDS = 0.2
_OUTPUT_KEPT = 20_000
_MOST_ERRORS = 100
# Past the first, the log is emptied between requests. Past the second, one request has printed too much.
_OUTPUT_STALE = 10_000_000
_OUTPUT_MOST = 500_000_000
_EXECUTABLE_STACK = (
    ". glibc 2.41 and later load no library that asks for an executable stack. "
    "To allow it, add the term GLIBC_TUNABLES=glibc.rtld.execstack=2"
)
_READ_ONLY = (
    ". This system allows no overlay, so perfcore keeps data that is too large to copy, and the folders "
    "above it, read-only. Have the code write to a new file in the working folder"
)
_RUNNERS = "asv_runner|_pytest|pluggy|importlib"
# A traceback's entry, with its lines of source, for the worker, a suite's runner or Python's importer.
_OUR_FRAME = re.compile(
    rf'^  File "(?:{re.escape(str(PACKAGE / "worker"))}/|<frozen importlib|.*/(?:{_RUNNERS})/).*\n'
    r"(?:    .*\n)*",
    re.MULTILINE,
)


@dataclass(frozen=True, eq=False)
class Launcher:
    """All that it takes to start a worker on a side. `package` is the perfcore whose workloads it builds.

    `edited` has the files of the working tree that are not those of the side's commit, with a hash of those,
    which is empty where the commit lacks the file. Stored pairs are known by the side's `identity`, and by
    the contents of the `folders` from which its cases may read.
    """

    python: Path
    variables: Mapping[str, str]
    package: Path
    threads: int = 1
    on_gpu: bool = False
    seed: int = 0
    edited: Mapping[str, str] = field(default_factory=dict)
    identity: str = ""
    folders: Sequence[Path] = ()
    python_version: str = ""

    def start(self) -> "Worker":
        require_posix()
        return Worker(self)

    @property
    def runs_users_code(self) -> bool:
        """Whether its cases are a script's, which get private files and are observed."""
        return "PERFCORE_PROTECTED" in self.variables

    @property
    def own_folders(self) -> list[str]:
        """Those that come first on its import path: a project's, or swapped packages'."""
        return list(filter(None, self.variables.get("PERFCORE_PATHS", "").split(os.pathsep)))

    @cached_property
    def common_variables(self) -> frozenset[tuple[str, str]]:
        """Those that an interpreter or a library may read as it starts. Sides equal in them can share one."""
        paths = self.variables.get("PYTHONPATH", "").split(os.pathsep)[len(self.own_folders) :]
        variables = {**self.variables, "PYTHONPATH": os.pathsep.join(paths)}
        # A project's commands are only looked for once it runs.
        for folder in self.own_folders if "PATH" in variables else ():
            variables["PATH"] = variables["PATH"].removeprefix(f"{folder}/bin{os.pathsep}")
        if self.runs_users_code:
            # The first is the working folder. Each side's worker protects the others for itself.
            variables["PERFCORE_PROTECTED"] = variables["PERFCORE_PROTECTED"].partition("\n")[0]
        unread = (*_READ_AFTER_START, *([] if any(paths) else ["PYTHONPATH"]))
        return frozenset((name, value) for name, value in variables.items() if name not in unread)

    def start_shared(self) -> "Worker":
        """An interpreter with nothing of this side's own, from which workers of several sides are forked."""
        scratch = {name: self.variables[name] for name in self.variables.keys() & {"PERFCORE_SCRATCH"}}
        return replace(self, variables=dict(self.common_variables) | scratch).start()


class NotShareable(Exception):
    """An interpreter cannot stand in for those of the sides."""


@dataclass(frozen=True)
class SharedStart:
    """A running interpreter to fork a worker from, and what it is to import for all its sides first."""

    interpreter: "Worker"
    libraries: Sequence[str]
    own_folders: Sequence[str]
    timeout: float


class Worker:
    """One interpreter, which serves one fork at a time. Whatever goes wrong comes back as a `Problem`."""

    _process: Child | Descendant

    def __init__(self, launcher: Launcher, shared: SharedStart | None = None) -> None:
        self._held = ExitStack()
        self._scratch = self._held.enter_context(scratch_folder())
        # In append mode, so that the worker writes from the start again once the log has been emptied.
        self._log = self._held.enter_context((self._scratch / ".output").open("a+b"))
        self._mirror = str(self._scratch / MIRROR_NAME)
        self._runs_users_code = launcher.runs_users_code
        self._errors: list[PrintedError] = []
        self._fork = 0
        self._sent_at = 0.0
        self._abandoned = False
        self._unanswered: Message | None = None
        # The longest wait for the interpreter itself, which is that for its start and its imports.
        self.start_seconds = self._shared_seconds = 0.0
        try:
            self._channel = self._fork_from(shared, launcher) if shared else self._start(launcher)
        except BaseException:
            self._held.close()
            raise
        protected = launcher.variables.get("PERFCORE_PROTECTED", "").splitlines()
        private = [*protected, os.path.realpath(Path.home()), str(scratch_root().path)]
        self.probe = Probe(self._process.pid, self._scratch / ".observed", private)

    def forked_for(
        self, launcher: Launcher, libraries: Sequence[str], own: Sequence[str], timeout: float
    ) -> "Worker":
        """A worker for a side, forked from this interpreter. Raises NotShareable."""
        return Worker(launcher, SharedStart(self, libraries, own, timeout))

    def _start(self, launcher: Launcher) -> Channel:
        their_in, our_out = os.pipe()
        our_in, their_out = os.pipe()
        # The size of the variables moves the stack, and with it the speed. Sides differ in it by accident.
        own = {"TMPDIR": str(self._scratch), "PERFCORE_PADDING": "x" * random.randrange(4096)}
        arguments = [PACKAGE / "worker" / "start.py", str(their_in), str(their_out), launcher.package]
        try:
            self._process = Child(
                [launcher.python, *arguments],
                env={**launcher.variables, **own},
                stdout=self._log,
                stderr=self._log,
                pass_fds=(their_in, their_out, scratch_root().lease),
            )
        finally:
            os.close(their_in)
            os.close(their_out)
        return Channel(our_in, our_out, self._mirror)

    def _fork_from(self, shared: SharedStart, launcher: Launcher) -> Channel:
        pipes = [os.path.join(self._scratch, name) for name in (".requests", ".replies")]
        for pipe in pipes:
            os.mkfifo(pipe)
        # A named pipe opens for writing only once it has a reader.
        reader, our_in = (os.open(pipe, os.O_RDONLY | os.O_NONBLOCK) for pipe in pipes)
        our_out = os.open(pipes[0], os.O_WRONLY)
        os.set_blocking(our_in, True)
        # Only the side's own, since the libraries may have set some of the others as they were imported.
        own = dict(launcher.variables.items() - launcher.common_variables) | {"TMPDIR": str(self._scratch)}
        place = str(launcher.package), pipes, str(self._log.name)
        shared.interpreter.send(protocol.StartWorker(shared.libraries, shared.own_folders, own, *place))
        pid = shared.interpreter.receive(shared.timeout)
        os.close(reader)
        if not pid or isinstance(pid, Problem):
            os.close(our_in)
            os.close(our_out)
            raise NotShareable
        self._process = Descendant(pid)
        self._shared_seconds = shared.interpreter.start_seconds / 2
        return Channel(our_in, our_out, self._mirror)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def send(self, request: Message) -> None:
        self._sent_at = SUSPENSIONS.clock()
        self._unanswered = request
        # A worker that has died is reported by `receive`.
        with suppress(BrokenPipeError):
            self._channel.send(request)

    def receive(self, timeout: float) -> Any:
        """The reply to the last request. `timeout` counts from that request.

        In work that must be unbroken, a fork's reply raises Suspended. An import is worth waiting for.
        """
        from_fork = bool(self._fork)
        reply = self._awaited(timeout)
        request = self._unanswered
        self._unanswered = None
        if not self._fork:
            self.start_seconds = max(
                self.start_seconds, self._shared_seconds + SUSPENSIONS.clock() - self._sent_at
            )
        if forked := isinstance(request, Fork) and isinstance(reply, int):
            self._fork = reply
            self.probe.forget()
        if isinstance(reply, Ended):
            self._fork = 0
            reply = Problem(_how_it_ended(reply.status))
        if from_fork:
            SUSPENSIONS.check()
        reply = self._masked(reply)
        if isinstance(reply, Problem) and not reply.skipped:
            if "[Errno 18]" in reply.reason + reply.details + self._tail():
                # An overlay that root has not mounted refuses to rename a folder. Later workers use a mirror.
                (scratch_root().path / NO_OVERLAY).touch()
            details = _OUR_FRAME.sub("", self.output() + reply.details)
            advice = _EXECUTABLE_STACK if "cannot enable executable stack" in reply.reason + details else ""
            if "Permission denied" in reply.reason + details and os.path.isdir(self._mirror):
                advice = _READ_ONLY
            return replace(reply, reason=reply.reason + advice, details=details)
        # A step that prints in every call would fill the disk in a long run.
        if forked or self._printed() > _OUTPUT_STALE:
            self.output()
        return reply

    def is_busy_after(self, seconds: float) -> bool:
        """Wait at most so long for a reply, and return whether there is nothing yet for `receive` to say."""
        return not (self._channel.has_input(seconds) or self._abandoned or self._printed() > _OUTPUT_MOST)

    def abandon(self) -> None:
        """Makes a wait for this worker end soon. It is the one method that another thread may call."""
        self._abandoned = True
        self._process.terminate()

    def pause(self, paused: bool) -> None:
        """Stops the fork and all that it started, or lets them go on."""
        # A fork that has died is reported by the next request.
        with SUSPENSIONS.lock, suppress(ProcessLookupError):
            if self._fork:
                os.killpg(self._fork, signal.SIGSTOP if paused else signal.SIGCONT)

    def output(self) -> str:
        """Return the end of what was printed since the last call."""
        if not (size := self._printed()):
            return ""
        if self._runs_users_code and len(self._errors) < _MOST_ERRORS:
            text = os.pread(self._log.fileno(), _OUTPUT_STALE, max(0, size - _OUTPUT_STALE))
            self._errors += islice(errors_in(text.decode(errors="replace")), _MOST_ERRORS)
        tail = self._tail()
        self._log.truncate(0)
        return self._shown(tail)

    def printed_errors(self) -> list[PrintedError]:
        """Return the errors that were printed since the last call, and leave the output to be read."""
        text = os.pread(self._log.fileno(), _OUTPUT_STALE, 0).decode(errors="replace")
        errors = [*self._errors, *islice(errors_in(text), _MOST_ERRORS)]
        self._errors = []
        return [replace(each, line=self._shown(each.line), text=self._shown(each.text)) for each in errors]

    def end_fork(self, finalizes: bool = False) -> None:
        """End the fork. The user's code gets to clean up, and if it `finalizes` to free its objects too."""
        # In the middle of an import there is no fork to end, and only the worker itself can go.
        if self._unanswered and not self._fork:
            self._unanswered = None
            self._process.stop()
        if not self._fork:
            return
        has_ended = False
        if self._runs_users_code and not self._unanswered:
            self.pause(False)
            self.send(Exit(finalizes))
            has_ended = self._wait_for_end(_EXIT_SECONDS)
        self._fork = 0
        self._unanswered = None
        if not has_ended:
            # The worker ends its own fork, even one that is busy or stopped.
            self._process.send_signal(signal.Signals[END_FORK])
            if not self._wait_for_end(_END_SECONDS):
                self._process.stop()
        # What an exit prints is no part of the next fork's output.
        self._log.truncate(0)
        self._errors = []

    def close(self) -> None:
        self._process.stop()
        os.close(self._channel.incoming)
        os.close(self._channel.outgoing)
        self._held.close()

    def _wait_for_end(self, seconds: float) -> bool:
        deadline = SUSPENSIONS.clock() + seconds
        with suppress(EOFError):
            while SUSPENSIONS.clock() < deadline:
                with suppress(TimeoutError):
                    if isinstance(self._channel.receive(_POLL_SECONDS), Ended):
                        return True
        return False

    def _tail(self) -> str:
        start = max(0, self._printed() - _OUTPUT_KEPT)
        return os.pread(self._log.fileno(), _OUTPUT_KEPT, start).decode(errors="replace")

    def _shown(self, text: str) -> str:
        """Return a text of the worker's with the user's own paths, and without the side's secrets."""
        return without_private(text.replace(self._mirror, ""))

    def _awaited(self, timeout: float) -> Any:
        deadline = self._sent_at + timeout
        while True:
            try:
                return self._channel.receive(min(deadline - SUSPENSIONS.clock(), _POLL_SECONDS))
            except EOFError:
                return Ended(self._process.wait())
            except TimeoutError:
                if self._abandoned:
                    return Problem("it was stopped")
            if self._fork:
                SUSPENSIONS.check()
            if self._printed() > _OUTPUT_MOST:
                last_lines = self.output()
                self.end_fork()
                reason = f"it printed more than the limit of {format_bytes(_OUTPUT_MOST)}. Print less"
                return Problem(reason, details=last_lines)
            if SUSPENSIONS.clock() >= deadline:
                with suppress(ProcessLookupError):
                    os.kill(self._fork or self._process.pid, signal.Signals[SHOW_STACK])
                    time.sleep(0.2)
                stack = self.output()
                self.end_fork()
                return Problem(f"no answer within {timeout:g} s", details=stack, timed_out=True)

    def _masked(self, part: Any) -> Any:
        """A reply, or a part of one, without the side's secrets."""
        if isinstance(part, dict):
            return {self._masked(key): self._masked(each) for key, each in part.items()}
        if isinstance(part, list):
            return list(map(self._masked, part))
        if isinstance(part, Message):
            vars(part).update({name: self._masked(getattr(part, name)) for name in part.quoting})
        return without_private(part) if isinstance(part, str) else part

    def _printed(self) -> int:
        return os.fstat(self._log.fileno()).st_size


def _how_it_ended(status: int) -> str:
    if status == Descendant.UNKNOWN_STATUS:
        return "the interpreter ended abruptly"
    if status >= 0:
        return f"the interpreter exited with status {status}"
    hint = ", perhaps for lack of memory" if status == -signal.SIGKILL else ""
    return f"the interpreter was ended by signal {-status} ({signal.strsignal(-status)}){hint}"
