"""Adjusting the web app that `asv publish` generates, so that it fits into perfcore's site."""

import re
from pathlib import Path
from typing import Any

from asv import util
from asv.graph import Graph

from perfcore.support.files import read_json

_HOME = '<a href="../index.html">Back to the overview</a>'


def link_commits_to_our_pages(conf: Any) -> None:
    """Link commits to perfcore's page of commits, unless a URL for commits is configured.

    Without a URL, asv's links lead to a page that does not exist.
    """
    if conf.show_commit_url in ("", "#"):
        conf.show_commit_url = "../commits.html#"
        conf.hash_length = 8


def fix_navigation(folder: Path) -> None:
    """Add a link to the site's front page to asv's pages, and make the browser's Back button work on them.

    asv's redirects are changed so that they leave no entry in the browser's history. Otherwise Back would
    return to the redirecting page, which would redirect again.
    """
    for path in (*folder.glob("*.js"), *folder.glob("*.html")):
        text = path.read_text(encoding="utf-8")
        text = re.sub(r"window\.location(?:\.hash)? = (.+);", r"window.location.replace(\1);", text)
        text = text.replace('<li id="nav-li-" ', f'<li>{_HOME}</li><li id="nav-li-" ')
        if path.name == "error.html":
            text = text.replace("</body>", f"<p>{_HOME}</p></body>")
        path.write_text(text, encoding="utf-8")


def drop_empty_benchmarks(folder: Path) -> None:
    """Remove the benchmarks that have no results from the web app that `asv publish` generated.

    If a remaining benchmark has no graph file for some environment, write an empty one, since the
    app may request it.
    """
    index = read_json(folder / "index.json")
    measured = set[str]()

    def path_of(environment: dict[str, Any], name: str) -> Path:
        return folder / f"{Graph.get_file_path(environment, name)}.json"

    for environment in index["graph_param_list"]:
        path = path_of(environment, "summary")
        summary = read_json(path) if path.exists() else []
        rows = [row for row in summary if row["last_value"] is not None]
        util.write_json(path, rows, compact=True)
        measured.update(row["name"] for row in rows)
    index["benchmarks"] = {name: each for name, each in index["benchmarks"].items() if name in measured}
    util.write_json(folder / "index.json", index, compact=True)
    for environment in index["graph_param_list"]:
        for name in measured:
            path = path_of(environment, name)
            if not path.exists():
                util.write_json(path, [])
