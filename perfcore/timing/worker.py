"""Starts and controls one worker from perfcore's main process.

A worker is a Python interpreter in a side's environment. It forks a process for each measurement.
"""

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
# The timeouts for a fork's exit handlers, and for the worker to kill a fork that does not exit.
_EXIT_SECONDS = 30
_END_SECONDS = 5
_POLL_SECONDS = 0.2
_OUTPUT_KEPT = 20_000
_MOST_ERRORS = 100
# A log of more bytes than this is emptied between requests.
_LOG_RESET_BYTES = 10_000_000
# A request fails if it prints more bytes than this.
_MAX_OUTPUT_BYTES = 500_000_000
_EXECUTABLE_STACK = (
    ". glibc 2.41 and later load no library that asks for an executable stack. "
    "To allow it, add the term GLIBC_TUNABLES=glibc.rtld.execstack=2"
)
_READ_ONLY = (
    ". This system allows no overlay, so perfcore keeps data that is too large to copy, and the folders "
    "above it, read-only. Have the code write to a new file in the working folder"
)
_RUNNERS = "asv_runner|_pytest|pluggy|importlib"
# Matches a traceback frame, with its source lines, in the worker, a suite's runner or Python's importer.
_OUR_FRAME = re.compile(
    rf'^  File "(?:{re.escape(str(PACKAGE / "worker"))}/|<frozen importlib|.*/(?:{_RUNNERS})/).*\n'
    r"(?:    .*\n)*",
    re.MULTILINE,
)


@dataclass(frozen=True, eq=False)
class Launcher:
    """The settings for starting a worker on one side.

    - `package`: the copy of perfcore from which the worker takes the built-in workloads.
    - `edited`: the working-tree files that differ from the side's commit. Each file maps to its
      hash in that commit, or to "" if the commit lacks the file.
    - `identity`: the key for this side in the cache of measurements.
    - `folders`: the folders that the cases may read. Their contents are part of the cache key too.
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
        """Whether the cases come from a user's script, and not from the built-in workloads.

        Such cases run on private copies of the user's folders, and their use of threads and files is
        observed.
        """
        return "PERFCORE_PROTECTED" in self.variables

    @property
    def own_folders(self) -> list[str]:
        """The folders at the front of the side's import path.

        They hold the side's project, or packages that replace those installed in its environment.
        """
        return list(filter(None, self.variables.get("PERFCORE_PATHS", "").split(os.pathsep)))

    @cached_property
    def common_variables(self) -> frozenset[tuple[str, str]]:
        """The environment variables that an interpreter or a library may read at start-up.

        Sides for which these are equal can be forked from one shared interpreter.
        """
        paths = self.variables.get("PYTHONPATH", "").split(os.pathsep)[len(self.own_folders) :]
        variables = {**self.variables, "PYTHONPATH": os.pathsep.join(paths)}
        # A project's commands are looked up only when a case runs, so they do not matter at start-up.
        if "PATH" in variables:
            for folder in self.own_folders:
                variables["PATH"] = variables["PATH"].removeprefix(f"{folder}/bin{os.pathsep}")
        if self.runs_users_code:
            # Keep only the first line, the working folder. Each side's worker protects the other folders.
            variables["PERFCORE_PROTECTED"] = variables["PERFCORE_PROTECTED"].partition("\n")[0]
        if not any(paths):
            del variables["PYTHONPATH"]
        return frozenset((name, value) for name, value in variables.items() if name not in _READ_AFTER_START)

    def start_shared(self) -> "Worker":
        """Start an interpreter from which the workers of several sides can be forked.

        The interpreter does not get the environment variables that are specific to this side.
        """
        scratch = {name: self.variables[name] for name in self.variables.keys() & {"PERFCORE_SCRATCH"}}
        return replace(self, variables=dict(self.common_variables) | scratch).start()


class NotShareable(Exception):
    """The signal that a side's worker cannot be forked from a shared interpreter."""


@dataclass(frozen=True)
class SharedStart:
    """The settings for starting a worker by forking an `interpreter` that is already running.

    The interpreter imports `libraries` before it forks, so that its workers share those imports.
    """

    interpreter: "Worker"
    libraries: Sequence[str]
    own_folders: Sequence[str]
    timeout: float


