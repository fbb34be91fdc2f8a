"""The samples of a comparison that ended open, kept so that the same command with more budget goes on."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from perfcore.support.errors import PerfcoreError
from perfcore.support.files import read_json, write_whole
from perfcore.support.progress import say
from perfcore.timing.samples import Sample
from perfcore.timing.sources import Sources
from perfcore.timing.tallies import Tally
from perfcore.worker.protocol import BuildResult, MetricValue

FORMAT = 1


class CarriedSamples:
    """A file beside the journals, named for the question. One that cannot be read costs only time.

    A case's samples are taken up only once a new pair has shown that it loads the same code on both sides.
    None is taken up if one of the `files` that the earlier command found has changed.
    """

    def __init__(self, path: Path, budget: float, files: Iterable[Path] = ()) -> None:
        self._path, self._budget, self._said = path, budget, False
        self._cases: dict[str, tuple[list[str], list[Sample]]] = {}
        self._sources = Sources({})
        self._sources.add(files)
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            # With no more budget than before, the user is asking again, and gets an independent answer.
            stored = read_json(path)
            is_more = stored["format"] == FORMAT and budget > stored["budget"]
            if is_more and not Sources(stored.get("files", {})).first_changed():
                cases = stored["cases"].items()
                self._cases = {name: (c["code"], list(map(_sample, c["samples"]))) for name, c in cases}

    def samples_for(self, tally: Tally) -> list[Sample]:
        code, samples = self._cases.get(tally.comparison.name, ([], []))
        if not tally.first or code != _digests(tally):
            return []
        if not self._said:
            self._said = True
            say("Going on from the samples of the last run, whose budget was smaller.")
        return [replace(sample, way=tally.first.way) for sample in samples]

    def keep(self, tallies: Sequence[Tally], unsettled: bool) -> None:
        """Stores the samples if any case is `unsettled`, and otherwise drops the file."""
        cases = {
            tally.comparison.name: {"code": _digests(tally), "samples": list(map(_stored, tally.samples))}
            for tally in tallies
            if tally.first and tally.samples
        }
        stored = {"format": FORMAT, "budget": self._budget, "cases": cases, "files": self._sources.stamps}
        with suppress(OSError, PerfcoreError):
            if not unsettled:
                self._path.unlink()
            elif cases:
                write_whole(self._path, json.dumps(stored))


def _digests(tally: Tally) -> list[str]:
    return [*(each.digest for each in tally.first.code), tally.first.way] if tally.first else []


def _stored(sample: Sample) -> dict[str, Any]:
    """Numbers only: what a step returned may hold a secret."""
    found = {"values": list(map(vars, sample.values)), "first_calls": [b.first_call for b in sample.builds]}
    return found | {key: getattr(sample, key) for key in ("variance", "disturbed", "interpreters")}


def _sample(stored: dict[str, Any]) -> Sample:
    values = [MetricValue(float(each["value"]), dict(each["parts"])) for each in stored["values"]]
    if len(values) != 2 or not all(0 < each.value < float("inf") for each in values):
        raise ValueError("impossible numbers")
    variance = None if stored["variance"] is None else abs(float(stored["variance"]))
    sample = Sample(values, [BuildResult(float(each)) for each in stored["first_calls"]], variance)
    return replace(sample, disturbed=bool(stored["disturbed"]), interpreters=str(stored["interpreters"]))
