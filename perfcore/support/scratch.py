"""The folder for this command's temporary files, which is removed even if the command is killed."""

import atexit
import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

# The cleaner waits on a pipe, which closes once the command and all of its workers have ended.
_CLEANER = 'trap "" HUP INT TERM; read -r _; chmod -R u+rwX "$1"; rm -rf "$1"'
# /var/tmp is on disk, whereas /tmp may be in memory. Users also do not work in it, which matters because an
# overlay mount cannot cover the folder that holds its own files.
_USUAL_PARENT = "/var/tmp"
_CLEANING_SECONDS = 10


@dataclass(frozen=True)
class ScratchRoot:
    """A temporary folder that exists for as long as any process holds the file descriptor `lease` open."""

    path: Path
    lease: int


_roots: list[ScratchRoot] = []
_lock = threading.Lock()


def scratch_root() -> ScratchRoot:
    with _lock:
        if not (_roots and _roots[-1].path.is_dir()):
            _roots.append(_new_root())
        return _roots[-1]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield an empty folder, and remove it afterwards."""
    with tempfile.TemporaryDirectory(
        prefix="", dir=scratch_root().path, ignore_cleanup_errors=True
    ) as folder:
        yield Path(folder)


def _new_root() -> ScratchRoot:
    parent = None
    if "TMPDIR" not in os.environ and os.access(_USUAL_PARENT, os.W_OK):
        parent = _USUAL_PARENT
    path = Path(tempfile.mkdtemp(prefix="perfcore-", dir=parent)).resolve()
    if os.name != "posix":
        return ScratchRoot(path, -1)
    waiting, lease = os.pipe()
    cleaner = subprocess.Popen(
        ["/bin/sh", "-c", _CLEANER, "perfcore-cleaner", path],
        stdin=waiting,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={"PATH": os.confstr("CS_PATH") or os.defpath},
        cwd="/",
        start_new_session=True,
    )
    os.close(waiting)

    def clean() -> None:
        os.close(lease)
        with suppress(subprocess.TimeoutExpired):
            cleaner.wait(_CLEANING_SECONDS)

    atexit.register(clean)
    return ScratchRoot(path, lease)
