"""The worker's main loop: import the script, fork for each case, and kill whatever a fork leaves running."""

from __future__ import annotations

import faulthandler
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from . import loaded, prelude, system
from .channel import Channel
from .exits import flush_output, has_threads_to_wait_for, run_exit_handlers
from .handlers import ForkState
from .isolation.private_files import PrivateFiles
from .protocol import END_FORK, SHOW_STACK, Discover, Ended, Fork, Message, Problem, StartWorker
from .reach import ReachWatch
from .start import load_package

# The host sends END_FORK to end the fork, and SIGTERM to end the worker. The system sends SIGHUP if the host
# dies while this process is stopped. SIGALRM fires when a fork's time to clean up runs out.
_CONTROL_SIGNALS = (signal.Signals[END_FORK], signal.SIGTERM, signal.SIGHUP, signal.SIGALRM)
# The host kills a worker that has not exited within 3 s, so these two must add up to less than that.
_FORK_GRACE_SECONDS = 2
_DESCENDANTS_GRACE_SECONDS = 0.5


def serve(incoming: int, outgoing: int) -> None:
    """Run a worker on the given pipe descriptors until the main perfcore process disconnects."""
    for descriptor in (incoming, outgoing):
        os.set_inheritable(descriptor, False)
    # Make a terminal prompt fail immediately, instead of stopping the process.
    for number in (signal.SIGTTIN, signal.SIGTTOU):
        signal.signal(number, signal.SIG_IGN)
    # A shell starts a background job with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    system.adopt_orphans()
    # A crash or a hang raises no exception, so faulthandler has to print the traceback.
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.Signals[SHOW_STACK], all_threads=False)
    ReachWatch.start_if_asked()
    Server(Channel(incoming, outgoing)).run()


