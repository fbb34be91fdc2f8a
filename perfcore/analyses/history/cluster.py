"""Benchmarks a range of commits on a Dask cluster.

The commits are split into batches (shards), and each batch runs in a copy of the repository.
"""

import math
import os
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from perfcore.analyses.cluster import connected, hosts_of, run_on
from perfcore.environments.git import git, git_text, is_shallow, repository_of
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import locked, write_atomically
from perfcore.support.processes import output_of
from perfcore.support.progress import say
from perfcore.support.units import format_bytes

# A compromise: an interruption loses the shards under way, but each shard has to build its own anchor.
_MAX_SHARD_SIZE = 24
_MAX_BYTES = 1e9


@dataclass(frozen=True)
class ClusterRun:
    """A request to split `perfcore run` among the machines of a cluster.

    `address` is the address of the cluster's scheduler. Each machine runs `perfcore run` with
    `arguments`, in its own copy of `folder`.
    """

    address: str
    folder: Path
    arguments: Sequence[str]


@dataclass(frozen=True)
class _RepositoryCopy:
    """A copy of a repository to send to cluster workers.

    `bundle` is a git bundle. `files` holds the result files and any uncommitted files. All paths
    are relative to the repository's root.
    """

    bundle: bytes
    head: str
    files: dict[str, bytes]
    folder: str
    results: str


def measure_on_cluster(run: ClusterRun, results: Path, measurements: int) -> list[str]:
    """Split the measurements among the cluster's workers, and store the result files they return.

    Return the error messages of the jobs that failed. `measurements` is the number of commits
    times the number of environments.
    """
    problems = []
    with connected(run.address) as client:
        copy = _copy_of(run.folder.resolve(), results.resolve())
        count = min(measurements, max(len(hosts_of(client)), math.ceil(measurements / _MAX_SHARD_SIZE)))
        shards = [f"{number}/{count}" for number in range(1, count + 1)]
        for shard, outcome in run_on(
            client, _run_shard, shards, client.scatter(copy, hash=False), tuple(run.arguments)
        ):
            files, error = (dict[str, str](), outcome) if isinstance(outcome, str) else outcome
            for name, text in files.items():
                with locked((results / name).parent):
                    write_atomically(results / name, text)
            say(f"Shard {shard}: {error or 'done'}")
            if error:
                problems.append(f"Shard {shard}: {error}")
    return problems


def _copy_of(folder: Path, results: Path) -> _RepositoryCopy:
    top = repository_of(folder)
    if not top or not results.is_relative_to(top):
        raise PerfcoreError(
            "--scheduler sends this folder's git repository to the workers, so the benchmarks and their "
            "results must lie in it. Otherwise run --shard on each machine."
        )
    if is_shallow(top):
        raise PerfcoreError("A shallow clone cannot be sent to the workers. Run `git fetch --unshallow`.")
    edited = git(top, "diff", "--name-only", "-z", "HEAD")
    edited += git(top, "ls-files", "-z", "--others", "--exclude-standard")
    paths = [*(top / os.fsdecode(name) for name in edited.split(b"\0") if name), *results.rglob("*.json")]
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch, "bundle")
        git(top, "bundle", "create", str(bundle), "--all", "HEAD")
        if sum(path.stat().st_size for path in filter(Path.is_file, [bundle, *paths])) > _MAX_BYTES:
            raise PerfcoreError(
                f"The repository and its untracked files are past the limit of {format_bytes(_MAX_BYTES)} "
                "that --scheduler sends. Run --shard on each machine."
            )
        files = {str(path.relative_to(top)): path.read_bytes() for path in filter(Path.is_file, paths)}
        places = (str(each.relative_to(top)) for each in (folder, results))
        return _RepositoryCopy(bundle.read_bytes(), git_text(top, "rev-parse", "HEAD"), files, *places)


def _run_shard(shard: str, copy: _RepositoryCopy, arguments: Sequence[str]) -> tuple[dict[str, str], str]:
    """Run one shard on a Dask worker. Return the new or changed result files, and any error message."""
    with tempfile.TemporaryDirectory(prefix="perfcore-", ignore_cleanup_errors=True) as scratch:
        bundle = Path(scratch, "bundle")
        bundle.write_bytes(copy.bundle)
        top = Path(scratch, "repository")
        git(Path(scratch), "init", "--quiet", str(top))
        git(top, "fetch", "--quiet", "--update-head-ok", str(bundle), "+refs/*:refs/*", "HEAD")
        git(top, "checkout", "--quiet", "--force", "--detach", copy.head)
        for name, data in copy.files.items():
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_bytes(data)
        command = [sys.executable, "-m", "perfcore", "run", f"--shard={shard}", *arguments]
        done = output_of(command, cwd=top / copy.folder, text=True, errors="replace")
        stored = (top / copy.results).rglob("*.json")
        new = (path for path in stored if path.read_bytes() != copy.files.get(str(path.relative_to(top))))
        files = {str(path.relative_to(top / copy.results)): path.read_text(encoding="utf-8") for path in new}
    return files, done.stderr.rpartition("error: ")[2].strip() if done.returncode else ""
