"""What must not reach a log, a result or a page."""

import re


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]+@", "****@", text)


def publishable(text: str) -> str:
    """Results get published, so an absolute path keeps only its last part."""
    return re.sub(r"(?:file://|(?<![\w:/.]))/(?:[^\s/'\"]+/)+", "", without_credentials(text))
