"""A report as one strict JSON object."""

import json
from collections.abc import Sequence

from perfcore.reports.model import Block, Report
from perfcore.support.masking import masked_data

HELP = "Print one JSON object."
STREAMS = False


def render(report: Report, blocks: Sequence[Block]) -> str:
    return json.dumps(masked_data(report.as_json()), indent=1, allow_nan=False)
