"""asv's documents without secrets, whether they are about to be written or were written by anyone before.

asv makes an environment's name of its requirements and then its variables, each name joined to its value.
"""

import re
from collections.abc import Mapping
from typing import Any

from perfcore.results.notes import KEY
from perfcore.support.masking import (
    MASK,
    masked_case_name,
    masked_parameter,
    secrets_in,
    shown_value,
    told_apart,
    without_secrets,
)

_Document = dict[str, Any]
# What asv puts in a file's name in place of the mask.
_MASK_IN_A_NAME = "_" * len(MASK)


def masked_result(document: _Document, known_names: dict[str, str] | None = None) -> _Document:
    """Return a result file with its environment's name, its settings and its cases masked.

    Whoever masks many files passes the same `known_names`, so that each environment is masked only once.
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
    """Return the name without secrets. A file may have masked its variables already, and not its name."""
    variables = {key: str(value) for key, value in (document.get("env_vars") or {}).items()}
    ordered = sorted(variables)
    parts = re.fullmatch("(.*?)" + "".join(f"-{re.escape(key)}(.*?)" for key in ordered), name, re.DOTALL)
    if parts and ordered:
        values = zip(ordered, parts.groups()[1:], strict=True)
        name = parts[1] + "".join(f"-{key}{_in_a_name(key, part, variables[key])}" for key, part in values)
    requirements = " ".join(f"{key} {value}" for key, value in (document.get("requirements") or {}).items())
    masked = without_secrets(name, secrets_in(variables | {"": requirements}))
    return name if masked == name else masked.replace(MASK, _MASK_IN_A_NAME)


def masked_listing(benchmark: _Document) -> _Document:
    """Return an entry of benchmarks.json with its name and parameters masked."""
    return benchmark | {
        "name": masked_case_name(benchmark["name"]),
        "params": _masked_axes(benchmark.get("params") or []),
    }


def _in_a_name(variable: str, part: str, stored: str) -> str:
    shown = shown_value(variable, stored)
    if MASK not in shown or _MASK_IN_A_NAME in part:
        return part
    # The stored value may be masked, so it is the name's own part that tells two secrets apart.
    number = told_apart(f"{variable}_SECRET", part).removeprefix(MASK)
    return re.sub(r'[<>:"/\\^|?*\x00-\x1f]', "_", shown) + number


def _masked_setting(value: Any) -> Any:
    return without_secrets(value) if isinstance(value, str) and "://" in value else value


def _masked_axes(axes: Any) -> Any:
    return axes and [[masked_parameter(str(each)) for each in axis] for axis in axes]


def _with_masked_keys(notes: Any) -> Any:
    """perfcore's notes have the names of cases as keys, at several depths."""
    if isinstance(notes, dict):
        return {masked_case_name(key): _with_masked_keys(each) for key, each in notes.items()}
    return notes
