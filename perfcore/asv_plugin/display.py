"""What asv prints: no row for a case that has nothing to show, and no colour under NO_COLOR."""

import os
from collections.abc import Callable, Iterator
from typing import Any

from asv import runner, util
from asv.commands import compare
from asv_runner import console

from perfcore.asv_plugin.wrapping import wrap


def install() -> None:
    wrap(runner, "format_benchmark_result", _format_measured)
    wrap(compare, "unroll_result", _unroll_measured)
    if os.environ.get("NO_COLOR"):
        wrap(console, "_color_text", lambda original, text, colour: text)


def _format_measured(original: Callable[..., Any], results: Any, benchmark: dict[str, Any]) -> Any:
    if len(benchmark["params"]) != 1:
        return original(results, benchmark)
    values = results.get_result_value(benchmark["name"], benchmark["params"])
    shown = [
        case for case, value in zip(benchmark["params"][0], values, strict=True) if not util.is_nan(value)
    ]
    return original(results, benchmark | {"params": [shown]}) if shown else ("skipped", None)


def _unroll_measured(original: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    return (row for row in original(*arguments) if not util.is_nan(row[1]))
