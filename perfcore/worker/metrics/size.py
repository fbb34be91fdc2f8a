"""The size in bytes of the object that an asv `mem_` benchmark returns."""

from ..cases import BuiltCase
from ..protocol import MetricValue


def read(case: BuiltCase) -> MetricValue:
    return MetricValue(case.reading)
