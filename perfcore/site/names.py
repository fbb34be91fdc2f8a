"""Names for the site's files and folders."""

import hashlib
import re


def slug(name: str) -> str:
    """Return a safe file name for any text.

    A hash is appended if the text had to change, so names stay distinct, even on case-insensitive systems.
    """
    plain = re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-")[:60]
    if plain == name:
        return plain
    return f"{plain}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:6]}"
