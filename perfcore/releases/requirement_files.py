"""pip's requirements files, as far as they name packages."""

import codecs
import re
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from perfcore.errors import PerfcoreError
from perfcore.redaction import without_credentials

_LARGEST = 10_000_000


def read_requirements(word: str | Path, including: tuple[Path, ...] = ()) -> list[Requirement]:
    path = Path(word).expanduser().resolve()
    if path in including:
        raise PerfcoreError(f"{path} includes itself. Take that -r line out.")
    try:
        with path.open("rb") as stream:
            data = stream.read(_LARGEST)
    except OSError as error:
        raise PerfcoreError(f"{word} cannot be read: {error.strerror}. Give a requirements file.") from None
    # PowerShell writes `pip freeze > FILE` in UTF-16.
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = re.sub(r"\\\r?\n", " ", data.decode("utf-16" if wide else "utf-8-sig", "replace"))
    found = []
    for line in filter(
        None, (re.sub(r"(^|\s)#.*|\s--hash[= ]\S+", "", each).strip() for each in text.splitlines())
    ):
        if nested := re.fullmatch(r"(?:-r|--requirement)[= ]*(.+)", line):
            found += read_requirements(path.parent / nested[1], (*including, path))
            continue
        try:
            found.append(Requirement(line))
        except InvalidRequirement:
            raise PerfcoreError(
                f"{word} has a line that names no package: {without_credentials(line[:100])!r}. Take it out; "
                "an index goes in index=URL, and code of your own in project=DIR."
            ) from None
    return found
