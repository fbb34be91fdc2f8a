"""The whole site from a folder of results. Each machine has its own pages, and the first has the root."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from perfcore.results.archive import Archive, Machine
from perfcore.results.series import history_of
from perfcore.site.drawing import drop_unused_charts
from perfcore.site.exports import exports
from perfcore.site.history_pages import HistoryPages
from perfcore.site.other_pages import OtherPages
from perfcore.site.own_pages import OwnPages
from perfcore.site.project import Project
from perfcore.site.rendering import Page, files_of, render, slug
from perfcore.site.slowdown_pages import FEED, feed
from perfcore.support.errors import system_errors
from perfcore.support.files import locked, read_json, write_whole

# Lists the files of the last build, which are the only ones that the next may delete.
MANIFEST = "perfcore-site.json"
_DRAFT = ".perfcore-draft-"


def build_site(
    archive: Archive, project: Project, folder: Path, draft_history: Callable[[Path], bool] = lambda _: False
) -> None:
    """Writes the site. Everything is drafted first, so a build that fails leaves the last one.

    `draft_history` puts asv's application into the folder that it is given, or says that the last one stays.
    """
    with system_errors(f"The site could not be written to {folder}"), locked(folder):
        for remains in folder.glob(f"{_DRAFT}*"):
            shutil.rmtree(remains)
        with tempfile.TemporaryDirectory(prefix=_DRAFT, dir=folder) as scratch:
            draft, old = Path(scratch), _listed(folder)
            redrawn = draft_history(draft / "history")
            kept = [] if redrawn else sorted(name for name in old if name.startswith("history/"))
            drawn = [path for path in draft.rglob("*") if redrawn and path.is_file()]
            names = [path.relative_to(draft).as_posix() for path in drawn]
            for name, text in _files(archive, project, "history/index.html" in [*kept, *names]):
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(text.encode(errors="replace"))
                names.append(name)
            _replace(folder, draft, names, kept, old)
    drop_unused_charts()


def front_page_of(folder: Path, machine: str) -> Path:
    own = folder / "machines" / slug(machine) / "index.html"
    return own if own.exists() else folder / "index.html"


def _replace(folder: Path, draft: Path, names: list[str], kept: list[str], old: set[str]) -> None:
    """Moves the draft into place, new files first and stale ones last, so that no link is ever broken."""
    stale = sorted(old - {*names, *kept})
    write_whole(folder / MANIFEST, json.dumps({"format": 1, "files": [*names, *kept, *stale]}))
    for name in sorted(names, key=lambda name: ((folder / name).exists(), name == "index.html")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(folder / name)
    for name in stale:
        (folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            os.removedirs((folder / name).parent)
    write_whole(folder / MANIFEST, json.dumps({"format": 1, "files": [*names, *kept]}))


def _listed(folder: Path) -> set[str]:
    try:
        names = read_json(folder / MANIFEST)["files"]
        return {name for name in names if (folder / name).resolve().is_relative_to(folder.resolve())}
    except (OSError, ValueError, KeyError, TypeError):
        return set()


def _files(archive: Archive, project: Project, with_history: bool) -> Iterator[tuple[str, str]]:
    machines = archive.machines or [Machine("")]
    histories = {each.name: history_of(archive, each) for each in machines}
    data = []
    for name, text in exports(archive, histories):
        data.append(name)
        yield name, text
    folders = {each.name: "" if each is machines[0] else f"machines/{slug(each.name)}/" for each in machines}
    for machine in machines:
        root = "../../" if folders[machine.name] else ""
        history = histories[machine.name]
        own, others = OwnPages(machine, history, project), OtherPages(history, archive.declared, project)
        commits = HistoryPages(history, archive.declared, project)
        method = render("method.html", machine=machine, history=history, data=data, root=root)
        has_results = own.has_results or history.others
        front = chain(own.front(), others.front()) if has_results else [render("empty.html")]
        pages = [Page("index", "Overview", front), Page("method", "Method and machine", [method])]
        frame = {"project": project, "machine": machine, "folders": folders, "root": root}
        frame["with_history"] = with_history
        for page in chain(pages, own.pages(), commits.pages(), others.pages()):
            for name, text in files_of(page, menu=own.menu | commits.menu, **frame):
                yield folders[machine.name] + name, text
        if own.slowdowns:
            yield folders[machine.name] + FEED, feed(own.slowdowns, project.title)
