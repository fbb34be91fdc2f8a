"""Libraries that ask for an executable stack, which glibc refuses to load from 2.41 on.

Those of torch 1.10 to 1.12 ask by accident: the linker sets the flag for any file of assembly that does not
say otherwise. Later releases were mended by clearing it, and no code changes with it.
"""

import os
import platform
import struct
from pathlib import Path

from packaging.version import Version

from perfcore.support.progress import detail

# A little-endian 64-bit ELF file's header, as far as its table of segments; and the start of an entry there.
_MAGIC = b"\x7fELF\x02\x01"
_HEADER = struct.Struct("<32xQ14xHH")
_SEGMENT = struct.Struct("<II")
_PT_GNU_STACK = 0x6474E551
_PF_X = 1


def make_loadable(folder: Path) -> None:
    """Clears the flag of every library in a folder, if this machine's glibc would refuse it."""
    name, version = platform.libc_ver()
    if name == "glibc" and Version(version) >= Version("2.41"):
        for library in folder.rglob("*.so*"):
            if library.is_file() and not library.is_symlink() and _clear_flag(library):
                detail(f"{library.name} no longer asks for an executable stack")


def _clear_flag(library: Path) -> bool:
    with library.open("rb") as file:
        header = file.read(_HEADER.size)
        if len(header) < _HEADER.size or not header.startswith(_MAGIC):
            return False
        start, size, count = _HEADER.unpack(header)
        end = min(start + size * count, library.stat().st_size) - _SEGMENT.size
        for at in range(start, end + 1, size or 1):
            kind, flags = _SEGMENT.unpack(os.pread(file.fileno(), _SEGMENT.size, at))
            if kind == _PT_GNU_STACK and flags & _PF_X:
                with library.open("r+b") as writable:
                    os.pwrite(writable.fileno(), _SEGMENT.pack(kind, flags & ~_PF_X), at)
                return True
    return False
