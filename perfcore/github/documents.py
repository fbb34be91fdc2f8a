"""Models of the JSON that one GitHub Actions job passes to another.

The JSON is validated, because a pull request from an untrusted fork may have written it.
"""

import json
from dataclasses import replace
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from perfcore.github.markup import literal
from perfcore.results.cases import TIMING, CaseResult
from perfcore.results.metrics import METRICS_BY_NAME, TRACK
from perfcore.stats.estimates import Estimate
from perfcore.stats.verdicts import Verdict
from perfcore.support.files import reason_for

_Hash = Annotated[str, Field(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")]
_NotNegative = Annotated[float, Field(ge=0)]


class Validated(BaseModel):
    """A JSON object with strictly checked types. Unknown keys, as from a later perfcore, are ignored."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False, frozen=True)


class ReportedFigures(Validated):
    """The name, verdict and numbers of one reported measurement."""

    name: str
    verdict: Verdict | None
    ratio: _NotNegative | None
    low: _NotNegative | None
    high: _NotNegative | None
    metric: str
    unit: str
    old_value: float | None
    new_value: float | None

    def result(self) -> CaseResult:
        """Convert to a `CaseResult`, for formatting.

        An unknown metric is formatted like the value of an asv `track_` benchmark.
        """
        return CaseResult(
            name=self.name,
            verdict=self.verdict,
            estimate=None if self.ratio is None else Estimate(self.ratio, self.low, self.high),
            metric=self.metric if self.metric in METRICS_BY_NAME else TRACK.name,
            tracked_unit=self.unit,
        )

    def value_cells(self) -> list[str]:
        """Return the old and new values as table cells.

        A tracked value is shown as code, since its unit is untrusted text from the benchmark.
        """
        metric = self.result().measured
        cells = ["" if each is None else metric.format(each) for each in (self.old_value, self.new_value)]
        return list(map(literal, cells)) if metric.name == TRACK.name else cells


class ReportedCase(ReportedFigures):
    """One case's entry in the output of `perfcore compare --json`."""

    reason: str | None
    detectable: _NotNegative | None
    timed_out: bool
    warnings: list[str]
    parts: list[ReportedFigures]
    first_calls: ReportedFigures | None
    basis: str = TIMING
    accepted: bool = False
    only_new: bool = False

    def result(self) -> CaseResult:
        result = replace(super().result(), reason=self.reason, detectable=self.detectable)
        return replace(result, timed_out=self.timed_out, accepted=self.accepted, only_new=self.only_new)


class ReportedSide(Validated):
    """The old or the new side in the output of `perfcore compare --json`."""

    name: str
    undated: list[str]


class ReportedComparison(Validated):
    """The output of `perfcore compare --json`."""

    old: ReportedSide
    new: ReportedSide
    cases: list[ReportedCase]
    warnings: list[str] = []


class ReportedCulprit(Validated):
    """A package that made a case slower, as reported by `perfcore blame --json`."""

    package: str
    old: str | None
    new: str | None
    since: str | None
    ratio: _NotNegative | None
    together: list[str] = Field(alias="with")
    only_with: list[str]


class ReportedPin(Validated):
    """The version pins that undo a slowdown, as reported by `perfcore blame --json`."""

    requirements: list[str]
    ratio: _NotNegative | None


class ReportedBlame(Validated):
    """One case's entry in the output of `perfcore blame --json`."""

    name: str
    culprits: list[ReportedCulprit]
    pin: ReportedPin | None


class ReportedVersions(Validated):
    """One side's package versions in the output of `perfcore known OLD NEW --json`."""

    versions: dict[str, list[str]]


class ReportedUpgrade(Validated):
    """The old and new package versions in the output of `perfcore known OLD NEW --json`."""

    old: ReportedVersions
    new: ReportedVersions


class JobResult(Validated):
    """The artifact that a GitHub Actions job uploads each time it runs the `compare` action.

    `comparison` is None if the comparison did not finish. `job` is the job's id in the workflow
    file. `legs` is the number of jobs in its build matrix, and `leg` is this job's index among
    them. `base` is the pull request's base branch. `upgrade` is set if a framework's version
    differs between the sides.
    """

    format: Literal[1]
    title: str
    job: str
    leg: int
    legs: Annotated[int, Field(ge=1, le=256)]
    base: str
    comparison: ReportedComparison | None
    blamed: list[ReportedBlame] = []
    upgrade: ReportedUpgrade | None = None


class ReportedStep(ReportedFigures):
    """A change in speed that `perfcore run --json` reports, for one case on one release."""

    release: str
    before: _Hash = Field(alias="from")
    to: _Hash
    subject: str
    commits: int


class ReportedHistory(Validated):
    """The output of `perfcore run --json`."""

    steps: list[ReportedStep]


_Document = TypeVar("_Document", bound=Validated)


def validated(kind: type[_Document], data: bytes) -> _Document:
    """Parse and validate JSON as `kind`. Raise ValueError, with a message that quotes none of the data."""
    try:
        return kind.model_validate(json.loads(data))
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc'])) or 'the whole'}: {first['msg']}") from None
    except RecursionError as error:
        raise ValueError(reason_for(error)) from None
