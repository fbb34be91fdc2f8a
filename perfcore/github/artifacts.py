"""Reading the results that a workflow run's jobs have uploaded. Nothing is extracted to disk."""

import io
import zipfile
import zlib
from typing import Any

from perfcore.github.api import RepositoryApi
from perfcore.github.documents import JobResult, validated
from perfcore.support.files import reason_for
from perfcore.support.units import format_bytes

PREFIX = "perfcore-compare-"
FILE = "result.json"
_LARGEST = 5_000_000
# The most results to read, which is GitHub's limit on the jobs of a matrix.
_MOST_RESULTS = 256
# What zipfile raises for a damaged archive. An encrypted one gives a RuntimeError.
_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


class RunArtifacts:
    """The artifacts of one workflow run, each downloaded at most once."""

    def __init__(self, api: RepositoryApi, run: int) -> None:
        self._api = api
        self._run = run
        self._read: dict[int, JobResult | str] = {}

    def results(self) -> tuple[list[JobResult], list[str]]:
        """Return the results uploaded so far, and an error message for each that cannot be read."""
        listed = self._api.listed(f"actions/runs/{self._run}/artifacts", "artifacts")
        # A job that is run again uploads under the same name.
        newest = {each["name"]: each for each in sorted(listed, key=lambda each: each["id"])}
        ours = [
            each for name, each in sorted(newest.items()) if name.startswith(PREFIX) and not each["expired"]
        ]
        found = [self._result(each) for each in ours[:_MOST_RESULTS]]
        found += [f"it is past the limit of {_MOST_RESULTS} results"] * len(ours[_MOST_RESULTS:])
        results = [each for each in found if isinstance(each, JobResult)]
        results.sort(key=lambda result: (result.job, result.leg, result.title))
        return results, [each for each in found if isinstance(each, str)]

    def _result(self, artifact: Any) -> JobResult | str:
        if artifact["id"] not in self._read:
            try:
                _require_small(artifact["size_in_bytes"])
                archive = self._api.download(f"actions/artifacts/{artifact['id']}/zip")
                self._read[artifact["id"]] = validated(JobResult, _file_in(archive))
            except _ARCHIVE_ERRORS as error:
                self._read[artifact["id"]] = reason_for(error)
        return self._read[artifact["id"]]


def _file_in(archive: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(archive)) as opened:
        if FILE not in opened.namelist():
            raise ValueError(f"it lacks {FILE}")
        # zipfile puts no limit on what the other methods unpack at once.
        if opened.getinfo(FILE).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("it is not compressed as GitHub compresses")
        with opened.open(FILE) as file:
            data = file.read(_LARGEST + 1)
    _require_small(len(data))
    return data


def _require_small(size: int) -> None:
    if size > _LARGEST:
        raise ValueError(f"it is past the limit of {format_bytes(_LARGEST)}")
