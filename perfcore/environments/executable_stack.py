"""Patching libraries that request an executable stack, which glibc 2.41 and later refuse to load.

The libraries of torch 1.10 to 1.12 request one by accident: the linker sets the flag for any assembly file
that does not opt out. Later releases were fixed by clearing the flag, which changes no code.
"""

import os
import platform
import struct
from pathlib import Path

from packaging.version import Version

from perfcore.support.progress import detail

# The layout of a little-endian 64-bit ELF file. _HEADER reads the segment table's offset, entry size and
# entry count. _SEGMENT reads an entry's type and flags.
_MAGIC = b"\x7fELF\x02\x01"
_HEADER = struct.Struct("<32xQ14xHH")
_SEGMENT = struct.Struct("<II")
_PT_GNU_STACK = 0x6474E551
_PF_X = 1


def make_loadable(folder: Path) -> None:
    """Clear the executable-stack flag of every library under a folder, if this machine's glibc needs that."""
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
        for offset in range(start, end + 1, size or 1):
            kind, flags = _SEGMENT.unpack(os.pread(file.fileno(), _SEGMENT.size, offset))
            if kind == _PT_GNU_STACK and flags & _PF_X:
                with library.open("r+b") as writable:
                    os.pwrite(writable.fileno(), _SEGMENT.pack(kind, flags & ~_PF_X), offset)
                return True
    return False
