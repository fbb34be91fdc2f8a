"""Templates, what they may call, and the splitting of a long page."""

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

# A headline gives no figure whose interval's ends are further apart than this factor.
WIDEST_HEADLINE = 2
_MOST_BYTES = 850_000
# By the markup that needs them, the scripts that a page loads besides common.js.
_SCRIPTS = {
    '<div class="chart"': ("vega", "charts"),
    '<section class="release-map"': ("map",),
    '<section id="upgrade"': ("upgrade",),
    '<section id="comparison"': ("compare",),
}
# The ratios at which a cell's colour gets a shade deeper.
_SHADES = (WORTH_EXPLAINING, MIN_RATIO, 2, 5)

# A path in the site, and the file's contents.
File = tuple[str, str | bytes]


@dataclass(frozen=True)
class Page:
    """A page, which is split only between `sections`. `name` is its file's, without the extension."""

    name: str
    title: str
    sections: Iterable[Markup]


def render(template: str, **values: Any) -> Markup:
    return Markup(_TEMPLATES.get_template(template).render(**values))


def files_of(page: Page, **frame: Any) -> Iterator[tuple[str, str]]:
    parts: list[list[Markup]] = [[]]
    size = 0
    for each in page.sections:
        size += len(each.encode(errors="replace"))
        if size > _MOST_BYTES and parts[-1]:
            parts.append([])
            size = len(each.encode(errors="replace"))
        parts[-1].append(each)
    names = [f"{page.name}.html", *(f"{page.name}.{number + 1}.html" for number in range(1, len(parts)))]
    for name, sections in zip(names, parts, strict=True):
        needed = (scripts for sign, scripts in _SCRIPTS.items() if any(sign in each for each in sections))
        own = {"file": name, "parts": names, "scripts": [each for scripts in needed for each in scripts]}
        yield name, render("frame.html", page=page, sections=sections, **own, **frame)


def data_script(name: str, data: object) -> File:
    """Return a file for `loadData` of common.js. Unlike JSON, a script loads from the local disk too."""
    return name, b"deliverData(%b);\n" % json_bytes(data)


def json_bytes(data: object) -> bytes:
    """Return the data as JSON. The standard library takes five times as long over a long history."""
    try:
        return to_json(data)
    except PydanticSerializationError:
        # Only it can write half of a surrogate pair, which a file's name may have brought in.
        return json.dumps(data).encode()


def benchmark_page(benchmark: str) -> str:
    return f"benchmark-{slug(benchmark)}"


def upgrade_page(found: Map) -> str:
    return "-".join(filter(None, ["upgrade", found.framework, found.terms and slug(found.terms)]))


def map_title(found: Map) -> str:
    terms = "on all cores" if found.terms == ALL_THREADS else found.terms
    return ", ".join(filter(None, [package_title(found.framework), terms]))


def shade_of(verdict: str, ratio: float) -> str:
    """Return the class that colours a cell. Only an established change that is large enough has one."""
    depth = sum(abs(math.log(ratio)) >= math.log(shade) for shade in _SHADES)
    if not depth or verdict not in ("slower", "faster"):
        return ""
    return f"{verdict.removesuffix('er')}{depth}"


def day_of(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / 1000, UTC).date().isoformat()


def _memory(text: str) -> str:
    """Return a machine's memory with its unit. asv stores a bare number, of kilobytes or of bytes."""
    if not text.isdecimal() or int(text) < 100_000:
        return text
    size = int(text) if int(text) >= 2**31 else 1024 * int(text)
    return f"{units.format_number(size / 2**30)} GiB"


def three_digits(ratio: float) -> str:
    """A ratio as every page has it: 1.10, 17.0 or 1,070."""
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
    """Text as it is, but that what stands between backticks is set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def brief(ratio: float) -> str:
    """A ratio that is short enough for a cell of the map."""
    decimals = 0 if ratio >= 9.95 else 1 if ratio >= 1.995 else 2
    return f"{ratio:.{decimals}f}".lstrip("0")


def quantity(value: float, unit: str) -> str:
    """A stored value with its unit, to the three digits that every figure on a page has."""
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
