"""Extra places to look for packages: indexes and wheel folders beyond those in pip's settings.

They may be named in a requirements file, in a lock file or on the command line.
"""

import os
import re
from dataclasses import dataclass, field, replace
from urllib.parse import quote

from perfcore.environments.pip_settings import PipSettings


@dataclass(frozen=True)
class Places:
    """Package indexes and wheel folders to search, in addition to those in the user's pip settings.

    All fields but `local_files` mean the same as in `PipSettings`. `local_files` identifies the current files
    in local wheel folders, so that a change to such a folder leads to a new environment.
    """

    index: str | None = None
    extra_indexes: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    trusted_hosts: tuple[str, ...] = ()
    local_files: tuple[str, ...] = ()
    pre: bool = False
    first_indexes: tuple[str, ...] = field(default=(), repr=False)
    own_indexes: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    # A new password gives the same packages, so logins do not affect the environment's identity.
    logins: tuple[str, ...] = field(default=(), repr=False, compare=False)

    def __bool__(self) -> bool:
        return self != Places()

    def __add__(self, later: "Places") -> "Places":
        return Places(
            later.index or self.index,
            tuple(dict.fromkeys(self.extra_indexes + later.extra_indexes)),
            tuple(dict.fromkeys(self.find_links + later.find_links)),
            self.no_index or later.no_index,
            self.trusted_hosts + later.trusted_hosts,
            self.local_files + later.local_files,
            self.pre or later.pre,
            tuple(dict.fromkeys(self.first_indexes + later.first_indexes)),
            tuple(dict(self.own_indexes + later.own_indexes).items()),
            self.logins + later.logins,
        )

    def added_to(self, settings: PipSettings, side_index: str | None) -> PipSettings:
        """Return a copy of pip's `settings` with these indexes and wheel folders added.

        If `self.index` is set, it replaces the main index and the extra indexes of `settings`, as
        `--index-url` does in a requirements file. `side_index` is the index that the user chose for the side.
        If given, it is used instead of `self.index`.
        """
        configured = filter(None, [settings.index, *settings.extra_indexes])
        settings = replace(settings, logins=(*self.logins, *configured, *settings.logins))
        if side_index:
            settings = settings.with_index(side_index)
        else:
            if self.index:
                settings = replace(settings, index=self.index, extra_indexes=(), no_index=False)
            if self.first_indexes:
                # The tools that define such indexes ignore pip's extra indexes and find-links.
                settings = replace(settings.main_index_only(), first_indexes=self.first_indexes)
            own = self.own_indexes + settings.own_indexes
            settings = replace(settings, own_indexes=own, no_index=settings.no_index or self.no_index)
        return replace(
            settings,
            extra_indexes=self.extra_indexes + settings.extra_indexes,
            find_links=self.find_links + settings.find_links,
            trusted_hosts=self.trusted_hosts + settings.trusted_hosts,
            pre=self.pre or settings.pre,
        )


def with_login_from(pattern: str, name: str, address: str) -> str:
    """Return an index URL with the login from a tool's environment variables added, if they are set.

    `pattern` is the prefix of the variables, with {} for the index's `name`. For example, UV_INDEX_{} reads
    UV_INDEX_NAME_USERNAME and UV_INDEX_NAME_PASSWORD.
    """
    start = pattern.format(re.sub(r"\W", "_", name).upper())
    login = [quote(os.environ.get(f"{start}_{part}", ""), safe="") for part in ("USERNAME", "PASSWORD")]
    if not any(login):
        return address
    return re.sub(r"(?<=://)([^/]*@)?", f"{':'.join(login)}@", address, count=1)
