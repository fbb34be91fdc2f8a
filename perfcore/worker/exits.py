"""Python's normal shutdown actions, run by hand so that the measured code can clean up before `os._exit`."""

from __future__ import annotations

import atexit
import signal
import sys
from contextlib import suppress

# Python would wait for threads forever, but a benchmark may leave a thread running.
_JOIN_SECONDS = 1


def run_exit_handlers() -> None:
    """Wait briefly for non-daemon threads, run the `atexit` handlers, and flush stdout and stderr."""
    if "threading" in sys.modules:
        usual = signal.signal(signal.SIGALRM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, _JOIN_SECONDS)
            vars(sys.modules["threading"])["_shutdown"]()
            signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual or signal.SIG_DFL)
    atexit._run_exitfuncs()
    flush_output()


def has_threads_to_wait_for() -> bool:
    threading = sys.modules.get("threading")
    if threading is None:
        return False
    return any(not each.daemon and each is not threading.main_thread() for each in threading.enumerate())


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
