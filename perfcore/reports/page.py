"""Renders a report as a self-contained HTML page, with its text, a plot of ratios and flame graphs."""

import math
from functools import partial
from pathlib import Path

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from perfcore.reports.model import Report
from perfcore.support.masking import without_secrets
from perfcore.support.progress import run_warnings
from perfcore.support.units import format_ratio, format_seconds

# The minimum half-width of the plot, as a log ratio.
_LEAST_REACH = 0.1
# The half-width is at most this multiple of the largest log ratio, plus the minimum.
_BEYOND = 1.5


def render_page(report: Report, title: str) -> str:
    templates = Environment(loader=PackageLoader(__package__, ""), autoescape=True, finalize=_shareable)
    rows = report.ratios()
    ratios = [abs(math.log(row.ratio)) for row in rows]
    ends = [abs(math.log(end)) for row in rows for end in (row.low, row.high)]
    reach = max(_LEAST_REACH, min(max(ends, default=0), _BEYOND * max(ratios, default=0) + _LEAST_REACH))
    templates.filters.update(seconds=format_seconds, ratio=format_ratio, across=partial(_across, reach))
    page = templates.get_template("page.html")
    return page.render(report=report, title=title, rows=rows, largest=math.exp(reach), warnings=run_warnings)


def _across(reach: float, ratio: float) -> str:
    """Return a ratio's horizontal position, as a percentage of the plot's width.

    The scale is logarithmic. `reach` is the logarithm of the largest ratio that the plot shows.
    """
    return f"{min(max(50 + 48 * math.log(ratio) / reach, 0), 100):.2f}%"


def _shareable(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return without_secrets(value).replace(f"{Path.home()}/", "~/")
    return value
