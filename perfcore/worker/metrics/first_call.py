"""The time of a case's first call, with the tracing and lazy building that warm-up hides."""

from ..cases import BuiltCase
from ..protocol import MetricValue


def read(case: BuiltCase) -> MetricValue:
    return MetricValue(case.first.first_call, case.parts)
