"""The user's pip settings, which uv does not read by itself."""

import os
import re
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from urllib.parse import urlsplit

from pip._internal.models.index import PyPI

from perfcore.environments import certificates
from perfcore.support.errors import PerfcoreError
from perfcore.support.processes import output_of

_PIP_LOCK = threading.Lock()
# Later sections override earlier ones, as in `pip install`.
_SECTIONS = ("global", "install", ":env:")


@dataclass(frozen=True)
class PipSettings:
    """The settings for where pip looks for packages and how it connects.

    `system_certificates` makes uv use the system's trust store. `main_first` makes uv prefer the main index
    for a version that several indexes have. By default uv prefers an extra index.

    Three fields come from tools such as uv and Poetry, and have no equivalent in pip. `first_indexes` are
    searched first, and the search for a package stops at the first one that has it. `own_indexes` holds
    (package, index) pairs for packages that must come from one index, with "" for the main index. `logins`
    holds index URLs that include a user name and password, since the URLs in lock files lack them.
    """

    index: str | None = None
    extra_indexes: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    pre: bool = False
    trusted_hosts: tuple[str, ...] = ()
    certificate: str | None = None
    client_certificate: str | None = None
    proxy: str | None = None
    timeout: str | None = None
    retries: str | None = None
    system_certificates: bool = False
    main_first: bool = False
    first_indexes: tuple[str, ...] = ()
    own_indexes: tuple[tuple[str, str], ...] = ()
    logins: tuple[str, ...] = ()

    @property
    def main_index(self) -> str:
        return self.with_login(self.index) if self.index else PyPI.simple_url

    def with_login(self, index: str) -> str:
        """Return the index URL with its user name and password added, if it has none and they are known."""
        bare = index.rstrip("/")
        for login in self.logins:
            if without_login(login) == bare and login.rstrip("/") != bare:
                return login
        return index

    def own_index_of(self, package: str) -> str | None:
        """Return the index configured for this one package, or None to search the usual indexes."""
        index = self._own_indexes.get(package)
        if index == "":
            return self.main_index if self.first_indexes else None
        return index and self.with_login(index)

    @cached_property
    def _own_indexes(self) -> dict[str, str]:
        return dict(self.own_indexes)

    def with_index(self, index: str | None) -> "PipSettings":
        """Return these settings with `index` as the only index, or unchanged if no index is given."""
        return replace(self.main_index_only(), index=index, no_index=False) if index else self

    def main_index_only(self) -> "PipSettings":
        return replace(self, extra_indexes=(), find_links=(), first_indexes=(), own_indexes=())

    def places(self) -> tuple[object, ...]:
        """Return the settings that determine which packages are available."""
        return self.index, self.extra_indexes, self.find_links, self.no_index, self.first_indexes

    def uv_variables(self) -> dict[str, str]:
        """Return the settings as environment variables for uv.

        They are not passed as command-line arguments, because `ps` would then show the indexes' passwords.
        """
        first = [self.with_login(index) for index in self.first_indexes]
        if self.main_first:
            first.append(self.main_index)
        # pip takes the best version on any index, whereas uv stops at the first index that has the package.
        # With a single index they agree, and uv's default has the advantage of reporting a wrong password.
        is_like_pip = self.extra_indexes and not self.first_indexes
        variables = {
            "UV_DEFAULT_INDEX": self.index and self.main_index,
            "UV_INDEX": " ".join(first),
            "UV_EXTRA_INDEX_URL": " ".join(map(self.with_login, self.extra_indexes)),
            "UV_FIND_LINKS": ",".join(self.find_links),
            "UV_PRERELEASE": "allow" if self.pre else None,
            "UV_INDEX_STRATEGY": "unsafe-best-match" if is_like_pip else None,
        }
        return {name: value for name, value in variables.items() if value} | self.connection_variables()

    def connection_variables(self) -> dict[str, str]:
        """Return only the uv variables that control connections: certificates, proxy, timeout and retries."""
        variables = {
            "UV_INSECURE_HOST": " ".join(self.trusted_hosts),
            "UV_HTTP_TIMEOUT": self.timeout and str(max(1, round(float(self.timeout)))),
            "UV_HTTP_RETRIES": self.retries,
            "SSL_CERT_FILE": None if self.system_certificates else self.certificate,
            "SSL_CLIENT_CERT": self.client_certificate,
            "HTTP_PROXY": self.proxy,
            "HTTPS_PROXY": self.proxy,
        }
        return {name: value for name, value in variables.items() if value}


