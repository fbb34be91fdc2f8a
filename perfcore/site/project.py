"""The site's title and addresses, which come from asv.conf.json, and the subjects of its commits."""

import os
import re
from collections.abc import Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from perfcore.environments.commit_graph import mainline_of, subjects_in
from perfcore.environments.git import git_text, repository_of
from perfcore.results.archive import SCRIPT_HISTORY, folders_in
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import read_configuration
from perfcore.support.masking import without_secrets


@dataclass(frozen=True)
class Project:
    """A project's title, and the addresses of its home, of its commits less their hash, and of its site.

    `subjects` are in git's order of commits, and `mainline` has the commits of the branch that the site is
    about. The project `lies_elsewhere` if its benchmarks are kept in another repository.
    """

    title: str
    address: str = ""
    commit_address: str = ""
    site_address: str = ""
    subjects: dict[str, str] = field(default_factory=dict)
    mainline: Set[str] = frozenset()
    lies_elsewhere: bool = False
    # Whether `make site` has put perfcore's manual into the site's folder.
    has_manual: bool = False

    @classmethod
    def of(cls, conf: dict[str, Any], repository: Path, folder: Path | None = None) -> "Project":
        """Read the configuration in a folder. An address that it lacks follows from an origin on GitHub."""
        keys = ("project_url", "show_commit_url", "site_url")
        home, commit, site = (web_address(str(conf.get(key))) for key in keys)
        if origin := _on_github(repository):
            home = home or f"https://github.com/{origin}"
            commit = commit or f"https://github.com/{origin}/commit/"
        site = site or _pages_address(_on_github(folder or repository))
        branches = conf.get("branches")
        mainline = mainline_of(repository, map(str, branches) if isinstance(branches, list) else ())
        lies_elsewhere = bool(folder and repository_of(folder) != repository_of(repository))
        title = str(conf.get("project") or "Benchmarks")
        site = site and site.rstrip("/") + "/"
        return cls(title, home, commit, site, subjects_in(repository), mainline, lies_elsewhere)

    def subject_of(self, commit: str) -> str:
        return without_secrets(self.subjects.get(commit, ""))


def project_of(results: Path) -> Project:
    """The project of the nearest configuration that points to these results, or else of their folder."""
    commits = folders_in(results)[0].resolve()
    for folder in commits.parents:
        conf = _read(folder / "asv.conf.json")
        if conf and _results_dir(folder, conf).resolve() == commits:
            return Project.of(conf, _repository_of(folder, conf), folder)
    names = (folder.name for folder in (commits, *commits.parents))
    telling = (name for name in names if name not in ("commits", "results", ".asv", ""))
    # Results that were copied out of a repository are often published from within it.
    repository = repository_of(commits) or Path.cwd()
    title = next(telling, "Benchmarks")
    return Project(title, subjects=subjects_in(repository), mainline=mainline_of(repository, ()))


def web_address(text: str) -> str:
    """Return the text without secrets if it is an address on the web, and else nothing."""
    return without_secrets(text) if re.match(r"https?://\S", text) else ""


def configured_folders(here: Path) -> tuple[Path, Path]:
    """The folders of the results and of the pages, as the nearest configuration has them."""
    # A script's history has its configuration in a folder of its own.
    for folder in (each for above in (here, *here.parents) for each in (above, above / SCRIPT_HISTORY)):
        if conf := _read(folder / "asv.conf.json"):
            return _results_dir(folder, conf), folder / str(conf.get("html_dir", "html"))
    return here / "results", here / "html"


def _on_github(repository: Path) -> str | None:
    """Return OWNER/NAME of the repository's origin, if that is on GitHub."""
    try:
        origin = git_text(repository, "config", "remote.origin.url")
    except PerfcoreError:
        return None
    found = re.fullmatch(r"(?:\w+://)?(?:[^/]*@)?github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?", origin)
    return found[1] if found else None


def _pages_address(repository: str | None) -> str:
    """Return where GitHub Pages serves the repository OWNER/NAME."""
    if not repository:
        return ""
    owner, _, name = repository.partition("/")
    host = f"{owner.lower()}.github.io"
    return f"https://{host}/" if name.lower() == host else f"https://{host}/{name}/"


def _repository_of(folder: Path, conf: dict[str, Any]) -> Path:
    """Return the project's repository. Of one at an address, asv keeps a copy under the project's name."""
    named = folder / str(conf.get("repo", "."))
    return named if os.path.isdir(named) else folder / str(conf.get("project"))


def _results_dir(folder: Path, conf: dict[str, Any]) -> Path:
    return folder / str(conf.get("results_dir", "results"))


def _read(path: Path) -> dict[str, Any]:
    return read_configuration(path) if path.is_file() else {}
