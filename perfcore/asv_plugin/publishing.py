"""`asv publish` builds the whole site: our pages, and asv's own application under history/."""

import copy
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from asv.benchmarks import Benchmarks
from asv.commands.publish import Publish
from asv.console import log
from asv.environment import ExistingEnvironment
from asv.repo import get_repo

from perfcore.asv_plugin.wrapping import wrap
from perfcore.releases.commits import git
from perfcore.results.archive import read_archive
from perfcore.results.asv_files import result_files
from perfcore.site.project import Project


def install() -> None:
    wrap(Publish, "run", _publish)


def _publish(original: Callable[..., Any], conf: Any, range_spec: Any = None, pull: bool = True) -> int:
    """asv starts by deleting its folder. It gets a draft, so the last site stands until this one is whole."""
    # Imported here, since every other command of asv's would pay for the chart library.
    from perfcore.site.building import build_site

    results, site = Path(conf.results_dir), Path(conf.html_dir).absolute()
    site.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=site) as scratch:
        staged = copy.copy(conf)
        staged.html_dir, staged.project_url = str(Path(scratch, "history")), "../index.html"
        if result_files(results):
            _list_benchmarks(conf)
            original(conf=staged, range_spec=range_spec, pull=pull)
        if (site / "history").exists():
            (site / "history").rename(Path(scratch, "previous"))
        if Path(staged.html_dir).exists():
            Path(staged.html_dir).rename(site / "history")
    history = git(Path(conf.repo), "rev-list", "--all", "HEAD", "--date-order", "--reverse").decode().split()
    archive = read_archive(results, history)
    log.info("Building perfcore's pages")
    build_site(archive, Project.of(vars(conf)), site)
    for problem in archive.problems:
        log.error(problem)
    return 2 if archive.problems else 0


def _list_benchmarks(conf: Any) -> None:
    """The list is not tracked, so a fresh clone has none. The suite imports no framework to be discovered."""
    if not Path(Benchmarks.get_benchmark_file_path(conf.results_dir)).exists():
        host = ExistingEnvironment(conf, sys.executable, {}, {})
        Benchmarks.discover(conf, get_repo(conf), [host], [None]).save()
