"""The site's title and addresses, which come from asv.conf.json, and the subjects of its commits."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from perfcore.environments.commit_graph import subjects_in
from perfcore.environments.git import git_text
from perfcore.results.archive import SCRIPT_HISTORY, folders_in
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import read_configuration
from perfcore.support.masking import without_secrets


@dataclass(frozen=True)
class Project:
    """A project's title, the address of its home, and the address that a commit's hash is added to."""

    title: str
    address: str = ""
    commit_address: str = ""
    subjects: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, conf: dict[str, Any], repository: Path) -> "Project":
        """An address that the configuration lacks is that of the repository's origin, if it is on GitHub."""
        addresses = (str(conf.get(key)) for key in ("project_url", "show_commit_url"))
        home, commit = (without_secrets(each) if re.match("https?://", each) else "" for each in addresses)
        if origin := _on_github(repository):
            home, commit = home or origin, commit or f"{origin}/commit/"
        return cls(str(conf.get("project") or "Benchmarks"), home, commit, subjects_in(repository))

    def subject_of(self, commit: str) -> str:
        return without_secrets(self.subjects.get(commit, ""))


def project_of(results: Path) -> Project:
    """The project of the nearest configuration that points to these results, or else of their folder."""
    commits = folders_in(results)[0].resolve()
    for folder in commits.parents:
        conf = _read(folder / "asv.conf.json")
        if conf and _results_dir(folder, conf).resolve() == commits:
            return Project.of(conf, folder / str(conf.get("repo", ".")))
    names = (folder.name for folder in (commits, *commits.parents))
    telling = (name for name in names if name not in ("commits", "results", ".asv", ""))
    return Project(next(telling, "Benchmarks"), subjects=subjects_in(commits))


def configured_folders(here: Path) -> tuple[Path, Path]:
    """The folders of the results and of the pages, as the nearest configuration has them."""
    # A script's history has its configuration in a folder of its own.
    for folder in (each for above in (here, *here.parents) for each in (above, above / SCRIPT_HISTORY)):
        if conf := _read(folder / "asv.conf.json"):
            return _results_dir(folder, conf), folder / str(conf.get("html_dir", "html"))
    return here / "results", here / "html"


def _on_github(repository: Path) -> str | None:
    try:
        origin = git_text(repository, "config", "remote.origin.url")
    except PerfcoreError:
        return None
    found = re.fullmatch(r"(?:\w+://)?(?:[^/]*@)?github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?", origin)
    return f"https://github.com/{found[1]}" if found else None


def _results_dir(folder: Path, conf: dict[str, Any]) -> Path:
    return folder / str(conf.get("results_dir", "results"))


def _read(path: Path) -> dict[str, Any]:
    return read_configuration(path) if path.is_file() else {}
