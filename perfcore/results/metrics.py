"""The table of metrics. Each has a module of the same name in `perfcore/worker/metrics/`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

from perfcore.support.errors import PerfcoreError
from perfcore.support.units import format_bytes, format_number, format_seconds


@dataclass(frozen=True)
class Metric:
    """A quantity that can be measured for a case, such as time or memory. Lower values are better.

    If `in_turns` is true, the old and the new process alternate, and each is measured many times.
    Otherwise each process is measured once. `more` and `less` are the words that reports use for an
    increase and a decrease.
    """

    name: str
    description: str
    format: Callable[[float], str] = format_seconds
    in_turns: bool = False
    unit: str = "seconds"
    more: str = "slower"
    less: str = "faster"

    @property
    def option(self) -> str:
        return self.name.replace("_", "-")

    def word_for(self, verdict: str | None) -> str | None:
        """Return this metric's word for a verdict, such as "larger" for "slower" if it measures memory."""
        return {"slower": self.more, "faster": self.less}.get(verdict or "", verdict)


TIME = Metric("time", "the time of one call after warm-up", in_turns=True)
FIRST_CALL = Metric("first_call", "the time of the first call")
MEMORY = Metric("memory", "the peak memory", format_bytes, unit="bytes", more="larger", less="smaller")
METRICS = (TIME, FIRST_CALL, Metric("p95", "the 95th percentile of single calls"), MEMORY)
# Only asv's `mem_` and `track_` benchmarks have these, so --metric does not offer them.
SIZE = replace(MEMORY, name="size", description="the size of the object returned")
TRACK = replace(MEMORY, name="track", description="the value returned", unit="unit")
METRICS_BY_NAME = {each.name: each for each in (*METRICS, SIZE, TRACK)}


@cache
def metric_of(name: str, unit: str = "") -> Metric:
    """Return the metric with this name. `unit` applies only to values of asv's `track_` benchmarks."""
    if name != TRACK.name:
        return METRICS_BY_NAME[name]
    known_format = next((each.format for each in METRICS if each.unit == unit), None)

    def shown(value: float) -> str:
        sign = "-" if value < 0 else ""
        if known_format:
            return sign + known_format(abs(value))
        suffix = "" if unit == TRACK.unit else f" {unit}"
        return sign + format_number(abs(value)) + suffix

    return replace(TRACK, unit=unit, format=shown)


def metric_named(word: str, first_call: bool = False) -> Metric:
    """Return the metric for the options `--metric WORD` and `--first-call`."""
    known = {each.option: each for each in METRICS}
    if word not in known:
        raise PerfcoreError(f"There is no metric {word!r}. Choose from: {', '.join(known)}.")
    if first_call and known[word] not in (TIME, FIRST_CALL):
        raise PerfcoreError(
            f"--first-call is short for --metric first-call, so it cannot go with --metric {word}."
        )
    return FIRST_CALL if first_call else known[word]
