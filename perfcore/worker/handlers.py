"""The worker's handler for each request in `protocol`."""

from __future__ import annotations

import hashlib
import importlib
import os
import random
import signal
import time
import traceback
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any, Callable

from . import frameworks, loaded, prelude, protocol, setups, system
from .cases import BuiltCase, SkipCase, Unusable
from .channel import Channel
from .exits import flush_output
from .forms import form_of
from .hidden import hidden_packages
from .isolation.private_files import relocated
from .metrics import memory
from .observer import Observer
from .placement import Placement
from .profiling import operators
from .profiling.profiler import Profiler
from .profiling.watch import Watcher
from .protocol import CaseSpec, Message, Problem
from .reach import ReachWatch, Unwatched

_MAX_REASON_LENGTH = 400
_MIN_HELPER_SECONDS = 1e-4
_POLL_SECONDS = 0.01
_MAX_SPIN_SECONDS = 0.3
# The messages of these exceptions are written for the user, so they are shown without the class name.
_PLAIN_ERRORS = ("WrongAnswer", "NoDevice", "Unusable")
# These exceptions mean that the fork was told to exit or that the host is gone. The fork cleans up and exits.
_EXIT_ERRORS = (KeyboardInterrupt, EOFError, BrokenPipeError)


class ForkState:
    """The state and request handlers of a forked process that sets up, runs and profiles one case."""

    case: BuiltCase
    profiler: Profiler | None = None
    watch: Watcher

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._measured = False
        self._is_exiting = False
        self._placement = Placement()
        self._cores_once_built: Sequence[int] = ()
        self.finalizes = False

    def serve(self) -> None:
        """Answer requests until the host sends `Exit` or disconnects."""
        if ReachWatch.current:
            ReachWatch.current.enter_case()
        with suppress(*_EXIT_ERRORS):
            request = self.exchange(os.getpid())
            while True:
                request = self.exchange(self.answer(request))

    def exchange(self, reply: object) -> Any:
        """Send a reply and return the next request. Raise KeyboardInterrupt if that request is `Exit`."""
        if self._is_exiting:
            raise KeyboardInterrupt
        flush_output()
        self._channel.send(reply)
        request = self._channel.receive()
        if isinstance(request, protocol.Exit):
            self.finalizes = request.finalizes
            raise KeyboardInterrupt
        return request

    def answer(self, request: Message) -> object:
        """Handle a request and return the reply. If the handler raises, the reply is a `Problem`."""
        try:
            return _HANDLERS[type(request)](self, request)
        except SkipCase as skipped:
            return Problem(str(skipped), skipped=True)
        except Unusable as error:
            return Problem(_reason(error))
        except KeyboardInterrupt:
            raise
        # A `sys.exit` in the measured code fails the case. It must not end the worker.
        except BaseException as error:
            return Problem(_reason(error), details=traceback.format_exc())

    def preload(self, request: protocol.Fork) -> None:
        if request.preload:
            form_of(request.preload).preload(_relocated_spec(request.preload))
        frameworks.hook_classes()
        memory.note_interpreter()

    def discover(self, request: protocol.Discover) -> Message:
        script = _relocated_spec(request.script)
        form = form_of(script)
        libraries = loaded.LibraryImports()
        descriptors = system.open_files_and_sockets()
        with libraries.recording():
            form.load(script)
        cases = form.cases(script)
        timeouts = {name: each.timeout for name, each in cases.items()}
        metrics = {name: each.metric for name, each in cases.items() if each.metric}
        files = list(filter(loaded.is_installed, prelude.module_files().values()))
        return protocol.Discovered(timeouts, _is_safe_to_fork(descriptors), libraries.names, metrics, files)

    def build(self, request: protocol.BuildCase) -> None:
        """Build the requested case, and answer requests about it until it is torn down.

        The reply to `BuildCase` is sent by `_measure`. This method returns only after the teardown, so its
        return value serves as the reply to `TearDown`.
        """
        memory.note_fork()
        if ReachWatch.current:
            ReachWatch.current.name_case(request.case.name)
        if request.case.form == "builtin" and os.environ.get("PERFCORE_DEVICE") == "gpu":
            # Pin only after the build: XLA autotunes GPU kernels on all cores, and would need minutes on one
            # core.
            self._cores_once_built = request.cores
        elif request.cores:
            # Move to the first core, which no other pair is using. Then allow all the cores, so that thread
            # pools are sized for all of them.
            system.move_to(request.cores[:1])
            system.move_to(request.cores)
        if request.cores:
            # Memory layout can change the speed by a few percent. Random padding varies the layout, so that
            # the same bias does not repeat in every pair.
            rng = random.Random(os.urandom(8))
            self._padding = [bytes(rng.randrange(1, 600)) for _ in range(rng.randrange(400))]
        form_of(request.case).run(replace(request, case=_relocated_spec(request.case)), self._measure)
        if not self._measured:
            raise Unusable("it ended before the function had run once. A call that raises cannot be timed")

    def _measure(self, case: BuiltCase) -> None:
        """Send the result of the case's first call, and then answer requests until `TearDown` arrives.

        This method is a callback so that it can run inside a pytest test. The test's fixtures and `with`
        blocks then stay active while the case is measured.
        """
        if self._measured:
            return
        self.case = case
        self._measured = True
        if self._cores_once_built:
            system.move_to(self._cores_once_built)
        try:
            request = self.exchange(case.first)
            while not isinstance(request, protocol.TearDown):
                reply = self.answer(request)
                if isinstance(reply, Problem) and case.advice:
                    reply = replace(reply, reason=f"{reply.reason}. {case.advice}")
                request = self.exchange(reply)
        except _EXIT_ERRORS:
            # Return normally, so that the form can tear the case down.
            self._is_exiting = True

    def observe(self, request: protocol.Observe) -> None:
        Observer.start(request.log)

    def take_turn(self, request: protocol.TakeTurn) -> Message:
        with self._placement.released() if request.spreads else nullcontext():
            return setups.take_turn(self.case, request.calls, request.lead_in)

    def read_metric(self, request: protocol.ReadMetric) -> Any:
        return importlib.import_module(f".metrics.{request.metric}", __package__).read(self.case)

    def pin(self, request: protocol.Pin) -> Message:
        if request.settles and not system.is_alone():
            _wait_until_quiet()
        if request.cores:
            system.move_to(request.cores)
        has_had_helpers = system.helpers_seconds() > self.case.helpers_before + _MIN_HELPER_SECONDS
        return protocol.Concurrency(system.is_alone(), bool(system.children()), has_had_helpers)

    def digest_code(self, request: protocol.DigestCode) -> Message:
        files = {**prelude.module_files(), **self.case.module_files}
        own = {name: os.path.abspath(file) for name, file in files.items() if not loaded.is_installed(file)}
        with Unwatched():
            digest = loaded.digest_of(files.items())
        return protocol.LoadedCode(digest, [*own.values()], hidden_packages(own), [*files.values()])

    def read_reach(self, request: protocol.ReadReach) -> Message:
        watch = ReachWatch.current
        assert watch
        if request.calls and not watch.first_use():
            setups.make_calls(self.case, request.calls, request.seconds)
        files = {**prelude.module_files(), **self.case.module_files} if request.with_modules else {}
        modules = hashlib.sha256(ascii(watch.other_modules(files)).encode()).hexdigest()
        return protocol.Reach(watch.first_use(), bool(watch.at_import), modules)

    def profile(self, request: protocol.ProfileFor) -> None:
        # The profiler sizes its batches by the full cost of a call, including the setup.
        self.profiler = self.profiler or Profiler(self.case, request.step + self.case.setup_seconds)
        if request.traced:
            self.profiler.advance(request.seconds)
        else:
            self.profiler.sample(request.seconds)

    def get_profile(self, request: protocol.GetProfile) -> Message | None:
        profiler = self.profiler
        self.profiler = None
        return profiler.report(request.memory) if profiler else self.case.profile

    def start_watch(self, request: protocol.Watch) -> None:
        self.watch = Watcher(request.what, request.arguments)

    def read_figures(self, request: protocol.ReadFigures) -> dict[str, float]:
        assert self.case.figure
        return {name: self.case.figure(request.folder, name) for name in request.benchmarks}


