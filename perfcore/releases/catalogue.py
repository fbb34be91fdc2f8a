"""The releases that perfcore knows: one framework version, one Python and one lock each."""

import tomllib
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path

from perfcore.support.errors import PerfcoreError, nearest
from perfcore.support.ordering import name_order

FOLDER = Path(__file__).parent
FRAMEWORKS = ("tensorflow", "torch")
SPELLINGS = {"tensorflow": "tensorflow", "tf": "tensorflow", "torch": "torch", "pytorch": "torch"}

# In every lock, whatever its period: the runner that asv starts, and the interface of LAC's environment.
ADDITIONS = ("asv-runner==0.3.2", "gym==0.26.2")


@dataclass(frozen=True)
class Release:
    name: str
    requirement: str
    python: str
    date: date
    extras: tuple[str, ...] = ()
    folder: Path = FOLDER

    @property
    def framework(self) -> str:
        return self.name.partition("-")[0]

    @property
    def distribution(self) -> str:
        return self.requirement.partition("==")[0]

    @property
    def version(self) -> str:
        return self.requirement.partition("==")[2]

    @property
    def lock_path(self) -> Path:
        return self.folder / "locks" / f"{self.name}.txt"

    def pins(self) -> dict[str, str]:
        try:
            return parse_pins(self.lock_path.read_text(encoding="utf-8"))
        except FileNotFoundError:
            raise PerfcoreError(f"{self.name} has no lock. Run `perfcore releases lock`.") from None


def package_named(word: str) -> str:
    """On the index, `tf` and `pytorch` are not the frameworks that people mean by them."""
    return SPELLINGS.get(word.lower(), word)


def parse_pins(text: str) -> dict[str, str]:
    lines = (line.strip() for line in text.splitlines())
    pins = (line.partition("==") for line in lines if line and not line.startswith("#"))
    return {name: version for name, _, version in pins}


def format_pins(pins: dict[str, str]) -> str:
    return "".join(f"{name}=={version}\n" for name, version in sorted(pins.items()))


def read(folder: Path) -> dict[str, Release]:
    entries = tomllib.loads((folder / "catalogue.toml").read_text(encoding="utf-8"))["releases"]
    return {
        name: Release(
            name, entry["requirement"], entry["python"], entry["date"], tuple(entry.get("extras", ())), folder
        )
        for name, entry in sorted(entries.items(), key=lambda item: name_order(item[0]))
    }


@cache
def catalogue() -> dict[str, Release]:
    return read(FOLDER)


def releases_of(framework: str) -> list[Release]:
    return [release for release in catalogue().values() if release.framework == framework]


def default_releases() -> list[Release]:
    """Both ends of the LAC report, today's TensorFlow, and a recent torch."""
    newest = releases_of("tensorflow")[-1].name
    return [catalogue()[name] for name in ("tensorflow-1.15", "tensorflow-2.3", newest, "torch-2.13")]


def releases_named(word: str) -> list[Release]:
    """One release, or a group: `tensorflow-all`, `torch-all` or `all`."""
    known = {name: [release] for name, release in catalogue().items()}
    known |= {f"{framework}-all": releases_of(framework) for framework in FRAMEWORKS}
    known["all"] = list(catalogue().values())
    if word not in known:
        raise PerfcoreError(
            f"There is no release named {word!r}. {nearest(word, known)} `perfcore releases` lists them all."
        )
    return known[word]
