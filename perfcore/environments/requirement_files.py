"""Requirements files: our own locks, and pip's as far as they name packages."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from perfcore.support.errors import PerfcoreError
from perfcore.support.files import read_limited
from perfcore.support.masking import without_secrets

_LARGEST = 1_000_000
_MOST_FILES = 100
_LONGEST = 2000
_COMMENT_OR_HASH = re.compile(r"(^|\s)#.*|\s--hash[= ]\S+")


def parse_pins(text: str) -> dict[str, str]:
    """The versions in a lock of `name==version` lines."""
    lines = (line.strip() for line in text.splitlines())
    pins = (line.partition("==") for line in lines if line and not line.startswith("#"))
    return {name: version for name, _, version in pins}


def format_pins(pins: Mapping[str, str]) -> str:
    return "".join(f"{name}=={version}\n" for name, version in sorted(pins.items()))


def requirement_in(text: str) -> Requirement | None:
    """The requirement, if the text is one. A line break in its address would start an option of uv's."""
    try:
        return Requirement(text) if len(text) <= _LONGEST and text.replace("\t", " ").isprintable() else None
    except (InvalidRequirement, RecursionError):
        return None


def read_requirements(word: str | Path) -> list[Requirement]:
    return list(_requirements(Path(word).expanduser().resolve(), []))


def _requirements(path: Path, seen: list[Path]) -> Iterator[Requirement]:
    if path in seen:
        return
    seen.append(path)
    if len(seen) > _MOST_FILES:
        raise PerfcoreError(f"{seen[0]} includes more than {_MOST_FILES} files. Merge them.")
    for line in _lines(path):
        if nested := re.fullmatch(r"(?:-r|--requirement)[= ]*([^\0]+)", line):
            yield from _requirements((path.parent / nested[1].strip("\"'")).resolve(), seen)
        elif requirement := requirement_in(line):
            yield requirement
        else:
            raise PerfcoreError(
                f"{path} has a line that names no package: {without_secrets(line)[:100]!r}. Take it out; "
                "an index goes in index=URL, and code of your own in project=DIR."
            )


def _lines(path: Path) -> Iterator[str]:
    try:
        data = read_limited(path, _LARGEST)
    except OSError as error:
        raise PerfcoreError(f"{path} cannot be read: {error.strerror}. Give a requirements file.") from None
    # PowerShell writes `pip freeze > FILE` in UTF-16.
    text = re.sub(r"\\\r?\n", " ", data.decode(json.detect_encoding(data), "replace"))
    for line in text.splitlines():
        if bare := _COMMENT_OR_HASH.sub("", line).strip():
            yield bare
