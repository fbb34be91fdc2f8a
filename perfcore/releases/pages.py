"""Reading one page of a package index, or a folder of links, under the user's pip settings."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from perfcore.environments import certificates
from perfcore.environments.pip_settings import PipSettings
from perfcore.support.errors import Outage

if TYPE_CHECKING:
    from requests import Response

# PyTorch's index, like others hosted in a storage bucket, answers 403 for a package that it lacks.
_MISSING_STATUSES = (403, 404, 410)
_TRANSIENT_STATUSES = (408, 429, *range(500, 600))
_DEFAULT_RETRIES = 3
_DEFAULT_TIMEOUT = 60
_LONGEST_WAIT = 30


@dataclass(frozen=True)
class FileLink:
    """A file listed on an index page, with the metadata that the page gives for it."""

    filename: str
    requires_python: str = ""
    uploaded: date | None = None
    yanked: bool = False


def links_on(address: str, package: str, settings: PipSettings) -> list[FileLink]:
    """Return the files that an index page or a local folder lists. Raise Outage if it cannot be read."""
    from pypi_simple import UnsupportedRepoVersionError

    try:
        if re.match("https?://", address):
            answer = _fetch(address, settings)
            if answer.status_code in _MISSING_STATUSES:
                return []
            answer.raise_for_status()
            is_json = "json" in answer.headers.get("Content-Type", "")
            return _links_in_json(answer) if is_json else _links_in_html(answer.content)
        path = Path(unquote(urlsplit(address).path) if address.startswith("file:") else address)
        page = path if path.is_file() else path / "index.html"
        if page.exists():
            return _links_in_html(page.read_bytes())
        return [FileLink(each.name) for each in path.glob("*")]
    except (OSError, ValueError, UnsupportedRepoVersionError) as error:
        untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
        remedy = certificates.REMEDY if untrusted else "Check the network and pip's index-url."
        raise Outage(f"The package index did not list {package}: {error}. {remedy}") from None


def _links_in_json(answer: "Response") -> list[FileLink]:
    from pypi_simple import ProjectPage

    return [
        FileLink(each.filename, each.requires_python or "", _day(each.upload_time), each.is_yanked)
        for each in ProjectPage.from_json_data(answer.json(), answer.url).packages
    ]


def _links_in_html(page: bytes) -> list[FileLink]:
    """Return the files listed on an HTML index page.

    No standard puts upload dates in HTML, but PyTorch's index gives them as `data-upload-time`. uv reads
    them, so this function does too.
    """
    from pypi_simple import RepositoryPage

    files = []
    for link in RepositoryPage.from_html(page).links:
        name = unquote(urlsplit(link.url).path).rpartition("/")[2]
        time = None
        with suppress(ValueError):
            time = datetime.fromisoformat(link.get_str_attrib("data-upload-time") or "")
        requires = link.get_str_attrib("data-requires-python") or ""
        files.append(FileLink(name, requires, _day(time), "data-yanked" in link.attrs))
    return files


def _day(time: datetime | None) -> date | None:
    return time.date() if time else None


def _fetch(address: str, settings: PipSettings) -> "Response":
    import urllib3
    from pypi_simple import ACCEPT_JSON_PREFERRED
    from requests import Session
    from requests.adapters import HTTPAdapter

    parts = urlsplit(address)
    trusted = {parts.hostname, parts.netloc.rpartition("@")[2]}.intersection(settings.trusted_hosts)
    verify: str | bool = settings.certificate or True
    if trusted:
        verify = False
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    retry = urllib3.Retry(
        int(settings.retries or _DEFAULT_RETRIES),
        other=0,
        status_forcelist=_TRANSIENT_STATUSES,
        backoff_factor=0.25,
        raise_on_status=False,
        retry_after_max=_LONGEST_WAIT,
    )
    with Session() as session:
        session.mount(f"{parts.scheme}://", HTTPAdapter(max_retries=retry))
        # Pass these with the request, because environment variables would override the session's settings.
        return session.get(
            address,
            headers={"Accept": ACCEPT_JSON_PREFERRED},
            timeout=float(settings.timeout or _DEFAULT_TIMEOUT),
            verify=verify,
            cert=settings.client_certificate,
            proxies=dict.fromkeys(["http", "https"], settings.proxy) if settings.proxy else None,
        )
