"""Builds the whole site from a folder of results.

Each machine has its own pages. The first machine's are at the root, and the others' are under `machines/`.
"""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from perfcore.results.archive import Archive, Machine
from perfcore.results.series import history_of
from perfcore.site.assets import script_files
from perfcore.site.benchmark_pages import benchmark_list, benchmark_pages
from perfcore.site.commit_comparison import comparison_files, comparison_page
from perfcore.site.exports import exports
from perfcore.site.folder import files_of_last_build, move_into_place, require_own_folder
from perfcore.site.history_pages import history_pages
from perfcore.site.names import slug
from perfcore.site.own_pages import OwnPages
from perfcore.site.project import Project
from perfcore.site.rendering import File, Page, files_of, render
from perfcore.site.shown_history import ShownHistory
from perfcore.site.status_page import badge, status_sections
from perfcore.support.errors import system_errors
from perfcore.support.files import locked

_DRAFT_PREFIX = ".perfcore-draft-"
_MENU = {
    "slowdowns": "Known slowdowns",
    "workloads": "Workloads",
    "findings": "Findings",
    "status": "Our commits",
    "latest": "Latest values",
    "compare": "Compare",
    "commits": "History",
    "regressions": "Regressions",
    "method": "Method and data",
}


@dataclass(frozen=True)
class _MachineSite:
    """One machine's pages, keyed by name, and its other files. All are written into `folder`."""

    machine: Machine
    folder: str
    pages: dict[str, Page]
    files: Iterator[File]

    def address_of(self, page: str) -> str:
        """Return the URL of this machine's `page`, or of its front page if it has no such page."""
        return f"{self.folder}{page if page in self.pages else 'index'}.html"


def build_site(
    archive: Archive,
    project: Project,
    folder: Path,
    draft_history: Callable[[Path], bool] = lambda _: False,
    replaces_asv: bool = True,
) -> None:
    """Write the static website for the results in `archive` into `folder`.

    All files go into a draft folder first, so a failed build leaves the previous site intact.

    The callback `draft_history` writes asv's own web application into the folder that it is given,
    or returns False to keep the previous build's copy. With `replaces_asv`, an index.html that asv
    generated may be overwritten.
    """
    with system_errors(f"The site could not be written to {folder}"), locked(folder):
        for abandoned_draft in folder.glob(f"{_DRAFT_PREFIX}*"):
            shutil.rmtree(abandoned_draft)
        with tempfile.TemporaryDirectory(prefix=_DRAFT_PREFIX, dir=folder) as scratch:
            draft = Path(scratch)
            names = []
            kept = []
            if draft_history(draft / "history"):
                names = [path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file()]
            else:
                kept = sorted(name for name in files_of_last_build(folder) if name.startswith("history/"))
            project = replace(project, has_manual=(folder / "manual/reference/installing.html").exists())
            for name, contents in _files(archive, project, "history/index.html" in [*kept, *names]):
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                data = contents if isinstance(contents, bytes) else contents.encode(errors="replace")
                (draft / name).write_bytes(data)
                names.append(name)
            require_own_folder(folder, names, replaces_asv)
            move_into_place(folder, draft, names, kept)


def _files(archive: Archive, project: Project, with_history: bool) -> Iterator[File]:
    """Yield every file of the site. With `with_history`, the pages link to asv's graphs."""
    machines = archive.machines or [Machine("")]
    histories = {each.name: history_of(archive, each, project.mainline) for each in machines}
    shown = {name: ShownHistory(each, archive.declared, project) for name, each in histories.items()}
    data = []
    for file in exports(archive, {name: each.steps for name, each in shown.items()}, histories):
        data.append(file[0])
        yield file
    sites: list[_MachineSite] = []
    for machine in machines:
        folder = f"machines/{slug(machine.name)}/" if sites else ""
        sites.append(_site_of(machine, folder, shown[machine.name], data))
    for site in sites:
        menu = {name: text for name, text in _MENU.items() if name in site.pages}
        frame = {"project": project, "machine": site.machine, "menu": menu, "with_history": with_history}
        for page in site.pages.values():
            # The links to the same page on each machine.
            twins = {each.machine.name: each.address_of(page.name) for each in sites}
            for name, text in files_of(page, root=_root_from(site.folder), twins=twins, **frame):
                yield site.folder + name, text
        yield from ((site.folder + name, contents) for name, contents in site.files)
    yield from script_files()


def _site_of(machine: Machine, folder: str, shown: ShownHistory, data: list[str]) -> _MachineSite:
    """Return one machine's pages and files. `data` has the paths of the exported data files."""
    history = shown.history
    project = shown.project
    if folder:
        project = replace(
            project, site_address=project.site_address and project.site_address + folder, has_manual=False
        )
    own = OwnPages(machine, history, project)
    pages = [*own.pages(), *history_pages(shown), *benchmark_pages(shown)]
    files = [own.files()]
    front = own.front()
    if history.lines:
        pages.append(comparison_page(shown))
        files += [comparison_files(shown), iter([badge(shown.status)])]
        status = chain(status_sections(shown), benchmark_list(shown, project.site_address))
        # Visitors to perfcore's own site come for the maps of releases, so those stay on the front page.
        if machine.maps and not history.others:
            pages.append(Page("status", "Our own commits", chain([render("own_commits.html")], status)))
        else:
            front = chain(status, own.front(is_first=False))
    elif not own.has_results:
        front = iter([render("empty.html")])
    method = render("method.html", machine=machine, history=history, data=data, root=_root_from(folder))
    pages += [Page("index", "Overview", front), Page("method", "Method and machine", [method])]
    return _MachineSite(machine, folder, {page.name: page for page in pages}, chain(*files))


def _root_from(folder: str) -> str:
    """Return the relative path from the folder to the root of the site."""
    return "../" * folder.count("/")
