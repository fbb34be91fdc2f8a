"""The reference implementation's results, computed in a child process and cached on disk.

Computing them takes a second and hundreds of megabytes. In the benchmark's own process, that
would dominate the peak memory. The large arrays would also raise malloc's dynamic thresholds,
which changes how fast a framework allocates.
"""

from __future__ import annotations

import hashlib
import multiprocessing
import tempfile
from pathlib import Path

import numpy as np

from perfcore.workloads import adam, derivatives, process
from perfcore.workloads.models import networks, oracle
from perfcore.workloads.models.networks import NetworkInputs


def answers_file(problem: NetworkInputs) -> Path:
    """Return the path of a NumPy archive that holds `oracle.answers`, computing it if necessary.

    This function may fork, so call it before a framework has started its threads.
    """
    digest = hashlib.sha256(problem.inputs.tobytes())
    for module in (oracle, networks, derivatives, adam):
        digest.update(Path(str(module.__file__)).read_bytes())
    file = process.cache_folder("oracles") / f"{problem.network}-{digest.hexdigest()[:16]}.npz"
    if not file.exists():
        child = multiprocessing.get_context("fork").Process(target=_write, args=(problem, file))
        child.start()
        child.join()
        if child.exitcode:
            raise RuntimeError(f"the oracle could not write {file}. Check that its disk has room.")
    return file


def _write(problem: NetworkInputs, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        draft = Path(scratch, file.name)
        np.savez(draft, **oracle.answers(problem))
        draft.replace(file)
