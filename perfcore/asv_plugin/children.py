"""Nothing that asv starts outlives it, however it ends."""

import os
import subprocess
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.pool import ThreadPool
from types import SimpleNamespace

from asv import util

from perfcore.asv_plugin.wrapping import wrap
from perfcore.support.processes import Child


def install() -> None:
    util.subprocess = SimpleNamespace(**vars(subprocess) | {"Popen": Child})
    wrap(util, "_killpg_safe", _signal_group)
    # A pool of processes hangs when a signal reaches it in the middle of a task.
    wrap(util, "get_multiprocessing_pool", lambda original, parallel=None: ThreadPool(1))


def _signal_group(original: Callable[[int, int], None], child: int, number: int) -> None:
    """asv takes a child for the leader of its group, which here is the child's keeper."""
    with suppress(ProcessLookupError):
        original(os.getpgid(child), number)
