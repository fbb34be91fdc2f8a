"""The indexes configured for uv, in environment variables and in project, user and system files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from perfcore.environments.declarations import pyproject_in, table_in
from perfcore.environments.pip_settings import own_index, without_login
from perfcore.environments.places import Places, with_login_from
from perfcore.environments.versioned_paths import VersionedPath
from perfcore.support.errors import PerfcoreError

_Table = dict[str, Any]


def uv_indexes(project: VersionedPath) -> list[_Table]:
    """Return uv's configured indexes in order of priority, in the format of [[tool.uv.index]] tables."""
    found = []
    for folder, settings in _settings(project):
        indexes = [*settings.get("index", ()), *({"url": url} for url in settings.get("extra-index-url", ()))]
        if "index-url" in settings:
            indexes.append({"url": settings["index-url"], "default": True})
        indexes += [{"url": url, "format": "flat"} for url in settings.get("find-links", ())]
        for index in indexes:
            if not (isinstance(index, dict) and isinstance(index.get("url"), str) and index["url"]):
                raise PerfcoreError(f"uv's settings in {folder} have an index without a url. Correct it.")
            url = index["url"] if "://" in index["url"] else (folder / index["url"]).path.as_uri()
            found.append(index | {"url": url})
    return found


def uv_places(project: VersionedPath) -> Places:
    """Return the package indexes that the project configures for uv, with their logins.

    An index marked `explicit` contributes only its login, since uv does not search it by default.
    """
    indexes = uv_indexes(project)
    places = Places()
    for index in indexes:
        login = with_login_from("UV_INDEX_{}", index.get("name", ""), index["url"])
        places += Places(logins=(login,))
        address = own_index(without_login(index["url"]))
        if index.get("explicit") or not address:
            continue
        if index.get("format") == "flat":
            places += Places(find_links=(address,))
        elif index.get("default"):
            places = Places(index=address) + places
        else:
            places += Places(first_indexes=(address,))
    return places


def _settings(project: VersionedPath) -> Iterator[tuple[VersionedPath, _Table]]:
    """Yield (folder, settings) for each source of uv settings. Relative paths start at `folder`."""
    yield VersionedPath(Path.cwd()), {"index": list(_in_variables())}
    yield project, table_in((project / "uv.toml").or_untracked())
    yield project, pyproject_in(project).get("tool", {}).get("uv", {})
    if named := os.environ.get("UV_CONFIG_FILE"):
        files = [Path(named).absolute()]
    else:
        own = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
        shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
        files = [Path(folder, "uv/uv.toml") for folder in (own, *shared, "/etc")]
    for file in map(VersionedPath, files):
        yield file.parent, table_in(file)


def _in_variables() -> Iterator[_Table]:
    for variable in ("UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"):
        for name, url in re.findall(r"(?:([\w.-]+)=)?(\S+)", os.environ.get(variable, "")):
            yield {"name": name, "url": url, "default": variable in ("UV_DEFAULT_INDEX", "UV_INDEX_URL")}
