"""Finishing asv's own application, so that it fits into our site."""

import re
from pathlib import Path
from typing import Any

from asv import util
from asv.graph import Graph

from perfcore.support.files import read_json

_HOME = '<a href="../index.html">Back to the overview</a>'


def link_commits_to_our_pages(conf: Any) -> None:
    """Without an address for commits, asv's links lead to a page of its own that does not exist."""
    if conf.show_commit_url in ("", "#"):
        conf.show_commit_url, conf.hash_length = "../commits.html#", 8


def mend_navigation(folder: Path) -> None:
    """Give asv's pages a link home, and keep their redirects out of the browser's history.

    A redirect that stays in the history is taken again by each press of Back.
    """
    for path in (*folder.glob("*.js"), *folder.glob("*.html")):
        text = path.read_text(encoding="utf-8")
        text = re.sub(r"window\.location(?:\.hash)? = (.+);", r"window.location.replace(\1);", text)
        text = text.replace('<li id="nav-li-" ', f'<li>{_HOME}</li><li id="nav-li-" ')
        if path.name == "error.html":
            text = text.replace("</body>", f"<p>{_HOME}</p></body>")
        path.write_text(text, encoding="utf-8")


def drop_what_has_no_value(folder: Path) -> None:
    """Take out the benchmarks without a value, and give each graph that can still be asked for a file."""
    index = read_json(folder / "index.json")
    measured = set[str]()

    def path_of(environment: dict[str, Any], name: str) -> Path:
        return folder / f"{Graph.get_file_path(environment, name)}.json"

    for environment in index["graph_param_list"]:
        path = path_of(environment, "summary")
        rows = [row for row in (read_json(path) if path.exists() else []) if row["last_value"] is not None]
        util.write_json(path, rows, compact=True)
        measured.update(row["name"] for row in rows)
    index["benchmarks"] = {name: each for name, each in index["benchmarks"].items() if name in measured}
    util.write_json(folder / "index.json", index, compact=True)
    for path in (path_of(each, name) for each in index["graph_param_list"] for name in measured):
        if not path.exists():
            util.write_json(path, [])
