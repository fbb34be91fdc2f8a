"""Blocks this process and its descendants from opening sockets and from writing to the user's real files.

`perfcore explain` uses this as a sandbox when it experiments with environment variables whose effects are
unknown. No privileges are needed.
"""

from __future__ import annotations

import ctypes
import glob
import os
import struct

from .. import system
from .landlock import allow_writing_only
from .paths import listed_in

NOT_POSSIBLE = "this needs Linux 6.2 or later with Landlock, on x86-64 or ARM64"

# For each architecture: its seccomp identifier, and the number of its `socket` system call.
_PROCESSORS = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
# io_uring can create sockets too. On x86-64, the x32 ABI has a second set of system calls from `_X32` on.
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
    """Forbid new sockets, and all writes except to the run's private files and a few devices.

    Raise OSError if this system cannot enforce that.
    """
    private = [] if "PERFCORE_MIRROR" in os.environ else listed_in("PERFCORE_PRIVATE")
    devices = [path for pattern in _DEVICES for path in glob.glob(pattern)]
    writable = [os.path.dirname(os.environ["PERFCORE_SCRATCH"]), *private, *devices]
    is_known = system.LINUX and os.uname().machine in _PROCESSORS
    if not (is_known and allow_writing_only(writable) and _refuse_sockets()):
        raise OSError(NOT_POSSIBLE)


def _refuse_sockets() -> bool:
    """Install a seccomp filter that makes `socket()` fail, and return whether that succeeded.

    `socketpair()` still works, because it cannot reach anything outside the process.
    """
    processor, socket = _PROCESSORS[os.uname().machine]
    # Each BPF instruction is (operation, jump if true, jump if false, operand).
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
