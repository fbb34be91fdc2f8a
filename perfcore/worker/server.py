"""The worker's own loop: import, fork, and see that nothing outlives a fork."""

from __future__ import annotations

import ctypes
import os
import signal
import sys
from contextlib import suppress

from . import requests
from .channel import Channel, Message

_PR_SET_PDEATHSIG = 1
# From the host: kill the fork, and end altogether.
_ORDERS = (signal.SIGUSR1, signal.SIGTERM)

# The fork now running. It leads a process group, which holds whatever it starts.
_forks: list[int] = []


def serve(incoming: int, outgoing: int) -> None:
    for descriptor in (incoming, outgoing):
        os.set_inheritable(descriptor, False)
    channel = Channel(incoming, outgoing)
    signal.signal(signal.SIGUSR1, lambda *_: _kill_fork())
    signal.signal(signal.SIGTERM, lambda *_: _end())
    _when_parent_dies(signal.SIGTERM)
    with suppress(EOFError, BrokenPipeError):
        while True:
            request = channel.receive()
            # Anything else was meant for a fork that has died since.
            if request["do"] == "fork":
                channel.send(_run_fork(channel, request))
    _end()


def _run_fork(channel: Channel, request: Message) -> Message:
    reply = requests.answer({**request, "do": "preload"})
    if "failed" in reply:
        return {**reply, "ended": 1}
    _flush()
    # Held back until the fork is on record, or an order to kill it could come first and be lost.
    signal.pthread_sigmask(signal.SIG_BLOCK, _ORDERS)
    pid = os.fork()
    if pid == 0:
        try:
            _serve_in_fork(channel)
        finally:
            _flush()
            os._exit(0)
    _forks.append(pid)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _ORDERS)
    # Not reaped yet, so that its number cannot pass to a stranger before the group is killed.
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    _kill_fork()
    _forks.clear()
    status = os.waitpid(pid, 0)[1]
    return {"ended": -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)}


def _serve_in_fork(channel: Channel) -> None:
    os.setpgid(0, 0)
    for number in _ORDERS:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _ORDERS)
    _when_parent_dies(signal.SIGKILL)
    channel.send({"pid": os.getpid()})
    while True:
        reply = requests.answer(channel.receive())
        _flush()
        channel.send(reply)


def _kill_fork() -> None:
    for pid in _forks:
        for kill in (os.killpg, os.kill):
            with suppress(OSError):
                kill(pid, signal.SIGKILL)


def _end() -> None:
    _kill_fork()
    # A framework's own exit handlers take a second, and have nothing to save.
    os._exit(0)


def _when_parent_dies(number: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(number))


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
