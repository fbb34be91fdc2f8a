"""`asv publish` builds the whole site: our pages, and asv's own application under history/."""

import copy
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from asv.commands.publish import Publish
from asv.console import log

from perfcore.asv_plugin.wrapping import wrap
from perfcore.errors import PerfcoreError
from perfcore.files import write_whole
from perfcore.releases.commits import git
from perfcore.results.commits import read_result, result_files
from perfcore.site.front_page import front_page


def install() -> None:
    wrap(Publish, "run", _publish)


def _publish(original: Callable[..., Any], conf: Any, range_spec: Any = None, pull: bool = True) -> int:
    """asv starts by deleting its folder. It gets a draft, so the last site stands until this one is whole."""
    results, damaged = [], False
    for path in result_files(Path(conf.results_dir)):
        try:
            results.append(read_result(path))
        except PerfcoreError as error:
            log.error(str(error))
            damaged = True
    if not results:
        raise PerfcoreError(f"There are no results in {conf.results_dir} to publish. Run `asv run` first.")
    # Dates have whole seconds, so commits made by a script share them. git knows their order.
    history = git(Path(conf.repo), "rev-list", "--all", "HEAD", "--date-order", "--reverse").decode().split()
    position = {commit: index for index, commit in enumerate(history)}
    results.sort(key=lambda result: (position.get(result.commit, -1), result.date))

    site = Path(conf.html_dir).absolute()
    site.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=site) as scratch:
        staged = copy.copy(conf)
        staged.html_dir = str(Path(scratch, "history"))
        original(conf=staged, range_spec=range_spec, pull=pull)
        page = front_page(results)
        if (site / "history").exists():
            (site / "history").rename(Path(scratch, "previous"))
        Path(staged.html_dir).rename(site / "history")
        write_whole(site / "index.html", page)
    return 2 if damaged else 0
