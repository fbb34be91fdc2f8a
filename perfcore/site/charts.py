"""Charts, drawn by Vega-Lite as the site is built, so that a page needs no script.

Names reach a chart only as data, never as fields or expressions. Series differ in shape as well as in
colour, and the style sheet gives both their colours in light and dark.
"""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from markupsafe import Markup

from perfcore.results.series import History, Series
from perfcore.site.drawing import drawn
from perfcore.site.rendering import quantity, render

# Okabe and Ito's colours, which stay apart without colour vision and on either background.
_COLOURS = ["#2f8fd0", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#8a8a8a"]
_SHAPES = ["circle", "square", "triangle-up", "diamond", "triangle-down", "triangle-right"]
_SYMBOLS = "●■▲◆▼►"
_MOST_POINTS = 240
_MOST_MARKED = 40
_UNITS = {
    "seconds": "replace(format(datum.value, '.3~s') + 's', /([\\d])([^\\d.])/, '$1 $2')",
    "bytes": "replace(format(datum.value, '.3~s') + 'B', /([\\d])([^\\d.])/, '$1 $2')",
}


class Point(NamedTuple):
    """A value on a line. `place` is an index into the chart's ticks. One that is `unpaired` is hollow."""

    place: int
    value: float
    low: float | None = None
    high: float | None = None
    unpaired: bool = False


@dataclass(frozen=True)
class Chart:
    """A drawn chart. Its `legend` has the label, the symbol and the colour of each line.

    `values` has the text of each point that is drawn, by its line's colour.
    """

    title: str
    svg: Markup
    legend: list[tuple[str, str, str]]
    values: dict[str, list[str]]


def line_charts(
    title: str, lines: Mapping[str, Sequence[Point]], ticks: Sequence[str], unit: str
) -> Iterator[Chart]:
    """As many charts as it takes to have no more lines in one than can be told apart."""
    labels = [label for label, points in lines.items() if points]
    for start in range(0, len(labels), len(_COLOURS)):
        shown = labels[start : start + len(_COLOURS)]
        kept = [sorted(thinned(lines[label])) for label in shown]
        svg = drawn(_specification(kept, ticks, unit))
        # Three decimals of a pixel are a third of a long line's bytes.
        compact = re.sub(r' d="[^"]*"', lambda path: re.sub(r"(\.\d)\d+", r"\1", path[0]), svg)
        values = {
            colour: [_text(point, ticks, unit) for point in points]
            for colour, points in zip(_COLOURS, kept, strict=False)
        }
        yield Chart(title, Markup(compact), list(zip(shown, _SYMBOLS, _COLOURS, strict=False)), values)


def history_charts(title: str, marked: dict[str, Series], history: History, unit: str) -> Iterator[Chart]:
    """Charts by commit. Each series has lines of its own, whose labels end in its mark."""
    lines = {
        label + mark: [
            Point(place, value.number, value.low, value.high, not value.pairing)
            for place, value in series[environment].items()
            if value.number is not None
        ]
        for environment, label in history.labels.items()
        for mark, series in marked.items()
        if environment in series
    }
    return line_charts(title, lines, [commit[:7] for commit, _ in history.commits], unit)


def thinned(points: Sequence[Point]) -> Sequence[Point]:
    """Fewer points: the ends, and the extremes of each stretch, so that no spike or step is lost."""
    if len(points) <= _MOST_POINTS:
        return points
    length = math.ceil(2 * len(points) / (_MOST_POINTS - 2))
    stretches = (points[start : start + length] for start in range(0, len(points), length))
    extremes = {pick(stretch, key=lambda point: point.value) for stretch in stretches for pick in (min, max)}
    return sorted({points[0], points[-1], *extremes}, key=lambda point: point.place)


def _text(point: Point, ticks: Sequence[str], unit: str) -> str:
    text = f"{ticks[point.place]}: {quantity(point.value, unit)}"
    if point.low and point.high and point.low < point.high and not point.unpaired:
        return f"{text} ({quantity(point.low, unit)} to {quantity(point.high, unit)})"
    return text


def _specification(lines: Sequence[Sequence[Point]], ticks: Sequence[str], unit: str) -> str:
    values = [point.value for line in lines for point in line]
    least, most = min(values), max(values)
    logarithmic = least > 0 and most > 8 * least
    # An interval from very few samples may be vast, and is cut at the frame so that the values stay legible.
    domain = [least / 1.6, most * 1.6] if logarithmic else [min(0, 1.3 * least), max(0, 1.3 * most) or 1]
    rows = []
    for index, line in enumerate(lines):
        for place, value, low, high, unpaired in line:
            interval = {"low": max(low, domain[0]), "high": min(high, domain[1])} if low and high else {}
            rows.append({"line": index, "x": place, "y": value, "fill": int(not unpaired), **interval})
    places = list(range(len(ticks) - 1, -1, -math.ceil(len(ticks) / 13)))[::-1]
    texts = json.dumps({str(place): re.sub(r"[^\w.+-]", " ", ticks[place])[:12] for place in places})
    return render(
        "line_chart.json",
        rows=rows,
        places=places,
        x_label=f"{texts}[datum.value]",
        y_label=_UNITS.get(unit, "format(datum.value, ',.3~r')"),
        domain=domain,
        logarithmic=logarithmic,
        round_values=_round_values(*domain) if logarithmic else None,
        # A long line is marked only here and there, which is enough to tell it by.
        mark_every=math.ceil(max(map(len, lines)) / _MOST_MARKED) ** 2,
        colours=_COLOURS,
        shapes=_SHAPES,
    )


def _round_values(low: float, high: float) -> list[float]:
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    digits = (1, 2, 5) if high < 300 * low else (1,)
    return [value for decade in decades for digit in digits if low <= (value := digit * 10.0**decade) <= high]
