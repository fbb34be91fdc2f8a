"""Masking secrets in asv's JSON documents, both before they are written and after they are read.

Environment names are masked too, because asv builds them from the names and values of the
requirements and environment variables.
"""

import re
from collections.abc import Mapping
from typing import Any

from perfcore.results.notes import KEY
from perfcore.support.masking import (
    MASK,
    distinct_masked_value,
    masked_case_name,
    masked_parameter,
    secrets_in,
    shown_value,
    without_secrets,
)

_Document = dict[str, Any]
# In a file name, asv replaces each character of the mask with an underscore.
_MASK_IN_A_NAME = "_" * len(MASK)


def masked_result(document: _Document, known_names: dict[str, str] | None = None) -> _Document:
    """Return a result document with secrets masked in its environment name, settings and case names.

    `known_names` caches masked environment names. Pass the same dictionary when masking many files.
    """
    variables = {name: str(value) for name, value in (document.get("env_vars") or {}).items()}
    shown = {name: shown_value(name, value) for name, value in variables.items()}
    masked = document | {"results": {masked_case_name(k): row for k, row in document["results"].items()}}
    if "env_name" in document:
        known_names = {} if known_names is None else known_names
        key = repr((document["env_name"], variables, document.get("requirements")))
        if key not in known_names:
            known_names[key] = masked_environment_name(str(document["env_name"]), document)
        masked["env_name"] = known_names[key]
    if variables:
        masked["env_vars"] = shown
    for key in document.keys() & {"requirements", "params"}:
        masked[key] = {_masked_setting(k): _masked_setting(v) for k, v in (document[key] or {}).items()}
    if document["version"] == 2 and "params" in (columns := list(document["result_columns"])):
        at = columns.index("params")
        for name, row in masked["results"].items():
            if len(row) > at and row[at]:
                masked["results"][name] = [*row[:at], _masked_axes(row[at]), *row[at + 1 :]]
    if KEY in document:
        masked[KEY] = _with_masked_keys(document[KEY])
    return masked


def masked_environment_name(name: str, document: Mapping[str, Any]) -> str:
    """Return an asv environment's name with any secrets in it masked.

    The name includes the values of the environment variables in `document`, a parsed result file.
    This works even if those values are already masked in `document`.
    """
    variables = {key: str(value) for key, value in (document.get("env_vars") or {}).items()}
    ordered = sorted(variables)
    parts = re.fullmatch("(.*?)" + "".join(f"-{re.escape(key)}(.*?)" for key in ordered), name, re.DOTALL)
    if parts and ordered:
        values = zip(ordered, parts.groups()[1:], strict=True)
        name = parts[1] + "".join(
            f"-{key}{_masked_name_part(key, part, variables[key])}" for key, part in values
        )
    requirements = " ".join(f"{key} {value}" for key, value in (document.get("requirements") or {}).items())
    masked = without_secrets(name, secrets_in(variables | {"": requirements}))
    return name if masked == name else masked.replace(MASK, _MASK_IN_A_NAME)


def masked_listing(benchmark: _Document) -> _Document:
    """Return an entry of benchmarks.json with its name and parameters masked."""
    return benchmark | {
        "name": masked_case_name(benchmark["name"]),
        "params": _masked_axes(benchmark.get("params") or []),
    }


def _masked_name_part(variable: str, part: str, stored: str) -> str:
    """Return `part`, masked if it is a secret.

    asv puts the value of each environment variable into the environment's name. `part` is the piece
    of that name for `variable`, and `stored` is the variable's value in the result file.
    """
    shown = shown_value(variable, stored)
    if MASK not in shown or _MASK_IN_A_NAME in part:
        return part
    # The stored value may be masked already, so the suffix that tells two secrets apart comes from `part`.
    number = distinct_masked_value(f"{variable}_SECRET", part).removeprefix(MASK)
    return re.sub(r'[<>:"/\\^|?*\x00-\x1f]', "_", shown) + number


def _masked_setting(value: Any) -> Any:
    return without_secrets(value) if isinstance(value, str) and "://" in value else value


def _masked_axes(axes: Any) -> Any:
    return axes and [[masked_parameter(str(each)) for each in axis] for axis in axes]


def _with_masked_keys(notes: Any) -> Any:
    """Return a copy of nested dicts with secrets masked in the keys, which may be case names."""
    if isinstance(notes, dict):
        return {masked_case_name(key): _with_masked_keys(each) for key, each in notes.items()}
    return notes
