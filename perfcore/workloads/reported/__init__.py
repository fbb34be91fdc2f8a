"""Slowdowns that users have reported, each reproduced in a few lines.

Every file in this folder whose name starts with a framework's prefix (`tf_`, `torch_` or `jax_`) is a case.
The file has a docstring with `Key: value` fields, a `setup()` that returns the step to time, and an
`expected()` that returns the step's correct answer. See README.md in this folder.
"""

from __future__ import annotations

import re
from pathlib import Path

from perfcore.workloads.declaration import FRAMEWORK_OF_PREFIX, Mode, Operation
from perfcore.workloads.needs import Package


def header_of(file: Path) -> dict[str, str]:
    """Return the `Key: value` fields of a case file's docstring, with its first line as `Title`.

    The file is read as text, and is not imported.
    """
    docstring = file.read_text(encoding="utf-8-sig", errors="replace").partition('"""')[2].partition('"""')[0]
    title, _, rest = docstring.strip().partition("\n")
    fields = [("Title", title), *re.findall(r"^(\w+):(.*(?:\n[ \t]+\S.*)*)", rest, re.MULTILINE)]
    return {key.capitalize(): " ".join(value.split()) for key, value in fields}


def _operation(file: Path) -> Operation:
    header, prefix = header_of(file), file.stem.partition("_")[0]
    needs = (Package(FRAMEWORK_OF_PREFIX[prefix], header.get("Since", "")),)
    mode = Mode(f"{prefix}_reported", f"{file.stem}.setup", needs)
    title = header["Title"].rstrip(".")
    return Operation(
        file.stem, "ReportedTask", "1", ("small",), (mode,), file=file.name, title=title, cpu_only=True
    )


OPERATIONS = tuple(
    _operation(file)
    for prefix in FRAMEWORK_OF_PREFIX
    for file in sorted(Path(__file__).parent.glob(f"{prefix}_*.py"))
)
