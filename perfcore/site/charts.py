"""The data for line charts. The browser draws them with Vega-Lite, at the width available on the page."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from perfcore.results.asv_files import Value
from perfcore.results.series import History, Series

# Okabe and Ito's palette. Colour-blind readers can tell these apart, on light and dark backgrounds.
_COLOURS = ["#2f8fd0", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#8a8a8a"]
_SHAPES = ["circle", "square", "triangle-up", "diamond", "triangle-down", "triangle-right"]
_SYMBOLS = "●■▲◆▼►"
_MAX_POINTS = 240


class Point(NamedTuple):
    """A point in a line chart. `place` is the index of its tick on the x-axis.

    An `unpaired` value was measured alone, not against another version, and is drawn hollow.
    """

    place: int
    value: float
    low: float | None = None
    high: float | None = None
    unpaired: bool = False


@dataclass(frozen=True)
class Chart:
    """A line chart. `data` is read by charts.js, and `legend` has each line's label, symbol and colour."""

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
    """Yield charts of the lines, split so that no chart has more lines than there are colours.

    A vertical rule is drawn at the tick with the index `marked`.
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


def history_charts(title: str, by_suffix: dict[str, Series], history: History, unit: str) -> Iterator[Chart]:
    """Yield charts of values by commit, with a line for each series and environment.

    `by_suffix` maps a label suffix to a series. Each line is labelled with its environment's label
    plus that suffix.
    """
    lines = {
        label + suffix: points_of(series[environment])
        for environment, label in history.labels.items()
        for suffix, series in by_suffix.items()
        if environment in series
    }
    return line_charts(title, lines, history.short_hashes, unit)


def points_of(values: Mapping[int, Value]) -> list[Point]:
    """Return the chart points for values keyed by commit index. A long series is downsampled."""
    numbers = {place: number for place, value in values.items() if (number := value.number) is not None}
    kept = ((place, values[place]) for place in thinned(numbers))
    return [Point(place, numbers[place], each.low, each.high, not each.pairing) for place, each in kept]


def thinned(numbers: Mapping[int, float]) -> list[int]:
    """Return the indexes of the values to draw, downsampling a series that is too long.

    Both ends are kept, and so are the minimum and maximum of each bucket, so no spike or step is lost.
    """
    places = list(numbers)
    if len(places) <= _MAX_POINTS:
        return places
    length = math.ceil(2 * len(places) / (_MAX_POINTS - 2))
    buckets = (places[start : start + length] for start in range(0, len(places), length))
    extremes = {pick(bucket, key=numbers.__getitem__) for bucket in buckets for pick in (min, max)}
    return sorted({places[0], places[-1], *extremes})


def _rounded(point: Point) -> list[float | None]:
    """Return the point as the list that charts.js reads, rounded to six significant digits."""
    figures = (each and float(f"{each:.6g}") for each in (point.value, point.low, point.high))
    return [point.place, *figures, int(point.unpaired)]
