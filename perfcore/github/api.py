"""A client of GitHub's REST API for one repository, using a workflow's own token."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import requests

from perfcore.support.errors import PerfcoreError
from perfcore.support.progress import say

# The author of everything written with a workflow's token. No person can take this name.
BOT = "github-actions[bot]"
_ATTEMPTS = 4
_LONGEST_WAIT = 300
# GitHub asks for a second between writes, and for a minute after a rate limit that names no time.
_BETWEEN_WRITES = 1
_AFTER_RATE_LIMIT = 60
_AFTER_OUTAGE = 5


class ApiRefusal(PerfcoreError):
    """The error for a request that GitHub refused, and would refuse again."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class ApiUnavailable(PerfcoreError):
    """The error for a rate limit or an outage, which may be over after `wait` seconds."""

    def __init__(self, message: str, wait: float = _AFTER_OUTAGE) -> None:
        super().__init__(message)
        self.wait = wait


class RepositoryApi:
    """A client for the API paths under one repository.

    `permissions` lists the workflow permissions that the error message asks for if the token is refused.
    """

    def __init__(self, address: str, repository: str, token: str, permissions: str) -> None:
        self._address = address.rstrip("/")
        self._repository = repository
        self._permissions = permissions
        self._last_write = -float("inf")
        self._session = requests.Session()
        self._session.headers.update(
            {
                "Accept": "application/vnd.github+json",
                "Authorization": f"Bearer {token}",
                "User-Agent": "perfcore",
                "X-GitHub-Api-Version": "2022-11-28",
            }
        )

    def get(self, path: str) -> Any:
        return _parsed(self._request("GET", self._url(path)))

    def download(self, path: str) -> bytes:
        """Download a file. GitHub redirects to another host, to which `requests` sends no token."""
        return self._request("GET", self._url(path)).content

    def listed(self, path: str, under: str = "", **filters: str) -> Iterator[Any]:
        """Yield the items of every page of a list. `under` is the key that holds the list, if any."""
        response = self._request("GET", self._url(path), params={"per_page": 100, **filters})
        while True:
            page = _parsed(response)
            yield from page[under] if under else page
            if "next" not in response.links:
                return
            if not (url := response.links["next"]["url"]).startswith(f"{self._address}/"):
                raise PerfcoreError(
                    f"The next page of {path} is not at {self._address}. Check GITHUB_API_URL."
                )
            response = self._request("GET", url)

    def write(self, method: str, path: str, **fields: str) -> Any:
        time.sleep(max(0, self._last_write + _BETWEEN_WRITES - time.monotonic()))
        self._last_write = time.monotonic()
        response = self._request(method, self._url(path), json=fields or None)
        return _parsed(response) if response.content else None

    def _url(self, path: str) -> str:
        return f"{self._address}/repos/{self._repository}/{path}"

    def _request(self, method: str, url: str, **options: Any) -> requests.Response:
        try:
            response = self._session.request(method, url, timeout=30, **options)
        except requests.RequestException as error:
            raise ApiUnavailable(f"{self._address} did not answer ({type(error).__name__}).") from None
        if response.ok:
            return response
        status = response.status_code
        said = " ".join(response.text.split())[:300]
        message = f"GitHub answered {status} to {method} {url.removeprefix(self._url(''))}: {said}"
        if status in (403, 429) and (wait := _rate_limit_wait(response)) is not None:
            raise ApiUnavailable(message, wait)
        if status >= 500:
            raise ApiUnavailable(message)
        if status in (401, 403, 404):
            message += f"\nThe job needs `permissions: {{{self._permissions}}}`."
        raise ApiRefusal(message, status)


def with_retries(task: Callable[[], None]) -> None:
    """Run a task, and restart it from the beginning after a rate limit or an outage.

    A single request is never retried. A write may have taken effect although its response was lost, and data
    read before a wait may be out of date after it.
    """
    for attempt in range(_ATTEMPTS):
        try:
            task()
            return
        except ApiUnavailable as error:
            wait = max(error.wait, _AFTER_OUTAGE * 2**attempt)
            if attempt == _ATTEMPTS - 1 or wait > _LONGEST_WAIT:
                raise PerfcoreError(f"{error}\nRun the job again later.") from None
            say(f"{error}\nTrying again in {wait:.0f} s.")
            time.sleep(wait)


def written_by_bot(item: Any) -> bool:
    """Return whether an issue or comment was written by the GitHub Actions bot."""
    # The user is null if the author's account was deleted.
    return bool(item["user"]) and item["user"]["login"] == BOT


def _parsed(response: requests.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        raise ApiUnavailable(f"The answer from {response.url} is not JSON.") from None


def _rate_limit_wait(response: requests.Response) -> float | None:
    """Return the seconds to wait after a rate limit, or None if the response is not a rate limit."""
    headers = response.headers
    if headers.get("retry-after", "").isdigit():
        return int(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdigit():
        return int(headers["x-ratelimit-reset"]) - time.time() + 1
    return _AFTER_RATE_LIMIT if response.status_code == 429 or "rate limit" in response.text else None
