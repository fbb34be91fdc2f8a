"""Parsing one term of a side's command-line description, such as `numpy==1.26` or `threads=4`."""

import difflib
import os
import re
import shlex
import sys
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from perfcore.environments import conda_locks
from perfcore.environments.conda_files import SUFFIXES, read_conda_file
from perfcore.environments.locks import lock_in
from perfcore.environments.own import interpreter_at
from perfcore.environments.references import ARCHIVES, Reference, reference_in
from perfcore.environments.requirement_files import (
    LARGEST_FILE,
    RequirementSet,
    read_requirements,
    requirement_in,
)
from perfcore.environments.versioned_paths import VersionedPath
from perfcore.releases.catalogue import catalogue, release_near, releases_named, releases_of
from perfcore.releases.frameworks import SPELLINGS, build_here, package_named
from perfcore.subjects.scripts import has_script_suffix
from perfcore.support.errors import PerfcoreError, nearest
from perfcore.worker.system import usable_cores
from perfcore.workloads import cases

_WORDS = ("baseline", "current", "all")
# The pip options that can be used as terms. Each takes a value.
PIP_OPTIONS = (
    "-e",
    "--editable",
    "-r",
    "--requirement",
    "-c",
    "--constraint",
    "-f",
    "--find-links",
    "--extra-index-url",
)
_VERSION = r"\d+(?:\.\d+)*(?:\.?(?:a|b|rc|dev|post)\d+)?(?:\+[\w.]+)?"
_RELEASE = re.compile(rf"({'|'.join(SPELLINGS)})[-_@:]?v?({_VERSION}|all|latest|nightly)(-gpu)?")


def names_release(word: str) -> bool:
    return word.lower() in _WORDS or bool(_RELEASE.fullmatch(word.lower()))


def meaning_of(term: str) -> dict[str, Any]:
    """Parse one item of a side's description, such as `numpy==1.26`, into the fields that it sets.

    For example, `threads=4` sets the field `threads`. Other keys of the returned dict include
    `sources`, `packages`, `files`, `lock` and `variables`.
    """
    if setting := re.fullmatch(r"(\w+)=(?!=)(.*)", term, re.DOTALL):
        key, value = setting.groups()
        if key == "requirements":
            return _in_file(VersionedPath.named(value))
        return {"variables": {key: value}} if key.isupper() else {key: _setting(key, value)}
    if (option := re.fullmatch(r"([a-z-]+)[ =](.+)", term)) and option[1] in PIP_OPTIONS:
        return _option(*option.groups())
    if term.lower() == "current":
        return {"sources": [Path(sys.executable)]}
    if has_script_suffix(term) and re.fullmatch(r"[^=<>@]+", term) and not is_environment(term):
        raise PerfcoreError(
            f"{term} is a script, where a side was expected. Give both sides first, and then the script. "
            f"To compare your edit in an environment of your own, write HEAD {term} --with ./venv. "
            f"Write script={term} for one side's own script, or '{term}>=0' for a package of that name."
        )
    if not _RELEASE.fullmatch(term.lower()) and (reference := _reference(term)):
        return {"packages": RequirementSet(references=(reference,))}
    if ("/" in term and "://" not in term) or (term.startswith(".") and is_environment(term)):
        return {"sources": [interpreter_at(term)]}
    if release := _RELEASE.fullmatch(term.lower()):
        framework, version, on_gpu = release.groups()
        device = {"device": "gpu"} if on_gpu else {}
        return _framework_version(package_named(framework), version) | device
    # A typo in a release's name must not install an unrelated package of that name.
    if difflib.get_close_matches(word := term.lower(), _WORDS, cutoff=0.8):
        device = {"device": "gpu"} if word.endswith("-gpu") else {}
        return {"sources": releases_named(word.removesuffix("-gpu"))} | device
    _refuse_ambiguous(term)
    requirement = requirement_in(term)
    if requirement is None or requirement.url:
        raise PerfcoreError(
            f"{term[:100]!r} is not a release, a path, a pip requirement or a setting. "
            "Write tensorflow-2.3, ./venv, numpy==1.17.0 or threads=4, for example, with no space inside."
        )
    requirement.name = package_named(requirement.name)
    return _package(canonicalize_name(requirement.name), str(requirement))


