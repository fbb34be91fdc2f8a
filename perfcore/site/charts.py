"""Charts, drawn by Vega-Lite as the site is built, so that a page needs no script.

Names reach a chart only as data, never as fields or expressions. Series differ in shape as well as in
colour, and the style sheet gives both their colours in light and dark.
"""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import vl_convert
from markupsafe import Markup

# Okabe and Ito's colours, which stay apart without colour vision and on either background.
_COLOURS = ["#2f8fd0", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#8a8a8a"]
_SHAPES = {
    "circle": "●",
    "square": "■",
    "triangle-up": "▲",
    "diamond": "◆",
    "triangle-down": "▼",
    "triangle-right": "►",
}
_MOST_POINTS = 240
_MOST_MARKED = 40
_UNITS = {
    "seconds": "replace(format(datum.value, '.3~s') + 's', /([\\d])([^\\d.])/, '$1 $2')",
    "bytes": "replace(format(datum.value, '.3~s') + 'B', /([\\d])([^\\d.])/, '$1 $2')",
}


class Point(NamedTuple):
    """A value on a line. `place` is an index into the chart's ticks."""

    place: int
    value: float
    low: float | None = None
    high: float | None = None


class Key(NamedTuple):
    label: str
    symbol: str
    colour: str


@dataclass(frozen=True)
class Chart:
    title: str
    svg: Markup
    legend: list[Key]


def line_charts(
    title: str, lines: Mapping[str, Sequence[Point]], ticks: Sequence[str], unit: str
) -> Iterator[Chart]:
    """As many charts as it takes to have no more lines in one than can be told apart."""
    labels = [label for label, points in lines.items() if points]
    for start in range(0, len(labels), len(_COLOURS)):
        shown = labels[start : start + len(_COLOURS)]
        svg = vl_convert.vegalite_to_svg(_specification([lines[label] for label in shown], ticks, unit))
        legend = [Key(*key) for key in zip(shown, _SHAPES.values(), _COLOURS, strict=False) if key[0]]
        # Three decimals of a pixel are a third of a long line's bytes.
        compact = re.sub(r' d="[^"]*"', lambda path: re.sub(r"(\.\d)\d+", r"\1", path[0]), svg)
        yield Chart(title, Markup(compact), legend)


def thinned(points: Sequence[Point]) -> Sequence[Point]:
    """Fewer points: the ends, and the extremes of each stretch, so that no spike or step is lost."""
    if len(points) <= _MOST_POINTS:
        return points
    length = math.ceil(2 * len(points) / (_MOST_POINTS - 2))
    stretches = (points[start : start + length] for start in range(0, len(points), length))
    extremes = {pick(stretch, key=lambda point: point.value) for stretch in stretches for pick in (min, max)}
    return sorted({points[0], points[-1], *extremes}, key=lambda point: point.place)


def _specification(lines: Sequence[Sequence[Point]], ticks: Sequence[str], unit: str) -> dict[str, Any]:
    values = [point.value for line in lines for point in line]
    least, most = min(values), max(values)
    logarithmic = least > 0 and most > 8 * least
    # An interval from very few samples may be vast, and is cut at the frame so that the values stay legible.
    domain = [least / 1.6, most * 1.6] if logarithmic else [min(0, 1.3 * least), max(0, 1.3 * most) or 1]
    rows = [
        {"line": index, "x": point.place, "y": point.value}
        | (
            {"low": max(point.low, domain[0]), "high": min(point.high, domain[1])}
            if point.low and point.high
            else {}
        )
        for index, line in enumerate(lines)
        for point in thinned(line)
    ]
    places = list(range(len(ticks) - 1, -1, -math.ceil(len(ticks) / 13)))[::-1]
    texts = json.dumps({str(place): re.sub(r"[^\w.+-]", " ", ticks[place])[:12] for place in places})
    x_axis = {"values": places, "labelExpr": f"{texts}[datum.value]", "labelAngle": -45, "grid": False}
    y_axis = {"labelExpr": _UNITS.get(unit, "format(datum.value, ',.3~r')"), "tickCount": 5, "domain": False}
    if logarithmic:
        y_axis["values"] = _round_values(*domain)
    y_scale = {"type": "log" if logarithmic else "linear", "domain": domain, "nice": False}
    y = {"type": "quantitative", "title": None, "scale": y_scale, "axis": y_axis}

    def by_line(choices: Sequence[str]) -> dict[str, Any]:
        scale = {"domain": list(range(len(choices))), "range": choices}
        return {"field": "line", "type": "nominal", "legend": None, "scale": scale}

    layers: list[dict[str, Any]] = [{"mark": {"type": "line", "strokeWidth": 1.6}}]
    if max(map(len, lines)) <= _MOST_MARKED:
        bars = {"y": {"field": "low", **y}, "y2": {"field": "high"}}
        layers.append({"mark": {"type": "rule", "opacity": 0.6}, "encoding": bars})
    # A long line is marked only here and there, which is enough to tell it by.
    every = math.ceil(min(max(map(len, lines)), _MOST_POINTS) / _MOST_MARKED) ** 2
    marked = [
        {"window": [{"op": "row_number", "as": "n"}], "groupby": ["line"]},
        {"filter": f"(datum.n - 1) % {every} == 0"},
    ]
    mark = {"type": "point", "filled": True, "size": 28, "opacity": 1}
    layers.append({"mark": mark, "transform": marked, "encoding": {"shape": by_line(list(_SHAPES))}})
    x_scale = {"domain": [-0.5, len(ticks) - 0.5], "nice": False}
    return {
        "width": 340,
        "height": 200,
        "autosize": {"type": "fit", "contains": "padding"},
        "background": "transparent",
        "config": {
            "aria": False,
            "view": {"stroke": None},
            "axis": {"labelFontSize": 11, "labelOverlap": False},
        },
        "data": {"values": rows},
        "encoding": {
            "x": {"field": "x", "type": "quantitative", "title": None, "scale": x_scale, "axis": x_axis},
            "y": {"field": "y", **y},
            "color": by_line(_COLOURS),
        },
        "layer": layers,
    }


def _round_values(low: float, high: float) -> list[float]:
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    digits = (1, 2, 5) if high < 300 * low else (1,)
    return [value for decade in decades for digit in digits if low <= (value := digit * 10.0**decade) <= high]
