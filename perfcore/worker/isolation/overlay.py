"""Overlay mounts over the user's folders, visible only to this process and its descendants. Linux only."""

from __future__ import annotations

import ctypes
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .trees import WrittenTree, remove

_CLONE_NEWNS = 0x20000
_CLONE_NEWUSER = 0x10000000
_MS_REC_SLAVE = 0x4000 | 0x80000
_MNT_DETACH = 2
_CAPABILITY_VERSION = 0x20080522


class Overlay(WrittenTree):
    """A set of overlayfs mounts over the user's folders `roots`, which divert all writes to `scratch`.

    `layers` are extra read-only folders that are stacked on top of `roots`, topmost first. The methods raise
    OSError if the system does not allow the mounts.
    """

    def __init__(self, scratch: str, roots: Sequence[str], layers: Sequence[str]) -> None:
        super().__init__(os.path.join(scratch, "upper"))
        self.kept: list[str] = []
        self._scratch = scratch
        self._roots = roots
        self._layers = layers

    def enter(self, previous: Overlay | None, trial: bool = False) -> None:
        """Move this process into a new mount namespace and mount the overlay there.

        `previous` is an overlay inherited from the parent process, and is unmounted. Any files that were
        saved by `previous.keep()` stay visible in the new overlay.
        """
        place = os.getcwd()
        with _privileged():
            self._in_user_namespace: bool = _unshare() or bool(previous and previous._in_user_namespace)
            # Without this, the mounts would propagate to the user's own namespace.
            _call("mount", b"none", b"/", None, ctypes.c_ulong(_MS_REC_SLAVE), None)
            if previous:
                previous._unmount()
                self.kept = list(previous.kept)
            self._mount(trial)
        os.chdir(place)

    def copy_up(self, path: str) -> None:
        os.close(os.open(path, os.O_WRONLY | os.O_NONBLOCK))

    def keep(self, changed: Sequence[str]) -> None:
        with _privileged():
            self._unmount()
            layer = os.path.join(self._scratch, f"kept-{len(self.kept)}")
            os.rename(self.folder, layer)
            self.kept.insert(0, layer)
            self._mount()

    def undo(self, changed: Sequence[str]) -> None:
        with _privileged():
            self._unmount()
            self._mount()

    def _mount(self, trial: bool = False) -> None:
        work = os.path.join(self._scratch, "work")
        remove(self.folder)
        remove(work)
        for root in self._roots:
            if _has_mounts_inside(root):
                raise OSError(f"an overlay would hide the mounts inside {root}")
            folders = [tree + root for tree in (self.folder, work, *self.kept, *self._layers)]
            for folder in folders:
                os.makedirs(folder, exist_ok=True)
            shutil.copymode(root, folders[0])
            self._mount_over(root, folders, trial)

    def _mount_over(self, root: str, folders: Sequence[str], trial: bool) -> None:
        # Refer to the folders by descriptor, since a path may contain the commas and colons that separate
        # options.
        descriptors = [os.open(folder, os.O_PATH) for folder in (*folders, root)]
        try:
            upper, work, *lower = (f"/proc/self/fd/{each}" for each in descriptors)
            options = [f"upperdir={upper}", f"workdir={work}", f"lowerdir={':'.join(lower)}", "index=off"]
            # Only the real root user may use `redirect_dir`, which lets a program rename a pre-existing
            # folder.
            options.append("userxattr" if self._in_user_namespace else "redirect_dir=on")
            # `volatile` makes a trial mount quick to unmount. A real mount must not use it, since it disables
            # fsync.
            if trial:
                options.append("volatile")
            target = os.fsencode(root)
            _call("mount", b"overlay", target, b"overlay", ctypes.c_ulong(0), ",".join(options).encode())
        finally:
            for each in descriptors:
                os.close(each)

    def _unmount(self) -> None:
        for root in self._roots:
            _call("umount2", os.fsencode(root), _MNT_DETACH)


def can_enter(overlay: Overlay, previous: Overlay | None) -> bool:
    """Return whether the system allows this overlay.

    The attempt is made in a child process, because a process cannot leave a namespace again.
    """
    pid = os.fork()
    if pid == 0:
        try:
            overlay.enter(previous, trial=True)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0


def _unshare() -> bool:
    """Enter a new mount namespace, and return whether the process is now in a user namespace.

    Every user except root needs a user namespace for this.
    """
    try:
        _call("unshare", _CLONE_NEWNS)
        return not _is_in_first_user_namespace()
    except PermissionError:
        pass
    user = os.geteuid()
    group = os.getegid()
    _call("unshare", _CLONE_NEWUSER | _CLONE_NEWNS)
    settings = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in settings.items():
        with open(f"/proc/self/{name}", "w") as setting:
            setting.write(text)
    return True


def _is_in_first_user_namespace() -> bool:
    with open("/proc/self/uid_map") as mapping:
        return mapping.read().split() == ["0", "0", str(2**32 - 1)]


def _has_mounts_inside(root: str) -> bool:
    escaped = os.fsencode(root)
    for letter in b"\\ \t\n":
        escaped = escaped.replace(bytes([letter]), b"\\%03o" % letter)
    with open("/proc/self/mountinfo", "rb") as mounts:
        return any(line.split()[4].startswith(escaped + b"/") for line in mounts)


@contextmanager
def _privileged() -> Iterator[None]:
    """Enable this process's Linux capabilities, which mounting needs, for the duration of the block.

    Unless the user is root, they are disabled afterwards, so that the measured code cannot bypass file
    permissions.
    """
    _use_capabilities(True)
    try:
        yield
    finally:
        _use_capabilities(os.geteuid() == 0)


def _use_capabilities(wanted: bool) -> None:
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0)
    # Two records, each with the effective, permitted and inheritable capability sets.
    sets = (ctypes.c_uint32 * 6)()
    _call("capget", header, sets)
    for effective in (0, 3):
        sets[effective] = sets[effective + 1] if wanted else 0
    _call("capset", header, sets)


def _call(function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments) != 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{function}: {os.strerror(number)}")