_HANDLERS: dict[type, Callable[[ForkState, Any], object]] = {
    protocol.Fork: ForkState.preload,
    protocol.Discover: ForkState.discover,
    protocol.BuildCase: ForkState.build,
    protocol.Observe: ForkState.observe,
    protocol.ReadMetric: ForkState.read_metric,
    protocol.Pin: ForkState.pin,
    protocol.TakeTurn: ForkState.take_turn,
    protocol.CanDropSetup: lambda fork, _: setups.can_drop_setup(fork.case),
    protocol.DropSetup: lambda fork, _: setups.drop_setup(fork.case),
    protocol.ReadMemory: lambda fork, _: memory.use(fork.case),
    protocol.DigestCode: ForkState.digest_code,
    protocol.ReadReach: ForkState.read_reach,
    protocol.TearDown: lambda *_: None,
    protocol.ProfileFor: ForkState.profile,
    protocol.GetProfile: ForkState.get_profile,
    protocol.ProfileOperators: lambda fork, request: operators.profile(fork.case, request.calls),
    protocol.Watch: ForkState.start_watch,
    protocol.ReadSamples: lambda fork, _: fork.case.samples or fork.watch.samples(),
    protocol.ReadLineTimes: lambda fork, _: fork.watch.line_times(),
    protocol.AllowTracing: lambda _, request: system.allow_tracing_by(request.pid),
    protocol.ReadFigures: ForkState.read_figures,
}


