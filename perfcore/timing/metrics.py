"""What can be measured of a case. Each row has a module of its name in `perfcore/worker/metrics/`."""

from collections.abc import Callable
from dataclasses import dataclass

from perfcore.support.errors import PerfcoreError
from perfcore.support.units import format_seconds


@dataclass(frozen=True)
class Metric:
    """A quantity of which less is better. Unless it is taken `in_turns`, each fork gives one reading."""

    name: str
    description: str
    format: Callable[[float], str] = format_seconds
    in_turns: bool = False

    @property
    def option(self) -> str:
        return self.name.replace("_", "-")


METRICS = (
    TIME := Metric("time", "the time of one call after warm-up", in_turns=True),
    FIRST_CALL := Metric("first_call", "the time of the first call"),
)


def metric_named(word: str, first_call: bool = False) -> Metric:
    """The metric that --metric names. `first_call` is the flag that is short for that one."""
    known = {each.option: each for each in METRICS}
    if word not in known:
        raise PerfcoreError(f"There is no metric {word!r}. Choose from: {', '.join(known)}.")
    return FIRST_CALL if first_call and known[word] is TIME else known[word]
