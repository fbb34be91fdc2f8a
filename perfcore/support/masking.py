"""Masking what must not reach a log, a result or a page: secrets, and this machine's paths.

A *secret* is a value whose name says so: that of a variable, of an option, or of a key within either. Secrets
are masked in everything. Any other inherited variable is *private*, unless it is plainly harmless. Private
values are masked wherever the measured code or the user's own words could have brought them in.
"""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any
from urllib.parse import quote, unquote

MASK = "****"
_BRACKET = re.compile(r"[(\[]")
# Each ends a word, so that MAX_TOKENS and NUM_PASSES stay readable. PWD alone is the working folder.
_SECRET = (
    r"(?:KEY|TOKEN|SECRET|PASS(?:WORD|WD|PHRASE)?|CRED(?:ENTIAL)?S?|AUTH(?:ORIZATION)?"
    r"|_PAT|_PWD?|WEBHOOK|COOKIE)(?![A-Z])"
)
_VARIABLE = rf"\b(?=[A-Z0-9_]{{0,80}}?{_SECRET})[A-Z0-9_]{{1,100}}"
_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|["']?[^\s"'&]+)"""
# The value of a switch, such as FUSION_PASS=0, is no secret whatever its name.
_SWITCH = r"(?i:\d{1,2}|true|false|on|off|yes|no)"
# In any text, what follows the first group of one of these is a secret.
_WRITTEN = [
    re.compile(rf"""((["']){_VARIABLE}=)(?!=|{_SWITCH}(?:\2|\s+\w+=))(?:(?!\2).)+(?=\2)"""),
    re.compile(rf"""({_VARIABLE}=)(?!=|{_SWITCH}[:,;.)]?(?![^\s"'])){_VALUE}"""),
    re.compile(rf"((?:--|[?&])[\w-]{{0,40}}(?:{_SECRET}|SIG|SIGNATURE)=){_VALUE}", re.IGNORECASE),
    re.compile(r"(://)[^/\s]+(?=@)"),
]
_OPTION = rf"(?i:--[\w-]{{0,40}}{_SECRET}[\w-]*)"
# In a variable's value or a command line, so is this. In source code it would be a keyword argument.
_LABELLED = re.compile(
    rf"""({_OPTION}\s+(?!-)|(?i:\b(?:[\w.-]{{0,40}}{_SECRET}|PWD)["']?\s*[=:]\s*|\bBearer\s+))"""
    rf"""(?!=|{_SWITCH}\b)("[^"]*"|'[^']*'|[^\s"';&,]+)"""
)
_HARMLESS_NAME = re.compile(
    r"(?:LANG|LC_|TERM|COLORTERM|DEBIAN_|XDG_|GITHUB_|RUNNER_|CONDA_|PYENV_|PYTEST_|PYTHON|PERFCORE_|ASV_).*"
    r"|.*(?:PATH|FLAGS|VERSION|BRANCH|COMMIT|SHA)|USER|LOGNAME|HOSTNAME|EDITOR|PAGER|TZ|OLD|NEW|BENCH|TITLE"
)
# A number or a version, an absolute path, a short word, or anything too short to be worth keeping secret.
_HARMLESS_VALUE = re.compile(r"[\d.,%-]{0,12}|/[\w./ -]*|[a-z]{,10}|.{,7}")
# A shorter value would turn up by chance in any text.
_SHORTEST = 6

# Those of the sides and the arguments that this process has been given.
_given_variables: dict[tuple[str, str], None] = {}
# By the text that was shown for them, the values that were masked, in the order in which they came.
_masked_alike: dict[str, list[str]] = {}


def remember(variables: Mapping[str, str], arguments: Sequence[str] = ()) -> None:
    """Have the secrets among a side's variables and arguments masked from now on."""
    _given_variables.update(dict.fromkeys([*variables.items(), ("ARGUMENTS", shlex.join(arguments))]))
    _names_of_values.cache_clear()


def is_secret(variable: str) -> bool:
    return bool(re.search(_SECRET, variable.upper()))


def secrets_in(variables: Mapping[str, str]) -> list[str]:
    return sorted((text for text, _ in _secrets(tuple(variables.items()))), key=len, reverse=True)


def without_secrets(text: str, secrets: Iterable[str] = ()) -> str:
    """Mask the secrets given, those of this process and its sides, and any that the text spells out."""
    known = _secrets((*os.environ.items(), *_given_variables))
    for secret, shown in (*((each, MASK) for each in secrets), *known):
        text = text.replace(secret, shown)
    for pattern in _WRITTEN:
        text = pattern.sub(rf"\1{MASK}", text)
    return text


def without_private(text: str) -> str:
    """Mask the private values as well as the secrets."""
    for value, _ in _private(tuple(os.environ.items())):
        text = text.replace(value, MASK)
    return without_secrets(text)


def masked_data(data: Any) -> Any:
    """Return JSON's data without the secrets in its keys and strings."""
    if isinstance(data, dict):
        return {masked_data(key): masked_data(each) for key, each in data.items()}
    if isinstance(data, list | tuple):
        return list(map(masked_data, data))
    return without_secrets(data) if isinstance(data, str) and len(data) >= _SHORTEST else data


def masked_arguments(words: Sequence[str]) -> list[str]:
    follows_secret = (bool(re.fullmatch(_OPTION, before)) for before in ("", *words))
    return [
        MASK if is_value and not re.fullmatch(rf"-.*|{_SWITCH}", word) else without_private(word)
        for word, is_value in zip(words, follows_secret, strict=False)
    ]


def masked_parameter(text: str) -> str:
    """Return a case's parameter with $NAME in place of a variable's secret or private value.

    So two such cases keep two names, and each keeps its history when its secret is replaced.
    """
    for value, variable in _names_of_values():
        text = text.replace(value, f"${variable}")
    return text


def masked_case_name(name: str) -> str:
    """Return the name of a case with its parameters masked, which start at its first bracket."""
    bracket = _BRACKET.search(name)
    return name[: bracket.start()] + masked_parameter(name[bracket.start() :]) if bracket else name


def shown_value(variable: str, value: str) -> str:
    if value and is_secret(variable) and not re.fullmatch(_SWITCH, value):
        return MASK
    return without_secrets(_LABELLED.sub(rf"\1{MASK}", value))


def told_apart(variable: str, value: str, with_paths: bool = True) -> str:
    """Return what is shown of a variable's value, such that two values are never shown alike.

    Values that differ only in a secret are numbered as they come, since any digest would confirm a guess.
    """
    masked = shown_value(variable, value)
    shown = masked if with_paths else publishable(masked)
    if shown != masked:
        shown += f"#{_tag(masked)}"
    values = _masked_alike.setdefault(f"{variable}={shown}", [])
    if value not in values:
        values.append(value)
    return f"{shown}#{number + 1}" if (number := values.index(value)) else shown


def publishable(text: str) -> str:
    """Return the text without secrets, and with only the last part of each absolute path."""
    return re.sub(r"(?:file://|(?<![\w:/.)\]]))/(?:[^\s/'\"]+/)+", "", without_secrets(text))


@cache
def _tag(path: str) -> str:
    """Stored surveys have these tags in the names of their sides, so the function cannot change."""
    return hashlib.scrypt(os.fsencode(path), salt=b"perfcore", n=2**13, r=8, p=1, dklen=2).hex()


@lru_cache(maxsize=16)
def _secrets(variables: tuple[tuple[str, str], ...]) -> list[tuple[str, str]]:
    """Return each text that holds a secret, the longest first, with what is shown in its place."""
    secrets = (each for name, value in variables for each in _secrets_of(name, value))
    found = {spelling: shown for text, shown in secrets for spelling in _spellings(text)}
    long_enough = (each for each in found.items() if len(each[0]) >= _SHORTEST)
    return sorted(long_enough, key=lambda each: -len(each[0]))


def _secrets_of(name: str, value: str) -> Iterator[tuple[str, str]]:
    # The name of a file that holds a key is no secret.
    if is_secret(name) and not (value.startswith("/") and os.path.exists(value)):
        yield value, MASK
    for user, password in re.findall(r"://([^/\s:]*):?([^/\s]*)@", value):
        yield from ((password or user, MASK), (unquote(password), MASK))
    for label, secret in _LABELLED.findall(value):
        yield from ((label + secret, label + MASK), (secret.strip("\"'"), MASK))


@lru_cache(maxsize=4)
def _private(variables: tuple[tuple[str, str], ...]) -> list[tuple[str, str]]:
    """Return each private value, the longest first, with the name of its variable."""
    private = ((name, value) for name, value in sorted(variables) if not _is_harmless(name, value))
    found = [(spelling, name) for name, value in private for spelling in _spellings(value)]
    return sorted(found, key=lambda each: -len(each[0]))


def _spellings(value: str) -> list[str]:
    """Return the ways in which Python, pytest, JSON and an address write it, and each of its longer lines."""
    escaped = [repr(value)[1:-1], ascii(value)[1:-1], repr(os.fsencode(value))[2:-1], json.dumps(value)[1:-1]]
    escaped.append(value.encode("unicode_escape").decode())
    # A traceback may show the repr of a text that was escaped already.
    twice = (each.replace("\\", "\\\\") for each in escaped)
    lines = (line for line in map(str.strip, value.splitlines()) if len(line) >= 2 * _SHORTEST)
    return list(dict.fromkeys([value, *escaped, *twice, quote(os.fsencode(value), safe=""), *lines]))


def _is_harmless(name: str, value: str) -> bool:
    if _HARMLESS_NAME.fullmatch(name) or _HARMLESS_VALUE.fullmatch(value):
        return True
    return value in os.getcwd() or os.path.exists(value.partition(":")[0])


@cache
def _names_of_values() -> list[tuple[str, str]]:
    """It is cached until the next side is given, since a suite may have 100,000 cases."""
    variables = (*sorted(os.environ.items()), *_given_variables)
    secrets = ((text, each[0]) for each in variables for text, _ in _secrets((each,)))
    return sorted([*secrets, *_private(tuple(os.environ.items()))], key=lambda each: -len(each[0]))
