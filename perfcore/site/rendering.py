"""Renders the Jinja templates, defines their filters, and splits long pages into several files."""

import json
import math
import operator
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from pydantic_core import PydanticSerializationError, to_json

from perfcore.releases.frameworks import FRAMEWORKS
from perfcore.results.glossary import meaning_of
from perfcore.results.maps import ALL_THREADS, Map, version_of
from perfcore.results.slowdowns import MIN_RATIO, WORTH_EXPLAINING
from perfcore.site.names import slug
from perfcore.stats.estimates import Estimate
from perfcore.support import units
from perfcore.workloads import cases

# A headline quotes a ratio only if its interval's upper end is at most this multiple of the lower end.
WIDEST_HEADLINE = 2
_MAX_PAGE_BYTES = 850_000
# Every page loads common.js. A page that contains one of these pieces of markup also loads its scripts.
_SCRIPTS = {
    '<div class="chart"': ("vega", "charts"),
    '<section class="release-map"': ("map",),
    '<section id="upgrade"': ("upgrade",),
    '<section id="comparison"': ("compare",),
}
# The ratios at which a cell's colour becomes one shade darker.
_SHADES = (WORTH_EXPLAINING, MIN_RATIO, 2, 5)

# A path in the site, and the file's contents.
File = tuple[str, str | bytes]


@dataclass(frozen=True)
class Page:
    """A page of the site. `name` is the file name without .html.

    A long page is written as several files, with each break falling between two `sections`.
    """

    name: str
    title: str
    sections: Iterable[Markup]


def render(template: str, **values: Any) -> Markup:
    return Markup(_TEMPLATES.get_template(template).render(**values))


def files_of(page: Page, **frame: Any) -> Iterator[tuple[str, str]]:
    """Yield the name and HTML of each file of the page. `frame` has the variables for frame.html."""
    parts: list[list[Markup]] = [[]]
    size = 0
    for section in page.sections:
        section_size = len(section.encode(errors="replace"))
        if size + section_size > _MAX_PAGE_BYTES and parts[-1]:
            parts.append([])
            size = 0
        parts[-1].append(section)
        size += section_size
    names = [f"{page.name}.html", *(f"{page.name}.{number + 1}.html" for number in range(1, len(parts)))]
    for name, sections in zip(names, parts, strict=True):
        scripts: list[str] = []
        for markup, needed in _SCRIPTS.items():
            if any(markup in section for section in sections):
                scripts += needed
        html = render(
            "frame.html", page=page, sections=sections, file=name, parts=names, scripts=scripts, **frame
        )
        yield name, html


def data_script(name: str, data: object) -> File:
    """Return a JavaScript file that passes the data to `loadData` in common.js.

    A JSON file would not do, since browsers refuse to fetch one for a page that was opened from a local disk.
    """
    return name, b"deliverData(%b);\n" % json_bytes(data)


def json_bytes(data: object) -> bytes:
    """Return the data as JSON. pydantic-core is five times as fast as `json` on a long history."""
    try:
        return to_json(data)
    except PydanticSerializationError:
        # Only the standard library can write a lone surrogate, which may come from a file name.
        return json.dumps(data).encode()


def benchmark_page(benchmark: str) -> str:
    """Return the name of the benchmark's page."""
    return f"benchmark-{slug(benchmark)}"


def upgrade_page(found: Map) -> str:
    """Return the name of the page on which a reader can compare any two releases of a framework.

    `found` is the table of times for that framework's releases.
    """
    return "-".join(filter(None, ["upgrade", found.framework, found.terms and slug(found.terms)]))


def map_title(found: Map) -> str:
    terms = "on all cores" if found.terms == ALL_THREADS else found.terms
    return ", ".join(filter(None, [package_title(found.framework), terms]))


def shade_of(verdict: str, ratio: float) -> str:
    """Return the CSS class that colours a cell, or "" unless the change is significant and large enough."""
    depth = sum(abs(math.log(ratio)) >= math.log(shade) for shade in _SHADES)
    if not depth or verdict not in ("slower", "faster"):
        return ""
    return f"{verdict.removesuffix('er')}{depth}"


def day_of(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / 1000, UTC).date().isoformat()


def _memory(text: str) -> str:
    """Return a machine's memory size with a unit. asv stores a bare number, in kilobytes or in bytes."""
    if not text.isdecimal() or int(text) < 100_000:
        return text
    size = int(text) if int(text) >= 2**31 else 1024 * int(text)
    return f"{units.format_number(size / 2**30)} GiB"


def three_digits(ratio: float) -> str:
    """Format a ratio to three significant digits, as on every page: 1.10, 17.0 or 1,070."""
    decimals = 2 - int(f"{ratio:.2e}".partition("e")[2])
    return f"{round(ratio, decimals):,.{max(decimals, 0)}f}"


def interval_of(found: Estimate) -> str:
    if not (found.low and found.high and found.high < 1000 * found.low):
        return "too few pairs to bound"
    return f"{three_digits(found.low)} to {three_digits(found.high)}"


def package_title(package: str) -> str:
    return FRAMEWORKS[package].title if package in FRAMEWORKS else package


def side_title(side: str) -> str:
    framework, _, rest = side.partition("-")
    return f"{FRAMEWORKS[framework].title} {rest}" if framework in FRAMEWORKS else side


def _with_code(text: str) -> Markup:
    """Return the text as escaped HTML, with anything between backticks in a <code> element."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def brief(ratio: float) -> str:
    """Format a ratio briefly enough for a cell in the table of times by release: .85, 1.25, 3.4 or 17."""
    if ratio >= 9.95:
        decimals = 0
    elif ratio >= 1.995:
        decimals = 1
    else:
        decimals = 2
    return f"{ratio:.{decimals}f}".lstrip("0")


def quantity(value: float, unit: str) -> str:
    """Format a stored value with its unit, to three significant digits like every figure on a page."""
    if unit in ("seconds", "bytes") and value >= 0:
        return units.format_seconds(value) if unit == "seconds" else units.format_bytes(value)
    if unit == "×":
        return f"{three_digits(value)} ×"
    number = units.format_number(value) if 1e-6 < value < 1e12 else f"{value:.3g}"
    return f"{number} {unit}".strip()


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(
    cases=cases(), frameworks=FRAMEWORKS, least_ratio=MIN_RATIO, meaning_of=meaning_of, shade_of=shade_of
)
_TEMPLATES.tests.update(containing=operator.contains)
_TEMPLATES.filters.update(
    seconds=lambda value: units.format_seconds(value).replace(" ", "\N{NO-BREAK SPACE}"),
    number=units.format_number,
    ratio=three_digits,
    interval=interval_of,
    change=units.format_change,
    listed=units.in_words,
    counted=units.counted,
    package_title=package_title,
    day=day_of,
    log=math.log,
    brief=brief,
    with_code=_with_code,
    quantity=quantity,
    memory=_memory,
    map_title=map_title,
    upgrade_page=upgrade_page,
    side=side_title,
    benchmark_page=benchmark_page,
    version=version_of,
)