class Worker:
    """A handle on one worker interpreter, which has at most one forked process running at a time.

    Failures are returned as a `Problem`.
    """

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
        # The longest wait for a reply from the interpreter itself, which is its start-up and import time.
        self.start_seconds = 0.0
        self._shared_seconds = 0.0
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
        """Fork a worker for a side from this shared interpreter, or raise NotShareable."""
        return Worker(launcher, SharedStart(self, libraries, own, timeout))

    def _start(self, launcher: Launcher) -> Channel:
        their_in, our_out = os.pipe()
        our_in, their_out = os.pipe()
        # The size of the environment shifts the stack, which affects speed. Random padding keeps an
        # accidental difference in size from favouring one side.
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
        # Send only the side's own variables, since importing the libraries may have changed the others.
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
        """Wait for the reply to the last request, and return it. `timeout` counts from the request.

        Measurements run in a child process of the worker, and a pause spoils them. If the reply is
        from that child, raise Suspended if the user has pressed Ctrl-Z during the enclosing
        `SUSPENSIONS.unbroken()` block. A reply from the worker itself is returned even after a pause.
        """
        from_fork = bool(self._fork)
        reply = self._wait_for_reply(timeout)
        request = self._unanswered
        self._unanswered = None
        if not self._fork:
            self.start_seconds = max(
                self.start_seconds, self._shared_seconds + SUSPENSIONS.clock() - self._sent_at
            )
        forked = isinstance(request, Fork) and isinstance(reply, int)
        if forked:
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
                # An unprivileged overlay cannot rename folders. Make later workers use a mirror instead.
                (scratch_root().path / NO_OVERLAY).touch()
            details = _OUR_FRAME.sub("", self.output() + reply.details)
            advice = _EXECUTABLE_STACK if "cannot enable executable stack" in reply.reason + details else ""
            if "Permission denied" in reply.reason + details and os.path.isdir(self._mirror):
                advice = _READ_ONLY
            return replace(reply, reason=reply.reason + advice, details=details)
        # A case that prints in every call would fill the disk in a long run.
        if forked or self._log_size() > _LOG_RESET_BYTES:
            self.output()
        return reply

    def is_busy_after(self, seconds: float) -> bool:
        """Wait up to `seconds` for a reply, and return whether `receive` would still have to wait."""
        return not (
            self._channel.has_input(seconds) or self._abandoned or self._log_size() > _MAX_OUTPUT_BYTES
        )

    def abandon(self) -> None:
        """Terminate the worker, so that any wait for it ends soon.

        This is the only method that may be called from another thread.
        """
        self._abandoned = True
        self._process.terminate()

    def pause(self, paused: bool) -> None:
        """Stop (SIGSTOP) or resume (SIGCONT) the fork's whole process group."""
        # A fork that has died is reported by the next request.
        with SUSPENSIONS.lock, suppress(ProcessLookupError):
            if self._fork:
                os.killpg(self._fork, signal.SIGSTOP if paused else signal.SIGCONT)

    def output(self) -> str:
        """Return the tail of what the worker has printed, and empty the log."""
        if not (size := self._log_size()):
            return ""
        if self._runs_users_code and len(self._errors) < _MOST_ERRORS:
            text = os.pread(self._log.fileno(), _LOG_RESET_BYTES, max(0, size - _LOG_RESET_BYTES))
            self._errors += islice(errors_in(text.decode(errors="replace")), _MOST_ERRORS)
        tail = self._tail()
        self._log.truncate(0)
        return self._for_display(tail)

    def printed_errors(self) -> list[PrintedError]:
        """Return the errors that the case has printed, without emptying the log."""
        text = os.pread(self._log.fileno(), _LOG_RESET_BYTES, 0).decode(errors="replace")
        errors = [*self._errors, *islice(errors_in(text), _MOST_ERRORS)]
        self._errors = []
        return [
            replace(each, line=self._for_display(each.line), text=self._for_display(each.text))
            for each in errors
        ]

    def end_fork(self, finalizes: bool = False) -> None:
        """End the forked process that is running a case.

        If the case comes from a user's script, its teardown and exit handlers run first. With
        `finalizes`, its objects' finalizers run too, as in Python's normal shutdown.
        """
        # During an import there is no fork yet, so the worker itself has to be stopped.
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
        # Keep what the fork printed on exit out of the next fork's output.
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
        start = max(0, self._log_size() - _OUTPUT_KEPT)
        return os.pread(self._log.fileno(), _OUTPUT_KEPT, start).decode(errors="replace")

    def _for_display(self, text: str) -> str:
        """Return a worker's output with secrets masked.

        Paths in the worker's private copy of the user's folders are replaced by the original paths.
        """
        return without_private(text.replace(self._mirror, ""))

    def _wait_for_reply(self, timeout: float) -> Any:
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
            if self._log_size() > _MAX_OUTPUT_BYTES:
                last_lines = self.output()
                self.end_fork()
                reason = (
                    f"it printed more than the limit of {format_bytes(_MAX_OUTPUT_BYTES)}. Make it print less"
                )
                return Problem(reason, details=last_lines)
            if SUSPENSIONS.clock() >= deadline:
                with suppress(ProcessLookupError):
                    os.kill(self._fork or self._process.pid, signal.Signals[SHOW_STACK])
                    time.sleep(0.2)
                stack = self.output()
                self.end_fork()
                return Problem(f"no answer within {timeout:g} s", details=stack, timed_out=True)

    def _masked(self, part: Any) -> Any:
        """Return `part`, which is a worker's reply or a value inside one, with secrets masked.

        Dicts and lists are copied, but `Message` objects are modified in place.
        """
        if isinstance(part, dict):
            return {self._masked(key): self._masked(each) for key, each in part.items()}
        if isinstance(part, list):
            return list(map(self._masked, part))
        if isinstance(part, Message):
            vars(part).update({name: self._masked(getattr(part, name)) for name in part.quoting})
        return without_private(part) if isinstance(part, str) else part

    def _log_size(self) -> int:
        return os.fstat(self._log.fileno()).st_size


def _how_it_ended(status: int) -> str:
    if status == Descendant.UNKNOWN_STATUS:
        return "the interpreter ended abruptly"
    if status >= 0:
        return f"the interpreter exited with status {status}"
    hint = ", perhaps for lack of memory" if status == -signal.SIGKILL else ""
    return f"the interpreter was ended by signal {-status} ({signal.strsignal(-status)}){hint}"