def _package(name: str, requirement: str) -> dict[str, Any]:
    """Return the settings of a side that follow from a pip requirement such as `numpy==1.26`.

    The entry "named" is `{requirement: name}`. The package's name is needed later, to choose a CPU
    or GPU build.
    """
    return {"packages": RequirementSet((requirement,)), "named": {requirement: name}}


def _in_file(file: VersionedPath) -> dict[str, Any]:
    """Read a lock, conda environment or requirements file, as {"lock": ...} or {"files": ...}."""
    try:
        text = file.read_text(LARGEST_FILE)
    except PerfcoreError as error:
        raise error.with_context("", " Give a requirements file or a lock.") from None
    if file.path.name in conda_locks.USUAL_NAMES or re.search(conda_locks.SIGN, text):
        return {"lock": conda_locks.read_conda_lock(file)}
    lock = read_conda_file(file) if file.path.suffix.lower() in SUFFIXES else lock_in(text, file)
    if lock:
        return {"lock": lock}
    if file.path.name in ("pyproject.toml", "setup.py", "Pipfile"):
        raise PerfcoreError(
            f"{file} is not a lock file. Give the lock beside it, or name its folder with project=."
        )
    return {"files": read_requirements(text, file, file.parent / os.getcwd())}


def _option(name: str, value: str) -> dict[str, Any]:
    if name in ("-r", "--requirement"):
        return _in_file(VersionedPath.named(value))
    file = VersionedPath(Path.cwd(), None) / "the side"
    if name in ("-c", "--constraint"):
        file = VersionedPath.named(value)
        value = file.path.name
    return {"packages": read_requirements(f"{name} {shlex.quote(value)}", file)}


def _reference(term: str) -> Reference | None:
    """Parse a term that is the URL or path of a package.

    Return None for any other term, including the path of a virtual environment or an interpreter.
    """
    if is_environment(os.path.expanduser(term)) or (
        re.search(r"/python[\d.]*$", term) and os.path.isfile(term)
    ):
        return None
    found = reference_in(term, VersionedPath(Path.cwd()))
    if not (found and isinstance(path := found.location, VersionedPath)):
        return found
    if path.is_dir() and any((path / name).exists() for name in ("pyproject.toml", "setup.py")):
        return found
    if path.exists() and path.path.name.endswith(ARCHIVES):
        return found
    if found.name or term.endswith(ARCHIVES) or term.startswith("file:"):
        raise PerfcoreError(
            f"{term[:200]} names no package: {path} is neither an archive nor a project's folder. "
            "Write NAME==VERSION for a version, and git+ssh://USER@HOST/PATH for a repository."
        )
    return None


def _framework_version(framework: str, version: str) -> dict[str, Any]:
    """Parse a side written like `torch-2.1`, and return the fields that it sets.

    If perfcore's catalogue has a matching framework release, that release is selected. Otherwise
    the text becomes a `framework==version` requirement.
    """
    if version in ("latest", "nightly"):
        return {"sources": [f"{framework}-{version}"]}
    if re.fullmatch(r"\d+(\.\d+)?", version) and f"{framework}-{version}" not in catalogue():
        known = [each.name for each in releases_of(framework) if each.version.startswith(f"{version}.")]
        if known:
            raise PerfcoreError(f"{framework}-{version} could be any of {', '.join(known)}. Choose one.")
    if re.fullmatch(r"all|\d+(\.\d+)?", version):
        return {"sources": releases_named(f"{framework}-{version}")}
    minor = release_near(framework, re.split(r"[^\d.]", version)[0])
    if minor and version == minor.version:
        return {"sources": [minor]}
    return _package(framework, f"{build_here(minor.distribution) if minor else framework}=={version}")


