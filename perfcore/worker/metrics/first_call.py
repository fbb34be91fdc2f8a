"""The duration of a case's first call, including one-time costs such as tracing and lazy initialization."""

from ..cases import BuiltCase
from ..protocol import MetricValue


def read(case: BuiltCase) -> MetricValue:
    return MetricValue(case.first.first_call, case.parts)
