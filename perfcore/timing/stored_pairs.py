"""Caches the measurements of each comparison, so that a later command can reuse them."""

import json
import os
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from perfcore.results.hardware import this_hardware
from perfcore.samples.contents import digest, stamps_of
from perfcore.samples.store import PairStore
from perfcore.support.files import home
from perfcore.support.masking import without_secrets
from perfcore.support.progress import say
from perfcore.support.scratch import scratch_root
from perfcore.timing.plans import Target
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.samples import Sample
from perfcore.timing.tallies import Tally
from perfcore.worker.protocol import BuildResult

if TYPE_CHECKING:
    from pydantic import TypeAdapter


@dataclass(frozen=True)
class FirstPair:
    """The cached result of the first time that a comparison's two sides were timed together.

    `files` are the files that the case used in that run. `contents` is a digest of those files, so
    that a later command can tell whether they have changed.
    """

    sample: Sample
    warnings: list[str]
    files: list[str]
    contents: str


class StoredPairs:
    """Loads earlier timings from the cache, and saves new ones. Without a cache it does nothing."""

    def __init__(self, policy: SamplingPolicy) -> None:
        self._store = policy.store
        self._conditions = policy.metric.name, policy.plain, this_hardware() if policy.store else None
        self._described: dict[Tally, list[str]] = {}

    @property
    def run(self) -> str:
        return self._store.run if self._store else ""

    def load(self, tally: Tally) -> None:
        """Load the cached measurements of a comparison into its `tally`.

        They are discarded if a file that the case used has changed since they were taken.
        """
        store = self._store
        if not store:
            return
        key = self._key(store, tally)
        if not (record := store.comparison(key)):
            return
        # Ignore a record that cannot be parsed.
        with suppress(ValueError):
            first = _reader(FirstPair).validate_json(record)
            if digest(stamps_of(first.files)) != first.contents:
                store.forget(key)
            samples = [_reader(Sample).validate_json(each) for each in store.pairs(key)]
            # Keep only pairs of the latest method. Earlier ones used a shortcut that proved unsafe.
            tally.samples = [each for each in samples if each.way is samples[-1].way]
            if samples:
                tally.first = first.sample
                tally.stored_warnings = first.warnings
        if not store.has_resumed and any(each.run != store.run for each in tally.samples):
            store.has_resumed = True
            say("Resuming from the pairs that an earlier command measured.")

    def save(self, tally: Tally, sample: Sample, warnings: list[str]) -> None:
        store = self._store
        if not (store and tally.first):
            return
        key = self._key(store, tally)
        if self._described.get(tally) != warnings:
            self._described[tally] = warnings
            files = _files_used(tally)
            stamps = stamps_of(files)
            # If a file was written during the run, it is unknown which version was measured.
            is_known = all(written < store.began * 1e9 for _, _, written in stamps)
            first = replace(_without_output(tally.first), code=tally.first.code)
            masked = list(map(without_secrets, warnings))
            store.describe(key, _encoded(FirstPair(first, masked, files, digest(stamps) if is_known else "")))
        store.add_pair(key, _encoded(_without_output(sample)))

    def forget(self, tally: Tally) -> None:
        """Delete a comparison's cached timings, for example if they were taken on a busy machine."""
        if self._store:
            self._store.forget(self._key(self._store, tally))

    def _key(self, store: PairStore, tally: Tally) -> str:
        return digest((self._conditions, [_identity(store, each) for each in tally.comparison.targets]))


def _identity(store: PairStore, target: Target) -> object:
    # Strip temporary paths. They hold a program's piped input, whose digest is in the side's identity.
    case = re.sub(re.escape(str(scratch_root().path)) + r"[\w/]*", "", repr(target.case.spec))
    folders = list(map(store.contents_of, target.launcher.folders))
    return target.launcher.identity, folders, case, target.case.figures


def _files_used(tally: Tally) -> list[str]:
    """Return the modules that the sides loaded and the data files that they read.

    Files that the case wrote, and perfcore's own files, are left out.
    """
    assert tally.first
    named = {file for code in tally.first.code for file in code.files} | tally.knowledge.behaviour.read
    real = {os.path.join(_real_folder(os.path.dirname(file)), os.path.basename(file)) for file in named}
    ours = tuple(os.path.join(os.path.realpath(each), "") for each in (home(), scratch_root().path))
    return sorted(file for file in real - tally.knowledge.behaviour.written if not file.startswith(ours))


_real_folder = lru_cache(10_000)(os.path.realpath)


def _without_output(sample: Sample) -> Sample:
    """Return a copy of `sample` without what the code returned or printed, which may contain secrets."""
    return replace(
        sample, builds=[BuildResult(each.first_call) for each in sample.builds], errors=(), code=()
    )


def _encoded(record: FirstPair | Sample) -> bytes:
    return json.dumps(asdict(record)).encode()


@cache
def _reader(kind: type) -> "TypeAdapter[Any]":
    # Imported here, since most commands find nothing stored.
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
