"""A differential flame graph, as one page that loads nothing."""

from jinja2 import Environment, PackageLoader

from perfcore.analyses.explain.findings import Explanation
from perfcore.support.units import format_ratio, format_seconds


def flame_page(explanation: Explanation) -> str:
    templates = Environment(loader=PackageLoader(__package__, ""), autoescape=True)
    templates.filters.update(seconds=format_seconds, ratio=format_ratio)
    return templates.get_template("flame.html").render(found=explanation, two=explanation.comparison)
