"""`asv publish`, extended to build the whole site: perfcore's pages, and asv's web app under history/."""

import copy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from asv import util
from asv.benchmarks import Benchmarks
from asv.console import log
from asv.environment import ExistingEnvironment
from asv.repo import get_repo

from perfcore.asv_plugin.application import drop_empty_benchmarks, fix_navigation, link_commits_to_our_pages
from perfcore.asv_plugin.environment import follow_head
from perfcore.asv_plugin.outcome import AsvFunction, problems
from perfcore.environments.git import is_revision, is_shallow
from perfcore.results.archive import read_archive
from perfcore.results.asv_files import result_files
from perfcore.site.project import Project
from perfcore.support.files import reason_for
from perfcore.support.masking import without_secrets


def publish(original: AsvFunction, conf: Any, range_spec: Any = None, pull: bool = True) -> int:
    """Build the site. If asv cannot draw its graphs, keep the old ones and still build perfcore's pages."""
    # Imported here, so that asv's other commands do not wait for the chart library to load.
    from perfcore.site.building import build_site

    follow_head(conf)
    results = Path(conf.results_dir)
    project = Project.of(vars(conf), _checkout(conf), Path.cwd())
    has_history = _has_history(_checkout(conf))
    has_graphs = has_history and bool(result_files(results))
    # The benchmarks are listed before the results are read, since the list gives their units.
    listed = not has_graphs or _succeeds(lambda: _list_benchmarks(conf))
    archive = read_archive(results, list(project.subjects))
    problems.extend(archive.problems)

    def draft_history(folder: Path) -> bool:
        """Have asv write its graphs to a temporary `folder`, and return whether that succeeded."""
        # asv starts by deleting its folder, so it must never get the real one.
        staged = copy.copy(conf)
        staged.html_dir = str(folder)
        staged.project_url = "../index.html"
        staged.branches = _present_branches(conf) if has_graphs else conf.branches
        staged.show_commit_url = without_secrets(conf.show_commit_url)
        link_commits_to_our_pages(staged)

        def draw() -> None:
            original(conf=staged, range_spec=range_spec, pull=pull)
            drop_empty_benchmarks(folder)
            fix_navigation(folder)

        if has_graphs and not (listed and _succeeds(draw)):
            return False
        log.info("Building perfcore's pages")
        return has_history

    build_site(archive, project, Path(conf.html_dir).absolute(), draft_history)
    return 0


def graph_data(original: AsvFunction, graph: Any) -> Any:
    """Return a graph's points, computing them only once.

    asv requests them three times. Caching is safe because asv adds every point before the first request.
    """
    if not hasattr(graph, "perfcore_data"):
        graph.perfcore_data = original(graph)
    return graph.perfcore_data


def _succeeds(work: Callable[[], object]) -> bool:
    """Call `work`, a stage of drawing asv's graphs, and return whether it succeeded.

    If it fails, a message is appended to the module's `problems` list.
    """
    try:
        work()
    except (util.UserError, util.ProcessError, ValueError, LookupError, TypeError, AttributeError) as error:
        problems.append(f"asv could not draw its own graphs, so they are unchanged: {reason_for(error)}")
        return False
    return True


def _present_branches(conf: Any) -> list[str | None]:
    """Return the configured branches that exist in git, or else HEAD. Warn about each missing branch."""
    missing = [name for name in conf.branches if name and not is_revision(_checkout(conf), name)]
    for name in missing:
        log.warning(
            f'asv.conf.json has {name!r} among its "branches", but git has no such branch, so it is skipped.'
        )
    return [name for name in conf.branches if name not in missing] or ["HEAD"]


def _checkout(conf: Any) -> Path:
    """Return the repository's folder. For a remote repository, this is asv's bare mirror."""
    return Path(conf.repo if Path(conf.repo).is_dir() else get_repo(conf)._path)


def _has_history(checkout: Path) -> bool:
    """Return whether the folder is a git repository. Warn if it is not, or if it is a shallow clone."""
    reassurance = "perfcore's pages still show every result."
    if not any((checkout / name).exists() for name in (".git", "objects")):
        log.warning(f"asv's own graphs need git's history: get this folder with `git clone`. {reassurance}")
        return False
    if is_shallow(checkout):
        log.warning(
            f"In a shallow clone asv's graphs lack older commits: run `git fetch --unshallow`. {reassurance}"
        )
    return True


def _list_benchmarks(conf: Any) -> None:
    """Write asv's list of benchmarks if there is none, as in a fresh clone."""
    if not Path(Benchmarks.get_benchmark_file_path(conf.results_dir)).exists():
        # Discovery imports no framework, so this interpreter will do.
        host = ExistingEnvironment(conf, sys.executable, {}, {})
        Benchmarks.discover(conf, get_repo(conf), [host], [None]).save()