class Server:
    """The request loop of a worker.

    The worker has at most one forked child running a case at a time. That child gets its own process group.
    """

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._fork = 0
        self._fork_was_interrupted = False
        self._is_ending = False
        self._has_workers = False
        self._imported: set[tuple[str, str, str]] = set()
        # Each fork runs the exit handlers that it inherits. If no fork is ever made, this process runs them.
        self._must_run_exit_handlers = False
        self._script_handlers: dict[int, Any] = dict.fromkeys(_CONTROL_SIGNALS, signal.SIG_DFL)

    def run(self) -> None:
        try:
            self._install_signal_handlers()
            PrivateFiles.enter()
            while not self._is_ending:
                self._serve(self._channel.receive())
        except (EOFError, BrokenPipeError, KeyboardInterrupt):
            pass
        self._end()

    def _serve(self, request: Message) -> None:
        # Any other request was meant for a fork that has died since.
        if isinstance(request, Fork):
            self._channel.send(self._run_fork(request))
        elif isinstance(request, Discover):
            with self._importing():
                reply = ForkState(self._channel).answer(request)
            self._channel.send(reply)
            # A script that cannot be forked may hold a port or a lock that the other side needs, so exit.
            self._is_ending = self._is_ending or not getattr(reply, "can_fork", False)
        elif isinstance(request, StartWorker):
            self._channel.send(self._start_worker(request))

    @contextmanager
    def _importing(self) -> Iterator[None]:
        """Wrap a block that imports the user's code in this process, before any fork.

        When the block ends, the files that it wrote and the signal handlers that it installed are saved.
        Every later fork starts with those files and handlers.
        """
        self._must_run_exit_handlers = PrivateFiles.current is not None
        yield
        self._install_signal_handlers()
        flush_output()
        if PrivateFiles.current:
            PrivateFiles.current.keep()

    def _install_signal_handlers(self) -> None:
        """Install the worker's signal handlers.

        If the user's script has installed its own handlers for these signals, they are saved. Each fork
        restores them before it runs a case.
        """
        for number in _CONTROL_SIGNALS:
            replaced = signal.signal(number, self._on_signal)
            if not isinstance(getattr(replaced, "__self__", None), Server) and replaced is not None:
                self._script_handlers[number] = replaced

    def _on_signal(self, number: int, frame: object) -> None:
        if number == signal.SIGALRM:
            self._signal_fork(signal.SIGKILL)
            return
        was_ending = self._is_ending
        self._is_ending = was_ending or number != signal.Signals[END_FORK]
        if self._fork:
            self._interrupt_fork()
        elif self._is_ending and not was_ending:
            raise KeyboardInterrupt

    def _interrupt_fork(self) -> None:
        """Stop the forked process that is running a case.

        If the fork runs the user's code, it receives SIGINT, as from Ctrl-C, and has a short time to clean
        up. If it runs one of perfcore's built-in benchmarks, it is killed at once.
        """
        if not PrivateFiles.current:
            self._signal_fork(signal.SIGKILL)
        elif not self._fork_was_interrupted:
            self._signal_fork(signal.SIGINT)
            self._signal_fork(signal.SIGCONT)
            signal.setitimer(signal.ITIMER_REAL, _FORK_GRACE_SECONDS)
        self._fork_was_interrupted = True

    def _signal_fork(self, number: int) -> None:
        if self._fork:
            with suppress(OSError):
                os.killpg(self._fork, number)

    def _start_worker(self, request: StartWorker) -> int:
        """Import the requested libraries, fork a new worker that inherits them, and return its pid.

        Return 0 without forking if the libraries cannot be imported once for all sides. This process
        never reaps the new worker, so the pid cannot be reused while this process lives.
        """
        if not self._has_workers:
            with self._importing():
                if not loaded.import_shared(request.libraries, request.own_folders):
                    return 0
        self._has_workers = True
        self._must_run_exit_handlers = False
        incoming = os.open(request.pipes[0], os.O_RDONLY)
        outgoing = os.open(request.pipes[1], os.O_WRONLY)
        pid = os.fork()
        if pid == 0:
            os.close(self._channel.incoming)
            os.close(self._channel.outgoing)
            self._restore_script_handlers()
            _configure_for_side(request)
            serve(incoming, outgoing)
        os.close(incoming)
        os.close(outgoing)
        return pid

    def _run_fork(self, request: Fork) -> Message:
        """Fork a process that answers the requests about one case, and wait for it to exit.

        Return `Ended` with its exit status. If importing the script `request.preload` fails, return a
        `Problem` without forking.
        """
        if PrivateFiles.current:
            PrivateFiles.current.reset()
        spec = request.preload
        # In a suite, the first part of the case's name is the module to import.
        script = (spec.form, spec.path, spec.name.partition(".")[0]) if spec else None
        if script and script not in self._imported:
            with self._importing():
                reply = ForkState(self._channel).answer(request)
        else:
            reply = ForkState(self._channel).answer(request)
        if isinstance(reply, Problem):
            return reply
        if script:
            self._imported.add(script)
        self._install_signal_handlers()
        flush_output()
        self._make_fork()
        status, is_unreaped = system.wait_for(self._fork)
        signal.setitimer(signal.ITIMER_REAL, 0)
        self._end_descendants(is_unreaped)
        if PrivateFiles.current:
            PrivateFiles.current.record()
        return Ended(status)

    def _make_fork(self) -> None:
        # Block the signals until the fork's pid is stored, or a request to end the fork could be lost.
        signal.pthread_sigmask(signal.SIG_BLOCK, _CONTROL_SIGNALS)
        pid = os.fork()
        if pid == 0:
            self._serve_in_fork()
        with suppress(OSError):
            os.setpgid(pid, pid)
        self._fork = pid
        self._fork_was_interrupted = False
        self._must_run_exit_handlers = False
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _CONTROL_SIGNALS)

    def _serve_in_fork(self) -> None:
        """Answer the host's requests in the forked process, and then exit. This method never returns."""
        state = ForkState(self._channel)
        own_pid = os.getpid()
        try:
            os.setpgid(0, 0)
            self._restore_script_handlers()
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _CONTROL_SIGNALS)
            system.when_parent_dies(signal.SIGKILL)
            state.serve()
        finally:
            run_exit_handlers()
            if not (state.finalizes and os.getpid() == own_pid) or has_threads_to_wait_for():
                os._exit(0)
        sys.exit(0)

    def _restore_script_handlers(self) -> None:
        for number, handler in self._script_handlers.items():
            signal.signal(number, handler)

    def _end_descendants(self, fork_is_unreaped: bool = False) -> None:
        """Terminate every process that the fork left running.

        The processes receive SIGTERM first, and SIGKILL after a short grace period. The delay lets them clean
        up: multiprocessing's resource tracker, for example, frees shared memory. On Linux, orphans are
        reparented to this process, so even those that left the fork's process group are found.
        """
        self._signal_fork(signal.SIGTERM)
        self._signal_fork(signal.SIGCONT)
        if not system.LINUX:
            _wait_for_group(self._fork)
            self._signal_fork(signal.SIGKILL)
        fork = self._fork
        self._fork = 0
        if fork_is_unreaped:
            os.waitpid(fork, 0)
        deadline = time.monotonic() + _DESCENDANTS_GRACE_SECONDS
        with suppress(ChildProcessError):
            while system.LINUX:
                if os.waitpid(-1, os.WNOHANG)[0]:
                    continue
                for pid in system.children():
                    os.kill(pid, signal.SIGKILL if time.monotonic() > deadline else signal.SIGTERM)
                time.sleep(0.005)

    def _end(self) -> None:
        self._is_ending = True
        try:
            if self._must_run_exit_handlers:
                run_exit_handlers()
            # Workers forked from this one exit by themselves, and may need time to do so.
            if not self._has_workers:
                self._end_descendants()
        finally:
            os._exit(0)


def _wait_for_group(group: int) -> None:
    deadline = time.monotonic() + _DESCENDANTS_GRACE_SECONDS
    with suppress(OSError):
        while group and time.monotonic() < deadline:
            os.killpg(group, 0)
            time.sleep(0.005)


def _configure_for_side(request: StartWorker) -> None:
    """Give this forked process the log, environment variables and import path of the requested side."""
    log = os.open(request.log, os.O_WRONLY | os.O_APPEND)
    for stream in (1, 2):
        os.dup2(log, stream)
    os.close(log)
    os.environ.update(request.variables)
    tempfile.tempdir = None
    sys.path[:0] = prelude.first_paths()
    prelude.extend_namespaces()
    load_package("perfcore", request.package)
