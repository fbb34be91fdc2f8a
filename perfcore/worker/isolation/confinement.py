"""Keeping this process and its descendants from the network and from writing to any real file.

`explain` sets variables whose meaning it does not know, and does so only after this. It needs no privilege.
"""

from __future__ import annotations

import ctypes
import glob
import os
import struct

from .. import system
from .landlock import allow_writing_only
from .paths import listed_in

NOT_POSSIBLE = "it takes Linux 6.2 or later with Landlock, on x86-64 or ARM64"

# For each processor: its name in a seccomp filter, and its number for the system call `socket`.
_PROCESSORS = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
# io_uring can make sockets too, and x86-64 has a second set of system calls from this number on.
_IO_URING_SETUP = 425
_X32 = 0x40000000
_LOAD = 0x20
_IF_EQUAL = 0x15
_IF_AT_LEAST = 0x35
_RETURN = 0x06
_ALLOW = 0x7FFF0000
_REFUSE = 0x00050000 | 13
_PR_SET_SECCOMP = 22
_FILTER = 2
_DEVICES = ("/dev/null", "/dev/nvidia*", "/dev/kfd", "/dev/dri")


def confine() -> None:
    """Raise OSError if this system cannot. The run's private files stay writable."""
    private = [] if "PERFCORE_MIRROR" in os.environ else listed_in("PERFCORE_PRIVATE")
    devices = [path for pattern in _DEVICES for path in glob.glob(pattern)]
    writable = [os.path.dirname(os.environ["PERFCORE_SCRATCH"]), *private, *devices]
    is_known = system.LINUX and os.uname().machine in _PROCESSORS
    if not (is_known and allow_writing_only(writable) and _refuse_sockets()):
        raise OSError(NOT_POSSIBLE)


def _refuse_sockets() -> bool:
    """Make every request for a socket fail. A connected pair, which leads nowhere else, can still be had."""
    processor, socket = _PROCESSORS[os.uname().machine]
    # Each has an operation, how many to skip if it holds and if not, and a value.
    instructions = [
        (_LOAD, 0, 0, 4),
        (_IF_EQUAL, 0, 5, processor),
        (_LOAD, 0, 0, 0),
        (_IF_AT_LEAST, 3, 0, _X32),
        (_IF_EQUAL, 2, 0, socket),
        (_IF_EQUAL, 1, 0, _IO_URING_SETUP),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _REFUSE),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in instructions))
    program = struct.pack("HP", len(instructions), ctypes.addressof(code))
    return bool(ctypes.CDLL(None).prctl(_PR_SET_SECCOMP, ctypes.c_ulong(_FILTER), program) == 0)