def _wait_until_quiet() -> None:
    """Wait briefly for other threads to go idle.

    BLAS and OpenMP threads keep spinning for up to 0.2 s after their work is done.
    """
    deadline = time.monotonic() + _MAX_SPIN_SECONDS
    while time.monotonic() < deadline:
        before = system.helpers_seconds()
        time.sleep(_POLL_SECONDS)
        if system.helpers_seconds() - before < _MIN_HELPER_SECONDS:
            return


def _relocated_spec(spec: CaseSpec) -> CaseSpec:
    """Return `spec` with the paths of the user's files rewritten to point to this worker's private copy."""
    name, path, *arguments = relocated([spec.name, spec.path, *spec.arguments])
    return CaseSpec(spec.form, name, path, arguments)


def _is_safe_to_fork(descriptors_before: set[int]) -> bool:
    """Return whether a fork of this process is equivalent to a fresh process with the same imports.

    Forking is unsafe if the imports started threads, child processes or timers, because a fork does not
    inherit them. It is also unsafe if the imports left files open, because all forks would share those files.
    `descriptors_before` holds the file descriptors that were open before the imports.
    """
    if system.open_files_and_sockets() - descriptors_before or signal.getitimer(signal.ITIMER_REAL)[0]:
        return False
    if system.LINUX and not system.is_alone():
        # Some thread pools, such as OpenBLAS's, stop before a fork and restart on demand. Trigger that stop.
        system.fork_and_exit()
    return system.is_alone()


def _reason(error: BaseException) -> str:
    """Format an exception as a single line of limited length."""
    kind = "" if type(error).__name__ in _PLAIN_ERRORS else f"{type(error).__name__}: "
    # A bare `assert` has no message, so show its source line.
    bare = isinstance(error, AssertionError) and not error.args
    message = traceback.extract_tb(error.__traceback__)[-1].line if bare else error
    text = " ".join(f"{kind}{message}".split())
    half = _MAX_REASON_LENGTH // 2
    return text if len(text) <= _MAX_REASON_LENGTH else f"{text[:half]} … {text[-half:]}"
