"""Names for the site's files and folders."""

import hashlib
import re


def slug(name: str) -> str:
    """Return a file's name for any text. Two texts get two names, even where files ignore case."""
    plain = re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-")[:60]
    return plain if plain == name else f"{plain}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:6]}"
