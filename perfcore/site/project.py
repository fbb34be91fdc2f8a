"""The project that a site describes: its title and URLs from asv.conf.json, and its commits from git."""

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
    """The facts about a project that the pages show.

    - `address` is the URL of the project's home page, and `site_address` is the URL of the published site.
    - `commit_address` becomes the URL of a commit when the commit's hash is appended.
    - `subjects` maps each commit's hash to its subject line, in git's order.
    - `mainline` has the commits of the branch that the site shows.
    - `lies_elsewhere` is true if the project and its benchmarks are in different repositories.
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
        """Return the project that an asv configuration describes. `folder` holds the configuration file.

        Missing URLs are derived from the git remote `origin`, if that is on GitHub.
        """
        home = web_address(str(conf.get("project_url")))
        commit = web_address(str(conf.get("show_commit_url")))
        site = web_address(str(conf.get("site_url")))
        if origin := _github_origin(repository):
            home = home or f"https://github.com/{origin}"
            commit = commit or f"https://github.com/{origin}/commit/"
        site = site or _pages_address(_github_origin(folder or repository))
        branches = conf.get("branches")
        mainline = mainline_of(repository, map(str, branches) if isinstance(branches, list) else ())
        lies_elsewhere = bool(folder and repository_of(folder) != repository_of(repository))
        title = str(conf.get("project") or "Benchmarks")
        if site:
            site = site.rstrip("/") + "/"
        return cls(title, home, commit, site, subjects_in(repository), mainline, lies_elsewhere)

    def subject_of(self, commit: str) -> str:
        return without_secrets(self.subjects.get(commit, ""))


def project_of(results: Path) -> Project:
    """Return the project from the nearest asv.conf.json that points to these results.

    Without such a file, the project is named after a folder that contains the results.
    """
    commits = folders_in(results)[0].resolve()
    for folder in commits.parents:
        conf = _read_conf(folder / "asv.conf.json")
        if conf and _results_dir(folder, conf).resolve() == commits:
            return Project.of(conf, _repository_of(folder, conf), folder)
    names = (folder.name for folder in (commits, *commits.parents))
    distinctive_names = (name for name in names if name not in ("commits", "results", ".asv", ""))
    # Results that were copied out of a repository are often published from within it.
    repository = repository_of(commits) or Path.cwd()
    title = next(distinctive_names, "Benchmarks")
    return Project(title, subjects=subjects_in(repository), mainline=mainline_of(repository, ()))


def web_address(text: str) -> str:
    """Return the text with secrets masked if it is an HTTP or HTTPS URL. Otherwise return ""."""
    return without_secrets(text) if re.match(r"https?://\S", text) else ""


def configured_folders(here: Path) -> tuple[Path, Path]:
    """Return the results folder and the output folder from the nearest asv.conf.json, or the defaults."""
    for parent in (here, *here.parents):
        # A script's history keeps its configuration in a subfolder.
        for folder in (parent, parent / SCRIPT_HISTORY):
            if conf := _read_conf(folder / "asv.conf.json"):
                return _results_dir(folder, conf), folder / str(conf.get("html_dir", "html"))
    return here / "results", here / "html"


def _github_origin(repository: Path) -> str | None:
    """Return OWNER/NAME of the repository's remote `origin`, or None if it is not on GitHub."""
    try:
        origin = git_text(repository, "config", "remote.origin.url")
    except PerfcoreError:
        return None
    found = re.fullmatch(r"(?:\w+://)?(?:[^/]*@)?github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?", origin)
    return found[1] if found else None


def _pages_address(repository: str | None) -> str:
    """Return the URL at which GitHub Pages serves the repository OWNER/NAME."""
    if not repository:
        return ""
    owner, _, name = repository.partition("/")
    host = f"{owner.lower()}.github.io"
    return f"https://{host}/" if name.lower() == host else f"https://{host}/{name}/"


def _repository_of(folder: Path, conf: dict[str, Any]) -> Path:
    """Return the project's repository. If `repo` is a URL, asv keeps a clone named after the project."""
    named = folder / str(conf.get("repo", "."))
    return named if os.path.isdir(named) else folder / str(conf.get("project"))


def _results_dir(folder: Path, conf: dict[str, Any]) -> Path:
    return folder / str(conf.get("results_dir", "results"))


def _read_conf(path: Path) -> dict[str, Any]:
    return read_configuration(path) if path.is_file() else {}
