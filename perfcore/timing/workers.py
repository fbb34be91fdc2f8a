"""The host's end of a worker: an interpreter in a measured environment, and its forks."""

import fcntl
import os
import signal
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from perfcore.support.files import PACKAGE
from perfcore.support.masking import secrets_in, without_secrets
from perfcore.support.processes import Child
from perfcore.support.units import format_bytes
from perfcore.worker.protocol import STACK_SIGNAL, Channel, Message
from perfcore.workloads import cases

# For importing a framework from a cold disk, and for a process to end once it has been told to.
_START_SECONDS = 600
_END_SECONDS = 5
_OUTPUT_KEPT = 20_000
# Past the first, the log is emptied between requests. Past the second, one request has printed too much.
_OUTPUT_STALE, _OUTPUT_MOST = 10_000_000, 500_000_000
_WATCH_SECONDS = 0.2
# The parts of a reply that quote the code measured.
_QUOTING = ("skipped", "failed", "traceback", "value", "traces")


class Skipped(Exception):
    """The case does not apply here. The text is the reason."""

    # In a comparison: which of its workers.
    seat = 0


class Failed(Exception):
    """The case raised, crashed, hung or gave a wrong answer. The text is the reason."""

    seat = 0

    def __init__(self, reason: str, details: str = "") -> None:
        super().__init__(reason)
        self.details = details


class TimedOut(Failed):
    pass


class Worker:
    """One interpreter. It serves one fork at a time."""

    def __init__(self, python: Path, variables: Mapping[str, str], package: Path) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - lives until `close`
        # So that the worker writes from the start again once the log has been emptied.
        fcntl.fcntl(self._log, fcntl.F_SETFL, os.O_APPEND)
        # A fork is killed, not asked to tidy up, so its temporary files go where they can be swept.
        self._scratch = tempfile.TemporaryDirectory(prefix="perfcore-", ignore_cleanup_errors=True)
        their_in, our_out = os.pipe()
        our_in, their_out = os.pipe()
        self._channel = Channel(our_in, our_out)
        self._secrets = secrets_in(variables)
        self._fork = 0
        self._forking = False
        self._posted_at = 0.0
        # The longest wait for a fork, which is that for the interpreter and its imports.
        self.start_seconds = 0.0
        try:
            self._process = Child(
                [python, PACKAGE / "worker" / "start.py", str(their_in), str(their_out), package],
                env={**variables, "TMPDIR": self._scratch.name},
                stdout=self._log,
                stderr=self._log,
                pass_fds=(their_in, their_out),
            )
        finally:
            os.close(their_in)
            os.close(their_out)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @contextmanager
    def fork(self, **preload: Any) -> Iterator[None]:
        """A fresh copy of the interpreter, with the framework imported."""
        self.ask("fork", _START_SECONDS, **preload)
        try:
            yield
        finally:
            self.end_fork()

    def ask(self, action: str, timeout: float, **request: Any) -> Message:
        self.post({"do": action, **request})
        return self.reply(timeout)

    def post(self, request: Message) -> None:
        self._posted_at = time.monotonic()
        self._forking = request["do"] == "fork"
        # A worker that has died is reported by `reply`.
        with suppress(BrokenPipeError):
            self._channel.send(request)

    def reply(self, timeout: float) -> Message:
        """`timeout` counts from the request."""
        reply = self._awaited(timeout)
        reply |= {key: self._masked(reply[key]) for key in _QUOTING if key in reply}
        self._forking = False
        self._fork = 0 if "ended" in reply else reply.get("pid", self._fork)
        if "pid" in reply:
            self.start_seconds = max(self.start_seconds, time.monotonic() - self._posted_at)
            self.output()
        if "skipped" in reply:
            raise Skipped(reply["skipped"])
        if "failed" in reply:
            raise Failed(reply["failed"], self.output() + reply["traceback"])
        if "ended" in reply:
            raise Failed(_how_it_ended(reply["ended"]), self.output())
        # A step that prints in every call would fill the disk in a long run.
        if self._printed() > _OUTPUT_STALE:
            self.output()
        return reply

    def _awaited(self, timeout: float) -> Message:
        while True:
            left = self._posted_at + timeout - time.monotonic()
            try:
                return self._channel.receive(min(left, _WATCH_SECONDS))
            except EOFError:
                return {"ended": self._process.wait()}
            except TimeoutError:
                pass
            if self._printed() > _OUTPUT_MOST:
                self.end_fork()
                limit = format_bytes(_OUTPUT_MOST)
                raise Failed(f"it printed more than the limit of {limit}. Print less", self.output()[-2000:])
            if left <= _WATCH_SECONDS:
                self._show_stack()
                self.end_fork()
                raise TimedOut(f"no answer within {timeout:g} s", self.output())

    def _masked(self, part: Any) -> Any:
        if isinstance(part, dict):
            return {self._masked(key): self._masked(each) for key, each in part.items()}
        if isinstance(part, list):
            return list(map(self._masked, part))
        return without_secrets(part, self._secrets) if isinstance(part, str) else part

    def _printed(self) -> int:
        return os.fstat(self._log.fileno()).st_size

    def _show_stack(self) -> None:
        """Have the process that hangs print where."""
        with suppress(ProcessLookupError):
            os.kill(self._fork or self._process.pid, STACK_SIGNAL)
            time.sleep(0.2)

    def output(self) -> str:
        """The end of what was printed since the last call."""
        text = os.pread(self._log.fileno(), _OUTPUT_KEPT, max(0, self._printed() - _OUTPUT_KEPT))
        self._log.truncate(0)
        return without_secrets(text.decode(errors="replace"), self._secrets) if text else ""

    def close(self) -> None:
        self._process.stop()
        os.close(self._channel.incoming)
        os.close(self._channel.outgoing)
        self._log.close()
        self._scratch.cleanup()

    def end_fork(self) -> None:
        # In the middle of an import there is no fork to end, and only the worker itself can go.
        if self._forking:
            self._forking = False
            self._process.stop()
        if not self._fork:
            return
        self._fork = 0
        # The worker kills its own fork, which also ends one that is busy or stopped.
        self._process.send_signal(signal.SIGUSR1)
        try:
            while "ended" not in self._channel.receive(_END_SECONDS):
                pass
        except (EOFError, TimeoutError):
            self._process.stop()


class Workers:
    """A worker for each framework, started on demand, so that no case runs beside another's framework."""

    def __init__(self, python: Path, variables: Mapping[str, str], package: Path = PACKAGE) -> None:
        self._start = partial(Worker, python, variables, package)
        self._running: dict[str | None, Worker] = {}

    @contextmanager
    def fork_for(self, name: str) -> Iterator[Worker]:
        framework = cases()[name].mode.framework if name in cases() else None
        if framework in self._running and not self._running[framework].alive:
            self._running.pop(framework).close()
        if framework not in self._running:
            self._running[framework] = self._start()
        with self._running[framework].fork(case=name):
            yield self._running[framework]

    def close(self) -> None:
        while self._running:
            self._running.popitem()[1].close()


def _how_it_ended(status: int) -> str:
    if status >= 0:
        return f"the interpreter exited with status {status}"
    hint = ", perhaps for lack of memory" if status == -signal.SIGKILL else ""
    return f"the interpreter was ended by signal {-status} ({signal.strsignal(-status)}){hint}"