def without_login(address: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", address).rstrip("/")


def own_index(address: str) -> str:
    """Return an index URL from a lock file unchanged, or "" if it is PyPI's.

    "" stands for the user's main index, so a user who has a mirror of PyPI gets the packages from there.
    """
    # Until 2018, PyPI was hosted under python.org.
    is_public = urlsplit(address).hostname in (PyPI.netloc, PyPI.netloc.replace(".", ".python."))
    return "" if is_public else address


def is_mirrored(url: str | None) -> bool:
    """Return whether the URL is a file on PyPI and the user has configured another index to use instead."""
    return bool(url and urlsplit(url).hostname == PyPI.file_storage_domain and read_pip_settings().index)


def parse_pip_settings(listing: str) -> PipSettings:
    """Parse the output of `pip config list`."""
    values: dict[str, str] = {}
    for section in _SECTIONS:
        for key, literal in re.findall(rf"^{section}\.([\w-]+)=(.*)$", listing, re.MULTILINE):
            # pip ignores an empty setting.
            if value := _unquoted(literal):
                values[key.removeprefix("default-")] = value
    return PipSettings(
        index=values.get("index-url"),
        extra_indexes=tuple(values.get("extra-index-url", "").split()),
        find_links=tuple(values.get("find-links", "").split()),
        no_index=certificates.is_set(values.get("no-index", "")),
        pre=certificates.is_set(values.get("pre", "")),
        trusted_hosts=tuple(values.get("trusted-host", "").split()),
        certificate=values.get("cert"),
        client_certificate=values.get("client-cert"),
        proxy=values.get("proxy"),
        timeout=values.get("timeout"),
        retries=values.get("retries"),
    )


def _unquoted(literal: str) -> str:
    """Return the string whose `repr` is `literal`.

    This runs in background threads, so it must not use `ast.literal_eval`. Python 3.11 before 3.11.8 can
    raise SystemError when two threads build syntax trees at once, and the main thread parses the user's code.
    """
    return literal[1:-1].encode("ascii", "backslashreplace").decode("unicode_escape")


def read_pip_settings() -> PipSettings:
    with _PIP_LOCK:
        return _with_certificates(_settings_under(frozenset(os.environ.items())), os.environ)


def read_pip_settings_ahead() -> None:
    """Start reading pip's settings in a background thread, so that they are cached when needed."""
    variables = frozenset(os.environ.items())

    def ask() -> None:
        # An error is reported when the settings are read.
        with _PIP_LOCK, suppress(PerfcoreError):
            _settings_under(variables)

    threading.Thread(target=ask, daemon=True).start()


def _with_certificates(settings: PipSettings, variables: Mapping[str, str]) -> PipSettings:
    """Return the settings with TLS options added from environment variables.

    The variables read are those that uv, requests and OpenSSL use, such as SSL_CLIENT_CERT.
    """
    named = certificates.named_authorities(settings.certificate, variables)
    wants_system = certificates.wants_system_certificates(variables)
    client = settings.client_certificate or variables.get("SSL_CLIENT_CERT")
    return replace(
        settings,
        certificate=str(certificates.bundle(named, wants_system)),
        system_certificates=wants_system and not named,
        client_certificate=client and os.path.expanduser(client),
        trusted_hosts=(*settings.trusted_hosts, *variables.get("UV_INSECURE_HOST", "").split()),
    )


@cache
def _settings_under(variables: frozenset[tuple[str, str]]) -> PipSettings:
    """Return the settings that pip reports when it is run with these environment variables.

    The result is cached, because running pip takes half a second and a bisection needs the settings again for
    every version that it tests.
    """
    # Without -P, a user's random.py in the current folder would shadow the standard library's.
    command = [sys.executable, "-P", "-m", "pip", "config", "list"]
    listed = output_of(command, env=dict(variables), text=True, errors="surrogateescape")
    if listed.returncode:
        said = (listed.stdout + listed.stderr).strip()
        raise PerfcoreError(f"pip cannot read its settings. Fix them until `pip config list` works.\n{said}")
    return parse_pip_settings(listed.stdout)
