"""Masking what must not reach a log, a result or a page: secrets, and this machine's paths."""

import os
import re
from collections.abc import Iterable, Mapping
from urllib.parse import unquote

_MASK = "****"
# At the end of a word, so that MAX_TOKENS and NUM_PASSES stay readable.
_SECRET = r"(?:KEY|TOKEN|SECRET|PASS(?:WORD|WD|PHRASE)?|CRED(?:ENTIAL)?S?|AUTH(?:ORIZATION)?|_PAT)(?![A-Z])"
_VARIABLE = rf"\b(?=[A-Z0-9_]{{0,80}}?{_SECRET})[A-Z0-9_]{{1,100}}"
_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|["']?[^\s"'&]+)"""
_WRITTEN = [
    re.compile(rf"""((["']){_VARIABLE}=)(?!=)(?:(?!\2).)+(?=\2)"""),
    re.compile(rf"({_VARIABLE}=)(?!=){_VALUE}"),
    re.compile(rf"((?:--|[?&])[\w-]{{0,40}}(?:{_SECRET}|SIG|SIGNATURE)=){_VALUE}", re.IGNORECASE),
    re.compile(r"(://)[^/\s]+(?=@)"),
]
# A shorter value would turn up by chance in any text.
_SHORTEST = 6


def is_secret(variable: str) -> bool:
    return bool(re.search(_SECRET, variable.upper()))


def secrets_in(variables: Mapping[str, str]) -> list[str]:
    """The secrets among these variables: values whose names say so, and the password of any address."""
    found = [value for name, value in variables.items() if is_secret(name)]
    for user, password in re.findall(r"://([^/\s:]*):?([^/\s]*)@", " ".join(variables.values())):
        found += [password or user, unquote(password)]
    return sorted({each for each in found if len(each) >= _SHORTEST}, key=len, reverse=True)


def without_secrets(text: str, secrets: Iterable[str] = ()) -> str:
    """Masks the secrets given, those in this process's variables, and any that the text spells out."""
    for secret in (*secrets, *secrets_in(os.environ)):
        text = text.replace(secret, _MASK)
    for pattern in _WRITTEN:
        text = pattern.sub(rf"\1{_MASK}", text)
    return text


def shown_value(variable: str, value: str) -> str:
    return _MASK if value and is_secret(variable) else without_secrets(value)


def publishable(text: str) -> str:
    """The text without secrets, and with only the last part of each absolute path."""
    return re.sub(r"(?:file://|(?<![\w:/.]))/(?:[^\s/'\"]+/)+", "", without_secrets(text))