def _refuse_ambiguous(term: str) -> None:
    """Raise an error if `term` could be a package name, but probably means something else.

    For example, `2.3` is probably a version, and `requirements.txt` is probably a file.
    """
    if re.fullmatch(rf"v?{_VERSION}", term):
        raise PerfcoreError(
            f"{term} is a version without a name. Write tensorflow-{term} or torch-{term} for a "
            f"release, or NAME=={term} for any package."
        )
    if versioned := re.fullmatch(r"([\w-]+)-(\d[\w.+]*|all|latest|nightly)", term):
        pinned = f" For a package, write {versioned[1]}=={versioned[2]}." if versioned[2][0].isdigit() else ""
        raise PerfcoreError(f"There is no release named {term!r}. {nearest(term, catalogue())}{pinned}")
    if is_environment(term):
        choice = f"./{term} for the environment in that folder"
    elif re.fullmatch(r"[\w.-]+\.(txt|in|lock|toml|ya?ml)", term):
        choice = f"requirements={term} for a file of requirements"
    else:
        return
    raise PerfcoreError(f"{term} is ambiguous. Write {choice}, or '{term}>=0' for a package so named.")


def is_environment(word: str) -> bool:
    return os.path.exists(os.path.join(word, "bin", "python"))


def _setting(key: str, value: str) -> Any:
    modes = sorted({case.mode.name for case in cases().values()})
    cores = len(usable_cores())
    readers: dict[str, tuple[Callable[[str], Any], str]] = {
        "python": (_matching(r"3\.([7-9]|[1-9]\d)"), "Give a minor version from 3.7 on, as in python=3.11."),
        "asof": (date.fromisoformat, "Give a date, as in asof=2020-08-01."),
        "mode": (_matching("|".join(modes)), nearest(value, modes)),
        "device": (_matching("cpu|gpu"), "Choose cpu or gpu."),
        "threads": (_thread_count, f"Give all, or a number from 1 to {cores}, the cores that are available."),
        "seed": (_within(0, 2**31), "Give a whole number, 0 or more."),
        "commit": (_matching(".+"), "Give a revision, as in commit=HEAD~1."),
        "index": (_matching(r"(https?|file)://\S+"), "Give the address of a package index, with its scheme."),
        "project": (_folder, "Give the folder of your project, as in project=."),
        "groups": (_names, "Give dependency groups or extras, as in groups=test,bench."),
        "args": (shlex.split, 'Quote the arguments as for a shell, as in args="--workers 2".'),
        "script": (_matching(".+"), "Give a file, as in script=tf1/train.py."),
    }
    if key not in readers:
        raise PerfcoreError(
            f"A side has no setting {key}=. Its settings are {', '.join(readers)}, requirements. "
            f"For a package, write {key}==VERSION. For an environment variable, use upper case."
        )
    read, remedy = readers[key]
    try:
        return read(value)
    except ValueError:
        raise PerfcoreError(f"{key}={value} is not valid. {remedy}") from None


def _matching(pattern: str) -> Callable[[str], str]:
    def read(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(value)
        return value

    return read


def _names(value: str) -> tuple[str, ...]:
    return tuple(canonicalize_name(each, validate=True) for each in value.split(","))


def _folder(value: str) -> Path:
    folder = Path(os.path.expanduser(value)).resolve()
    if not (value and folder.is_dir()):
        raise ValueError(value)
    return folder


def _thread_count(value: str) -> int | str:
    return value if value == "all" else _within(1, len(usable_cores()))(value)


def _within(least: int, most: int) -> Callable[[str], int]:
    def read(value: str) -> int:
        if not least <= int(value) <= most:
            raise ValueError(value)
        return int(value)

    return read
