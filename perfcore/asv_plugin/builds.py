"""Keeping several commits installed at once, though an asv environment holds only one.

asv builds and installs each commit as the repository's configuration says. The environment is then copied,
mostly by hard links, and that commit's benchmarks run in the copy.
"""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from asv import util

from perfcore.support.errors import PerfcoreError
from perfcore.support.files import file_lock, locked
from perfcore.support.masking import without_private
from perfcore.support.progress import say

_COPIES_FOLDER = "perfcore-commits"
_NOT_COPIED = (_COPIES_FOLDER, "project", "asv-build-cache")
_LINES_QUOTED = 8
# asv's default command builds twice. It also fetches the dependencies' wheels, on which asv then fails.
_DEFAULT_BUILD = ["python -m pip wheel --no-deps -w {build_cache_dir} {build_dir}"]


class BuiltCommit(NamedTuple):
    """A copy of the environment with one commit installed, and the variables that asv would set there."""

    python: Path
    variables: dict[str, str]


class CommitBuilds(ExitStack):
    """The copies of one asv environment, one for each commit in use.

    The copies are deleted when the `with` block ends. If the process is killed, the next run deletes them.
    """

    def __init__(self, conf: Any, repo: Any, env: Any) -> None:
        super().__init__()
        self._conf = conf
        self._repo = repo
        self._env = env
        self._root = Path(env._path)
        self._folder: Path | None = None
        self._in_use: dict[str, BuiltCommit] = {}
        if env._build_command is None:
            env._build_command = _DEFAULT_BUILD

    @contextmanager
    def built(
        self, commit: str, while_installed: Callable[[], object] = lambda: None
    ) -> Iterator[BuiltCommit]:
        if commit in self._in_use:
            yield self._in_use[commit]
            return
        with tempfile.TemporaryDirectory(dir=self._own_folder(), ignore_cleanup_errors=True) as folder:
            self._in_use[commit] = self._build(commit, Path(folder), while_installed)
            try:
                yield self._in_use[commit]
            finally:
                del self._in_use[commit]

    def _own_folder(self) -> Path:
        if not self._folder:
            create(self._env)
            with locked(self._root):
                for leftover in (self._root / _COPIES_FOLDER).glob("*"):
                    with suppress(TimeoutError), file_lock(leftover / "lock").acquire(timeout=0):
                        shutil.rmtree(leftover, ignore_errors=True)
                (self._root / _COPIES_FOLDER).mkdir(exist_ok=True)
                made = tempfile.TemporaryDirectory(
                    dir=self._root / _COPIES_FOLDER, ignore_cleanup_errors=True
                )
                self._folder = Path(self.enter_context(made))
                self.enter_context(file_lock(self._folder / "lock"))
        return self._folder

    def _build(self, commit: str, folder: Path, while_installed: Callable[[], object]) -> BuiltCommit:
        env = self._env
        usual_checkout = self._env._build_root
        say(f"{env.name}: building {commit[:8]}")
        with locked(self._root):
            before = dict(_change_times(self._root))
            # Each commit needs its own checkout, since an editable install points to it.
            env._build_root = str(folder / "project")
            env._set_installed_commit_hash(None)
            try:
                with as_error("it could not be built"):
                    env.install_project(self._conf, self._repo, commit)
                while_installed()
            finally:
                env._build_root = usual_checkout
                env._set_installed_commit_hash(None)
            _copy_environment(self._root, folder / "env", before)
        variables = {**env._global_env_vars, **env.env_vars, "ASV_ENV_DIR": str(folder / "env")}
        # Under asv, this variable takes the place of the user's PYTHONPATH.
        variables["PYTHONPATH"] = variables.get("ASV_PYTHONPATH", os.environ.get("ASV_PYTHONPATH", ""))
        return BuiltCommit(folder / "env/bin/python", variables)


def create(env: Any) -> None:
    """Have asv create an environment, unless it exists already."""
    with locked(Path(env._env_dir)), as_error(f"asv could not make the environment {env.name}"):
        if not (env._is_setup or env.check_presence()):
            say(f"{env.name}: asv is making the environment")
        env.create()


@contextmanager
def as_error(what: str) -> Iterator[None]:
    """Turn a failure of asv, or of a command that asv ran, into a `PerfcoreError`.

    The message starts with `what`, and quotes the last lines of a failed command's output.
    """
    try:
        yield
    except util.ProcessError as error:
        lines = [line for line in (error.stderr.strip() or error.stdout).splitlines() if line.strip()]
        command = " ".join([Path(error.args[0]).name, *error.args[1:4]])
        ending = "timed out" if error.retcode == util.TIMEOUT_RETCODE else "failed"
        quoted = map(without_private, lines[-_LINES_QUOTED:])
        raise PerfcoreError("\n  ".join([f"{what}: `{command}` {ending}.", *quoted])) from None
    except (util.UserError, OSError) as error:
        raise PerfcoreError(f"{what}: {error}") from None


def _change_times(root: Path) -> Iterator[tuple[str, int]]:
    for place, folders, files in os.walk(root):
        if place == str(root):
            folders[:] = [name for name in folders if name not in _NOT_COPIED]
        for name in files:
            path = os.path.join(place, name)
            yield path, os.lstat(path).st_ctime_ns


def _copy_environment(root: Path, copy: Path, before: dict[str, int]) -> None:
    """Copy an environment, with hard links for the files that the install did not change.

    `before` has the files' change times from before the install. Changed files are really copied, since the
    next install may overwrite them in place. Scripts in `bin` are rewritten to point to the copy.
    """
    written = {path for path, stamp in _change_times(root) if before.get(path) != stamp}

    def link_or_copy(source: str, target: str) -> None:
        is_command = os.path.dirname(source) == str(root / "bin")
        if not (source in written or is_command):
            with suppress(OSError):
                os.link(source, target)
                return
        shutil.copy2(source, target)
        if is_command and (script := Path(source).read_bytes()).startswith(b"#!"):
            Path(target).write_bytes(script.replace(os.fsencode(root / "bin"), os.fsencode(copy / "bin")))

    def left_out(place: str, names: list[str]) -> tuple[str, ...]:
        return _NOT_COPIED if place == str(root) else ()

    shutil.copytree(root, copy, symlinks=True, ignore=left_out, copy_function=link_or_copy)
