"""The indexes and folders of wheels that a file, a lock or a term adds to pip's settings."""

import os
import re
from dataclasses import dataclass, field, replace
from urllib.parse import quote

from perfcore.environments.pip_settings import PipSettings


@dataclass(frozen=True)
class Places:
    """The fields up to `pre` are pip's options of those names. `PipSettings` describes the others.

    `local_files` tells a folder of wheels from what it held before.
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
    # A new password gives the same packages, and so the same environment.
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

    def added_to(self, settings: PipSettings, sides_own_index: str | None) -> PipSettings:
        """Return the settings that look here too. As in pip, an index replaces all that were set."""
        configured = filter(None, [settings.index, *settings.extra_indexes])
        settings = replace(settings, logins=(*self.logins, *configured, *settings.logins))
        if sides_own_index:
            settings = settings.with_index(sides_own_index)
        else:
            if self.index:
                settings = replace(settings, index=self.index, extra_indexes=(), no_index=False)
            if self.first_indexes:
                # The tools that have such indexes know nothing of pip's further places.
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
    """Return an index's address with the login that a tool's variables give for its name, if they do.

    The `pattern` is the start of their names, as in UV_INDEX_{}.
    """
    start = pattern.format(re.sub(r"\W", "_", name).upper())
    login = [quote(os.environ.get(f"{start}_{part}", ""), safe="") for part in ("USERNAME", "PASSWORD")]
    return re.sub(r"(?<=://)([^/]*@)?", f"{':'.join(login)}@", address, count=1) if any(login) else address
