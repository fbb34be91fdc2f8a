"""The data of line charts. The browser draws them with Vega-Lite, at the width that the page gives them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from perfcore.results.asv_files import Value
from perfcore.results.series import History, Series

# Okabe and Ito's colours, which stay apart without colour vision and on either background.
_COLOURS = ["#2f8fd0", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#8a8a8a"]
_SHAPES = ["circle", "square", "triangle-up", "diamond", "triangle-down", "triangle-right"]
_SYMBOLS = "●■▲◆▼►"
_MOST_POINTS = 240


class Point(NamedTuple):
    """A value on a line. `place` is an index into the chart's ticks. One that is `unpaired` is hollow."""

    place: int
    value: float
    low: float | None = None
    high: float | None = None
    unpaired: bool = False


@dataclass(frozen=True)
class Chart:
    """A chart's `data` for charts.js. Its `legend` has the label, the symbol and the colour of each line."""

    title: str
    data: dict[str, Any]
    legend: list[tuple[str, str, str]]


def line_charts(
    title: str,
    lines: Mapping[str, Sequence[Point]],
    ticks: Sequence[str],
    unit: str,
    marked: int | None = None,
) -> Iterator[Chart]:
    """Yield as many charts as it takes to have no more lines in one than can be told apart.

    A vertical rule is drawn at the `marked` place.
    """
    labels = [label for label, points in lines.items() if points]
    for start in range(0, len(labels), len(_COLOURS)):
        shown = labels[start : start + len(_COLOURS)]
        kept = [sorted(lines[label], key=lambda point: point.place) for label in shown]
        data = {
            "unit": unit,
            "marked": marked,
            "ticks": {point.place: ticks[point.place] for line in kept for point in line},
            "lines": [
                {"label": label, "colour": colour, "shape": shape, "points": list(map(_rounded, points))}
                for label, colour, shape, points in zip(shown, _COLOURS, _SHAPES, kept, strict=False)
            ],
        }
        yield Chart(title, data, list(zip(shown, _SYMBOLS, _COLOURS, strict=False)))


def history_charts(title: str, marked: dict[str, Series], history: History, unit: str) -> Iterator[Chart]:
    """Yield charts by commit. Each series has lines of its own, whose labels end in its mark."""
    lines = {
        label + mark: points_of(series[environment])
        for environment, label in history.labels.items()
        for mark, series in marked.items()
        if environment in series
    }
    return line_charts(title, lines, history.short_hashes, unit)


def points_of(values: Mapping[int, Value]) -> list[Point]:
    numbers = {place: number for place, value in values.items() if (number := value.number) is not None}
    kept = ((place, values[place]) for place in thinned(numbers))
    return [Point(place, numbers[place], each.low, each.high, not each.pairing) for place, each in kept]


def thinned(numbers: Mapping[int, float]) -> list[int]:
    """Return fewer places: the ends, and the extremes of each stretch, so that no spike or step is lost."""
    places = list(numbers)
    if len(places) <= _MOST_POINTS:
        return places
    length = math.ceil(2 * len(places) / (_MOST_POINTS - 2))
    stretches = (places[start : start + length] for start in range(0, len(places), length))
    extremes = {pick(stretch, key=numbers.__getitem__) for stretch in stretches for pick in (min, max)}
    return sorted({places[0], places[-1], *extremes})


def _rounded(point: Point) -> list[float | None]:
    figures = (each and float(f"{each:.6g}") for each in (point.value, point.low, point.high))
    return [point.place, *figures, int(point.unpaired)]
