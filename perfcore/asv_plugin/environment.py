"""The environment type `perfcore`: a side's environment, with a commit's `perfcore` on its path."""

import atexit
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

from asv import util
from asv.environment import Environment as AsvEnvironment

from perfcore.environments.git import export_package
from perfcore.environments.own import inspect
from perfcore.environments.store import Environment
from perfcore.releases.catalogue import ADDITIONS, Release
from perfcore.sides.terms import series_named
from perfcore.support.errors import PerfcoreError

# Leases on the store, and exported commits. They belong to this run alone, and last as long as it does.
held = ExitStack()
atexit.register(held.close)


@cache
def _exported(checkout: Path, commit: str) -> Path:
    folder = held.enter_context(tempfile.TemporaryDirectory(prefix="perfcore-"))
    return export_package(checkout, commit, Path(folder))


class StoreEnvironment(AsvEnvironment):  # type: ignore[misc]
    """asv passes what follows `perfcore:` in place of a Python version."""

    tool_name = "perfcore"
    matches_python_fallback = False

    def __init__(self, conf: Any, word: str, requirements: Any, tagged_env_vars: Any) -> None:
        (self.side,) = series_named(word)
        source = self.side.source
        python = source.python if isinstance(source, Release) else inspect(Path(str(source))).python_version
        self._checkout = Path(conf.repo).absolute()
        self._commit: str | None = None
        self._entered: Environment | None = None
        # A single requirement gives the site's legend a single entry. asv reads it before it sets it.
        self._requirements = {"release": self.side.name}
        super().__init__(conf, ".".join(python.split(".")[:2]), self._requirements, tagged_env_vars)

    @property
    def name(self) -> str:
        return self.side.name

    @property
    def entered(self) -> Environment:
        if self._entered is None:
            entered = held.enter_context(self.side.environment())
            if "asv-runner" not in entered.packages:
                raise PerfcoreError(
                    f"asv cannot run in {entered.python} without its runner, and perfcore never changes "
                    f"your environment. Install {ADDITIONS[0]} there."
                )
            self._entered = entered
        return self._entered

    @property
    def package(self) -> Path:
        """The commit's `perfcore`, alone in its folder."""
        return _exported(self._checkout, self._commit or "HEAD")

    def variables(self) -> dict[str, str]:
        return {**self.side.variables(self.entered), **self._global_env_vars, **self.env_vars}

    def create(self) -> None:
        _ = self.entered

    def install_project(self, conf: Any, repo: Any, commit_hash: str) -> None:
        _exported(self._checkout, commit_hash)
        self._commit = commit_hash
        self._set_commit_hash(commit_hash)

    def checkout_project(self, repo: Any, commit_hash: str) -> None:
        self.install_project(None, repo, commit_hash)

    def run(self, args: list[str], **options: Any) -> Any:
        options["env"] = self.variables() | {"ASV_PYTHONPATH": str(self.package.parent)}
        return util.check_output([str(self.entered.python), *args], **options)

    def _get_installed_commit_hash(self) -> str | None:
        return self._commit
