"""`asv publish` builds the whole site: our pages, and asv's own application under history/."""

import copy
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from asv import util
from asv.benchmarks import Benchmarks
from asv.commands import publish
from asv.console import log
from asv.environment import ExistingEnvironment
from asv.repo import get_repo

from perfcore.asv_plugin.outcome import problems
from perfcore.asv_plugin.wrapping import wrap
from perfcore.environments.git import git, is_shallow
from perfcore.results.archive import read_archive
from perfcore.results.asv_files import result_files
from perfcore.site.project import Project
from perfcore.support.files import read_json, why
from perfcore.support.masking import without_secrets


def install() -> None:
    wrap(publish.Publish, "run", _publish)
    wrap(publish, "iter_machine_files", _whole_machine_files)


def _publish(original: Callable[..., Any], conf: Any, range_spec: Any = None, pull: bool = True) -> int:
    # Imported here, since every other command of asv's would pay for the chart library.
    from perfcore.site.building import build_site

    results, history = Path(conf.results_dir), _history(Path(conf.repo))
    archive = read_archive(results, history)
    problems.extend(archive.problems)

    def draft_history(folder: Path) -> bool:
        """asv starts by deleting its folder, so it never gets the real one."""
        staged = copy.copy(conf)
        staged.html_dir, staged.project_url = str(folder), "../index.html"
        staged.show_commit_url = without_secrets(conf.show_commit_url)
        try:
            if history and result_files(results):
                _list_benchmarks(conf)
                original(conf=staged, range_spec=range_spec, pull=pull)
        except (util.UserError, ValueError, LookupError, TypeError, AttributeError) as error:
            problems.append(f"asv's own graphs are as they were, since it could not draw them: {why(error)}")
            return False
        log.info("Building perfcore's pages")
        return bool(history)

    build_site(archive, Project.of(vars(conf)), Path(conf.html_dir).absolute(), draft_history)
    return 0


def _history(checkout: Path) -> list[str]:
    lacking = "Our pages show every result all the same."
    if not (checkout / ".git").exists():
        log.warning(f"asv's own graphs need git's history: get this folder with `git clone`. {lacking}")
        return []
    if is_shallow(checkout):
        log.warning(
            f"In a shallow clone asv's graphs lack older commits: run `git fetch --unshallow`. {lacking}"
        )
    return git(checkout, "rev-list", "--all", "HEAD", "--date-order", "--reverse").decode().split()


def _whole_machine_files(original: Callable[[str], Iterator[str]], folder: str) -> Iterator[str]:
    for path in original(folder):
        try:
            read_json(Path(path))["machine"].strip()
            util.load_json(path)
        except (util.UserError, OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            problems.append(
                f"{path} is damaged ({why(error)}), so asv's own graphs lack that machine. Restore it; "
                "the machine's next run writes it again."
            )
        else:
            yield path


def _list_benchmarks(conf: Any) -> None:
    """The list is not tracked, so a fresh clone has none. The suite imports no framework to be discovered."""
    if not Path(Benchmarks.get_benchmark_file_path(conf.results_dir)).exists():
        host = ExistingEnvironment(conf, sys.executable, {}, {})
        Benchmarks.discover(conf, get_repo(conf), [host], [None]).save()
