"""The number that an asv `track_` benchmark returns."""

from ..cases import BuiltCase
from ..protocol import MetricValue


def read(case: BuiltCase) -> MetricValue:
    return MetricValue(case.reading)
