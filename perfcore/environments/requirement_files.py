"""Reading pip's requirements files, and reading and writing perfcore's own locks."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from perfcore.environments.pins import ExactPin
from perfcore.environments.places import Places
from perfcore.environments.references import LONGEST_REQUIREMENT, Reference, reference_in
from perfcore.environments.versioned_paths import VersionedPath
from perfcore.support.errors import PerfcoreError
from perfcore.support.masking import without_secrets
from perfcore.support.progress import warn

LARGEST_FILE = 30_000_000
MOST_PACKAGES = 5000
_MOST_FILES = 100
_COMMENT = re.compile(r"(?:^|\s)#.*")
_HASH = re.compile(r"\s--hash[= ]\s*(\w+:\w+)")
_OPTION = re.compile(r"(--[a-z-]+|-[a-z])(?:\s*=|\s*)(.*)")
_LONG_OPTION_NAMES = {
    "-r": "--requirement",
    "-c": "--constraint",
    "-e": "--editable",
    "-i": "--index-url",
    "-f": "--find-links",
}
# These options change how pip works, but not which packages a side gets.
_IGNORED_OPTIONS = ("--require-hashes", "--use-feature", "--prefer-binary")


@dataclass(frozen=True)
class RequirementSet:
    """The contents of a requirements file.

    A package may appear several times, with different environment markers. `constraints` holds
    version constraints and any --only-binary or --no-binary options. `pins` holds the requirements
    that had a --hash option.
    """

    requirements: tuple[str, ...] = ()
    references: tuple[Reference, ...] = ()
    constraints: tuple[str, ...] = ()
    pins: tuple[ExactPin, ...] = ()
    places: Places = field(default_factory=Places)

    def __add__(self, later: "RequirementSet") -> "RequirementSet":
        return RequirementSet(**{name: value + getattr(later, name) for name, value in vars(self).items()})

    def names(self) -> set[str]:
        return {*map(name_of, self.requirements), *(each.name for each in self.references if each.name)}

    def completed_by(self, later: "RequirementSet") -> "RequirementSet":
        """Return both sets merged. For a package that both name, `later` wins unless it gives only the name.

        For example, `numpy` in `later` does not replace `numpy==1.26` in this set.
        """
        named = set(map(_without_cpu_suffix, self.names()))
        more = (
            each for each in later.requirements if _without_cpu_suffix(canonicalize_name(each)) not in named
        )
        return self.overridden_by(replace(later, requirements=tuple(more)))

    def overridden_by(self, later: "RequirementSet") -> "RequirementSet":
        """Return both sets merged. For a package that both name, `later` wins."""
        named = set(map(_without_cpu_suffix, later.names()))
        requirements = tuple(
            each for each in self.requirements if _without_cpu_suffix(name_of(each)) not in named
        )
        references = tuple(each for each in self.references if _without_cpu_suffix(each.name) not in named)
        pins = tuple(each for each in self.pins if _without_cpu_suffix(each.name) not in named)
        return replace(self, requirements=requirements, references=references, pins=pins) + later


def _without_cpu_suffix(name: str) -> str:
    """Return a package's name without "-cpu", so that tensorflow-cpu and tensorflow count as one package."""
    return name.removesuffix("-cpu")


def parse_pins(text: str) -> dict[str, str]:
    """Parse `name==version` lines into a dict of versions. A `name @ URL` line gives the value `@ URL`."""
    return {
        name: version or address
        for name, version, address in re.findall(
            r"^[ \t]*(\w[\w.-]*)(?:===?([^\s,;]+)| (@ \S+))", text, re.MULTILINE
        )
    }


def format_pins(pins: Mapping[str, str]) -> str:
    lines = []
    for name, pin in sorted(pins.items()):
        separator = " " if pin.startswith("@") else "=="
        lines.append(f"{name}{separator}{pin}\n")
    return "".join(lines)


def requirement_in(text: str) -> Requirement | None:
    """Parse a requirement, or return None if the text is not a valid one.

    Unprintable characters are refused, because a line break in a URL could inject an option for uv.
    """
    try:
        is_plain = len(text) <= LONGEST_REQUIREMENT and text.replace("\t", " ").isprintable()
        return Requirement(text) if is_plain else None
    except (InvalidRequirement, RecursionError):
        return None


