"""Child processes and signal handling. No child is left running, even if perfcore gets a SIGKILL."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from perfcore.support.progress import say
from perfcore.support.suspension import SUSPENSIONS

_GRACE_SECONDS = 3
# The watchdog waits on a pipe from perfcore, which the system closes however perfcore ends. It then kills its
# own process group, which `kill` calls 0.
_WATCHDOG = (
    f"trap '' HUP INT TERM TSTP TTIN TTOU; read -r _; kill -TERM 0; sleep {_GRACE_SECONDS}; kill -KILL 0"
)


class Child(subprocess.Popen[Any]):
    """A subprocess that is killed, with all its descendants, if perfcore dies.

    It shares a new process group with a watchdog shell, which does the killing. Ctrl-C does not reach that
    group, so the caller decides when the child ends. Ctrl-Z suspends the group together with perfcore.
    """

    _watchdog: subprocess.Popen[bytes] | None = None

    def __init__(self, command: Sequence[Any], **options: Any) -> None:
        options.setdefault("stdin", subprocess.DEVNULL)
        with SUSPENSIONS.lock, _ctrl_z_blocked():
            self._start(command, options)

    def _start(self, command: Sequence[Any], options: dict[str, Any]) -> None:
        if sys.platform != "win32":
            quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            self._watchdog = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG],
                stdin=subprocess.PIPE,
                env={"PATH": os.confstr("CS_PATH") or os.defpath},
                process_group=0,
                **quiet,
            )
            SUSPENSIONS.groups.add(self._watchdog.pid)
            options |= {"process_group": self._watchdog.pid, "preexec_fn": None}
        try:
            super().__init__(command, **options)
        except BaseException:
            self._end_group()
            raise

    def stop(self) -> None:
        """Terminate the child, give it a moment to clean up, and then kill its whole process group."""
        self.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.wait(_GRACE_SECONDS)
        self.kill()
        self.wait()
        self._end_group()

    def _end_group(self) -> None:
        watchdog = self._watchdog
        self._watchdog = None
        if watchdog:
            SUSPENSIONS.groups.discard(watchdog.pid)
            # The watchdog has not been reaped, so the group id cannot have been reused.
            with watchdog, suppress(ProcessLookupError, PermissionError):
                os.killpg(watchdog.pid, signal.SIGKILL)

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        if kind:
            self.stop()
        super().__exit__(kind, error, traceback)
        self._end_group()

    def __del__(self) -> None:
        self._end_group()


@contextmanager
def _ctrl_z_blocked() -> Iterator[None]:
    """Block SIGTSTP (Ctrl-Z) while a child process is being started.

    A new child receives the terminal's signals until it moves to its own process group. If Ctrl-Z stopped the
    child during that moment, the child would never finish starting.
    """
    if sys.platform == "win32":
        yield
        return
    usual = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, usual)


class Descendant:
    """A handle on a process that one of perfcore's children started, with a subset of `Child`'s methods."""

    # Only a process's parent can learn its real exit status.
    UNKNOWN_STATUS = 256

    def __init__(self, pid: int) -> None:
        import psutil

        self.pid = pid
        self._process = psutil.Process(pid)
        self._gone = psutil.NoSuchProcess

    def poll(self) -> int | None:
        with suppress(self._gone):
            if self._process.is_running() and self._process.status() != "zombie":
                return None
        return self.UNKNOWN_STATUS

    def wait(self) -> int:
        deadline = SUSPENSIONS.clock() + _GRACE_SECONDS
        while self.poll() is None and SUSPENSIONS.clock() < deadline:
            time.sleep(0.002)
        return self.UNKNOWN_STATUS

    def send_signal(self, number: int) -> None:
        with suppress(self._gone):
            self._process.send_signal(number)

    def terminate(self) -> None:
        self.send_signal(signal.SIGTERM)

    def stop(self) -> None:
        self.terminate()
        self.wait()
        self.send_signal(signal.SIGKILL)


def output_of(
    command: Sequence[Any], timeout: float | None = None, **options: Any
) -> subprocess.CompletedProcess[Any]:
    """Run a command to completion and capture its output.

    Raise TimeoutExpired after `timeout` seconds. Time spent suspended by Ctrl-Z does not count.
    """
    start = SUSPENSIONS.clock()
    left = timeout
    with Child(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options) as child:
        while True:
            try:
                output, errors = child.communicate(timeout=left)
                return subprocess.CompletedProcess(command, child.returncode, output, errors)
            except subprocess.TimeoutExpired:
                left = start + (timeout or 0) - SUSPENSIONS.clock()
                if left <= 0:
                    raise


@contextmanager
def interruptible() -> Iterator[None]:
    """Turn SIGINT, SIGTERM and SIGHUP into KeyboardInterrupt, so that the block can clean up.

    The process then exits with 128 plus the signal's number. Within the block, Ctrl-Z also suspends every
    child.
    """
    received: list[int] = []
    usual_hook = sys.unraisablehook

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    def unraisable(lost: Any) -> None:
        # Python ignores an exception raised in a finalizer, so send the signal again.
        if lost.exc_type is KeyboardInterrupt and received:
            threading.Timer(0.05, os.kill, [os.getpid(), received[0]]).start()
        else:
            usual_hook(lost)

    named = {"SIGINT": interrupt, "SIGTERM": interrupt, "SIGHUP": interrupt, "SIGTSTP": SUSPENSIONS.handle}
    ours = {getattr(signal, name): handler for name, handler in named.items() if hasattr(signal, name)}
    usual = {}
    for number, our_handler in ours.items():
        # Under nohup, SIGHUP is ignored and must stay ignored.
        if signal.getsignal(number) != signal.SIG_IGN:
            usual[number] = signal.signal(number, our_handler)
    sys.unraisablehook = unraisable
    try:
        yield
    finally:
        sys.unraisablehook = usual_hook
        for number, handler in usual.items():
            signal.signal(number, signal.SIG_DFL if handler is signal.default_int_handler else handler)
        if received:
            say("Interrupted. Finished installs and saved results are kept.")
            raise SystemExit(128 + received[0]) from None
