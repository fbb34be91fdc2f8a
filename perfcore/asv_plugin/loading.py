"""Stored results on their way into asv. A damaged file is passed over, where asv would stop at it."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from asv import util
from asv.results import Results

from perfcore.asv_plugin.wrapping import wrap
from perfcore.results.asv_files import read_run
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import why
from perfcore.support.masking import shown_value

# To asv they name a series, and a kernel update changes both.
_UNSTEADY = ("os", "ram")


def install() -> None:
    wrap(Results, "load", _load)


def _load(original: Callable[..., Any], path: str, machine_name: str | None = None) -> Any:
    try:
        _require_whole(Path(path), Path(path).stat().st_mtime_ns)
        results = original(path, machine_name)
    except PerfcoreError as error:
        raise util.UserError(str(error)) from None
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise util.UserError(f"asv cannot read {path} ({why(error)}). Restore it, or delete it.") from None
    results.perfcore_unsteady = {
        name: results.params.pop(name) for name in _UNSTEADY if name in results.params
    }
    results.env_vars.update({name: shown_value(name, str(each)) for name, each in results.env_vars.items()})
    return results


@cache
def _require_whole(path: Path, stamp: int) -> None:
    read_run(path)