@lru_cache(maxsize=4 * MOST_PACKAGES)
def name_of(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def require_few(count: int, file: object) -> None:
    if count > MOST_PACKAGES:
        raise PerfcoreError(
            f"{file} is past the limit of {MOST_PACKAGES:,} packages. Install it yourself, and give the path "
            "of that environment as the side."
        )


def read_requirements(text: str, file: VersionedPath, start: VersionedPath | None = None) -> RequirementSet:
    """Parse the `text` of a requirements file in the same way as pip.

    `start` acts as pip's working directory for relative paths. It defaults to the folder of `file`.
    """
    reader = _Reader(file, start or file.parent)
    reader.read(text, file, constrains=False)
    return reader.result()


class _Reader:
    """A parser that collects the lines of a requirements file and of the files that it includes."""

    def __init__(self, file: VersionedPath, start: VersionedPath) -> None:
        self._file = file
        self._start = start
        self._seen = {(file, False)}
        self._requirements: list[Requirement] = []
        self._references: list[Reference] = []
        self._constraints: list[str] = []
        self._hashes: dict[tuple[str, str], list[str]] = {}
        self._places = Places()
        self._lines = 0

    def result(self) -> RequirementSet:
        return RequirementSet(
            tuple(dict.fromkeys(map(str, self._requirements))),
            tuple(dict.fromkeys(self._references)),
            tuple(self._constraints),
            tuple(ExactPin(*key, tuple(sorted(hashes))) for key, hashes in self._hashes.items()),
            self._places,
        )

    def read(self, text: str, file: VersionedPath, constrains: bool) -> None:
        for line in _lines(text):
            self._lines += 1
            require_few(self._lines, self._file)
            if option := _OPTION.fullmatch(line):
                is_known = self._option(
                    _LONG_OPTION_NAMES.get(option[1], option[1]), option[2], file, constrains
                )
            else:
                is_known = self._package(line, file, constrains)
            if not is_known:
                raise PerfcoreError(
                    f"{file} has a line that is neither a package nor an option that perfcore supports: "
                    f"{without_secrets(line)[:100]!r}. Correct it, or take it out."
                )

    def _package(self, line: str, file: VersionedPath, constrains: bool) -> bool:
        hashes = _HASH.findall(line)
        line = _HASH.sub("", line).strip()
        if reference := self._reference(line, file):
            reference = replace(reference, hashes=reference.hashes or tuple(hashes))
            if not constrains:
                self._references.append(reference)
            elif reference.name:
                marker = f" ; {reference.marker}" if reference.marker else ""
                self._constraints.append(f"{reference.name} @ {reference.url}{marker}")
            return bool(reference.name or not constrains)
        if not (requirement := requirement_in(line)):
            return False
        if constrains:
            requirement.extras.clear()
            self._constraints.append(str(requirement))
        else:
            self._requirements.append(requirement)
        for each in requirement.specifier:
            if hashes and each.operator in ("==", "==="):
                pin = (canonicalize_name(requirement.name), each.version)
                self._hashes.setdefault(pin, []).extend(hashes)
        return True

    def _reference(self, text: str, file: VersionedPath) -> Reference | None:
        """Parse a package's URL or path, or return None if the text is neither.

        As in pip, a relative path starts at the working directory, `self._start`. If no package is found
        there, the path is tried relative to the folder of `file`.
        """
        usual = reference_in(text, self._start)
        if not usual or self._start == file.parent:
            return usual
        beside = reference_in(text, file.parent)
        if usual == beside or not _is_installable(beside):
            return usual
        if not _is_installable(usual):
            return beside
        warn(f"as in pip, {text} in {file.name} means {usual.location}, and not the one beside it")
        return usual

    def _option(self, name: str, value: str, file: VersionedPath, constrains: bool) -> bool:
        if name == "--editable":
            location = _unquoted(value)
            if not re.search(r"^\.|[/:@]", location):
                location = f"./{location}"
            return self._package(location, file, constrains)
        # One line may have several options.
        value, *others = re.split(r"(?:^|\s+)(?=--[a-z]|-[fi]\s)", value, maxsplit=1)
        value = _unquoted(value)
        if name in ("--requirement", "--constraint") and value and "://" not in value:
            self._include(file.parent / value, constrains=name == "--constraint")
        elif name in ("--no-binary", "--only-binary") and re.fullmatch(r"[\w.:,-]+", value):
            self._constraints += [f"{name}={each}" for each in value.split(",") if each]
        elif places := places_in(name, value, [file.parent, self._start]):
            self._places += places
        elif name not in _IGNORED_OPTIONS:
            return False
        rest = _OPTION.fullmatch("".join(others))
        return not rest or self._option(_LONG_OPTION_NAMES.get(rest[1], rest[1]), rest[2], file, constrains)

    def _include(self, file: VersionedPath, constrains: bool) -> None:
        if (file, constrains) in self._seen:
            return
        self._seen.add((file, constrains))
        if len(self._seen) > _MOST_FILES:
            raise PerfcoreError(f"{self._file} includes more than {_MOST_FILES} files. Merge them.")
        try:
            text = file.read_text(LARGEST_FILE)
        except PerfcoreError as error:
            raise error.with_context(
                "", f" Correct the line that includes it, in {self._file.name}."
            ) from None
        self.read(text, file, constrains)


def places_in(option: str, value: str, folders: Iterable[VersionedPath]) -> Places | None:
    """Parse a pip option that says where to find packages, such as --index-url.

    Return None for any other option, or for an invalid value. A relative path is looked up in each
    of the `folders` in turn.
    """
    if option in ("--no-index", "--pre"):
        return Places(no_index=option == "--no-index", pre=option == "--pre")
    if not (value and value.isprintable()):
        return None
    if option == "--trusted-host":
        return Places(trusted_hosts=(value,))
    stamps: tuple[str, ...] = ()
    if not re.fullmatch(r"https?://\S+", value):
        word = unquote(urlsplit(value).path) if value.startswith("file:") else value
        paths = ((folder / word).or_untracked() for folder in folders)
        path = next((each.on_disk() for each in paths if each.exists()), None)
        if path is None:
            # pip ignores a find-links folder that does not exist.
            return Places(local_files=(word,)) if option == "--find-links" else None
        value = path.as_uri()
        stamps = tuple(_stamps(path))
    return {
        "--index-url": Places(index=value, local_files=stamps),
        "--extra-index-url": Places(extra_indexes=(value,), local_files=stamps),
        "--find-links": Places(find_links=(value,), local_files=stamps),
    }.get(option)


def _stamps(folder: Path) -> Iterator[str]:
    for file in sorted(filter(Path.is_file, folder.glob("*"))):
        if file.name.endswith((".whl", ".tar.gz", ".zip")):
            yield f"{file.name} {file.stat().st_size} {file.stat().st_ctime_ns}"


def _is_installable(reference: Reference | None) -> bool:
    if not (reference and isinstance(path := reference.location, VersionedPath)):
        return False
    if path.is_dir():
        return any((path / name).exists() for name in ("pyproject.toml", "setup.py"))
    return path.exists()


def _unquoted(value: str) -> str:
    try:
        words = shlex.split(value) if len(value) <= LONGEST_REQUIREMENT else [""]
    except ValueError:
        return value
    # A marker has quotes of its own, and a path with spaces is often written without any.
    return words[0] if len(words) == 1 else value


def _lines(text: str) -> Iterator[str]:
    """Yield the non-empty lines, with continuations joined, comments removed and ${VARIABLE} expanded."""
    parts: list[str] = []
    for line in [*text.splitlines(), ""]:
        if line.endswith("\\") and not line.lstrip().startswith("#"):
            parts.append(line[:-1])
            continue
        whole = _COMMENT.sub("", "".join([*parts, line])).strip()
        parts = []
        if whole:
            yield re.sub(r"\$\{([A-Z0-9_]+)\}", lambda name: os.environ.get(name[1], name[0]), whole)
