"""What must not reach a log, a result or a page."""

import re
import shlex
from contextlib import suppress


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]+@", "****@", text)


def is_secret(variable: str) -> bool:
    return bool(re.search("KEY|TOKEN|SECRET|PASS|CRED", variable))


def without_secrets(terms: str) -> str:
    """Of a side, as the user wrote them."""
    # A path may stand alone with an apostrophe in it, and then sets no variable.
    with suppress(ValueError):
        settings = [term.partition("=") for term in shlex.split(terms)]
        if any(value and is_secret(name) for name, _, value in settings):
            shown = (
                name + sign + ("****" if value and is_secret(name) else value)
                for name, sign, value in settings
            )
            terms = " ".join(shlex.quote(term) if " " in term else term for term in shown)
    return without_credentials(terms)


def publishable(text: str) -> str:
    """Results get published, so an absolute path keeps only its last part."""
    return re.sub(r"(?:file://|(?<![\w:/.]))/(?:[^\s/'\"]+/)+", "", without_credentials(text))
