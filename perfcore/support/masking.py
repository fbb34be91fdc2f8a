"""Masking secrets and local paths, so that they do not reach a log, a result or a page.

A *secret* is a value whose name marks it as one, such as API_TOKEN. The name may belong to a variable, an
option, or a key inside either. Secrets are masked everywhere.

Any other inherited environment variable is *private*, unless it is clearly harmless. Private values are
masked in any text that comes from the measured code or from the user's input.
"""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any
from urllib.parse import quote, unquote

MASK = "****"
_BRACKET = re.compile(r"[(\[]")
# Each keyword must end a word, so that MAX_TOKENS and NUM_PASSES stay readable. PWD alone is the working
# folder, not a password.
_SECRET = (
    r"(?:KEY|TOKEN|SECRET|PASS(?:WORD|WD|PHRASE)?|CRED(?:ENTIAL)?S?|AUTH(?:ORIZATION)?"
    r"|_PAT|_PWD?|WEBHOOK|COOKIE)(?![A-Z])"
)
_VARIABLE = rf"\b(?=[A-Z0-9_]{{0,80}}?{_SECRET})[A-Z0-9_]{{1,100}}"
_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|["']?[^\s"'&]+)"""
# An on/off value, as in FUSION_PASS=0, is not a secret, whatever the variable is called.
_ON_OFF_VALUE = r"(?i:\d{1,2}|true|false|on|off|yes|no)"
# These patterns apply to any text. The part of a match after its first group is a secret.
_SECRET_PATTERNS = [
    re.compile(rf"""((["']){_VARIABLE}=)(?!=|{_ON_OFF_VALUE}(?:\2|\s+\w+=))(?:(?!\2).)+(?=\2)"""),
    re.compile(rf"""({_VARIABLE}=)(?!=|{_ON_OFF_VALUE}[:,;.)]?(?![^\s"'])){_VALUE}"""),
    re.compile(rf"((?:--|[?&])[\w-]{{0,40}}(?:{_SECRET}|SIG|SIGNATURE)=){_VALUE}", re.IGNORECASE),
    re.compile(r"(://)[^/\s]+(?=@)"),
]
_OPTION = rf"(?i:--[\w-]{{0,40}}{_SECRET}[\w-]*)"
# This pattern applies only to a variable's value or a command line. In source code, it would match keyword
# arguments.
_LABELLED = re.compile(
    rf"""({_OPTION}\s+(?!-)|(?i:\b(?:[\w.-]{{0,40}}{_SECRET}|PWD)["']?\s*[=:]\s*|\bBearer\s+))"""
    rf"""(?!=|{_ON_OFF_VALUE}\b)("[^"]*"|'[^']*'|[^\s"';&,]+)"""
)
_HARMLESS_NAME = re.compile(
    r"(?:LANG|LC_|TERM|COLORTERM|DEBIAN_|XDG_|GITHUB_|RUNNER_|CONDA_|PYENV_|PYTEST_|PYTHON|PERFCORE_|ASV_).*"
    r"|.*(?:PATH|FLAGS|VERSION|BRANCH|COMMIT|SHA)|USER|LOGNAME|HOSTNAME|EDITOR|PAGER|TZ|OLD|NEW|BENCH|TITLE"
)
# A number or a version, an absolute path, a short word, or anything too short to be worth keeping secret.
_HARMLESS_VALUE = re.compile(r"[\d.,%-]{0,12}|/[\w./ -]*|[a-z]{,10}|.{,7}")
# Shorter secrets are not searched for, because they would match ordinary text by chance.
_SHORTEST = 6

# The variables and arguments of the sides that this process has been given, as an ordered set.
_given_variables: dict[tuple[str, str], None] = {}
# For each masked text, the different values that were shown as that text, in order of first appearance.
_values_by_shown_text: dict[str, list[str]] = {}


def remember(variables: Mapping[str, str], arguments: Sequence[str] = ()) -> None:
    """Register a side's variables and arguments, so that their secrets are masked from now on."""
    _given_variables.update(dict.fromkeys([*variables.items(), ("ARGUMENTS", shlex.join(arguments))]))
    _names_of_values.cache_clear()


def is_secret(variable: str) -> bool:
    return bool(re.search(_SECRET, variable.upper()))


def secrets_in(variables: Mapping[str, str]) -> list[str]:
    return sorted((text for text, _ in _secrets(tuple(variables.items()))), key=len, reverse=True)


def without_secrets(text: str, secrets: Iterable[str] = ()) -> str:
    """Return the text with its secrets masked.

    This covers the given `secrets`, the secrets in the environment and in registered sides, and anything in
    the text that looks like a secret, such as TOKEN=value.
    """
    known = _secrets((*os.environ.items(), *_given_variables))
    for secret, shown in (*((each, MASK) for each in secrets), *known):
        text = text.replace(secret, shown)
    for pattern in _SECRET_PATTERNS:
        text = pattern.sub(rf"\1{MASK}", text)
    return text


def without_private(text: str) -> str:
    """Return the text with both secrets and private environment values masked."""
    for value, _ in _private(tuple(os.environ.items())):
        text = text.replace(value, MASK)
    return without_secrets(text)


def masked_data(data: Any) -> Any:
    """Return a copy of JSON data with the secrets in its keys and strings masked."""
    if isinstance(data, dict):
        return {masked_data(key): masked_data(each) for key, each in data.items()}
    if isinstance(data, list | tuple):
        return list(map(masked_data, data))
    return without_secrets(data) if isinstance(data, str) and len(data) >= _SHORTEST else data


def masked_arguments(words: Sequence[str]) -> list[str]:
    """Return command-line arguments with private values and the values of secret options masked."""
    masked = []
    for previous, word in pairwise(["", *words]):
        is_secret_value = re.fullmatch(_OPTION, previous) and not re.fullmatch(rf"-.*|{_ON_OFF_VALUE}", word)
        masked.append(MASK if is_secret_value else without_private(word))
    return masked


def masked_parameter(text: str) -> str:
    """Return a case's parameter, with the value of any secret or private variable replaced by $NAME.

    The parameter is part of the case's name. A fixed mask such as **** would give the same name to cases that
    use different variables. $NAME avoids that. It also stays the same when the variable's value changes, so
    the case's earlier results are still found under its name.
    """
    for value, variable in _names_of_values():
        text = text.replace(value, f"${variable}")
    return text


def masked_case_name(name: str) -> str:
    """Return a case's name with its parameters masked. The parameters start at the first bracket."""
    bracket = _BRACKET.search(name)
    return name[: bracket.start()] + masked_parameter(name[bracket.start() :]) if bracket else name


def shown_value(variable: str, value: str) -> str:
    if value and is_secret(variable) and not re.fullmatch(_ON_OFF_VALUE, value):
        return MASK
    return without_secrets(_LABELLED.sub(rf"\1{MASK}", value))


def distinct_masked_value(variable: str, value: str, with_paths: bool = True) -> str:
    """Return a variable's value masked for display, with a suffix that keeps different values distinct.

    Values that differ only in a secret are numbered in order of appearance. A hash is not used for those,
    because it would let someone confirm a guess of the secret.
    """
    masked = shown_value(variable, value)
    shown = masked if with_paths else publishable(masked)
    if shown != masked:
        shown += f"#{_tag(masked)}"
    values = _values_by_shown_text.setdefault(f"{variable}={shown}", [])
    if value not in values:
        values.append(value)
    position = values.index(value)
    return f"{shown}#{position + 1}" if position else shown


def publishable(text: str) -> str:
    """Return the text with secrets masked, and each absolute path cut to its last component."""
    return re.sub(r"(?:file://|(?<![\w:/.)\]]))/(?:[^\s/'\"]+/)+", "", without_secrets(text))


@cache
def _tag(path: str) -> str:
    """Return a short hash of a path.

    The algorithm must not change, because the hash is part of the names of sides in stored results.
    """
    return hashlib.scrypt(os.fsencode(path), salt=b"perfcore", n=2**13, r=8, p=1, dklen=2).hex()


@lru_cache(maxsize=16)
def _secrets(variables: tuple[tuple[str, str], ...]) -> list[tuple[str, str]]:
    """Return (text, replacement) pairs for every secret in the variables, the longest text first."""
    secrets = (each for name, value in variables for each in _secrets_of(name, value))
    found = {spelling: shown for text, shown in secrets for spelling in _spellings(text)}
    long_enough = (each for each in found.items() if len(each[0]) >= _SHORTEST)
    return sorted(long_enough, key=lambda each: -len(each[0]))


def _secrets_of(name: str, value: str) -> Iterator[tuple[str, str]]:
    # The path of a key file is not itself a secret.
    if is_secret(name) and not (value.startswith("/") and os.path.exists(value)):
        yield value, MASK
    for user, password in re.findall(r"://([^/\s:]*):?([^/\s]*)@", value):
        yield password or user, MASK
        yield unquote(password), MASK
    for label, secret in _LABELLED.findall(value):
        yield label + secret, label + MASK
        yield secret.strip("\"'"), MASK


@lru_cache(maxsize=4)
def _private(variables: tuple[tuple[str, str], ...]) -> list[tuple[str, str]]:
    """Return (value, variable name) pairs for every private value, the longest value first."""
    private = ((name, value) for name, value in sorted(variables) if not _is_harmless(name, value))
    found = [(spelling, name) for name, value in private for spelling in _spellings(value)]
    return sorted(found, key=lambda each: -len(each[0]))


def _spellings(value: str) -> list[str]:
    """Return the forms in which a value may appear in output, so that all of them can be masked.

    The forms are the value itself, and its escaped versions in Python, pytest, JSON and URLs. Each line of a
    multi-line value is included too, unless the line is short.
    """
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
    """Return (value, variable name) pairs for every secret and private value, the longest value first.

    The result is cached until the next side is registered, because a suite may have 100,000 cases.
    """
    variables = (*sorted(os.environ.items()), *_given_variables)
    secrets = ((text, each[0]) for each in variables for text, _ in _secrets((each,)))
    return sorted([*secrets, *_private(tuple(os.environ.items()))], key=lambda each: -len(each[0]))
